package openstack

import (
	"errors"
	"regexp"
	"strings"
)

// rcWord is one shell word, with its quotes removed and its variables expanded.
type rcWord struct {
	text string
	// computed says that only running a command would give the true text.
	computed bool
}

// rcScanner splits shell text into statements. Its errors never quote the text.
type rcScanner struct {
	text     string
	line     int
	lookup   func(name string) rcWord
	expanded int

	word     strings.Builder
	computed bool
}

var rcVariable = regexp.MustCompile(`^(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::?-([^}$"'\\` + "`" + `]*))?\})`)

func (s *rcScanner) done() bool { return s.text == "" }

func (s *rcScanner) take(n int) string {
	taken := s.text[:min(n, len(s.text))]
	s.text = s.text[len(taken):]
	s.line += strings.Count(taken, "\n")
	return taken
}

func (s *rcScanner) statement() ([]rcWord, error) {
	var words []rcWord
	for !s.done() {
		switch c := s.text[0]; {
		case c == '\n' || c == ';':
			s.take(1)
			return words, nil
		case c == ' ' || c == '\t':
			s.take(1)
		case strings.HasPrefix(s.text, "\\\n"):
			s.take(2)
		case c == '#':
			comment, _, _ := strings.Cut(s.text, "\n")
			s.take(len(comment))
		default:
			if err := s.scanWord(); err != nil {
				return nil, err
			}
			words = append(words, rcWord{s.word.String(), s.computed})
		}
	}
	return words, nil
}

func (s *rcScanner) scanWord() error {
	s.word.Reset()
	s.computed = false
	quoted := false
	for !s.done() && (quoted || !strings.ContainsRune(" \t\n;", rune(s.text[0]))) {
		var err error
		switch c := s.take(1); {
		case c == `"`:
			quoted = !quoted
		case c == "'" && !quoted:
			var literal string
			literal, err = s.upTo("'")
			s.word.WriteString(literal)
		case c == `\`:
			s.escape(quoted)
		case c == "`":
			s.computed = true
			_, err = s.upTo("`")
		case c == "$":
			err = s.expand(quoted)
		case !quoted && strings.HasSuffix(s.word.String(), "=") && hasCurlyQuote(c+s.text[:min(2, len(s.text))]):
			err = errors.New(`a value starts with a typographic quote; replace both with "`)
		default:
			s.word.WriteString(c)
		}
		if err != nil {
			return err
		}
	}
	if quoted {
		return errUnclosed
	}
	return nil
}

var errUnclosed = errors.New("a quote or bracket is never closed")

func hasCurlyQuote(text string) bool { return text == "“" || text == "‘" }

func (s *rcScanner) upTo(closer string) (string, error) {
	inside, _, closed := strings.Cut(s.text, closer)
	if !closed {
		return "", errUnclosed
	}
	s.take(len(inside) + len(closer))
	return inside, nil
}

func (s *rcScanner) escape(quoted bool) {
	c := s.take(1)
	if c == "\n" {
		return
	}
	if quoted && !strings.ContainsAny(c, "\\\"$`") {
		s.word.WriteString(`\`)
	}
	s.word.WriteString(c)
}

// expand handles what follows a dollar sign.
func (s *rcScanner) expand(quoted bool) error {
	if match := rcVariable.FindStringSubmatch(s.text); match != nil {
		s.take(len(match[0]))
		value := s.lookup(match[1] + match[2])
		if value.text == "" {
			value.text = match[3]
		}
		if s.expanded += len(value.text); s.expanded > maxRCBytes {
			return errors.New("its variables expand to more than an RC file can hold")
		}
		s.word.WriteString(value.text)
		s.computed = s.computed || value.computed
		return nil
	}
	switch {
	case strings.HasPrefix(s.text, "("):
		return s.skipBrackets("(", ")")
	case strings.HasPrefix(s.text, "{"):
		return s.skipBrackets("{", "}")
	case !s.done() && (strings.ContainsRune("0123456789@*#?$!-", rune(s.text[0])) || !quoted && s.text[0] == '\''):
		s.computed = true
	default:
		s.word.WriteString("$")
	}
	return nil
}

func (s *rcScanner) skipBrackets(opener, closer string) error {
	s.computed = true
	for depth := 0; !s.done(); {
		switch s.take(1) {
		case opener:
			depth++
		case closer:
			if depth--; depth == 0 {
				return nil
			}
		}
	}
	return errUnclosed
}
