package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/workflow"
)

func TestFailurePolicy(t *testing.T) {
	const kept, undone = "[thing old thing first thing second] []", "[thing old] [thing second thing first]"
	for name, test := range map[string]struct {
		policy workflow.FailurePolicy
		last   func(*workflow.Run)
		cause  error
		want   string
	}{
		"default":              {cause: rackwright.ErrFailed, want: kept},
		"undo":                 {policy: workflow.Undo, cause: rackwright.ErrFailed, want: undone},
		"undo after commit":    {workflow.Undo, (*workflow.Run).Commit, rackwright.ErrFailed, kept},
		"undo, unknown":        {policy: workflow.Undo, cause: rackwright.ErrOutcomeUnknown, want: kept},
		"undo, deadline":       {policy: workflow.Undo, cause: &rackwright.WaitError{Err: context.DeadlineExceeded}, want: kept},
		"default, unresumable": {last: (*workflow.Run).Unresumable, cause: rackwright.ErrInvalid, want: undone},
		"keep, unresumable":    {workflow.Keep, (*workflow.Run).Unresumable, rackwright.ErrInvalid, kept},
	} {
		_, err := workflow.Execute(t.Context(), "job", workflow.Options{OnFailure: test.policy}, func(ctx context.Context, run *workflow.Run) error {
			run.Found(workflow.Resource{Kind: "thing", ID: "old"})
			for _, id := range []string{"first", "second"} {
				run.Made(workflow.Resource{Kind: "thing", ID: id}, func(context.Context) error { return nil })
			}
			if test.last != nil {
				test.last(run)
			}
			return run.Write(ctx, "last step", func(context.Context) error { return test.cause })
		})
		failure, ok := errors.AsType[*workflow.Error](err)
		if !ok || !errors.Is(err, test.cause) || failure.Step != "last step" || !failure.Partial() {
			t.Fatalf("%s: got %v", name, err)
		}
		if got := fmt.Sprint(failure.Remaining, failure.Undone); got != test.want {
			t.Errorf("%s: remaining and undone are %s, want %s", name, got, test.want)
		}
	}
}

func TestFailedUndoKeepsWhatItDependsOn(t *testing.T) {
	_, err := workflow.Execute(t.Context(), "job", workflow.Options{OnFailure: workflow.Undo}, func(_ context.Context, run *workflow.Run) error {
		run.Made(workflow.Resource{Kind: "group", ID: "g"}, func(context.Context) error { return nil })
		run.Made(workflow.Resource{Kind: "server", ID: "s"}, func(context.Context) error { return rackwright.ErrUnavailable })
		return rackwright.ErrFailed
	})
	if want := "job: failed; undoing failed too: unavailable; still exists: group g, server s"; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestDryRunOnlyChecks(t *testing.T) {
	var ran, events []string
	options := workflow.Options{DryRun: true, Progress: func(e workflow.Event) { events = append(events, e.String()) }}
	steps, err := workflow.Execute(t.Context(), "job", options, func(ctx context.Context, run *workflow.Run) error {
		return errors.Join(
			run.Check(ctx, "look", func(context.Context) error { ran = append(ran, "look"); return nil }),
			run.Write(ctx, "make", func(context.Context) error { ran = append(ran, "make"); return nil }),
			run.Wait(ctx, "await", func(context.Context, func(string)) error { ran = append(ran, "await"); return nil }),
		)
	})
	const want = `["look"] ["make"] ["started: look" "finished: look" "planned: make" "planned: await"]`
	if got := fmt.Sprintf("%q %q %q", ran, steps, events); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}
