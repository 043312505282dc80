package cloudinit

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/yamldoc"
)

const (
	maxBytes    = 8 << 20
	maxExpanded = 32 << 20
	maxParts    = 500
	maxNesting  = 8
)

var (
	errTooLarge  = fmt.Errorf("it is larger than %d MiB; have the host download large files", maxBytes>>20)
	errExpansion = fmt.Errorf("it expands to more than %d MiB", maxExpanded>>20)
	errTooMany   = fmt.Errorf("there are more than %d parts", maxParts)
	errTooDeep   = fmt.Errorf("MIME, archives and gzip are nested more than %d deep", maxNesting)
)

// Parse reads existing user data: one marked document, a MIME multipart or an
// archive, gzipped or not. A byte order mark, UTF-16, CRLF and leading blank
// lines are repaired. An empty file gives empty user data.
//
// The scripts of a multipart keep the order that cloud-init would give them,
// which is by file name.
//
// Parse refuses more than 8 MiB, before or after gzip; more than 32 MiB of
// expansion in all, YAML aliases included; more than 500 parts; and containers
// nested more than 8 deep.
func Parse(data []byte) (UserData, error) {
	pieces, err := unpack(header{}, string(data))
	var problems input.Problems
	problems.Add("", err)
	if err := problems.Err(system, "parse user data"); err != nil {
		return UserData{}, err
	}
	return fromPieces(pieces), nil
}

// header is what a container says about one of its parts.
type header struct {
	typ       Type
	name      string
	mergeRule string
}

// reader unpacks one input. Its limits cover all the input's parts together.
type reader struct {
	pieces []*piece
	seen   int
	left   int
}

func unpack(h header, data string) ([]*piece, error) {
	r := reader{left: maxExpanded}
	if err := r.part(h, data, 0); err != nil {
		return nil, err
	}
	if r.seen > 1 { // it was a container
		return inRunOrder(r.pieces), nil
	}
	return r.pieces, nil
}

func (r *reader) spend(bytes int) error {
	if r.left -= bytes; r.left < 0 {
		return errExpansion
	}
	return nil
}

// part reads one part, or the parts inside it.
func (r *reader) part(h header, data string, depth int) error {
	if err := r.admit(data, depth); err != nil {
		return err
	}
	h.typ = Type(strings.ToLower(input.Value(string(h.typ))))
	switch {
	case h.typ != "" && !slices.Contains(knownTypes, string(h.typ)):
		return r.add(h, data, nil) // a part handler's data, which may be binary
	case isGzip(data):
		return r.gunzip(h, data, depth)
	case h.typ == "" && isMIME(data):
		return r.message(data, depth)
	default:
		return r.text(h, asText(data), depth)
	}
}

func (r *reader) admit(data string, depth int) error {
	r.seen++
	switch {
	case len(data) > maxBytes:
		return errTooLarge
	case depth > maxNesting:
		return errTooDeep
	case len(r.pieces) >= maxParts || r.seen > 4*maxParts: // empty parts and containers count too
		return errTooMany
	default:
		return r.spend(len(data))
	}
}

func (r *reader) text(h header, text string, depth int) error {
	if err := checkUTF8(text); err != nil {
		return err
	}
	marked := detect(text)
	if h.typ == "" {
		h.typ = marked
	}
	switch {
	case h.typ == "" && trimStart(text) == "":
		return nil
	case h.typ == "":
		return explainUnmarked(text)
	case h.typ == TypeArchive:
		return r.archive(text, depth+1)
	case h.typ == TypeCloudConfig && marked != "" && marked != TypeCloudConfig:
		return fmt.Errorf("it is declared a cloud-config, but its first line marks it as %s; give it that type", marked)
	case h.typ == TypeCloudConfig:
		config, err := r.config(text)
		if err != nil {
			return err
		}
		return r.add(h, "", config)
	}
	text, err := checkText(h.typ, text)
	if err != nil {
		return err
	}
	return r.add(h, text, nil)
}

func (r *reader) add(h header, text string, config *value) error {
	if err := checkHeader(h); err != nil {
		return err
	}
	r.pieces = append(r.pieces, &piece{typ: h.typ, name: h.name, mergeRule: h.mergeRule, text: text, config: config})
	return nil
}

func isGzip(data string) bool { return strings.HasPrefix(data, "\x1f\x8b") }

func (r *reader) gunzip(h header, data string, depth int) error {
	var plain strings.Builder
	stream, err := gzip.NewReader(strings.NewReader(data))
	if err == nil {
		_, err = io.Copy(&plain, io.LimitReader(stream, maxBytes+1))
	}
	if err != nil {
		return errors.New("the gzip data is damaged or cut short")
	}
	return r.part(h, plain.String(), depth+1)
}

type archiveEntry struct {
	Type        Type
	Filename    string
	Content     string
	MergeType   string    `yaml:"Merge-Type"`
	LaunchIndex yaml.Node `yaml:"launch-index"`
}

func (r *reader) archive(text string, depth int) error {
	var nodes []yaml.Node
	if err := yamldoc.Unmarshal(asYAML(text), &nodes); err != nil {
		return err
	}
	for i := range nodes {
		if err := r.archived(&nodes[i], depth); err != nil {
			return within(fmt.Sprintf("archive entry %d", i+1), err)
		}
	}
	return nil
}

func (r *reader) archived(node *yaml.Node, depth int) error {
	var entry archiveEntry
	if node = resolveAlias(node); node.Kind == yaml.ScalarNode {
		entry.Content = node.Value
	} else if err := yamldoc.Decode(node, &entry); err != nil {
		return err
	}
	if !entry.LaunchIndex.IsZero() {
		return errLaunchIndex
	}
	if entry.Type == "" && detect(entry.Content) == "" && !isGzip(entry.Content) {
		entry.Type = TypeCloudConfig
	}
	return r.part(header{typ: entry.Type, name: entry.Filename, mergeRule: entry.MergeType}, entry.Content, depth)
}

// within says where in a container a problem is.
func within(where string, err error) error {
	var problems input.Problems
	problems.Add(where, err)
	return problems.Err("", "")
}
