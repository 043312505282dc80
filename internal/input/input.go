// Package input cleans text as people paste and save it, and collects what is
// wrong with a caller's input into one error.
package input

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

var quotePairs = [][2]string{{`"`, `"`}, {`'`, `'`}, {"“", "”"}, {"‘", "’"}}

// Value strips what surrounds a pasted URL, key or name: white space, a byte
// order mark and one pair of quotes. It is not for passwords.
func Value(s string) string {
	s = strings.TrimFunc(s, isPadding)
	for _, q := range quotePairs {
		if len(s) >= len(q[0])+len(q[1]) && strings.HasPrefix(s, q[0]) && strings.HasSuffix(s, q[1]) {
			return strings.TrimFunc(s[len(q[0]):len(s)-len(q[1])], isPadding)
		}
	}
	return s
}

func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

// Text returns a text file as UTF-8 with LF line ends and no byte order mark.
// UTF-16 with a mark, which PowerShell's redirection writes, is converted.
func Text(file []byte) []byte {
	switch {
	case bytes.HasPrefix(file, []byte{0xff, 0xfe}):
		file = fromUTF16(file[2:], binary.LittleEndian)
	case bytes.HasPrefix(file, []byte{0xfe, 0xff}):
		file = fromUTF16(file[2:], binary.BigEndian)
	}
	file = bytes.TrimPrefix(file, []byte("\ufeff"))
	return bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n"))
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

var escapedNewlines = strings.NewReplacer(`\r\n`, "\n", `\n`, "\n", "\r", "\n")

// PEM repairs PEM text that was quoted, indented, or had its newlines escaped
// on the way through JSON or an environment variable.
func PEM(s string) string {
	var out strings.Builder
	for line := range strings.Lines(escapedNewlines.Replace(Value(s))) {
		if line = strings.TrimSpace(line); line != "" {
			out.WriteString(line + "\n")
		}
	}
	return out.String()
}

// Closest returns the candidate that word is most likely a misspelling of, or "".
func Closest(word string, candidates []string) string {
	best, limit := "", min(3, len(word)/3+1)
	for _, candidate := range candidates {
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

// DidYouMean returns `; did you mean "x"?` for the closest candidate, or "".
func DidYouMean(word string, candidates []string) string {
	if match := Closest(word, candidates); match != "" {
		return fmt.Sprintf("; did you mean %q?", match)
	}
	return ""
}

// distance is the Levenshtein distance over bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			substitute := diagonal
			if a[i] != b[j] {
				substitute++
			}
			diagonal = row[j+1]
			row[j+1] = min(substitute, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
