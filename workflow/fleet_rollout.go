package workflow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// rollout is the state that the nodes of one deployment share.
type rollout struct {
	// quarantinesLeft goes below zero when nodes race for the last one.
	quarantinesLeft atomic.Int64

	mu         sync.Mutex
	roleCounts map[rancher.Roles]int
	// hopeless ends once a role has lost its last node.
	hopeless context.Context
	giveUp   context.CancelCauseFunc
}

func (f *fleet) deployNodes(ctx context.Context) error {
	r := &rollout{roleCounts: f.roleCounts()}
	r.quarantinesLeft.Store(int64(f.spec.MaxQuarantined))
	r.hopeless, r.giveUp = context.WithCancelCause(context.WithoutCancel(ctx))
	defer r.giveUp(nil)

	inTurn, together := partition(f.wanted, func(n *fleetNode) bool { return n.mustReplace() && n.vitalRoles() != 0 })
	var thinned rancher.Roles
	for _, n := range inTurn {
		thinned |= n.vitalRoles()
	}
	if f.run.options.Shrink && slices.ContainsFunc(f.surplus, (*fleetNode).holdsEtcd) {
		thinned |= rancher.Etcd
	}
	for _, n := range f.wanted {
		if n.spec.Roles&thinned != 0 {
			n.spec.WaitFor = NodeReady // each must work before another leaves
		}
	}
	inParallel(together, func(n *fleetNode) { r.deploy(ctx, n) })
	for _, n := range inTurn {
		failed := slices.IndexFunc(f.wanted, func(other *fleetNode) bool { return other.err != nil && other.spec.Roles&n.vitalRoles() != 0 })
		if failed >= 0 {
			n.err = errorf(rackwright.ErrConflict, "not replaced, because another %v node has failed", f.wanted[failed].spec.Roles&n.vitalRoles())
			continue
		}
		r.deploy(ctx, n)
	}
	return failuresOf(f.wanted)
}

// vitalRoles are those of the node's roles that the cluster must not lose all at
// once. A control plane node that is down has none, and others may be waiting
// for its replacement.
func (n *fleetNode) vitalRoles() (roles rancher.Roles) {
	if n.holdsEtcd() {
		roles = rancher.Etcd
	}
	if n.machine != nil && n.machine.Ready {
		roles |= n.machine.Roles & rancher.ControlPlane
	}
	return roles
}

func (r *rollout) deploy(ctx context.Context, n *fleetNode) {
	n.hopeless = r.hopeless
	n.work(ctx, "deploy", func() error {
		if n.mustReplace() {
			if err := n.retire(ctx, n.run); err != nil {
				return err
			}
			n.request.Existing, n.machine, n.stale = HostInfo{Health: Gone}, nil, nil
		}
		err := r.startOnAGoodHost(ctx, n)
		if err == nil {
			err = n.finish(ctx, n.run)
		}
		return n.keepIfRegistered(ctx, n.run, err)
	})
	if n.err != nil && n.machine == nil && ctx.Err() == nil {
		r.lose(n)
	}
}

func (r *rollout) startOnAGoodHost(ctx context.Context, n *fleetNode) error {
	var failure error
	if n.request.Existing.Failed {
		failure = errorf(rackwright.ErrFailed, "an earlier call left it as %s", n.request.Existing.Status)
	}
	for first := true; ; first = false {
		if failure != nil {
			switch replaced, err := r.quarantine(ctx, n, failure); {
			case err != nil:
				return errors.Join(failure, err)
			case !replaced && !first:
				return failure
			}
		}
		if failure = n.start(ctx, n.run); !errors.Is(failure, rackwright.ErrFailed) {
			return failure
		}
	}
}

// quarantine sets the node's host aside, if the limit allows.
func (r *rollout) quarantine(ctx context.Context, n *fleetNode, failure error) (bool, error) {
	if n.driver.alreadyUp || r.quarantinesLeft.Load() <= 0 {
		return false, nil
	}
	if err := n.requireUnregistered(ctx); err != nil || r.quarantinesLeft.Add(-1) < 0 {
		return false, err
	}
	host := n.request.Existing.Resource
	var err error
	if n.driver.quarantine != nil {
		err = n.driver.quarantine(ctx, n.run, n.request.Owner, failure.Error())
	} else if err = n.read(ctx); err == nil {
		host, err = n.request.Existing.Resource, n.remove(ctx, n.run)
	}
	if err != nil {
		return false, err
	}
	n.run.Warn(host.String() + " failed and is set aside; another takes its place")
	n.quarantined, n.request.Existing, n.request.preferred = append(n.quarantined, host), HostInfo{Health: Gone}, ""
	return true, nil
}

// requireUnregistered keeps a host that may hold data, such as an etcd member
// that was stopped and will not start again.
func (n *fleetNode) requireUnregistered(ctx context.Context) error {
	_, err := n.site.client.Machines.Find(ctx, n.site.name, n.ownerFilter())
	if errors.Is(err, rackwright.ErrNotFound) {
		return nil
	}
	return cmp.Or(err, errorf(rackwright.ErrFailed, "the host is not set aside, because its node is in the cluster; repair it, or list the node in Replace"))
}

// lose spares the other nodes a wait that could only end at the deadline.
func (r *rollout) lose(n *fleetNode) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, role := range singleRoles {
		if !n.spec.Roles.Has(role) {
			continue
		}
		if r.roleCounts[role]--; r.roleCounts[role] == 0 {
			r.giveUp(errorf(rackwright.ErrFailed, "the node has registered, but cannot become Ready: every %s node has failed", role))
		}
	}
}
