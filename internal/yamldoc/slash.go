package yamldoc

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"
)

// JSON and PyYAML take \/ in a double-quoted string, but our library refuses it.
// It is parsed as the escape of a Unicode noncharacter, then put back: as / where
// the parser took it for an escape, and as it was written everywhere else.
const (
	standInEscape = `\uFDD0`
	standIn       = "\uFDD0"
)

var slashRestorer = strings.NewReplacer(standIn, "/", standInEscape, `\/`)

func hideEscapedSlashes(text []byte) (_ []byte, hidden bool) {
	if !bytes.Contains(text, []byte(`\/`)) || bytes.Contains(text, []byte(standIn)) ||
		bytes.Contains(bytes.ToLower(text), []byte(`\ufdd0`)) {
		return text, false
	}
	return bytes.ReplaceAll(text, []byte(`\/`), []byte(standInEscape)), true
}

func restoreSlashes(node *yaml.Node) {
	node.Value = slashRestorer.Replace(node.Value)
	for _, child := range node.Content {
		restoreSlashes(child)
	}
}
