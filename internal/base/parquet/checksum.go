package parquet

import (
	"encoding/base64"
	"errors"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// checksumsKey names the footer's entry that has the CRC-32C of each column chunk, in the order of the file, as base64.
// Parquet has checksums of pages, but arrow-go's reader neither checks nor shows them.
const checksumsKey = "lakefeed.chunk-crc32c"

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("its checksum is wrong")
)

func (g *rowGroup) addChecksums() {
	var piece []byte
	later := g.pieces
	for _, c := range g.allChunks(g.width) {
		var sum uint32
		for left := c.size; left > 0; {
			if len(piece) == 0 {
				piece, later = later[0], later[1:]
			}
			n := min(left, len(piece))
			sum = crc32.Update(sum, castagnoli, piece[:n])
			piece = piece[n:]
			left -= n
		}
		g.checksums = le.AppendUint32(g.checksums, sum)
	}
}

func (w *Writer) writeChecksums(t *thrift) {
	var all []byte
	for _, group := range w.groups {
		all = append(all, group.checksums...)
	}
	t.list(5, thriftStruct, 1) // key_value_metadata
	t.element()
	t.binary(1, checksumsKey)
	t.binary(2, base64.StdEncoding.EncodeToString(all))
	t.end()
}

// checkedFile compares each column chunk with its checksum, if the file has one. arrow-go reads a chunk with one call.
type checkedFile struct {
	*io.SectionReader
	// checksums is by the chunk's offset.
	checksums map[int64]uint32
}

func (f *checkedFile) learnChecksums(footer *metadata.FileMetaData) {
	text := footer.KeyValueMetadata().FindValue(checksumsKey)
	if text == nil {
		return
	}
	all, _ := base64.StdEncoding.DecodeString(*text) // What is damaged here fails as a wrong checksum.
	f.checksums = map[int64]uint32{}
	offset := int64(len(magic))
	for _, group := range footer.RowGroups {
		for _, column := range group.Columns {
			var sum [4]byte
			all = all[copy(sum[:], all):]
			f.checksums[offset] = le.Uint32(sum[:])
			offset += column.MetaData.TotalCompressedSize
		}
	}
}

func (f *checkedFile) ReadAt(out []byte, offset int64) (int, error) {
	n, err := f.SectionReader.ReadAt(out, offset)
	if want, isChunk := f.checksums[offset]; f.checksums != nil && err == nil && (!isChunk || crc32.Checksum(out, castagnoli) != want) {
		return 0, errChecksum
	}
	return n, err
}
