// Package convert turns a value as the source wrote it into a value of a column's type, exactly or not at all.
//
// A converted value is Null or has the one kind that its type is held in:
//
//	bool                      Bool
//	int32, int64              Int
//	float32, float64          Float
//	decimal up to 18 digits   Int, unscaled
//	longer decimal            Bytes: 16, unscaled, little-endian
//	date                      Date
//	timestamp, timestamptz    Timestamp, Instant
//	binary                    Bytes
//	string, time, uuid, json  String
//
// [To] converts a value, and [AppendText] writes a converted one as text. [Quick] is the fast path of To, for a caller
// that needs only the bits.
//
//	number.go, decimal.go   integers, floats and decimals
//	time.go, spelled.go     dates and times, and the ways that people write them
//	text.go                 strings, booleans, binary, UUIDs and JSON
//	unsized.go              numbers with no declared size, and values that are legal but fit only in text
//	quick.go, quick_time.go the fast paths for the usual forms
//	infer.go, widen.go      the type that a value suggests, and how a column's type widens
package convert

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/change"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// A converter returns errForm for a value that is not of the type, and errRange for one that the type cannot hold exactly.
// Any other error is a more specific reason. explain makes each into a whole message.
var (
	errForm  = errors.New("is not a valid")
	errRange = errors.New("does not fit")
)

// To converts v, which must be present. The error names the value and the type.
// For an unsized type, which no file has, the result is that of [NumberText].
func To(t ps.Type, v change.Value, arena *change.Arena) (change.Value, error) {
	if bits, ok := Quick(t, v); ok {
		out := change.Integer(quickKinds[t.Kind], bits)
		out.Loss = v.Loss
		return out, nil
	}
	if out, ok := quickLongDecimal(t, v, arena); ok {
		return out, nil
	}
	return plain(t, v, arena)
}

// plain is To without the fast paths.
func plain(t ps.Type, v change.Value, arena *change.Arena) (change.Value, error) {
	out, err := to(t, v, arena)
	if err != nil {
		return out, explain(t, v, err)
	}
	if v.Loss != change.NoLoss {
		out.Loss = v.Loss
	}
	return out, nil
}

// to chooses the converter for a type.
func to(t ps.Type, v change.Value, arena *change.Arena) (change.Value, error) {
	switch t.Kind {
	case ps.String:
		return toString(v, arena)
	case ps.Int64:
		return toInt(v, math.MinInt64, math.MaxInt64, arena)
	case ps.Int32:
		return toInt(v, math.MinInt32, math.MaxInt32, arena)
	case ps.Float64:
		return toFloat(v, 64, arena)
	case ps.Float32:
		return toFloat(v, 32, arena)
	case ps.Decimal:
		if change.IsUnsized(t) {
			return toUnsized(t, v, arena)
		}
		return toDecimal(t, v, arena)
	case ps.Bool:
		return toBool(v)
	case ps.Date:
		return toDate(v)
	case ps.Timestamp:
		return toTimestamp(v, change.Timestamp)
	case ps.TimestampTZ:
		return toTimestamp(v, change.Instant)
	case ps.Time:
		return toTime(v, arena)
	case ps.Binary:
		return toBinary(v, arena)
	case ps.UUID:
		return toUUID(v, arena)
	case ps.JSON:
		return toJSON(v, arena)
	default:
		return v, errForm
	}
}

// explain turns a converter's error into a message such as `400.00 does not fit decimal(4,2)`, with a next step.
func explain(t ps.Type, v change.Value, err error) error {
	shown := fault.Excerpt(appendPlain(nil, v))
	if _, isNumber := parseNumber(v.Bytes(), nil); v.Kind == change.String && !isNumber {
		shown = strconv.Quote(shown)
	}
	return fault.Quoting(explainAs(shown, t, err), explainAs("its value", t, err).Error())
}

// explainAs is explain with the words that stand for the value. No converter's own error quotes it.
func explainAs(shown string, t ps.Type, err error) error {
	switch {
	case change.IsUnsized(t):
		return fault.New(shown+" is not a number", "correct the value, or change the column's type with `types:` in a mapping")
	case errors.Is(err, errRange):
		return fault.Hint(fmt.Errorf("%s %w %s", shown, err, t), "widen it with `types:` in a mapping")
	case errors.Is(err, errForm):
		return fault.Hint(fmt.Errorf("%s %w %s", shown, err, t), "correct the value, or change the column's type with `types:` in a mapping")
	}
	return fmt.Errorf("%s %w %s: %w", shown, errForm, t, err)
}
