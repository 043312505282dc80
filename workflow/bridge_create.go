package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/internal/wait"
)

// bridgeJob is one call of a bridge workflow.
type bridgeJob struct {
	client *incus.Client
	spec   ClusterBridge
	owner  Owner
	site   *bridgeSite
	// picked is the subnet that the check chose.
	picked string
	// planned is the shared config that a dry run would have written.
	planned map[string]string
	// defined lists the members whose definitions this call provably made.
	defined []string
	unlock  func()
}

func newBridgeJob(client *incus.Client, spec ClusterBridge) *bridgeJob {
	if client != nil {
		client = client.WithMember("")
	}
	return &bridgeJob{client: client, spec: spec, owner: bridgeOwner(spec.Scope, spec.Name)}
}

func (j *bridgeJob) validateLookup() error {
	problems := j.spec.checkIdentity()
	if j.compares() && problems.Err("", "") != nil {
		problems = j.spec.problems()
	}
	if j.client == nil {
		problems.Addf("client", "is required; make one with incus.New")
	}
	return problems.Err("", "")
}

// bridgeRaced marks a failure that another caller's work explains.
type bridgeRaced struct{ error }

func (r bridgeRaced) Unwrap() error { return r.error }

const bridgeRounds = 4

// converge runs a round, and again from a new reading if it lost a race or a
// write's outcome is unknown. The client's lock is held from the first check on.
func (j *bridgeJob) converge(ctx context.Context, run *Run, check, act func(context.Context, *Run) error) error {
	defer func() {
		if j.unlock != nil {
			j.unlock()
		}
	}()
	var unknown error
	for round := 1; ; round++ {
		err := run.Check(ctx, stepCheck, func(ctx context.Context) (err error) {
			if err = j.validateLookup(); err == nil && j.unlock == nil {
				j.unlock, err = j.client.Networks.Lock(ctx)
			}
			if j.picked = ""; err != nil {
				return err
			}
			return check(ctx, run)
		})
		if err == nil {
			err = act(ctx, run)
		}
		_, raced := errors.AsType[bridgeRaced](err)
		lost := errors.Is(err, rackwright.ErrOutcomeUnknown)
		if err == nil || lost && (ctx.Err() != nil || round == bridgeRounds) {
			return err
		}
		if !raced && !lost || ctx.Err() != nil || round == bridgeRounds {
			return incusJoin(err, unknown)
		}
		if run.Commit(); lost {
			unknown = fmt.Errorf("before that: %w", err)
		}
	}
}

func (j *bridgeJob) create(ctx context.Context, run *Run) error {
	return j.converge(ctx, run, j.check, j.act)
}

func (j *bridgeJob) act(ctx context.Context, run *Run) error {
	if run.options.DryRun {
		j.planned = j.wantShared()
	}
	if j.site.network.Status == incus.Created {
		if len(j.differences()) == 0 && j.owned() && j.site.network.Config[incusKeyUnfinished] == "" {
			if err := j.site.checkComplete(); err == nil || run.options.DryRun {
				return err
			}
		}
		return bridgeInOrder(ctx, run, j.updateMembers, j.updateShared, j.verify)
	}
	if j.site.exists() {
		run.Found(j.spec.resource())
	}
	return bridgeInOrder(ctx, run, j.updateMembers, j.define, j.build, j.finish, j.verify)
}

func bridgeInOrder(ctx context.Context, run *Run, stages ...func(context.Context, *Run) error) error {
	for _, stage := range stages {
		if err := stage(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// define is the first phase, on the members that lack it.
func (j *bridgeJob) define(ctx context.Context, run *Run) error {
	ours := !j.site.exists()
	for _, m := range j.site.members {
		if m.target == "" || m.defined() {
			continue
		}
		spec := incus.NetworkSpec{Name: j.spec.Name, MemberConfig: map[string]map[string]string{m.Name: j.wantOn(m)}}
		err := run.Write(ctx, "define bridge "+j.spec.Name+" on "+m.Name, func(ctx context.Context) error {
			err := j.client.Networks.Define(ctx, m.Name, spec)
			switch {
			case errors.Is(err, rackwright.ErrConflict):
				ours = false
				run.Commit()
				return j.acceptDefinition(ctx, m, err)
			case err == nil && ours:
				j.defined = append(j.defined, m.Name)
				run.Made(j.spec.resource(), func(ctx context.Context) error { return j.undo(ctx, run.ID()) })
			case err == nil:
				run.Found(j.spec.resource())
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// acceptDefinition goes on with one that a concurrent caller made, if it matches.
func (j *bridgeJob) acceptDefinition(ctx context.Context, m *bridgeMember, conflict error) error {
	view, err := bridgeGet(ctx, j.client.WithMember(m.target), j.spec.Name)
	if err == nil && j.site.network.Status == incus.Errored {
		return incusJoin(conflict, errorf(rackwright.ErrConflict, "%s joined after the bridge failed, so it cannot be finished; delete it and create it again", m.Name))
	}
	if err == nil && (view.Status != incus.Pending || view.Type != "bridge" || !maps.Equal(view.Config, j.wantOn(m))) {
		return bridgeRaced{conflict}
	}
	return err
}

// marks returns the keys that say whose the bridge is.
func (j *bridgeJob) marks() map[string]string {
	marks := incusMarks(j.owner)
	userKeys := slices.DeleteFunc(slices.Sorted(maps.Keys(j.wantShared())), func(key string) bool { return !strings.HasPrefix(key, "user.") })
	if len(userKeys) > 0 {
		encoded, _ := json.Marshal(userKeys) // strings always marshal
		marks[incusKeyUserKeys] = string(encoded)
	}
	return marks
}

// build is the second phase. An Errored bridge is tried again from what is stored.
func (j *bridgeJob) build(ctx context.Context, run *Run) error {
	spec := incus.NetworkSpec{Name: j.spec.Name, Description: j.spec.Description}
	if j.site.network.Status != incus.Errored {
		spec.Config = j.wantShared()
		maps.Copy(spec.Config, j.marks())
		spec.Config[incusKeyRun] = run.ID()
		if j.site.server.Clustered && spec.Description != "" { // servers before 6.0.6 drop it
			spec.Config[incusKeyUnfinished] = "description"
		}
		if !j.site.server.Clustered && !j.site.exists() {
			maps.Copy(spec.Config, j.wantOn(j.site.members[0]))
		}
	}
	return run.Write(ctx, "build bridge "+j.spec.Name, func(ctx context.Context) error {
		err := j.client.Networks.Build(ctx, spec)
		switch {
		case err == nil && !j.site.server.Clustered && !j.site.exists():
			run.Made(j.spec.resource(), func(ctx context.Context) error { return j.undo(ctx, run.ID()) })
		case err == nil:
			run.Found(j.spec.resource())
		case ctx.Err() == nil && !errors.Is(err, rackwright.ErrOutcomeUnknown):
			err = j.explainBuild(ctx, run, err)
		}
		return err
	})
}

// explainBuild goes by the state that a failed build left, since the server's
// messages do not tell a lost race from a rejection.
func (j *bridgeJob) explainBuild(ctx context.Context, run *Run, cause error) error {
	retried := j.site.network.Status == incus.Errored
	if j.look(ctx, j.site) != nil {
		run.Commit()
		return cause
	}
	if down := j.site.checkMembers(); down != nil {
		run.Commit() // nothing can be deleted until it is back, and then the bridge can be finished
		return incusJoin(down, cause)
	}
	switch n := j.site.network; {
	case n.Status == incus.Errored && (retried || n.Config[incusKeyRun] == run.ID()):
		run.Unresumable()
		return cause
	case errors.Is(cause, rackwright.ErrConflict) && (j.site.exists() || j.site.server.Clustered):
		return bridgeRaced{cause}
	}
	return cause
}

// finish adds what the build could not carry: the description on older servers,
// and the mark of a bridge that was Errored without one.
func (j *bridgeJob) finish(ctx context.Context, run *Run) error {
	n := j.site.network
	inOnePhase := !j.site.server.Clustered && !n.Managed
	describe := j.spec.Description != "" || n.Description != "" || n.Config[incusKeyUnfinished] != ""
	if inOnePhase || !describe && (n.Status != incus.Errored || j.owned()) {
		return nil
	}
	return run.Write(ctx, "label bridge "+j.spec.Name, func(ctx context.Context) error {
		return j.client.Networks.Update(ctx, j.spec.Name, incus.Change{Set: j.marks(), Unset: []string{incusKeyUnfinished}, Description: &j.spec.Description})
	})
}

// verify reads the result back. It allows a moment for a link, because a server
// that is not clustered lists a bridge as Created while another caller builds it.
func (j *bridgeJob) verify(ctx context.Context, run *Run) error {
	return run.Wait(ctx, "verify bridge "+j.spec.Name, func(ctx context.Context, _ func(string)) error {
		for tries := 5; ; tries-- {
			if err := j.look(ctx, j.site); err != nil {
				return err
			}
			if err := j.site.checkMembers(); err != nil {
				run.Commit()
				return err
			}
			if !j.owned() || j.site.network.Status != incus.Created || len(j.differences()) > 0 {
				return bridgeRaced{errorf(rackwright.ErrConflict, "someone else changed the bridge meanwhile")}
			}
			err := j.site.checkComplete()
			if err == nil || tries == 0 || wait.Sleep(ctx, 100*time.Millisecond) != nil {
				return err
			}
		}
	})
}
