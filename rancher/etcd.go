package rancher

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/wait"
)

// CheckRemove says, without I/O, whether [MachineService.Remove] would refuse
// the machine once the members now leaving are gone. It gives
// [rackwright.ErrConflict] for the last etcd member, unless that is allowed, and
// for a member whose healthy peers would not be a quorum of those that stay.
func (r *Roster) CheckRemove(name string, options RemoveOptions) error {
	target := r.find(name, options.UID)
	if target == nil || !target.Roles.Has(Etcd) || target.Deleting || r.deleting {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(r.etcd), func(m *Machine) bool { return m == target || m.Deleting })
	if !target.HasNode && len(others) > 0 {
		return nil // it never came up, so the quorum does not rest on it
	}
	members := slices.DeleteFunc(others, func(m *Machine) bool { return !m.HasNode })
	unhealthy := slices.DeleteFunc(slices.Clone(members), func(m *Machine) bool { return m.Ready })
	op := "remove " + target.label()
	switch healthy, quorum := len(members)-len(unhealthy), len(members)/2+1; {
	case len(members) == 0 && options.AllowLastEtcd:
	case len(members) == 0:
		return failure(rackwright.ErrConflict, op, "it is the last etcd member of cluster %s, which would then need a snapshot restore; "+
			"add another member first, delete the cluster, or set AllowLastEtcd", target.Cluster)
	case healthy < quorum:
		return failure(rackwright.ErrConflict, op, "etcd would be left with %d healthy members of %d, and its quorum is %d; "+
			"first repair or remove %s, or delete the cluster", healthy, len(members), quorum, nameSome(unhealthy))
	}
	return nil
}

// etcdTurn lets one removal at a time proceed in a cluster.
type etcdTurn struct {
	held chan struct{}
	// unsettled is the UID of a member whose removal was given up. Its delete may yet land
	// or show, so until the given time it counts as leaving.
	unsettled string
	until     time.Time
}

// unsettledPolls is a minute at the default interval.
const unsettledPolls = 12

func (s *MachineService) removeEtcd(ctx context.Context, target *Machine, options RemoveOptions) error {
	stored, _ := s.etcdTurns.LoadOrStore(target.Cluster, &etcdTurn{held: make(chan struct{}, 1)})
	turn := stored.(*etcdTurn)
	goal := wait.Goal{For: "the turn of " + target.label() + " to leave etcd", Progress: options.Progress}
	if err := turn.take(ctx, goal); err != nil {
		return err
	}
	defer func() { <-turn.held }()

	var current *Machine
	err := s.rosters.until(ctx, target.Cluster, goal, func(roster *Roster, err error) (wait.State, error) {
		if current = nil; err != nil {
			return judgeVanishing(err)
		}
		if current = roster.find(target.Name, target.UID); current == nil || current.Deleting {
			return wait.Done(), nil
		}
		if leaving := turn.leaving(roster, current); leaving != nil {
			return wait.Pending(joinReasons(": ", "another etcd member is leaving first", leaving.Pending)), nil
		}
		return wait.Done(), roster.CheckRemove(target.Name, options)
	})
	if err != nil || current == nil {
		return err
	}
	err = s.deleteAndWait(ctx, current, options)
	if _, expired := errors.AsType[*rackwright.WaitError](err); expired || errors.Is(err, rackwright.ErrOutcomeUnknown) {
		turn.unsettled, turn.until = current.UID, time.Now().Add(unsettledPolls*s.client.interval)
	}
	return err
}

func (t *etcdTurn) take(ctx context.Context, goal wait.Goal) error {
	select {
	case t.held <- struct{}{}:
		return nil
	default:
	}
	const pending = "another etcd member is leaving first"
	if goal.Progress != nil {
		goal.Progress(pending)
	}
	select {
	case t.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return &rackwright.WaitError{For: goal.For, Pending: pending, Err: ctx.Err()}
	}
}

// leaving returns another member that is, or may be, on its way out.
func (t *etcdTurn) leaving(roster *Roster, target *Machine) *Machine {
	for _, m := range roster.etcd {
		doubtful := t.unsettled == m.UID && time.Now().Before(t.until)
		if m != target && (m.Deleting || doubtful) {
			return m
		}
	}
	return nil
}
