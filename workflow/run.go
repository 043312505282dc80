package workflow

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/rackwright/rackwright"
)

// stepCheck is the first step of every workflow.
const stepCheck = "check"

// Run is one call of a workflow. Code that does its work through a Run gets dry
// runs, progress, undo and the [Error] type for free. Only the authors of a
// workflow or a [CustomHost] need it. It is safe for concurrent use.
type Run struct {
	*journal
	subject string

	mu          sync.Mutex
	holdings    []holding
	failures    []stepFailure
	unresumable bool
}

// journal is what the runs of a cluster's nodes share.
type journal struct {
	id      string
	options Options
	// writeSlots bounds concurrent writes, if it is not nil.
	writeSlots chan struct{}

	emitting sync.Mutex
	stepsMu  sync.Mutex
	steps    []Step
}

type stepFailure struct {
	step string
	err  error
}

// Execute runs body as a workflow of the given name, and returns the writes
// that it made or planned. If body fails, Execute applies [Options.OnFailure]
// and returns an [*Error].
func Execute(ctx context.Context, name string, options Options, body func(context.Context, *Run) error) ([]Step, error) {
	run := &Run{journal: &journal{id: strings.ToLower(rand.Text()[:16]), options: options}}
	var err error
	if slices.Contains([]FailurePolicy{KeepIfResumable, Keep, Undo}, options.OnFailure) {
		err = body(ctx, run)
	} else {
		err = errorf(rackwright.ErrInvalid, "Options.OnFailure is %q; use workflow.Keep, workflow.Undo or leave it empty", options.OnFailure)
	}
	if err != nil {
		err = run.fail(ctx, name, err)
	}
	return run.steps, err
}

// ID is unique to this call: 16 lower-case letters and digits.
func (r *Run) ID() string { return r.id }

// Options returns the caller's options.
func (r *Run) Options() Options { return r.options }

// Check runs a step that only reads. It runs in a dry run too.
func (r *Run) Check(ctx context.Context, step string, check func(context.Context) error) error {
	return r.perform(ctx, step, check)
}

// Write runs a step that changes something. A dry run only records it.
func (r *Run) Write(ctx context.Context, step string, write func(context.Context) error) error {
	return r.writeAndWait(ctx, step, func(ctx context.Context) error { return r.inWriteSlot(ctx, write) })
}

func (r *Run) inWriteSlot(ctx context.Context, write func(context.Context) error) error {
	if r.writeSlots == nil {
		return write(ctx)
	}
	select {
	case r.writeSlots <- struct{}{}:
		defer func() { <-r.writeSlots }()
		return write(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// writeAndWait is Write for a step that mostly waits, and so takes no write slot.
func (r *Run) writeAndWait(ctx context.Context, step string, write func(context.Context) error) error {
	if r.options.DryRun {
		r.emit(EventPlanned, step, "")
	} else if err := r.perform(ctx, step, write); err != nil {
		return err
	}
	r.stepsMu.Lock()
	defer r.stepsMu.Unlock()
	r.steps = append(r.steps, Step{Subject: r.subject, Name: step})
	return nil
}

// Wait runs a step that waits, and passes its reasons on as events. A dry run
// skips it.
func (r *Run) Wait(ctx context.Context, step string, wait func(ctx context.Context, progress func(pending string)) error) error {
	if r.options.DryRun {
		r.emit(EventPlanned, step, "")
		return nil
	}
	return r.perform(ctx, step, func(ctx context.Context) error {
		return wait(ctx, r.waiting(step))
	})
}

// Warn reports something that needs attention but does not stop the workflow.
func (r *Run) Warn(message string) { r.emit(EventWarning, "", message) }

// Accept returns a [*DifferenceError] unless the caller's options ask for every
// one of the differences to be applied.
func (r *Run) Accept(differences []Difference) error {
	for _, d := range differences {
		if asked := d.Change == InPlace && r.options.Update || d.Change == NeedsShrink && r.options.Shrink; !asked {
			return &DifferenceError{Differences: differences}
		}
	}
	return nil
}

func (r *Run) perform(ctx context.Context, step string, work func(context.Context) error) error {
	r.emit(EventStarted, step, "")
	err := work(ctx)
	if err == nil {
		r.emit(EventFinished, step, "")
		return nil
	}
	r.mu.Lock()
	r.failures = append(r.failures, stepFailure{step, err})
	r.mu.Unlock()
	r.emit(EventFailed, step, err.Error())
	return err
}

// failedStep returns the innermost step whose error led to err.
func (r *Run) failedStep(err error) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, failure := range r.failures {
		if errors.Is(err, failure.err) {
			return failure.step
		}
	}
	if len(r.failures) > 0 {
		return r.failures[len(r.failures)-1].step
	}
	return ""
}

func (r *Run) waiting(step string) func(pending string) {
	return func(pending string) { r.emit(EventWaiting, step, pending) }
}

func (r *Run) emit(kind EventKind, step, message string) {
	if r.options.Progress == nil {
		return
	}
	r.emitting.Lock()
	defer r.emitting.Unlock()
	r.options.Progress(Event{Kind: kind, Subject: r.subject, Step: step, Message: message})
}
