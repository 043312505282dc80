package workflow

import (
	"context"
	"errors"
	"slices"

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

func (f *fleet) shrink(ctx context.Context) error {
	if !f.run.options.Shrink {
		return nil
	}
	return f.retireAll(ctx, f.surplus)
}
