package maastest

import (
	"regexp"
	"slices"
	"strings"
)

type tag struct {
	Name          string `json:"name"`
	Definition    string `json:"definition"`
	Comment       string `json:"comment"`
	KernelOptions string `json:"kernel_opts"`
	URI           string `json:"resource_uri"`
}

func (r *region) tag(name string) *tag {
	return find(r.tags, func(t *tag) bool { return t.Name == name })
}

func (r *region) ensureTags(names []string) {
	for _, name := range names {
		if r.tag(name) == nil {
			r.tags = append(r.tags, &tag{Name: name, URI: uri("tags/%s/", name)})
		}
	}
}

func onTag(handle objectHandler[tag]) handler {
	return on("Tag", func(r *region, c *call) *tag { return r.tag(c.ids[0]) }, handle)
}

func (r *region) listTags(*call) (any, error) {
	return mapSlice(r.tags, func(t *tag) tag { return *t }), nil
}

func (*region) readTag(_ *call, t *tag) (any, error) { return *t, nil }

var (
	validTagName = regexp.MustCompile(`^[\pL\pN_-]+$`)
	xpathLiteral = regexp.MustCompile(`"[^"]*"|'[^']*'`)
)

// checkXPath stands in for a parser: it looks at quotes, brackets and the end.
func checkXPath(expression string, problems fieldErrors) fieldErrors {
	bare := strings.TrimSpace(xpathLiteral.ReplaceAllString(expression, "x"))
	if strings.ContainsAny(bare, `"'“”‘’`) || strings.TrimRight(bare, "=<>@") != bare ||
		strings.Count(bare, "[") != strings.Count(bare, "]") || strings.Count(bare, "(") != strings.Count(bare, ")") {
		problems.add("definition", "Invalid xpath expression: Invalid expression")
	}
	return problems
}

func (r *region) createTag(c *call) (any, error) {
	problems, name := checkXPath(c.form.Get("definition"), fieldErrors{}), c.form.Get("name")
	if !validTagName.MatchString(name) {
		problems.add("name", "Enter a valid value.")
	} else if r.tag(name) != nil {
		problems.add("name", "Tag with this Name already exists.")
	}
	if len(problems) > 0 {
		return nil, problems
	}
	r.ensureTags([]string{name})
	return r.updateTag(c, r.tag(name))
}

func (*region) updateTag(c *call, t *tag) (any, error) {
	if problems := checkXPath(c.form.Get("definition"), fieldErrors{}); len(problems) > 0 {
		return nil, problems
	}
	assign(c.form, map[string]*string{"definition": &t.Definition, "comment": &t.Comment, "kernel_opts": &t.KernelOptions})
	return *t, nil
}

func (r *region) deleteTag(_ *call, t *tag) (any, error) {
	r.tags = without(r.tags, t)
	for _, m := range r.byID {
		m.tags = without(m.tags, t.Name)
	}
	return nil, nil
}

func (r *region) taggedMachines(c *call, t *tag) (any, error) {
	return mapSlice(slices.DeleteFunc(r.all(), func(m *machine) bool {
		return !slices.Contains(m.tags, t.Name) || !m.visibleTo(c.user)
	}), r.record), nil
}

// assignTag counts the machines that it knows, whether or not they change.
func (r *region) assignTag(c *call, t *tag) (any, error) {
	counts := map[string]int{"added": 0, "removed": 0}
	for _, id := range c.form["add"] {
		if m := r.byID[id]; m != nil {
			m.tags = append(without(m.tags, t.Name), t.Name)
			counts["added"]++
		}
	}
	for _, id := range c.form["remove"] {
		if m := r.byID[id]; m != nil {
			m.tags = without(m.tags, t.Name)
			counts["removed"]++
		}
	}
	return counts, nil
}
