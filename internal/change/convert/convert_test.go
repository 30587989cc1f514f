package convert

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/lakefeed/lakefeed/internal/change"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

func typeNamed(t testing.TB, name string) ps.Type {
	t.Helper()
	parsed, err := ps.ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// written reads a value as JSON would give it: a string in quotes, and otherwise a number.
func written(text string) change.Value {
	if inner, quoted := strings.CutPrefix(text, `"`); quoted {
		return change.Text(change.String, []byte(strings.TrimSuffix(inner, `"`)))
	}
	return change.Text(change.Number, []byte(text))
}

func shown(t ps.Type, v change.Value) string {
	text := "NULL"
	if v.Present() {
		text = string(AppendText(nil, t, v))
	}
	if v.Loss != change.NoLoss {
		text += " " + v.Loss.String()
	}
	return text
}

// Each line is a type, a value, and what it becomes or, after !, part of the error.
const conversions = `
int64 | 9007199254740993 | 9007199254740993
int64 | -9223372036854775808 | -9223372036854775808
int64 | 9223372036854775808 | ! does not fit int64
int64 | 3349714808 | 3349714808
int64 | " +12 " | 12
int64 | 12.000 | 12
int64 | 1.2e3 | 1200
int64 | -0 | 0
int64 | 1.5 | ! 1.5 does not fit int64
int64 | 1e999999999 | ! does not fit
int64 | "" | ! "" is not a valid int64
int64 | "1,234" | ! is not a valid int64
int32 | 2147483648 | ! 2147483648 does not fit int32
decimal(20,0) | 18446744073709551615 | 18446744073709551615
decimal(12,2) | 157640.87 | 157640.87
decimal(12,2) | "-.5" | -0.50
decimal(4,2) | 400.00 | ! 400.00 does not fit decimal(4,2)
decimal(4,2) | 1.005 | ! 1.005 does not fit decimal(4,2)
decimal(4,2) | 99.990000 | 99.99
decimal(4,4) | 1032e-4 | 0.1032
decimal(4,4) | 0e50 | 0.0000
decimal(38,0) | -99999999999999999999999999999999999999 | -99999999999999999999999999999999999999
decimal(38,0) | 1e38 | ! does not fit
decimal(4,2) | "1,5" | ! is not a valid decimal(4,2)
float64 | 157640.87 | 157640.87
float64 | 0.10000000000000001 | 0.1
float64 | 9007199254740993 | ! does not fit float64
float64 | 1e400 | ! does not fit
float64 | 1e-400 | ! does not fit
float64 | 5e-324 | 5e-324
float64 | "NaN" | NaN
float64 | "-Infinity" | -Infinity
float64 | "0x10" | ! is not a valid
float32 | 0.1 | 0.1
float32 | 16777217 | ! does not fit float32
bool | "Yes" | true
bool | 0 | false
bool | 2 | ! is not a valid bool
string | 1.50 | 1.50
binary | "AP8=" | AP8=
binary | "0x4142" | ! not base64
binary | "_-8" | /+8=
binary | "\x00ff" | ! not base64
uuid | "{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}" | a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11
uuid | "a0eebc99" | ! is not a valid uuid
json | "{"a": 1}" | {"a": 1}
json | "a<b" | "a<b"
json | "12" | "12"
json | 12 | 12
timestamptz | "2026-03-31T03:17:37.260514+02:00" | 2026-03-31T01:17:37.260514Z
timestamptz | "2026-03-01 09:00:00" | 2026-03-01T09:00:00.000000Z
timestamptz | "2026-03-01 09:00:00,5 -0530" | 2026-03-01T14:30:00.500000Z
timestamptz | "2026-03-01 9:00 PM UTC" | 2026-03-01T21:00:00.000000Z
timestamptz | "Sun, 01 Mar 2026 09:00:00 GMT" | 2026-03-01T09:00:00.000000Z
timestamptz | "20260301T090000Z" | 2026-03-01T09:00:00.000000Z
timestamptz | "1883-11-18 12:00:00-04:56:02" | 1883-11-18T16:56:02.000000Z
timestamptz | "1969-12-31T23:59:59.9999999Z" | 1969-12-31T23:59:59.999999Z cut_digits
timestamptz | "2026-03-01T09:00:00.123456000Z" | 2026-03-01T09:00:00.123456Z
timestamptz | "infinity" | 9999-12-31T23:59:59.999999Z infinity
timestamptz | "-infinity" | 0001-01-01T00:00:00.000000Z infinity
timestamptz | "0000-00-00 00:00:00" | NULL zero_date
timestamptz | "0001-01-01T00:00:00+01:00" | 0000-12-31T23:00:00.000000Z
timestamptz | "2026-03-01 09:00:00 CST" | ! the name of a zone is ambiguous
timestamptz | "2016-12-31T23:59:60Z" | ! time of day cannot be read
timestamptz | 1643631507020 | ! a bare number
timestamptz | "1643631507020" | ! a bare number
timestamp | "2026-03-01T09:00:00Z" | 2026-03-01T09:00:00.000000
timestamp | "2026-03-01T09:00:00+02:00" | ! its zone would be lost
date | "0001-01-01" | 0001-01-01
date | "2024-02-29T00:00:00Z" | 2024-02-29
date | "2026/3/1" | 2026-03-01
date | "01.03.2026" | 2026-03-01
date | "13/03/2026" | 2026-03-13
date | "03/13/2026" | 2026-03-13
date | "01-MAR-2026" | 2026-03-01
date | "March 1, 2026" | 2026-03-01
date | "01/03/2026" | ! whether the day or the month comes first
date | "01-MAR-26" | ! two digits
date | "0000-00-00" | NULL zero_date
date | "2025-00-15" | NULL zero_date
date | "2025-02-30" | ! no such day
date | "1900-02-29" | ! no such day
date | "10000-01-01" | 10000-01-01
date | "9999999-01-01" | ! its year is beyond
timestamp | "294276-01-01" | ! its year is beyond
uuid | "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11" | a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11
uuid | "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1g" | ! is not a valid uuid
date | "0044-03-15 BC" | -0043-03-15
date | "0001-02-29 BC" | 0000-02-29
date | "2026-03-01 09:00" | ! time of day would be lost
date | "infinity" | 9999-12-31 infinity
time | "9:05" | 09:05:00
time | "23:59:59.123456789+02" | 23:59:59.123456789+02:00
time | "25:00:00" | ! is not a valid time
`

func TestTo(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(conversions)) {
		parts := strings.Split(strings.TrimSpace(line), " | ")
		to := typeNamed(t, parts[0])
		v, err := To(to, written(parts[1]), new(change.Arena))
		if want, fails := strings.CutPrefix(parts[2], "! "); fails && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s as %s: error %v, want one with %q", parts[1], to, err, want)
		} else if !fails && (err != nil || shown(to, v) != want) {
			t.Errorf("%s as %s is %s (%v), want %s", parts[1], to, shown(to, v), err, want)
		}
	}
}

func TestInfer(t *testing.T) {
	for text, want := range map[string]string{
		"1": "int64 1", "9007199254740993": "int64 9007199254740993", "10.00": "float64 10", "1000.005": "float64 1000.005",
		"1e3": "float64 1000", "0.30000000000000004": "float64 0.30000000000000004", `"1"`: "string 1", `"2026-03-01"`: "string 2026-03-01",
		"18446744073709551615": "string 18446744073709551615", "0.123456789012345678900": "string 0.1234567890123456789", "1e400": "string 1e400",
	} {
		if to, v, err := Infer(written(text), new(change.Arena)); err != nil || to.String()+" "+shown(to, v) != want {
			t.Errorf("%s is %s %s (%v), want %s", text, to, shown(to, v), err, want)
		}
	}
}

func TestWidenAndCast(t *testing.T) {
	for _, c := range [][5]string{
		{"int32", "int64", "int64", "7", "7"},
		{"int32", "float32", "float64", "16777217", "16777217"},
		{"float32", "float64", "float64", "0.5", "0.5"},
		{"int64", "float64", "string", "9007199254740993", "9007199254740993"},
		{"int64", "decimal(4,2)", "decimal(21,2)", "-7", "-7.00"},
		{"decimal(6,2)", "decimal(5,4)", "decimal(8,4)", "1.50", "1.5000"},
		{"decimal(38,0)", "decimal(4,2)", "string", "100", "100"},
		{"decimal(6,2)", "float64", "string", "1.50", "1.5"},
		{"float64", "string", "string", "1.50", "1.5"},
		{"date", "timestamp", "timestamp", `"2026-03-01"`, "2026-03-01T00:00:00.000000"},
		{"timestamp", "timestamptz", "string", `"2026-03-01"`, "2026-03-01T00:00:00.000000"},
		{"binary", "uuid", "string", `"AP8="`, "AP8="},
		{"bool", "int32", "int32", `"t"`, "1"},
		{"bool", "decimal(4,2)", "decimal(4,2)", "true", "1.00"},
		{"bool", "date", "string", `"t"`, "true"},
	} {
		from, other, arena := typeNamed(t, c[0]), typeNamed(t, c[1]), new(change.Arena)
		wider := Widen(from, other)
		v, err := To(from, written(c[3]), arena)
		if got := shown(wider, Cast(v, from, wider, arena)); err != nil || wider.String() != c[2] || Widen(other, from) != wider || got != c[4] {
			t.Errorf("%q: %s as %s (%v)", c, got, wider, err)
		}
	}
}

// FuzzNumbers holds the fast paths to the plain ones, and those to math/big and strconv.
func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"0", "-0.0", "157640.87", "999999999999999999", "0.000000000000001", "1e5", "-12.", "123456789012345678.9", "12345678", "A"} {
		f.Add(seed, uint8(12), uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, precision, scale uint8) {
		v, arena := change.Text(change.Number, []byte(text)), new(change.Arena)
		n, isNumber := parseNumber(v.Bytes(), nil)
		if len(text) > 200 || n.exponent > 400 || n.exponent < -400 {
			return
		}
		exact, _ := new(big.Rat).SetString(strings.TrimLeft(strings.TrimSpace(text), "+"))
		agree := func(what string, to ps.Type, fast, plain change.Value, fastErr, plainErr error) {
			if (fastErr == nil) != (plainErr == nil) {
				t.Fatalf("%s %q: the fast path's error is %v, and the plain one's %v", what, text, fastErr, plainErr)
			} else if fastErr != nil {
				return
			}
			if shown(to, fast) != shown(to, plain) || !isNumber {
				t.Fatalf("%s %q: fast %s, plain %s", what, text, shown(to, fast), shown(to, plain))
			}
			if back, _ := new(big.Rat).SetString(shown(to, fast)); to.Kind != ps.Float64 && exact != nil && back.Cmp(exact) != 0 {
				t.Fatalf("%s %q became %s", what, text, shown(to, fast))
			}
		}
		decimal, _ := ps.DecimalType(int(precision), int(scale))
		var fast change.Value
		var fastErr error
		for _, to := range []ps.Type{{Kind: ps.Int32}, {Kind: ps.Int64}, decimal, {Kind: ps.Float64}} {
			fast, fastErr = To(to, v, arena)
			slow, slowErr := plain(to, v, arena)
			agree(to.String(), to, fast, slow, fastErr, slowErr)
		}
		if ValidText(v.Bytes()) != utf8.ValidString(text) {
			t.Fatalf("%q is valid text: %t", text, !utf8.ValidString(text))
		}
		if want, err := strconv.ParseFloat(text, 64); fastErr == nil && err == nil && math.Float64bits(want) != math.Float64bits(fast.Float()) {
			t.Fatalf("float %q is %v, want %v", text, fast.Float(), want)
		}
	})
}

// FuzzTimes holds the fast path to the plain one, and both to the time package.
func FuzzTimes(f *testing.F) {
	for _, seed := range []string{"2026-03-01", "2024-02-29T23:59:59.1234567+05:30", "0001-01-01 00:00:00Z", "2100-02-29", "2026-03-01T09:00:00.123456Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spelled, err := parseSpelled(text)
		spelled.local += spelled.farDays * microsPerDay
		spelled.farDays = 0
		if fast, ok := parseISO([]byte(text)); ok && (err != nil || fast != spelled) {
			t.Fatalf("%q: fast %+v, plain %+v (%v)", text, fast, spelled, err)
		}
		for _, to := range []ps.Type{{Kind: ps.Date}, {Kind: ps.Timestamp}, {Kind: ps.TimestampTZ}} {
			v := change.Text(change.String, []byte(text))
			want, wantErr := plain(to, v, nil)
			if bits, ok := Quick(to, v); ok && (wantErr != nil || want != change.Integer(quickKinds[to.Kind], bits)) {
				t.Fatalf("%q as %s: fast %d, plain %v (%v)", text, to, bits, want, wantErr)
			}
		}
		if want, wantErr := time.Parse(time.RFC3339Nano, text); wantErr == nil && err == nil && want.Year() > 0 && want.UnixMicro() != spelled.local-spelled.offset {
			t.Fatalf("%q: %+v, want %v", text, spelled, want)
		}
	})
}

func TestMoney(t *testing.T) {
	for _, c := range []struct {
		written string
		digits  int
		want    string
	}{
		{"$1,234.50", 2, "1234.5"}, {"-$0.05", 2, "-0.05"}, {"($7.00)", 2, "-7"}, {"1.234,50 €-", 2, "-1234.5"},
		{"￥1,234", 0, "1234"}, {"د.ك. 1.234", 3, "1.234"}, {"500", 2, "500"},
	} {
		v, err := To(change.Money(c.digits), change.Text(change.String, []byte(c.written)), new(change.Arena))
		if err != nil || string(v.Bytes()) != c.want {
			t.Errorf("%s: got %s (%v), want %s", c.written, v.Bytes(), err, c.want)
		}
	}
}

// FuzzLongDecimals holds the fast path to the plain one.
func FuzzLongDecimals(f *testing.F) {
	for _, seed := range []string{"0", "-0", "-1.5", "999999999999999999", "-999999999999999999", "0.1234567891", "1.0000000000"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, to := range []ps.Type{WholeDecimal, FractionDecimal} {
			v, arena := change.Text(change.String, []byte(text)), new(change.Arena)
			want, wantErr := plain(to, v, arena)
			if got, ok := quickLongDecimal(to, v, arena); ok && (wantErr != nil || Unscaled(got) != Unscaled(want)) {
				t.Fatalf("%q as %s: fast %s, plain %v", text, to, shown(to, got), wantErr)
			}
		}
	})
}

func TestEveryTypeHasAQuickPathOrDeclines(t *testing.T) {
	for kind := ps.Unknown; kind <= ps.JSON; kind++ {
		_, ok := QuickText(ps.Type{Kind: kind, Precision: 9}, []byte("1"))
		if want := kind == ps.Int32 || kind == ps.Int64 || kind == ps.Float64 || kind == ps.Decimal; ok != want {
			t.Errorf("the fast path takes 1 as %s: %t", ps.Type{Kind: kind}, ok)
		}
	}
}
