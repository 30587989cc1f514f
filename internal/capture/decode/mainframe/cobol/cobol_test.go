package cobol

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/change/convert"
)

func cards(lines ...string) string {
	var out strings.Builder
	for i, l := range lines {
		fmt.Fprintf(&out, "%06d%-66sBOOK%04d\n", 100*(i+1), l, i)
	}
	return out.String()
}

var sourceForms = map[string]string{
	"fixed":        "       01  R.\n           05  A-B PIC X(3).\n           05  N   PIC S9(5) COMP-3.\n",
	"cards":        cards(" 01 R.", "*05 OLD PIC X.", "/", "    05 A-B PIC X(3).", "    05 N PIC S9(5)", "       COMP-3.", " EJECT"),
	"change tags":  "CHG001 01 R.\nJS0294     05 A-B PIC X(3).\nV2.1       05 N PIC S9(5) COMP-3.",
	"free":         "01 R.\n  05 A-B PIC XXX. *> a remark. 05 X PIC X.\n  05 N pic s9(5) usage is packed-decimal.",
	"no periods":   "01 R\n20 A-B PIC X(3)\n20 N PIC S9(5) COMP-3",
	"no 01":        "    05 A-B PIC X(3).\n    05 N PIC S9(5) COMP-3.",
	"one line":     "01 R. 05 A-B PIC X(3). 05 N PIC S9(5), COMP-3 .",
	"tabs, CRLF":   "\t01 R.\r\n\t\t05\tA-B\tPIC X(3).\r\n\r\n\t\t05 N PIC S9(5) COMP-3.\r\n\x1a",
	"tag":          "01 R. 05 :A:-B PIC X(3). 05 N PIC S9(5) COMP-3.",
	"past 72":      fmt.Sprintf("       01 R.\n       05 A-B PIC X(3).\n%-72sCOMP-3.", "       05 N PIC S9(5)"),
	"continuation": cards(" 01 R.", " 05 A-", "-   B PIC X(3) VALUE 'IT. 05 X", "-   ' PIC X.'.", " 05 N PIC S9(5) COMP-3."),
	"conditions":   "01 R.\n05 A-B PIC X(3) VALUE 'A. '.\n88 OK VALUES 1 2\n10 THRU 20\n30 40.\n05 N PIC S9(5) VALUE -1.5 COMP-3.\n66 M RENAMES N.",
	"group usage":  "01 R. 05 A-B PIC X(3). 05 COMP-3. 10 N PIC S9(5).",
	"program text": "       DATA DIVISION.\n       FD F RECORDING MODE F.\n       01 R. 05 A-B PIC X(3). 05 N PIC S9(5) COMP-3.",
}

func TestEveryFormOfSourceGivesOneLayout(t *testing.T) {
	for name, text := range sourceForms {
		t.Run(name, func(t *testing.T) {
			if got, want := outline(flatten(t, text, "")), "A_B@0+3 N@3+3 =6"; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestLayouts(t *testing.T) {
	const branches = "01 R. 05 K PIC X. 05 A. 10 N PIC X(2). 05 B REDEFINES A. 10 N PIC X(5). 05 C REDEFINES B PIC 9."
	for _, c := range []struct{ text, branch, want string }{
		{"01 R. 05 FILLER PIC XX. 05 PIC X. 05 A PIC X. 05 FILLER PIC X OCCURS 9000.", "", "A@3+1 =9004"},
		{"01 R. 05 G OCCURS 2 INDEXED BY I J. 10 A PIC X. 10 B PIC XX OCCURS 2 TIMES.", "", "A_1@0+1 B_1_1@1+2 B_1_2@3+2 A_2@5+1 B_2_1@6+2 B_2_2@8+2 =10"},
		{"01 R. 05 SIGN PIC X. 05 COMP-3 PIC 999. 05 VALUE PIC 9. 05 INDEX PIC 9.", "", "SIGN@0+1 VALUE@3+1 INDEX@4+1 =5"},
		{branches, "", "K@0+1 A_N@1+2 B_N@1+5 C@1+1 =6"},
		{branches, "a", "K@0+1 N@1+2 =3"},
		{branches + " 05 Z PIC X.", "C", "K@0+1 C@1+1 Z@6+1 =7"},
		{"01 R. 02 X. 03 G. 04 N PIC X. 02 Y. 03 G. 04 N PIC X. 04 M PIC X.", "", "X_G_N@0+1 Y_G_N@1+1 M@2+1 =3"},
		{"01 R. 02 N PIC X. 02 N PIC X. 02 A PIC X OCCURS 1. 02 A-1 PIC X.", "", "N@0+1 N_2@1+1 A_1@2+1 A_1_2@3+1 =4"},
		{"01 R. 02 A PIC X. 02 G OCCURS 2. 03 B PIC S9(9) COMP SYNC. 03 C PIC X.", "", "A@0+1 B_1@4+4 C_1@8+1 B_2@12+4 C_2@16+1 =17"},
		{"01 R SIGN LEADING SEPARATE. 02 A PIC S99. 02 B PIC 99. 02 C PIC S99 COMP.", "", "A@0+3 B@3+2 C@5+2 =7"},
		{"01 R\n05 N PIC\n99 COMP\n05 A PIC X OCCURS 0 TO\n2 DEPENDING N OF R\n", "", "N@0+2 A_1@2+1 A_2@3+1 =4"},
		{"01 A PIC X. 01 B. 20 C PIC $$,$$9.99CR. 20 D PIC N(2).", "B", "C@0+11 D@11+4 =15"},
	} {
		if got := outline(flatten(t, c.text, c.branch)); got != c.want {
			t.Errorf("%s\ngot  %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestCommentsBelongToTheNextEntry(t *testing.T) {
	r := flatten(t, "01 R\n* KEY\n20 A PIC X\n  * DATEFORMAT YYYY-MM-DD\n*  KEY\n20 B PIC X(10)\n20 C PIC X", "")
	for i, want := range [][]string{{"KEY"}, {"DATEFORMAT YYYY-MM-DD", "KEY"}, nil} {
		if got := r.Fields[i].Comments; !slices.Equal(got, want) {
			t.Errorf("field %d has %q, want %q", i, got, want)
		}
	}
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"* nothing":                             "describes no field",
		"\xf0\xf1\x40\xd9":                      "not a text file",
		"01 R.\n05 A PIC 9 COMP3.":              `t.cpy:2: A: unknown clause "COMP3"` + "\ndid you mean \"COMP-3\"",
		"01 R.\n05 A PIC X(0).":                 "t.cpy:2: A: PIC X(0): a length is out of range",
		"01 R.\n05 A PIC X(3.":                  `"(3" is no symbol`,
		"01 R.\n05 A PIC X COMP-3.":             "needs a picture of 9",
		"01 R.\n05 A PIC V(6).":                 "t.cpy:2: A: PIC V(6): the field has no bytes",
		"01 R.\n05 A PIC PP.":                   "the field has no bytes",
		"01 R.\n05 A PIC V USAGE DISPLAY-1.":    "the field has no bytes",
		"01 R.\n05 A.":                          "neither a picture nor fields",
		"01 R.\n05 A PIC X.\n10 B PIC X.":       "both a picture and fields",
		"01 R.\n05 A PIC X 05 B PIC X.":         `unknown clause "05"`,
		"01 R.\n05 A REDEFINES B PIC X.":        "redefines B, which is not before it",
		"01 R.\nCOPY OTHER.":                    "t.cpy:2: COPY OTHER",
		"01 R.\n50 A PIC X.":                    `"50" is not a level number`,
		"01 R. 05 A PIC X OCCURS 2 DEPENDING N": "depends on N",
		"01 R. 05 A PIC X OCCURS 5000.":         "limit of 4096 columns",
		"01 R. 05 A PIC X(9999) OCCURS 9999.":   "longer than the limit",
		"01 R. 05 FILLER PIC X.":                "no field but FILLER",
	} {
		book, err := Parse("t.cpy", text)
		if err == nil {
			_, err = book.Records[0].Flatten()
		}
		if err == nil || !strings.Contains(fault.Message(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// FuzzParse also holds each field to its type: what the codec reads, the column must take.
func FuzzParse(f *testing.F) {
	for _, text := range sourceForms {
		f.Add(text, []byte("\x12\x3c\xf1\xd2"))
	}
	for _, c := range values {
		f.Add("01 F "+c.clauses, c.data())
	}
	f.Add("01 R. 05 N PIC 9. 05 G OCCURS 1 TO 3 DEPENDING ON N. 10 A PIC 9 COMP SYNC. 10 B REDEFINES A PIC XX.", []byte{0xF1})
	codec, _ := NewCodec(charmap.CodePage037)
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		book, err := Parse("t.cpy", text)
		if err != nil {
			return
		}
		record, err := book.Records[0].Flatten()
		if err != nil {
			return
		}
		var arena change.Arena
		for _, field := range record.Fields {
			if field.Size < 1 || field.Offset+field.Size > record.Size {
				t.Fatalf("%s lies outside its record: %s", field.Column, outline(record))
			}
			if field.Size > len(data) {
				continue
			}
			if v, err := codec.Decode(field.Item, data[:field.Size], &arena); err == nil && v.Present() {
				if _, err := convert.To(codec.Type(field.Item), v, &arena); err != nil {
					t.Fatalf("%s: %v", field.Form.Picture, err)
				}
			}
		}
	})
}
