package native_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/base/budget"
	"github.com/lakefeed/lakefeed/internal/capture/decode/jsonscan"
	"github.com/lakefeed/lakefeed/internal/capture/decode/native"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/change/convert"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

func decode(d change.Decoder, record string) (described string, err error) {
	var list change.List
	d.Decode(&change.Record{Data: []byte(record)}, &list)
	text := func(v change.Value) string { return string(convert.AppendText(nil, ps.Type{}, v)) }
	for _, c := range list.Changes {
		if c.Err != nil {
			return text(c.TxID), c.Err
		}
		described += fmt.Sprintf("%d %s/%s tx=%s/%d seq=%s ts=%s user=%s", c.Op, c.Layout.Name.Schema, c.Layout.Name.Table,
			text(c.TxID), c.TxInd, text(c.Seq), text(c.Time), text(c.User))
		for _, image := range [][]change.Value{c.Before, c.After} {
			described += " |"
			for _, v := range image {
				described += " " + c.Layout.Columns[v.Column].Name + "=" + text(v)
			}
		}
	}
	return described, nil
}

func TestSpellingsOfOneChange(t *testing.T) {
	const want = "2 db.shop/orders tx=41/4 seq=7 ts=2026-03-01T09:00:00.000000Z user=app | id=1 | id=1 doc={\"a\":[1]}"
	d := native.New(budget.Default).NewDecoder()
	for _, record := range []string{
		`{"op":"update","table":"db.shop.orders","txid":"41","seq":7,"ts":"2026-03-01T09:00:00Z","user":"app","before":{"id":1},"after":{"id":1,"doc":{"a":[1]}},"txind":"W"}`,
		`{"txind":"w","after":{"id":1,"doc":{"a":[1]}},"before":{"id":1},"user":"app","ts":"2026-03-01 10:00:00+01","seq":7,"txid":41,"table":"db.shop.orders","op":"U"}`,
		`[ { "OP": "Update", "Table": "db.shop.orders", "TxId": 41, "other": [{}], "seq": 7.0, "ts": "2026-03-01 09:00", "user": "app",
		     "txind": "Whole", "before": { "id": 1 }, "after": { "\u0069d": 1, "doc": { "a": [ 1 ] } } } ]`,
	} {
		for range 2 { // The second time the table and its columns are known.
			if got, err := decode(d, record); got != want || err != nil {
				t.Errorf("%s\ngives %s (%v)", record, got, err)
			}
		}
	}
}

func TestBadRecordKeepsItsTransaction(t *testing.T) {
	if txid, err := decode(native.New(budget.Default).NewDecoder(), `{"op":"i","table":"t","txid":9,"after":{"id":}}`); txid != "9" || err == nil {
		t.Errorf("txid %q, error %v", txid, err)
	}
}

func TestLimitsAreNamed(t *testing.T) {
	var wide strings.Builder
	for i := range change.MaxColumns + 1 {
		fmt.Fprintf(&wide, `"c%d":1,`, i)
	}
	for image, want := range map[string]error{
		wide.String() + `"z":1`: change.ErrTooManyColumns, `"` + strings.Repeat("n", 2000) + `":1`: change.ErrLongName,
		`"v":` + strings.Repeat("[", 100000): jsonscan.ErrTooDeep,
	} {
		if _, err := decode(native.New(budget.Default).NewDecoder(), `{"op":"i","table":"t","after":{`+image+`}}`); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// FuzzDecode checks that a record is called invalid JSON exactly when the standard library does,
// and that what the decoder has learned from earlier records changes nothing.
func FuzzDecode(f *testing.F) {
	const usual = `{"op":"update","table":"s.t","txid":"1","seq":2,"ts":"2026-03-01T00:00:00.003577Z","user":"u","before":{"id":1,"v":"a"},"after":{"id":1,"v":null}}`
	f.Add(usual)
	f.Add(`{"after":{"v":[{}],"id":1e3},"table":"s.t","op":"i"}`)
	f.Add(`{"after":{"v":"b","id":2},"before":{"id":2},"table":"s.t","op":"u"}`)
	f.Add(`{"after":{"v":"b","id":2},"table":"s.other","op":"i"}`)
	f.Add(`{"op":"schema","table":"t","key":["id"],"columns":[{"name":"id","type":"decimal(4,2)"}]}`)
	f.Fuzz(func(t *testing.T, record string) {
		warm := native.New(budget.Default).NewDecoder()
		_, _ = decode(warm, usual)
		got, err := decode(native.New(budget.Default).NewDecoder(), record)
		if again, againErr := decode(warm, record); (err == nil) != (againErr == nil) || err == nil && got != again {
			t.Fatalf("%q gives %s (%v), and after another record %s (%v)", record, got, err, again, againErr)
		}
		if strings.HasPrefix(record, "{") && json.Valid([]byte(record)) && errors.Is(err, jsonscan.ErrSyntax) {
			t.Fatalf("%q: %v", record, err)
		}
		// A record may be several objects, with or without commas between.
		if one := strings.Count(strings.ToLower(record), "op") == 1 && strings.HasPrefix(record, "{") && strings.HasSuffix(record, "}"); one && err == nil && !json.Valid([]byte(record)) {
			t.Fatalf("%q is taken for %s", record, got)
		}
	})
}

// A broker's message is not split as a file is, so the decoder meets the whole array.
func TestArrayMustBeTheWholeMessage(t *testing.T) {
	const object = `{"op":"i","table":"t","after":{"id":1}}`
	for _, record := range []string{"[" + object, "[" + object + ",", "[" + object + "][" + object + "]", "[]" + object} {
		if _, err := decode(native.New(budget.Default).NewDecoder(), record); !errors.Is(err, jsonscan.ErrSyntax) {
			t.Errorf("%s gives %v", record, err)
		}
	}
}

// TestEachChangeHasItsOwnCommitTime guards the decoder's memory of the last time that it has read.
func TestEachChangeHasItsOwnCommitTime(t *testing.T) {
	format := native.New(budget.Default)
	reused := format.NewDecoder()
	const nine, ten = `"2026-03-01T09:00:00Z"`, `"2026-03-01T10:00:00Z"`
	for _, ts := range []string{`""`, nine, nine, ten, `"soon"`, `"soon"`, ten, "null", ten, `"0000-00-00"`, "1772355600", nine} {
		record := `{"op":"i","table":"t","ts":` + ts + `,"after":{"id":1}}`
		got, err := decode(reused, record)
		want, wantErr := decode(format.NewDecoder(), record)
		if got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Errorf("%s gives %q (%v), and on its own %q (%v)", ts, got, err, want, wantErr)
		}
	}
}
