package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/wait"
	"github.com/rackwright/rackwright/workflow"
)

const (
	stepCheck = "check"
	// readBacks is how many looks a write with no reply gets to show up.
	readBacks = 5
	// maxRounds bounds a converger that another writer keeps disturbing.
	maxRounds = 12
)

// converger is a set of resources that can be brought to what was asked.
type converger interface {
	// survey reads what exists, and records what is ours with the run.
	survey(context.Context, *workflow.Run) error
	// advance makes the next writes that the latest survey calls for.
	advance(context.Context, *workflow.Run) (outcome, error)
}

type outcome int

const (
	unchanged outcome = iota
	changed
	// created means that a resource was made, and so may have a twin.
	created
)

// converge advances from the survey already made until a new survey calls for
// no write. OpenStack has no unique names, so this second look is what finds the
// twin left by a concurrent run or by a write that landed late.
func (c *Cloud) converge(ctx context.Context, run *workflow.Run, what string, set converger) error {
	var raced error
	for range maxRounds {
		result, err := set.advance(ctx, run)
		if err != nil && !lostRace(err) || err == nil && result == unchanged {
			return err
		}
		raced = err
		if err := run.Check(ctx, "confirm "+what, func(ctx context.Context) error {
			// Twins are ranked by creation times in whole seconds. After this pause,
			// any twin that the survey misses is younger in every run's eyes.
			if result == created {
				_ = wait.Sleep(ctx, min(c.interval, time.Second)) // the survey reports a context that ended
			}
			return set.survey(ctx, run)
		}); err != nil {
			return err
		}
	}
	if raced != nil {
		return rekind(raced, rackwright.ErrConflict, " (something else keeps changing it)")
	}
	return conflict("", "something else keeps changing %s; stop it and run again", what)
}

type stage func(context.Context, *workflow.Run) (outcome, error)

// advanceThrough runs stages until one writes, since the next needs a new
// survey. A dry run goes through them all.
func advanceThrough(ctx context.Context, run *workflow.Run, stages ...stage) (outcome, error) {
	for _, next := range stages {
		if result, err := next(ctx, run); err != nil || result != unchanged && !run.Options().DryRun {
			return result, err
		}
	}
	return unchanged, nil
}

// lostRace reports whether a write was refused because the survey is out of date.
func lostRace(err error) bool {
	detail := detailOf(err)
	return detail != nil && (isGone(err) || detail.Code == codeRuleExists || detail.Code == codePortTaken ||
		detail.StatusCode == http.StatusPreconditionFailed)
}

// readBack settles a write whose outcome is unknown by looking for its effect.
// The write is never sent again, since it may still be on its way.
func (c *Cloud) readBack(ctx context.Context, writeErr error, landed func(context.Context) (bool, error)) error {
	if !errors.Is(writeErr, rackwright.ErrOutcomeUnknown) {
		return writeErr
	}
	for look := range readBacks {
		if ctx.Err() != nil || look > 0 && wait.Sleep(ctx, c.interval) != nil {
			break
		}
		if ok, err := landed(ctx); err == nil && ok {
			return nil
		}
	}
	return writeErr
}

// deleted settles a delete. get reads the resource.
func (c *Cloud) deleted(ctx context.Context, deleteErr error, get func(context.Context) error) error {
	if isGone(deleteErr) {
		return nil
	}
	return c.readBack(ctx, deleteErr, func(ctx context.Context) (bool, error) { return isGone(get(ctx)), nil })
}

// together joins the problems of a check into one line. errors.Is finds each kind.
func together(problems ...error) error {
	var all error
	for _, problem := range problems {
		if all == nil || problem == nil {
			all = cmp.Or(all, problem)
		} else {
			all = fmt.Errorf("%w; %w", all, problem)
		}
	}
	return all
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

type body func(context.Context, *workflow.Run) error

// execute runs a workflow under its owner's lock, unless the request has a problem.
func (c *Cloud) execute(ctx context.Context, verb string, o owner, options workflow.Options, problem error, work body) ([]workflow.Step, error) {
	return workflow.Execute(ctx, verb+" "+o.name, options, func(ctx context.Context, run *workflow.Run) error {
		if err := together(c.validate(), problem); err != nil {
			return run.Check(ctx, stepCheck, func(context.Context) error { return err })
		}
		return c.locks.with(ctx, o, func() error { return work(ctx, run) })
	})
}

// inspect gives a read the Run that surveys need, and returns work's own error.
func (c *Cloud) inspect(ctx context.Context, problem error, work body) error {
	if err := together(c.validate(), problem); err != nil {
		return err
	}
	_, err := workflow.Execute(ctx, "", workflow.Options{DryRun: true}, work)
	if failed, ok := errors.AsType[*workflow.Error](err); ok {
		return failed.Err
	}
	return err
}

func (c *Cloud) validate() error {
	if c == nil || c.sessions == nil {
		return invalid("", "the Cloud is not set; make one with New")
	}
	return nil
}

func healthOf(exists bool, pending string, differences []workflow.Difference) workflow.Health {
	switch {
	case !exists:
		return workflow.Gone
	case len(differences) > 0:
		return workflow.Drifted
	case pending != "":
		return workflow.Incomplete
	}
	return workflow.Healthy
}
