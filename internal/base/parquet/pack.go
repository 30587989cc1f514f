package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Levels and dictionary indices are in Parquet's RLE hybrid encoding. It has two kinds of run:
// repeats of one value, and groups of 8 values that are packed into as few bits as they need.

// appendRun appends n repeats of a value of up to 8 bits.
func appendRun(out []byte, n int, value uint8) []byte {
	out = binary.AppendUvarint(out, uint64(n)<<1)
	return append(out, value)
}

func appendPackedHeader(out []byte, groups int) []byte {
	return binary.AppendUvarint(out, uint64(groups)<<1|1)
}

// appendPackedRun appends all values as one packed run. Repeats are left to the page's compression.
func appendPackedRun(out []byte, values []int64, bitWidth int) []byte {
	groups := (len(values) + 7) / 8
	if groups == 0 {
		return out
	}
	out = appendPackedHeader(out, groups)
	end := len(out) + groups*bitWidth
	out = appendPacked(out, values, 0, uint(bitWidth))
	return append(out, make([]byte, end-len(out))...)
}

// appendLevels appends what appendRuns does, after its length in 4 bytes. That is how a page holds its levels.
func appendLevels(out []byte, appendRuns func([]byte) []byte) []byte {
	start := len(out)
	out = append(out, 0, 0, 0, 0)
	out = appendRuns(out)
	le.PutUint32(out[start:], uint32(len(out)-start-4))
	return out
}

func appendEqualLevels(out []byte, n int, level uint8) []byte {
	return appendLevels(out, func(out []byte) []byte { return appendRun(out, n, level) })
}

func appendPackedLevels(out []byte, levels []int64, bitWidth int) []byte {
	return appendLevels(out, func(out []byte) []byte { return appendPackedRun(out, levels, bitWidth) })
}

// appendBitmapLevels appends levels of one bit. Their packed form is the same as Arrow's validity bitmap.
func appendBitmapLevels(out, bitmap []byte) []byte {
	return appendLevels(out, func(out []byte) []byte {
		out = appendPackedHeader(out, len(bitmap))
		return append(out, bitmap...)
	})
}

// appendPacked appends each value minus base in bitWidth bits, lowest bit first.
func appendPacked(out []byte, values []int64, base int64, bitWidth uint) []byte {
	if bitWidth == 0 {
		return out
	}
	at := len(out)
	end := at + (len(values)*int(bitWidth)+7)/8
	// Whole words are stored, so the last may reach past the end.
	out = slices.Grow(out, end+16-at)[:end+16]
	if bitWidth <= 16 {
		whole := len(values) &^ 7
		packShort(out[at:], values[:whole], base, bitWidth)
		at += whole / 8 * int(bitWidth)
		values = values[whole:]
	}
	packAny(out[at:], values, base, bitWidth)
	return out[:end]
}

// packShort packs groups of 8 values of up to 16 bits. Four of them fit a word, and a group ends with a byte.
func packShort(out []byte, values []int64, base int64, bitWidth uint) {
	// Multiplying is quicker than shifting by a variable, and lets the base be taken off all four at once.
	step := uint64(1) << bitWidth
	join := func(four []int64) uint64 {
		return ((uint64(four[3])*step+uint64(four[2]))*step+uint64(four[1]))*step + uint64(four[0])
	}
	bases := join([]int64{base, base, base, base})
	for at := uint(0); len(values) >= 8; at += bitWidth {
		first, second := join(values)-bases, join(values[4:])-bases
		words := out[at : at+16]
		le.PutUint64(words, first|second<<(4*bitWidth))
		le.PutUint64(words[8:], second>>(64-4*bitWidth))
		values = values[8:]
	}
}

func packAny(out []byte, values []int64, base int64, bitWidth uint) {
	var word uint64
	var used uint
	at := 0
	for _, v := range values {
		u := uint64(v - base)
		word |= u << (used & 63)
		used += bitWidth
		if used >= 64 {
			le.PutUint64(out[at:], word)
			at += 8
			used -= 64
			word = u >> (bitWidth - used)
		}
	}
	le.PutUint64(out[at:], word)
}

// DELTA_BINARY_PACKED cuts the differences between values into blocks, and those into miniblocks. A block has
// its least difference, and each miniblock a bit width. The sizes are those that other writers use.
const (
	deltaBlock = 128
	miniblock  = 32
	miniblocks = deltaBlock / miniblock
)

func appendDeltaHeader(out []byte, count int, first int64) []byte {
	out = binary.AppendUvarint(out, deltaBlock)
	out = binary.AppendUvarint(out, miniblocks)
	out = binary.AppendUvarint(out, uint64(count))
	return binary.AppendVarint(out, first)
}

// appendZerosAsDeltas is a fast appendDeltas for n zeros. Each block has a least difference of 0 and widths of 0.
func appendZerosAsDeltas(out []byte, n int) []byte {
	out = appendDeltaHeader(out, n, 0)
	differences := max(n-1, 0)
	blocks := (differences + deltaBlock - 1) / deltaBlock
	return append(out, make([]byte, blocks*(1+miniblocks))...)
}

// appendDeltas appends values as DELTA_BINARY_PACKED. No difference between two of them may overflow.
func appendDeltas(out []byte, values []int64) []byte {
	if len(values) == 0 {
		return appendDeltaHeader(out, 0, 0)
	}
	previous := values[0]
	out = appendDeltaHeader(out, len(values), previous)
	var deltas [deltaBlock]int64
	for block := range slices.Chunk(values[1:], deltaBlock) {
		least := block[0] - previous
		for i, v := range block {
			deltas[i] = v - previous
			least = min(least, deltas[i])
			previous = v
		}
		// The last miniblock is filled up, and those after it are left out.
		filled := (len(block) + miniblock - 1) / miniblock * miniblock
		for i := len(block); i < filled; i++ {
			deltas[i] = least
		}
		out = appendDeltaBlock(out, deltas[:filled], least)
	}
	return out
}

func appendDeltaBlock(out []byte, deltas []int64, least int64) []byte {
	out = binary.AppendVarint(out, least)
	widthsAt := len(out)
	out = append(out, make([]byte, miniblocks)...)
	for i := 0; i < len(deltas); i += miniblock {
		part := deltas[i : i+miniblock]
		var usedBits int64
		for _, delta := range part {
			usedBits |= delta - least
		}
		bitWidth := bits.Len64(uint64(usedBits))
		out[widthsAt+i/miniblock] = uint8(bitWidth)
		out = appendPacked(out, part, least, uint(bitWidth))
	}
	return out
}
