// Package wait polls until something is so. A wait rides out passing faults,
// ends at once on any other error, and at its deadline says what was pending.
package wait

import (
	"context"
	"errors"
	"time"

	"github.com/rackwright/rackwright"
)

// State is one look at what is awaited.
type State struct {
	Done bool
	// Pending says why it is not done yet.
	Pending string
}

// Done is the state of a wait that is over.
func Done() State { return State{Done: true} }

// Pending is the state of a wait that goes on, for the given reason.
func Pending(reason string) State { return State{Pending: reason} }

// Goal describes a wait to the people who watch it.
type Goal struct {
	// For completes "waiting for ...".
	For string
	// Progress, if set, is called on the waiter's goroutine when the reason changes.
	Progress func(pending string)
}

// Until calls look now and then every interval, until it is done or fails.
// If ctx ends first the error is a *rackwright.WaitError.
func Until(ctx context.Context, interval time.Duration, goal Goal, look func(context.Context) (State, error)) error {
	t := tracker{goal: goal}
	for {
		state, err := look(ctx)
		if over, err := t.observe(ctx, state, err); over {
			return err
		}
		if Sleep(ctx, interval) != nil {
			return t.expired(ctx)
		}
	}
}

// Sleep pauses for d, or returns the context's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// tracker remembers why a wait goes on.
type tracker struct {
	goal     Goal
	pending  string
	fault    error
	reported string
}

func (t *tracker) observe(ctx context.Context, state State, err error) (over bool, _ error) {
	switch {
	case err == nil && state.Done:
		return true, nil
	case err == nil:
		t.pending, t.fault = state.Pending, nil
	case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, rackwright.ErrUnavailable)):
		return true, t.expired(ctx)
	case errors.Is(err, rackwright.ErrUnavailable):
		t.fault = err
	default:
		return true, err
	}
	if reason := t.reason(); reason != t.reported && t.goal.Progress != nil {
		t.reported = reason
		t.goal.Progress(reason)
	}
	return false, nil
}

func (t *tracker) reason() string {
	switch {
	case t.fault == nil:
		return t.pending
	case t.pending == "":
		return "the last poll failed: " + t.fault.Error()
	}
	return t.pending + " (the last poll failed: " + t.fault.Error() + ")"
}

func (t *tracker) expired(ctx context.Context) error {
	return &rackwright.WaitError{For: t.goal.For, Pending: t.reason(), Err: ctx.Err()}
}
