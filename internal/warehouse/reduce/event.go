package reduce

import (
	"encoding/binary"

	"github.com/lakefeed/lakefeed/internal/warehouse/record"
)

// event is what a change does at one key.
type event struct {
	kind  kind
	flags flags
	tx    uint64
	// loan numbers a take. On a put, it names the take whose row supplies the missing values. It is 0 for neither.
	loan int
	// values are a put's new row, or a take's old one if a put may need it.
	values record.Row
}

type kind uint8

const (
	// keep is a row that the table had before the slice.
	keep kind = iota
	// put is an I or an A.
	put
	// take is a D, or the B of an update that changes the key.
	take
)

type flags uint16

const (
	// inserted marks an I, and deleted a D.
	inserted flags = 1 << iota
	deleted
	// replaced marks an A whose B has the same key, and moved a row that comes from another key.
	replaced
	moved
	// lone marks an A that has no B, or one without the key.
	lone
	// partial, early and unordered are as in [Change].
	partial
	early
	unordered
	// linked says that tx and loan follow in the packed form.
	linked
)

func (e *event) is(flag flags) bool { return e.flags&flag != 0 }

// appendHeader appends what comes before the values in the packed form.
func (e *event) appendHeader(out []byte) []byte {
	if e.tx == 0 && e.loan == 0 {
		return binary.LittleEndian.AppendUint16(append(out, byte(e.kind)), uint16(e.flags))
	}
	out = binary.LittleEndian.AppendUint16(append(out, byte(e.kind)), uint16(e.flags|linked))
	out = binary.LittleEndian.AppendUint64(out, e.tx)
	return binary.AppendUvarint(out, uint64(e.loan))
}

func flagsOf(packed []byte) flags { return flags(binary.LittleEndian.Uint16(packed[1:])) }

func bringsWholeRow(packed []byte) bool {
	return kind(packed[0]) != take && flagsOf(packed)&partial == 0
}

func decodeEvent(packed []byte) event {
	e := event{kind: kind(packed[0]), flags: flagsOf(packed), values: packed[3:]}
	if e.is(linked) {
		loan, size := binary.Uvarint(e.values[8:])
		e.tx = binary.LittleEndian.Uint64(e.values)
		e.loan = int(loan)
		e.values = e.values[8+size:]
	}
	return e
}
