package cobol

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/lakefeed/lakefeed/internal/base/fault"
)

// Storage is how a field's bytes stand for its value.
type Storage uint8

// The kinds of storage. Those from Zoned on hold numbers.
const (
	// Text is characters in the file's character set.
	Text Storage = iota
	// National is UTF-16BE text.
	National
	// Graphic is double-byte text without shift codes.
	Graphic
	// Raw is bytes that have no meaning outside their program.
	Raw
	// Varying is a Db2 VARCHAR: a binary length, and then room for the longest text.
	Varying
	// Zoned is a number with one digit in each byte.
	Zoned
	// Edited is a number with its sign, point or other marks written out.
	Edited
	// Packed is a number with two digits in each byte: COMP-3 or COMP-6.
	Packed
	// Binary is a binary integer: COMP, COMP-5 or COMP-X.
	Binary
	// Float is a floating-point number: COMP-1 or COMP-2.
	Float
)

// IsNumber reports whether the storage holds a number.
func (s Storage) IsNumber() bool { return s >= Zoned }

// IsCharacters reports whether the storage is characters in the file's character set, so that blanks can pad it.
func (s Storage) IsCharacters() bool { return s == Text || s == Zoned || s == Edited }

// Form describes an elementary item.
type Form struct {
	Storage Storage
	// Picture is the picture, usage and sign as messages show them, such as "S9(3) COMP-3".
	Picture string
	// Digits is how many digits are stored, and Scale how many places are after the point.
	// With P in the picture, Scale may be negative, or more than Digits.
	Digits, Scale int
	Signed        bool

	sign signClause
	// native marks a binary number in its machine's byte order: COMP-5.
	native bool
	// truncated marks a binary number that a compiler with TRUNC(STD) keeps within its picture.
	truncated bool
	// lengthBytes is the size of a Varying field's length, and content is how the bytes after that are stored.
	lengthBytes int
	content     Storage
	// countsPairs says that this length counts characters of two bytes.
	countsPairs bool
	// signless marks a packed number with no half-byte for the sign: COMP-6.
	signless bool
	// point says that an edited number has its point written out.
	point                  bool
	blankIsZero, justified bool
}

// maxDigits is the longest number that is read. Compilers stop at 38.
const maxDigits = 100

var (
	symbolPattern = regexp.MustCompile(`^(CR|DB|[AXNG9SVPZB0E/,.+*$£€¥-])(?:\((\d+)\))?`)
	plainNumber   = regexp.MustCompile(`^S?(V?P+9+|9+P+V?|9*V?9*)$`)
	// editedNumber leaves out pictures such as 99/99/99, 999B999 and 9.999,99, which are read as text.
	editedNumber = regexp.MustCompile(`^S?[-+$B]*[-+$Z*9]*(,[-+$Z*9]{3})*([.V][-+$Z*9]*|P*)B*([-+]|C|D)?B*$`)
	innerSign    = regexp.MustCompile(`9[-+$]+[^B]`)
)

// expand writes a picture's repeats out, so that S9(3)V9 becomes S999V9, and returns how many bytes it displays.
// Each symbol becomes one byte. Only a number needs all its symbols, so a run that is too long for a number is cut.
func expand(picture string) (symbols string, size int, err error) {
	var out strings.Builder
	for rest := picture; rest != ""; {
		m := symbolPattern.FindStringSubmatch(rest)
		if m == nil {
			return "", 0, fmt.Errorf("%q is no symbol of a picture", fault.Excerpt(rest))
		}
		n, ok := parseCount(cmp.Or(m[2], "1"))
		if !ok || n == 0 || out.Len() > 1<<12 {
			return "", 0, errors.New("a length is out of range")
		}
		symbol := m[1][:1]
		switch m[1] {
		case "S", "V", "P":
		case "CR", "DB", "N", "G":
			size += 2 * n
		case "£", "€", "¥":
			symbol = "$"
			size += n
		default:
			size += n
		}
		out.WriteString(strings.Repeat(symbol, min(n, maxDigits+2)))
		rest = rest[len(m[0]):]
	}
	return out.String(), size, nil
}

// describe sets the Form and Size of an elementary item.
func (it *Item) describe() error {
	f := &it.Form
	*f = Form{Picture: strings.TrimSpace(it.picture + " " + strings.TrimSuffix(it.usage, "DISPLAY")), justified: it.justified}
	if implied, ok := usagesWithoutPicture[it.usage]; ok {
		f.Storage = implied.storage
		it.Size = implied.size
		return nil
	}
	if it.picture == "" {
		return it.fail("it has neither a picture nor fields of its own", "add a PIC clause; code ends at column 72")
	}
	if err := it.readPicture(); err != nil {
		return it.fail(fmt.Sprintf("PIC %s: %v", fault.Excerpt(f.Picture), err), "correct the picture; code ends at column 72")
	}
	return nil
}

// usagesWithoutPicture are the usages that say by themselves how a field is stored.
var usagesWithoutPicture = map[string]struct {
	storage Storage
	size    int
}{"COMP-1": {Float, 4}, "COMP-2": {Float, 8}, "POINTER": {Raw, 4}}

func (it *Item) readPicture() error {
	symbols, displayedSize, err := expand(it.picture)
	if err != nil {
		return err
	}
	it.Size, err = it.setStorage(symbols, displayedSize)
	if err != nil {
		return err
	}
	f := &it.Form
	precision := max(f.Digits, f.Scale, f.Digits-f.Scale)
	if precision > maxDigits || f.Storage.IsNumber() && f.Digits == 0 {
		return fmt.Errorf("a number has from 1 to %d digits", maxDigits)
	}
	if it.Size == 0 {
		return errors.New("the field has no bytes, since S, V and P take no room")
	}
	return nil
}

// IsWholeNumber reports whether the field holds a number with no fraction.
func (f *Form) IsWholeNumber() bool {
	return f.Storage.IsNumber() && f.Storage != Float && f.Scale == 0
}

// setStorage sets the Form from a picture's symbols and the usage. It takes the size that the picture displays,
// and returns the size that the field has in a record.
func (it *Item) setStorage(symbols string, size int) (int, error) {
	f := &it.Form
	display := it.usage == "" || it.usage == "DISPLAY"
	switch {
	case isOneOf(it.usage, "COMP-X", "COMP-5") && strings.Trim(symbols, "X") == "":
		f.Storage = Binary
		f.native = it.usage == "COMP-5"
		f.Digits = binaryDigits(size, false)
		return size, nil
	case strings.Contains(symbols, "G") || it.usage == "DISPLAY-1":
		f.Storage = Graphic
		return size, nil
	case strings.Contains(symbols, "N"):
		f.Storage = National
		return size, nil
	case plainNumber.MatchString(symbols):
		f.Storage = Zoned
	case !display:
		return 0, errors.New("this usage needs a picture of 9, S, V and P")
	case editedNumber.MatchString(symbols) && !innerSign.MatchString(symbols) && strings.ContainsAny(symbols, "9Z*+-$"):
		f.Storage = Edited
	case strings.Contains(symbols, "S"):
		return 0, errors.New("an S stands only at the start of a number")
	default:
		return size, nil
	}
	f.measure(symbols)
	if !display {
		return f.setComputational(it.usage)
	}
	f.blankIsZero = it.blankWhenZero || !strings.Contains(symbols, "9")
	f.sign = it.sign
	if f.sign.given {
		f.Signed = true
		if f.sign.leading {
			f.Picture += " LEADING"
		}
		if f.sign.separate {
			f.Picture += " SEPARATE"
			size++
		}
	}
	return size, nil
}

// measure finds a number's digits, scale and sign.
func (f *Form) measure(symbols string) {
	f.Signed = strings.ContainsAny(symbols, "S+-CD")
	f.point = strings.Contains(symbols, ".")
	afterPoint := false
	for i, symbol := range symbols {
		switch symbol {
		case 'V', '.':
			afterPoint = true
		case 'P':
			// A P is a zero that is not stored. PP9 holds thousandths, and 9PP holds hundreds.
			afterPoint = f.Digits == 0
			if afterPoint {
				f.Scale++
			} else {
				f.Scale--
			}
		case '+', '-', '$':
			// The first of a floating sign's places is for the sign alone.
			if strings.IndexRune(symbols, symbol) == i {
				break
			}
			fallthrough
		case '9', 'Z', '*':
			f.Digits++
			if afterPoint {
				f.Scale++
			}
		}
	}
}

// setComputational sets the storage of a packed or binary number, and returns its size.
func (f *Form) setComputational(usage string) (int, error) {
	bits := float64(f.Digits) * math.Log2(10)
	f.Storage = Binary
	f.native = usage == "COMP-5"
	f.truncated = usage == "COMP"
	switch {
	case usage == "NATIONAL":
		return 0, errors.New("national digits are not read; describe them with PIC N")
	case usage == "COMP-6" && !f.Signed:
		f.Storage = Packed
		f.signless = true
		return (f.Digits + 1) / 2, nil
	case usage == "COMP-3" || usage == "COMP-6":
		f.Storage = Packed
		return f.Digits/2 + 1, nil
	case usage == "COMP-X":
		return int(math.Ceil(bits / 8)), nil
	case f.Digits <= 4:
		return 2, nil
	case f.Digits <= 9:
		return 4, nil
	case f.Digits <= 18:
		return 8, nil
	}
	return int(math.Ceil((bits + 1) / 8)), nil
}

// binaryDigits returns how many digits the largest binary number of size bytes has.
func binaryDigits(size int, signed bool) int {
	bits := 8 * size
	if signed {
		bits--
	}
	return int(float64(bits)*math.Log10(2)) + 1
}
