package maas

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// TagService manages tags. Its writes need an admin key.
type TagService struct{ client *Client }

// Tag is a label on machines.
type Tag struct {
	Name    string `json:"name"`
	Comment string `json:"comment"`
	// Definition is empty for a tag that is assigned by hand.
	Definition    string `json:"definition"`
	KernelOptions string `json:"kernel_opts"`
}

// TagSpec describes a tag.
type TagSpec struct {
	Name    string
	Comment string
	// Definition is an XPath 1.0 expression over a machine's lshw and LLDP
	// output. MAAS tags the machines that match, in the background.
	Definition string
	// KernelOptions are added to the boot of machines that have the tag.
	KernelOptions string
}

// Validate reports all that is wrong with the spec, without I/O. Of the XPath
// it checks quotes and brackets; MAAS checks the rest.
func (s TagSpec) Validate() error {
	var problems input.Problems
	checkTags(&problems, "Name", s.Name)
	problems.Add("Definition", checkXPath(s.Definition))
	return problems.Err(system, "check tag")
}

// checkXPath names the slips for which MAAS says only "Invalid expression".
func checkXPath(expression string) error {
	var quote rune
	var closers []rune
	for _, r := range expression {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '"' || r == '\'':
			quote = r
		case strings.ContainsRune(typographicQuotes, r):
			return errTypographicQuotes
		case r == '\u00a0':
			return errors.New("holds a no-break space, as pasted from a web page; retype it")
		case r == '[':
			closers = append(closers, ']')
		case r == '(':
			closers = append(closers, ')')
		case r == ']' || r == ')':
			if len(closers) == 0 || closers[len(closers)-1] != r {
				return errors.New("closes a bracket that is not open")
			}
			closers = closers[:len(closers)-1]
		}
	}
	switch {
	case quote != 0 && strings.ContainsAny(expression, typographicQuotes):
		return errTypographicQuotes
	case quote != 0:
		return errors.New("has a quote that is never closed")
	case len(closers) > 0:
		return errors.New("has a bracket that is never closed")
	}
	return nil
}

const typographicQuotes = "“”„‘’‚«»″"

var errTypographicQuotes = errors.New(`holds typographic quotes (“ ” or ‘ ’), as pasted from a web page; replace them with straight ones (" or ')`)

// List yields all tags.
func (s *TagService) List(ctx context.Context) iter.Seq2[Tag, error] {
	return list[Tag](ctx, s.client, get("list tags", "tags"))
}

// Get returns the tag that has the name.
func (s *TagService) Get(ctx context.Context, name string) (Tag, error) {
	return fetch[Tag](ctx, s.client, get("read tag "+name, "tags", name).share())
}

// Create adds a tag. A name in use is [rackwright.ErrConflict].
func (s *TagService) Create(ctx context.Context, spec TagSpec) (Tag, error) {
	if err := spec.Validate(); err != nil {
		return Tag{}, err
	}
	p := params{}.text("name", spec.Name).text("comment", spec.Comment).text("definition", spec.Definition).text("kernel_opts", spec.KernelOptions)
	return fetch[Tag](ctx, s.client, post("create tag "+spec.Name, "tags").with(p))
}

// TagChange lists changes to a tag. Nil changes nothing.
type TagChange struct {
	Comment *string
	// Definition, once changed, makes MAAS work out anew which machines have the tag.
	Definition    *string
	KernelOptions *string
}

// Update changes a tag.
func (s *TagService) Update(ctx context.Context, name string, update TagChange) (Tag, error) {
	if update.Definition != nil {
		if err := (TagSpec{Name: name, Definition: *update.Definition}).Validate(); err != nil {
			return Tag{}, err
		}
	}
	p := params{}.optional("comment", update.Comment).optional("definition", update.Definition).optional("kernel_opts", update.KernelOptions)
	return fetch[Tag](ctx, s.client, put("update tag "+name, "tags", name).with(p))
}

// Delete removes a tag, from all machines too.
func (s *TagService) Delete(ctx context.Context, name string) error {
	return s.client.send(ctx, del("delete tag "+name, "tags", name))
}

// Assign puts a tag on machines, and returns how many of them MAAS knows.
// It skips unknown ids without an error.
func (s *TagService) Assign(ctx context.Context, name string, systemIDs ...string) (int, error) {
	return s.updateMachines(ctx, "assign tag ", name, "add", systemIDs)
}

// Unassign takes a tag off machines, and returns how many of them MAAS knows.
func (s *TagService) Unassign(ctx context.Context, name string, systemIDs ...string) (int, error) {
	return s.updateMachines(ctx, "unassign tag ", name, "remove", systemIDs)
}

func (s *TagService) updateMachines(ctx context.Context, what, name, parameter string, systemIDs []string) (int, error) {
	var problems input.Problems
	checkNotBlank(&problems, "systemIDs", systemIDs...)
	if err := problems.Err(system, what+name); err != nil || len(systemIDs) == 0 {
		return 0, err
	}
	total := 0
	for _, p := range (params{parameter: systemIDs}).split(parameter) { // Django bounds the fields of one form
		reply, err := fetch[struct {
			Added   int `json:"added"`
			Removed int `json:"removed"`
		}](ctx, s.client, post(what+name, "tags", name).op("update_nodes").with(p).repeatable())
		if total += reply.Added + reply.Removed; err != nil {
			return total, err
		}
	}
	return total, nil
}
