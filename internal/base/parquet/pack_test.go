package parquet

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestPackedBitsOfEveryWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for width := range uint(64) {
		for _, count := range []int{0, 1, 7, 8, 9, 32, 61} {
			base := random.Int64() - random.Int64()
			values := make([]int64, count)
			want := make([]byte, (count*int(width)+7)/8)
			for i := range values {
				offset := random.Uint64() & (1<<width - 1)
				values[i] = base + int64(offset)
				for bit := range width {
					at := uint(i)*width + bit
					want[at/8] |= byte(offset>>bit&1) << (at % 8)
				}
			}
			// The room after the first byte is not empty, as in a buffer that is reused.
			got := appendPacked(bytes.Repeat([]byte{0xAA}, 1000)[:1], values, base, width)
			if got[0] != 0xAA || !bytes.Equal(got[1:], want) {
				t.Fatalf("%d values of %d bits: got %x, want %x", count, width, got[1:], want)
			}
		}
	}
}
