package workflow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/wait"
	"github.com/rackwright/rackwright/juju/kube"
)

// jujuWarmUp bounds the wait for a new load balancer to carry traffic. A cloud
// publishes its name minutes before that name resolves.
const jujuWarmUp = 5 * time.Minute

func (c *jujuConnector) loadBalancer(ctx context.Context) (err error) {
	if err := c.openCluster(); err != nil {
		return err
	}
	lb := &c.result.LoadBalancer
	if c.CreateLoadBalancer {
		err = c.expose(ctx)
	} else {
		*lb, err = c.cluster.FindLoadBalancer(ctx, kube.ControllerOf(c.config))
	}
	switch {
	case errors.Is(err, rackwright.ErrConflict):
		return jujuFinalError{err} // a difference from the request is never passed over
	case err != nil:
		return err
	case lb.Write != "" && c.run.Options().DryRun:
		return nil
	case len(lb.Addresses) == 0:
		return errorf(rackwright.ErrUnavailable, "Service %s/%s has no address yet", lb.Namespace, lb.Service)
	case lb.Write == kube.Created:
		return c.warmUp(ctx)
	}
	return c.probe(ctx, lb.Addresses)
}

// expose asks for a dry run first, to learn whether there is a write to record.
func (c *jujuConnector) expose(ctx context.Context) (err error) {
	lb, controller, asked := &c.result.LoadBalancer, kube.ControllerOf(c.config), c.run.Options()
	options := kube.ExposeOptions{DryRun: true, Update: asked.Update, Adopt: asked.Adopt}
	plan, err := c.cluster.ExposeController(ctx, controller, c.LoadBalancer, options)
	if err != nil {
		return err
	}
	resource := Resource{Kind: "kubernetes service", ID: plan.Namespace + "/" + plan.Service}
	if plan.Write != kube.Created || asked.DryRun {
		*lb = plan
	}
	if plan.Ours && plan.Write == "" {
		c.run.Found(resource)
	}
	apply := func(ctx context.Context, progress func(string)) (err error) {
		options.DryRun, options.Progress = false, progress
		if *lb, err = c.cluster.ExposeController(ctx, controller, c.LoadBalancer, options); lb.Write == kube.Created {
			c.run.Made(resource, func(ctx context.Context) error {
				_, err := c.cluster.UnexposeController(ctx, controller, kube.UnexposeOptions{})
				return err
			})
		} else if lb.Ours {
			c.run.Found(resource)
		}
		return err
	}
	if plan.Write == "" && len(plan.Addresses) > 0 {
		return nil
	} else if plan.Write == "" {
		return c.run.Wait(ctx, "wait for load balancer "+resource.ID, apply)
	}
	step := map[kube.Write]string{kube.Created: "create", kube.Updated: "update"}[plan.Write] + " load balancer " + resource.ID
	err = c.run.Write(ctx, step, func(ctx context.Context) error { return apply(ctx, c.run.waiting(step)) })
	switch {
	case errors.Is(err, rackwright.ErrOutcomeUnknown):
		return jujuFinalError{err} // so that the caller learns what may exist
	case err != nil && lb.Service != "":
		return fmt.Errorf("%w (the Service is kept)", err)
	}
	return err
}

func (c *jujuConnector) warmUp(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, jujuWarmUp)
	defer cancel()
	goal := wait.Goal{For: "the new load balancer to carry traffic", Progress: c.run.waiting("log in")}
	return wait.Until(limited, time.Second, goal, func(ctx context.Context) (wait.State, error) {
		return wait.Done(), c.probe(ctx, c.result.LoadBalancer.Addresses)
	})
}
