package kube

import (
	"context"
	"errors"
	"strings"

	"github.com/rackwright/rackwright"
	rest "github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/wait"
)

// UnexposeOptions tunes [Client.UnexposeController].
type UnexposeOptions struct {
	// DryRun has the API server check the deletion, and deletes nothing.
	DryRun bool
	// Progress is told the reason for waiting, whenever that changes.
	Progress func(pending string)
}

// UnexposeController deletes the load balancer that [Client.ExposeController]
// made, and waits until it is gone. If there is none of ours, it writes nothing,
// and returns any other that still leads to the controller, or the zero value.
// A controller that is not in the cluster is [rackwright.ErrNotFound].
func (c *Client) UnexposeController(ctx context.Context, controller Controller, options UnexposeOptions) (LoadBalancer, error) {
	found, err := c.survey(ctx, controller)
	switch {
	case err != nil:
		return LoadBalancer{}, err
	case found.named != nil && isOurs(*found.named):
	case len(found.usable) > 0:
		return found.describe(found.usable[0]), nil
	default:
		return LoadBalancer{}, nil
	}
	ours := *found.named
	lb := found.describe(ours)
	if !ours.Metadata.Deleting() {
		// The UID keeps the delete off a Service that has taken the name since.
		err := c.services(lb.Namespace).Delete(ctx, lb.Service, rest.DeleteOptions{UID: ours.Metadata.UID, DryRun: options.DryRun})
		if err != nil && !rest.IsMissing(err) && !errors.Is(err, rackwright.ErrConflict) {
			return lb, err
		}
		lb.Write = Deleted
	}
	if options.DryRun {
		return lb, nil
	}
	return lb, c.waitGone(ctx, ours, options.Progress)
}

func (c *Client) waitGone(ctx context.Context, s service, progress func(string)) error {
	goal := wait.Goal{For: "Service " + s.Metadata.Namespace + "/" + s.Metadata.Name + " to be gone", Progress: progress}
	return wait.Until(ctx, c.interval, goal, func(ctx context.Context) (wait.State, error) {
		current, err := c.services(s.Metadata.Namespace).Get(ctx, s.Metadata.Name)
		if rest.IsMissing(err) || err == nil && current.Metadata.UID != s.Metadata.UID {
			return wait.Done(), nil
		}
		return wait.Pending("it awaits its finalizers: " + strings.Join(current.Metadata.Finalizers, ", ")), err
	})
}
