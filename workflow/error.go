package workflow

import (
	"fmt"
	"strings"

	"github.com/rackwright/rackwright"
)

// Error is how every workflow that writes fails. [errors.Is] finds the kind of
// its cause.
type Error struct {
	// Workflow names the call, such as "deploy RKE2 node prod/worker3".
	Workflow string
	// Step is the step that failed.
	Step string
	// Remaining lists what is ours and still exists.
	Remaining []Resource
	// Undone lists what the call made and then removed again.
	Undone []Resource
	// Uncertain is true if a write's outcome is unknown, so that more may exist
	// than Remaining lists. The same call again, or its inverse, finds it.
	Uncertain bool
	// Err is the cause.
	Err error
}

// Partial reports whether anything of ours may exist, whether this call or an
// earlier one made it. If so, a provider saves the result's ID, so that a later
// call can finish or remove it.
func (e *Error) Partial() bool { return e.Uncertain || len(e.Remaining) > 0 }

func (e *Error) Error() string {
	text := joinPresent(e.Workflow, e.Step, fmt.Sprint(e.Err))
	if len(e.Undone) > 0 {
		text += "; undone: " + listResources(e.Undone)
	}
	if len(e.Remaining) > 0 {
		text += "; still exists: " + listResources(e.Remaining)
	}
	return text
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Resource identifies something that a workflow made.
type Resource struct {
	// Kind is the system and the type, such as "maas machine".
	Kind string
	// ID is the system's own identifier.
	ID string
	// Name is what people call it, if that differs.
	Name string
}

// String gives the resource as in "maas machine worker3 (abc123)".
func (r Resource) String() string {
	if r.Name == "" || r.Name == r.ID {
		return r.Kind + " " + r.ID
	}
	return fmt.Sprintf("%s %s (%s)", r.Kind, r.Name, r.ID)
}

func listResources(resources []Resource) string {
	const most = 10
	var names []string
	for _, resource := range resources[:min(len(resources), most)] {
		names = append(names, resource.String())
	}
	if len(resources) > most {
		names = append(names, fmt.Sprintf("and %d more", len(resources)-most))
	}
	return strings.Join(names, ", ")
}

// errorf returns an error of the given kind that a workflow itself raises.
func errorf(kind error, format string, args ...any) error {
	return &rackwright.Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
