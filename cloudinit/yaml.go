package cloudinit

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rackwright/rackwright/internal/yamldoc"
)

// What YAML 1.1, as PyYAML implements it, reads as something other than text.
var (
	nullForm   = regexp.MustCompile(`^(~|null|Null|NULL|)$`)
	boolForm   = regexp.MustCompile(`^(yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF)$`)
	numberForm = regexp.MustCompile(`^(` +
		`[-+]?(0b_*[01][01_]*|0[0-7_]*|0x_*[\da-fA-F][\da-fA-F_]*|[1-9][\d_]*(:[0-5]?\d)*)` +
		`|([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?` +
		`|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*` +
		`|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	dateForm = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	timeForm = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)(?:[Tt]|[ \t]+)(\d\d?:\d\d:\d\d)(?:\.\d*)?(?:[ \t]*(?:Z|[-+]\d\d?(?::\d\d)?))?$`)
)

// valueCost is what a value costs in memory, roughly, besides its text.
const valueCost = 96

// config reads a cloud-config, expanding its aliases and merge keys.
func (r *reader) config(text string) (*value, error) {
	root, err := yamldoc.Parse(asYAML(text))
	if err != nil {
		return nil, err
	}
	config, err := r.value(root)
	switch {
	case err != nil:
		return nil, err
	case config.isNull():
		return newMap(), nil
	case config.kind != mapKind:
		return nil, errors.New("a cloud-config must be keys with values, such as packages: [curl]")
	case config.get("launch-index") != nil:
		return nil, errLaunchIndex
	}
	return config, nil
}

// asYAML blanks what precedes a marker, which may hold a tab, but keeps its
// lines for the sake of error messages.
func asYAML(text string) []byte {
	if body := trimStart(text); strings.HasPrefix(body, "#") {
		text = strings.Repeat("\n", strings.Count(text[:len(text)-len(body)], "\n")) + body
	}
	return []byte(text)
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (r *reader) value(node *yaml.Node) (*value, error) {
	node = resolveAlias(node)
	if err := r.spend(valueCost + len(node.Value)); err != nil {
		return nil, err
	}
	switch {
	case node.Kind == yaml.ScalarNode:
		return scalar(node), nil
	case node.Tag != "!!map" && node.Tag != "!!seq":
		return nil, yamldoc.Errorf(node.Line, "the tag %s is not supported; write a plain list or map", node.Tag)
	case node.Kind == yaml.MappingNode:
		return r.mapping(node)
	}
	list := newList()
	for _, child := range node.Content {
		item, err := r.value(child)
		if err != nil {
			return nil, err
		}
		list.items = append(list.items, item)
	}
	return list, nil
}

func (r *reader) mapping(node *yaml.Node) (*value, error) {
	var inherited, own []entry
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := r.value(pair[0])
		if err != nil {
			return nil, err
		}
		child, err := r.value(pair[1])
		switch {
		case err != nil:
			return nil, err
		case key.kind != scalarKind:
			return nil, yamldoc.Errorf(pair[0].Line, "a key is a list or a map; quote a value that starts with { or [, "+
				"or start a template with %s", templateMarker)
		case pair[0].Tag != "!!merge":
			own = append(own, entry{key.yaml, child})
			continue
		case child.kind != listKind:
			child = newList(child)
		}
		for _, base := range slices.Backward(child.items) { // the first one listed wins
			if base.kind != mapKind {
				return nil, yamldoc.Errorf(pair[0].Line, "<< takes a map or a list of maps")
			}
			inherited = append(inherited, base.entries...)
		}
	}
	return lastWins(append(inherited, own...)), nil
}

func lastWins(entries []entry) *value {
	out := newMap()
	position := make(map[string]int, len(entries))
	for _, e := range entries {
		if i, repeated := position[e.key]; repeated {
			out.entries[i] = e
			continue
		}
		position[e.key] = len(out.entries)
		out.entries = append(out.entries, e)
	}
	return out
}

// scalar keeps a bare number, boolean or date as it was written, and quotes the
// rest. That includes the few bare words, such as = and 2024-13-45, for which
// cloud-init would discard the whole config.
func scalar(node *yaml.Node) *value {
	switch text := node.Value; {
	case node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str":
		return newScalar(node.Tag + " " + strconv.QuoteToASCII(text))
	case node.Style != 0:
		return newText(text)
	case nullForm.MatchString(text):
		return newScalar("null")
	case boolForm.MatchString(text), numberForm.MatchString(text), isTimestamp(text):
		return newScalar(text)
	default:
		return newText(text)
	}
}

func isTimestamp(text string) bool {
	if match := timeForm.FindStringSubmatch(text); match != nil {
		text = match[1] + " " + match[2]
	} else if dateForm.MatchString(text) {
		text += " 0:00:00"
	} else {
		return false
	}
	moment, err := time.Parse("2006-1-2 15:04:05", text)
	return err == nil && moment.Year() > 0
}
