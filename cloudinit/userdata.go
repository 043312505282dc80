package cloudinit

import (
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

const system = "cloudinit"

// A Part is something to add to user data: a [Config], a [Document], or other
// [UserData], such as the result of [Script], [YAML], [Setting] or [Parse].
type Part interface {
	pieces() []*piece
}

// piece is one checked part, or the reason that it was refused. It never
// changes once it is in a UserData.
type piece struct {
	typ  Type
	name string
	text string
	// config is set for a cloud-config, which has no text.
	config *value
	// mergeRule is the Merge-Type header that a parsed part came with.
	mergeRule string
	err       error
}

// UserData is an ordered set of parts. The zero value is empty. It is immutable,
// safe for concurrent use, and redacted in fmt, slog, JSON and YAML.
//
// Building one cannot fail: [UserData.Validate] and [UserData.Render] report
// what was wrong with its parts.
type UserData struct {
	_ [0]func() // == would compare addresses; Equal compares content
	// Content sits two pointers deep, where fmt does not follow even when it
	// reaches a UserData through an unexported field.
	state *state
}

type state struct {
	pieces     []*piece
	plain      func() (rackwright.Secret, error)
	compressed func() rackwright.Secret
}

// New returns user data made of the parts, in order. It copies what it needs, so
// later changes to a part have no effect. Nil and empty parts are skipped.
func New(parts ...Part) UserData { return UserData{}.With(parts...) }

// With returns user data that has the parts after those of u.
func (u UserData) With(parts ...Part) UserData {
	pieces := slices.Clip(u.pieces())
	for _, part := range parts {
		if v := reflect.ValueOf(part); v.IsValid() && (v.Kind() != reflect.Pointer || !v.IsNil()) {
			pieces = append(pieces, part.pieces()...)
		}
	}
	if len(pieces) == len(u.pieces()) {
		return u
	}
	return fromPieces(pieces)
}

func fromPieces(pieces []*piece) UserData {
	if len(pieces) == 0 {
		return UserData{}
	}
	s := &state{pieces: pieces}
	s.plain = sync.OnceValues(func() (rackwright.Secret, error) {
		document, err := assemble(pieces)
		return rackwright.NewSecret(document), err
	})
	s.compressed = sync.OnceValue(func() rackwright.Secret {
		document, _ := s.plain() // Render has seen the error
		return rackwright.NewSecret(compress(document.Reveal()))
	})
	return UserData{state: s}
}

func (u UserData) pieces() []*piece {
	if u.state == nil {
		return nil
	}
	return u.state.pieces
}

// IsZero reports whether there are no parts.
func (u UserData) IsZero() bool { return u.state == nil }

// Validate reports every part that cloud-init would ignore, lose or fail on.
// Size limits depend on the platform, and are left to [UserData.Render].
func (u UserData) Validate() error {
	_, err := u.Render(RenderOptions{})
	return err
}

// Equal reports whether both render to the same document. Invalid user data
// equals only its own copies.
func (u UserData) Equal(other UserData) bool {
	a, errA := u.Render(RenderOptions{})
	b, errB := other.Render(RenderOptions{})
	return u.state == other.state || errA == nil && errB == nil && a == b
}

// Documents returns the valid parts in order, not yet merged.
func (u UserData) Documents() []Document {
	var documents []Document
	for _, p := range u.pieces() {
		if p.err == nil {
			documents = append(documents, Document{
				Type: p.typ, Name: p.name, MergeType: p.mergeRule, Content: rackwright.NewSecret(p.content()),
			})
		}
	}
	return documents
}

func (p *piece) content() string {
	if p.config != nil {
		return emit(p.config)
	}
	return p.text
}

// String returns "[redacted]", or "" if there are no parts.
func (u UserData) String() string {
	if u.IsZero() {
		return ""
	}
	return "[redacted]"
}

// Format prints the redacted form for every verb.
func (u UserData) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, u.String()) }

// LogValue returns the redacted form.
func (u UserData) LogValue() slog.Value { return slog.StringValue(u.String()) }

// MarshalText returns the redacted form. To store user data, call [UserData.Render].
func (u UserData) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText is [Parse], for user data inside a configuration file.
func (u *UserData) UnmarshalText(text []byte) error {
	parsed, err := Parse(text)
	if err == nil {
		*u = parsed
	}
	return err
}

// problemsOf reports the refused pieces, by position and name.
func problemsOf(pieces []*piece) *input.Problems {
	problems := new(input.Problems)
	for i, p := range pieces {
		if p.err != nil {
			problems.Add(p.label(i, len(pieces)), p.err)
		}
	}
	return problems
}

func (p *piece) label(index, total int) string {
	switch name := cleanName(p.name); {
	case name != "":
		return fmt.Sprintf("part %d (%s)", index+1, name)
	case total > 1:
		return fmt.Sprintf("part %d", index+1)
	default:
		return ""
	}
}
