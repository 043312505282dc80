package cloudinit

import (
	"regexp"
	"strconv"
	"strings"
)

type kind uint8

const (
	scalarKind kind = iota
	listKind
	mapKind
)

// value is a node of a cloud-config. Scalars and keys are held as the YAML that
// will be written, so they are never evaluated and keep their meaning.
//
// YAML libraries for Go are not used for writing: they follow YAML 1.2, and
// leave strings bare that cloud-init reads as numbers, dates or errors.
type value struct {
	kind kind
	yaml string
	// block is the text of a scalar that can be written as a literal block.
	block   string
	items   []*value
	entries []entry
}

type entry struct {
	key   string
	value *value
}

const (
	// PyYAML needs the explicit form for a key over 1024 characters.
	maxSimpleKey = 1000
	// Deeper blocks would spend too much on indentation.
	maxBlockIndent = 8
)

var (
	bareWord = regexp.MustCompile(`^[A-Za-z_/][\w./-]*$`)
	keyword  = regexp.MustCompile(`^(?i:yes|no|y|n|true|false|on|off|null)$`)
)

func newMap() *value                 { return &value{kind: mapKind} }
func newList(items ...*value) *value { return &value{kind: listKind, items: items} }
func newScalar(yaml string) *value   { return &value{yaml: yaml} }
func newBool(b bool) *value          { return newScalar(strconv.FormatBool(b)) }

// newText takes valid UTF-8.
func newText(text string) *value {
	v := newScalar(quote(text))
	if strings.HasSuffix(text, "\n") && !strings.HasSuffix(text, "\n\n") && text[0] > ' ' && isPlainASCII(text) {
		v.block = text
	}
	return v
}

// quote returns text as a YAML string, in ASCII. Go's escapes are all YAML's too.
func quote(text string) string {
	if len(text) < 100 && bareWord.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.QuoteToASCII(text)
}

func (v *value) isNull() bool { return v.yaml == "null" }

// get takes a key that needs no quotes.
func (v *value) get(key string) *value {
	for _, e := range v.entries {
		if e.key == key {
			return e.value
		}
	}
	return nil
}

// put adds a key, unless its value is nil or an empty collection.
func (v *value) put(key string, child *value) {
	if child != nil && (child.kind == scalarKind || len(child.items)+len(child.entries) > 0) {
		v.entries = append(v.entries, entry{quote(key), child})
	}
}

func emit(config *value) string {
	var out strings.Builder
	out.WriteString(configMarker + "\n")
	config.write(&out, "")
	return out.String()
}

// write continues the current line, and starts each further one with indent.
func (v *value) write(out *strings.Builder, indent string) {
	switch {
	case v.block != "" && len(indent) <= maxBlockIndent:
		out.WriteString("|\n")
		for line := range strings.Lines(v.block) {
			if line != "\n" {
				out.WriteString(indent)
			}
			out.WriteString(line)
		}
	case v.kind == scalarKind:
		out.WriteString(v.yaml)
		out.WriteByte('\n')
	case v.kind == listKind:
		v.writeItems(out, indent)
	default:
		v.writeEntries(out, indent)
	}
}

func (v *value) writeItems(out *strings.Builder, indent string) {
	if len(v.items) == 0 {
		out.WriteString("[]\n")
	}
	inner := indent + "  "
	for i, item := range v.items {
		if i > 0 {
			out.WriteString(indent)
		}
		out.WriteString("- ")
		item.write(out, inner)
	}
}

func (v *value) writeEntries(out *strings.Builder, indent string) {
	if len(v.entries) == 0 {
		out.WriteString("{}\n")
	}
	inner := indent + "  "
	for i, e := range v.entries {
		if i > 0 {
			out.WriteString(indent)
		}
		if len(e.key) > maxSimpleKey {
			out.WriteString("? " + e.key + "\n" + indent)
		} else {
			out.WriteString(e.key)
		}
		if len(e.value.items)+len(e.value.entries) > 0 {
			out.WriteString(":\n" + inner)
		} else {
			out.WriteString(": ")
		}
		e.value.write(out, inner)
	}
}
