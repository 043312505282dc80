package workflow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rackwright/rackwright"
)

// holding is a resource of ours that exists. undo is nil unless this call made it.
type holding struct {
	resource Resource
	undo     func(context.Context) error
}

// Found records a resource of ours that this call did not provably make. It is
// listed if the call fails, and never undone.
func (r *Run) Found(resource Resource) { r.Made(resource, nil) }

// Made records a resource that this call provably made, and how to remove it.
// Undoing goes in reverse order and stops at the first failure.
func (r *Run) Made(resource Resource, undo func(context.Context) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.holdings, resource.heldBy)
	if i < 0 {
		r.holdings = append(r.holdings, holding{resource, undo})
		return
	}
	r.holdings[i].resource = resource
	if undo != nil {
		r.holdings[i].undo = undo
	}
}

// Removed records that a resource no longer exists, or is no longer ours.
func (r *Run) Removed(resource Resource) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holdings = slices.DeleteFunc(r.holdings, resource.heldBy)
}

// Commit puts all that was made so far beyond undoing.
func (r *Run) Commit() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.holdings {
		r.holdings[i].undo = nil
	}
}

// Unresumable records that no later call could finish this one's work, so that
// [KeepIfResumable] undoes it.
func (r *Run) Unresumable() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unresumable = true
}

func (r Resource) heldBy(h holding) bool { return h.resource.Kind == r.Kind && h.resource.ID == r.ID }

// fail applies the failure policy and describes what is left.
func (r *Run) fail(ctx context.Context, name string, cause error) *Error {
	failure := &Error{Workflow: name, Step: r.failedStep(cause), Err: cause}
	if r.mayUndo(ctx, cause) {
		if err := r.undo(ctx, failure); err != nil {
			failure.Err = fmt.Errorf("%w; undoing failed too: %w", cause, err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	failure.Uncertain = errors.Is(failure.Err, rackwright.ErrOutcomeUnknown)
	for _, h := range r.holdings {
		failure.Remaining = append(failure.Remaining, h.resource)
	}
	return failure
}

func (r *Run) mayUndo(ctx context.Context, cause error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, timedOut := errors.AsType[*rackwright.WaitError](cause)
	if r.options.DryRun || ctx.Err() != nil || timedOut || errors.Is(cause, rackwright.ErrOutcomeUnknown) {
		return false
	}
	return r.options.OnFailure == Undo || r.options.OnFailure == KeepIfResumable && r.unresumable
}

func (r *Run) undo(ctx context.Context, failure *Error) error {
	r.mu.Lock()
	holdings := slices.Clone(r.holdings)
	r.mu.Unlock()
	for _, h := range slices.Backward(holdings) {
		if h.undo == nil {
			continue
		}
		if err := r.perform(ctx, "undo "+h.resource.String(), h.undo); err != nil {
			return err
		}
		r.Removed(h.resource)
		failure.Undone = append(failure.Undone, h.resource)
	}
	return nil
}
