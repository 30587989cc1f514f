package amqp

import (
	"net"
	"sync"
	"time"
)

// idleTimeout is how long a broker may send nothing, not even a heartbeat, and how long a write may take.
const idleTimeout = 30 * time.Second

// wire is the connection that the client library is given. It limits the bytes that are read ahead,
// since the credit of AMQP counts only messages, whose size is not known before they come.
type wire struct {
	net.Conn
	// readAhead is how many bytes of messages may wait inside the library.
	readAhead int

	mu      sync.Mutex
	mayRead sync.Cond
	// ahead counts the bytes that have been read since the last call of allow, and allowed is how many may be.
	ahead, allowed int
	closed         bool
}

func newWire(conn net.Conn, readAhead int) *wire {
	w := &wire{Conn: conn, readAhead: readAhead, allowed: readAhead}
	w.mayRead.L = &w.mu
	return w
}

// Read blocks while the library holds enough messages.
func (w *wire) Read(data []byte) (int, error) {
	w.mu.Lock()
	for w.ahead >= w.allowed && !w.closed {
		w.mayRead.Wait()
		// The broker is not to blame for this wait, so its time starts again. An error shows in the read.
		_ = w.SetReadDeadline(time.Now().Add(idleTimeout))
	}
	w.mu.Unlock()
	n, err := w.Conn.Read(data)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ahead += n
	return n, err
}

// allow lets about so many more bytes be read. It returns how many have been since the last call.
func (w *wire) allow(bytes int) (bytesRead int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	bytesRead = w.ahead
	w.ahead = 0
	w.allowed = bytes
	w.mayRead.Signal()
	return bytesRead
}

func (w *wire) Close() error {
	w.mu.Lock()
	w.closed = true
	w.mayRead.Signal()
	w.mu.Unlock()
	return w.Conn.Close()
}
