package workflow

import "strings"

// Event reports a workflow's progress.
type Event struct {
	Kind EventKind
	// Subject is the node that the event is about, in a workflow that handles
	// several. Otherwise it is empty.
	Subject string
	// Step is the step's name, such as "deploy machine worker3".
	Step string
	// Message is the reason for a wait, a warning or a failure.
	Message string
}

// EventKind tells events apart. Later releases may add kinds.
type EventKind string

// The kinds of event.
const (
	// EventPlanned is a step that a dry run skipped.
	EventPlanned EventKind = "planned"
	// EventStarted and EventFinished enclose a step that succeeds.
	EventStarted  EventKind = "started"
	EventFinished EventKind = "finished"
	// EventWaiting gives a new reason that a step is still waiting.
	EventWaiting EventKind = "waiting"
	// EventWarning needs someone's attention, but the workflow goes on.
	EventWarning EventKind = "warning"
	// EventFailed ends a step that failed.
	EventFailed EventKind = "failed"
	// EventNodeDone and EventNodeFailed give the outcome of one node among several.
	EventNodeDone   EventKind = "node done"
	EventNodeFailed EventKind = "node failed"
)

// String gives the event as one line for a log or a terminal.
func (e Event) String() string {
	return joinPresent(e.Subject, string(e.Kind), e.Step, e.Message)
}

// Step is a write that a workflow made or, in a dry run, would make.
type Step struct {
	// Subject is as in [Event].
	Subject string
	Name    string
}

// String gives the step as one line.
func (s Step) String() string { return joinPresent(s.Subject, s.Name) }

func joinPresent(parts ...string) string {
	present := parts[:0]
	for _, part := range parts {
		if part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, ": ")
}
