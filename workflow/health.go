package workflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
)

// Health is what a read found. It is empty when the read failed: a server that
// is unreachable or says "forbidden" never makes a resource Gone.
type Health string

// The outcomes of a read.
const (
	// Gone means that nothing of the resource exists.
	Gone Health = "gone"
	// Incomplete means that it matches the request but is not working: it is
	// partly made, still starting, or has failed.
	Incomplete Health = "incomplete"
	// Drifted means that it differs from the request. The differences say how.
	Drifted Health = "drifted"
	// Healthy means that it is complete and matches the request.
	Healthy Health = "healthy"
)

// Difference is one way in which a resource differs from the request.
type Difference struct {
	Field string
	Have  string
	Want  string
	// Change says what it takes to remove the difference.
	Change Change
}

// Change says what it takes to remove a difference.
type Change string

const (
	// InPlace differences are applied by [Options.Update].
	InPlace Change = "in place"
	// NeedsReplacement differences are never applied: the caller removes the
	// resource and deploys it again.
	NeedsReplacement Change = "needs replacement"
	// NeedsShrink differences are surplus nodes, which [Options.Shrink] removes.
	NeedsShrink Change = "needs shrinking"
)

// String gives both values.
func (d Difference) String() string {
	return fmt.Sprintf("%s is %q, not %q (%s)", d.Field, d.Have, d.Want, d.Change)
}

// NeedReplacement reports whether any of the differences is [NeedsReplacement].
// That includes a machine that someone has since retagged or renamed, so let a
// person decide before hardware is wiped for it.
func NeedReplacement(differences []Difference) bool { return anyChange(differences, NeedsReplacement) }

func anyChange(differences []Difference, change Change) bool {
	return slices.ContainsFunc(differences, func(d Difference) bool { return d.Change == change })
}

// DifferenceError reports a resource that exists but is not as requested. Its
// kind is [rackwright.ErrConflict].
type DifferenceError struct {
	Differences []Difference
}

func (e *DifferenceError) Error() string {
	lines := make([]string, len(e.Differences))
	for i, d := range e.Differences {
		lines[i] = d.String()
	}
	fix := "set Options.Update to apply this"
	if NeedReplacement(e.Differences) {
		fix = "change the request, or remove it and deploy again"
	} else if anyChange(e.Differences, NeedsShrink) {
		fix = "set Options.Shrink to remove the surplus"
	}
	return fmt.Sprintf("it exists and differs from the request: %s; %s", strings.Join(lines, "; "), fix)
}

// Is reports whether target is [rackwright.ErrConflict].
func (e *DifferenceError) Is(target error) bool { return target == rackwright.ErrConflict }
