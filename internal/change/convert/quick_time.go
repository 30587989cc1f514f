package convert

import (
	"github.com/lakefeed/lakefeed/internal/change"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

func quickDate(_ ps.Type, text []byte) (int64, bool) {
	if len(text) == 10 {
		return isoDate(text)
	}
	return 0, false
}

func quickTimestamp(t ps.Type, text []byte) (int64, bool) {
	m, ok := parseISO(text)
	zoneFits := m.offset == 0 || t.Kind == ps.TimestampTZ
	return m.local - m.offset, ok && m.loss == change.NoLoss && zoneFits
}

// digitPairs checks 8 bytes against a pattern such as 00:00:00, whose zeros stand for digits. limits has 0x76 where
// the pattern has a digit, and 0x7F elsewhere. Each byte of the result is the two-digit number that starts at that place.
func digitPairs(text []byte, pattern, limits uint64) (numbers uint64, ok bool) {
	w := le.Uint64(text) ^ pattern
	return w*10 + w>>8, ((w+limits)|w)&highs == 0
}

// isoDate reads the 2026-03-01 that text, of at least 10 bytes, begins with.
func isoDate(text []byte) (days int64, ok bool) {
	w, ok := digitPairs(text, 0x2D30302D30303030, 0x7F76767F76767676) // 0000-00-
	year := int(byte(w))*100 + int(byte(w>>16))
	month := int(byte(w >> 40))
	days, exists := daysOf(year, month, twoDigits(text[8], text[9]))
	return days, ok && exists
}

// twoDigits reads two digits. If they are not digits, it returns a number that is too large for any field.
func twoDigits(a, b byte) int {
	if !isDigit(a) || !isDigit(b) {
		return 1 << 20
	}
	return int(a-'0')*10 + int(b-'0')
}

// parseISO reads 2026-03-01 and 2026-03-01T09:00:00.123456+02:00, whose fraction and zone are optional.
func parseISO(s []byte) (m moment, ok bool) {
	if len(s) < 19 && len(s) != 10 {
		return m, false
	}
	days, ok := isoDate(s)
	m.local = days * microsPerDay
	if !ok || len(s) == 10 {
		return m, ok
	}
	w, ok := digitPairs(s[11:], 0x30303A30303A3030, 0x76767F76767F7676) // 00:00:00
	hour := int(byte(w))
	minute := int(byte(w >> 24))
	second := int(byte(w >> 48))
	if !ok || s[10] != 'T' && s[10] != ' ' || hour > 23 || minute > 59 || second > 59 {
		return m, false
	}
	m.local += int64(hour*3600+minute*60+second) * microsPerSecond
	s = s[19:]
	if len(s) == 8 {
		if w, ok := digitPairs(s, 0x5A3030303030302E, 0x7F7676767676767F); ok { // .000000Z
			m.local += int64(byte(w>>8))*10000 + int64(byte(w>>24))*100 + int64(byte(w>>40))
			return m, true
		}
	}
	if len(s) > 1 && s[0] == '.' && isDigit(s[1]) {
		s = m.addFraction(s[1:])
	}
	if len(s) == 0 || len(s) == 1 && s[0] == 'Z' {
		return m, true
	}
	ok = m.setISOOffset(s)
	return m, ok
}

// setISOOffset reads a zone that is written as +02 or +02:00, and reports whether it was.
func (m *moment) setISOOffset(zone []byte) bool {
	hasMinutes := len(zone) == 6 && zone[3] == ':'
	hasSign := zone[0] == '+' || zone[0] == '-'
	if !hasSign || len(zone) != 3 && !hasMinutes {
		return false
	}
	minute := 0
	if hasMinutes {
		minute = twoDigits(zone[4], zone[5])
	}
	return m.setOffset(zone[0], twoDigits(zone[1], zone[2]), minute, 0)
}
