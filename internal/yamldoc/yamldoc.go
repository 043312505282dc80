// Package yamldoc reads YAML files as people save them: with a byte order mark,
// CRLF line ends or in UTF-16. Input is bounded in size, depth and alias
// expansion. Errors are of kind invalid and give the line, but never quote the
// file, which may hold passwords.
package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/rackwright/rackwright/internal/input"
)

// Limits on a document. Depth and values are counted with aliases expanded.
const (
	MaxBytes  = 8 << 20
	MaxDepth  = 64
	MaxValues = 200_000
	// MaxKeys bounds one mapping, since the decoder compares every pair of keys.
	MaxKeys = 5_000
)

// ReadFile is [os.ReadFile] that stops at [MaxBytes]. The system's errors are
// returned as they are, so that callers can test for [os.ErrNotExist].
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, tooLarge()
	}
	return data, nil
}

// Unmarshal reads a YAML or JSON file into a value. Unknown fields are ignored,
// and an empty file leaves the value as it was.
func Unmarshal(file []byte, into any) error {
	root, err := Parse(file)
	if err != nil {
		return err
	}
	return Decode(root, into)
}

// Parse returns the top value of the file's one document: a null scalar if the
// file is empty. The tree has no cycle, and is safe to walk through its aliases.
func Parse(file []byte) (*yaml.Node, error) {
	if len(file) > MaxBytes {
		return nil, tooLarge()
	}
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1}
	text, hidden := hideEscapedSlashes(input.Text(file))
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(err)
		}
		switch top := document.Content[0]; {
		case isBlank(top) && top.Anchor == "":
		case isBlank(root):
			root = top
		default:
			return nil, Errorf(document.Line, "a second YAML document starts here; keep one document in a file")
		}
	}
	if err := checkLimits(root); err != nil {
		return nil, err
	}
	if hidden {
		restoreSlashes(root)
	}
	return root, nil
}

// Decode reads a node that [Parse] returned, or one below it, into a value.
func Decode(node *yaml.Node, into any) error {
	if err := node.Decode(into); err != nil {
		return decodeError(err)
	}
	return nil
}

func isBlank(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null" && node.Value == ""
}
