// Package grow makes room in buffers that may reach megabytes.
//
// append enlarges those by a quarter at a time, which allocates five times their final size within a moment.
// That is faster than the garbage collector frees it, so the process would pass its memory limit.
package grow

// Room returns the buffer with room for so many more elements. If it must move, its capacity at least doubles.
func Room[T any](buffer []T, more int) []T {
	if more <= cap(buffer)-len(buffer) {
		return buffer
	}
	return moved(buffer, more)
}

// moved is apart so that Room is inlined.
//
//go:noinline
func moved[T any](buffer []T, more int) []T {
	return append(make([]T, 0, max(len(buffer)+more, 2*cap(buffer))), buffer...)
}
