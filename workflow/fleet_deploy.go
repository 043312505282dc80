package workflow

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// DeployRKE2Cluster creates the cluster if need be, and deploys all its missing
// nodes together, each pool spread over the zones. Capacity and roles are
// checked for the whole cluster before the first write.
//
// One node's failure does not stop the rest. The result has each node's outcome
// either way, and the same call again resumes those that failed. A larger count
// adds nodes; a smaller one needs [Options.Shrink].
//
// For a kubeconfig, call [rancher.ClusterService.Kubeconfig]: each one mints a token.
func DeployRKE2Cluster(ctx context.Context, client *rancher.Client, cluster RKE2Cluster, options Options) (RKE2ClusterResult, error) {
	cluster.anyHost = nil
	return executeCluster(ctx, "deploy", cluster, options, func(ctx context.Context, run *Run) (f *fleet, err error) {
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
			s, err := newSite(client, cluster.Name, cluster.Spec)
			if err := errors.Join(err, cluster.Validate()); err != nil {
				return err
			}
			siteErr := s.preflight(ctx)
			if f, err = newFleet(run, s, cluster); err != nil {
				return errors.Join(siteErr, err)
			}
			return errors.Join(siteErr, f.checkDeploy(ctx))
		}); err != nil {
			return f, err
		}
		if err := f.prepareCluster(ctx); err != nil {
			return f, err
		}
		if err := f.deployNodes(ctx); err != nil {
			return f, err
		}
		return f, f.shrink(ctx)
	})
}

// executeCluster runs a workflow on a cluster, and reports it as body left it.
func executeCluster(ctx context.Context, verb string, cluster RKE2Cluster, options Options, body func(context.Context, *Run) (*fleet, error)) (RKE2ClusterResult, error) {
	result := RKE2ClusterResult{ID: cluster.Name}
	steps, err := Execute(ctx, verb+" RKE2 cluster "+cluster.Name, options, func(ctx context.Context, run *Run) error {
		f, err := body(ctx, run)
		if f == nil {
			return err
		}
		f.conclude(&result, err)
		if result.Differences = f.differences(); err == nil && !options.DryRun {
			result.Health = f.health(result)
		}
		return err
	})
	result.Steps = steps
	return result, err
}

// prepareCluster does all that comes before the first host.
func (f *fleet) prepareCluster(ctx context.Context) error {
	s := f.site
	if err := s.create(ctx, f.run); err != nil {
		return err
	}
	if f.adoptsCluster() {
		if err := f.applySpec(ctx, "adopt cluster "+s.name, rancher.ClusterSpec{Name: s.name, Labels: rancher.Labels{labelOwner: s.owner().Mark}}); err != nil {
			return err
		}
		f.run.Found(s.resource())
	}
	if len(s.differences("Spec")) > 0 {
		if err := f.applySpec(ctx, "update cluster "+s.name, *s.spec); err != nil {
			return err
		}
	}
	if err := f.enterNodes(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(f.wanted, func(n *fleetNode) bool { return n.mustBoot() || n.mustReplace() }) {
		return nil
	}
	return s.fetchRegistration(ctx, f.run)
}

func (f *fleet) applySpec(ctx context.Context, step string, spec rancher.ClusterSpec) error {
	return f.run.Write(ctx, step, func(ctx context.Context) error {
		cluster, err := f.site.client.Clusters.Update(ctx, f.site.name, spec.Apply)
		if err == nil {
			f.site.cluster = cluster
		}
		return err
	})
}

// rollout is the state that the nodes of one deployment share.
type rollout struct {
	mu          sync.Mutex
	quarantines int
	roleCounts  map[rancher.Roles]int
	// hopeless ends once a role has lost its last node.
	hopeless context.Context
	giveUp   context.CancelCauseFunc
}

func (f *fleet) deployNodes(ctx context.Context) error {
	r := &rollout{quarantines: f.spec.MaxQuarantined, roleCounts: f.roleCounts()}
	r.hopeless, r.giveUp = context.WithCancelCause(context.WithoutCancel(ctx))
	defer r.giveUp(nil)

	inTurn, together := partition(f.wanted, func(n *fleetNode) bool { return n.mustReplace() && n.holdsEtcd() })
	etcdGoesOn := len(inTurn) > 0 || f.run.options.Shrink && slices.ContainsFunc(f.surplus, (*fleetNode).holdsEtcd)
	for _, n := range f.wanted {
		if etcdGoesOn && n.spec.Roles.Has(rancher.Etcd) {
			n.spec.WaitFor = NodeReady // each must be a working member before another leaves
		}
	}
	inParallel(together, func(n *fleetNode) { r.deploy(ctx, n) })
	for _, n := range inTurn {
		if slices.ContainsFunc(f.wanted, func(other *fleetNode) bool { return other.err != nil && other.spec.Roles.Has(rancher.Etcd) }) {
			n.err = errorf(rackwright.ErrConflict, "not replaced, because another etcd node has failed")
			continue
		}
		r.deploy(ctx, n)
	}
	return failuresOf(f.wanted)
}

func (r *rollout) deploy(ctx context.Context, n *fleetNode) {
	n.work(ctx, "deploy", func() error {
		if n.mustReplace() {
			if err := n.retire(ctx, n.run); err != nil {
				return err
			}
			n.request.Existing, n.machine, n.stale = HostInfo{Health: Gone}, nil, nil
		}
		err := r.startOnAGoodHost(ctx, n)
		if err == nil {
			err = n.finish(ctx, n.run, r.hopeless)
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
	r.mu.Lock()
	allowed := r.quarantines > 0 && !n.driver.alreadyUp
	if allowed {
		r.quarantines--
	}
	r.mu.Unlock()
	if !allowed {
		return false, nil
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

func (f *fleet) shrink(ctx context.Context) error {
	if !f.run.options.Shrink {
		return nil
	}
	return f.retireAll(ctx, f.surplus)
}
