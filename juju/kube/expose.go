package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	rest "github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/wait"
)

// ExposeOptions tunes [Client.ExposeController].
type ExposeOptions struct {
	// DryRun has the API server check the write, and stores nothing.
	DryRun bool
	// Update brings a load balancer of ours in line with the spec. Without it, a
	// difference is a conflict.
	Update bool
	// Adopt marks a hand-written "controller-service-lb" as ours.
	Adopt bool
	// Patience is how long to wait for any sign of a load balancer
	// implementation. The default is one minute. After a sign, only the context
	// bounds the wait.
	Patience time.Duration
	// Progress is told the reason for waiting, whenever that changes.
	Progress func(pending string)
}

// exposing is one call of ExposeController.
type exposing struct {
	*Client
	op        string
	spec      LoadBalancerSpec
	options   ExposeOptions
	at        site
	conflicts int
}

// ExposeController gives a controller an address outside its cluster. It reuses
// a load balancer that already leads there, or creates "controller-service-lb",
// and waits for an address. A second call writes nothing.
//
// If the cluster shows no sign of a load balancer implementation, the error is
// [rackwright.ErrUnsupported]. After that or a deadline the Service is kept, for
// the next call or for [Client.UnexposeController], and the result names it.
func (c *Client) ExposeController(ctx context.Context, controller Controller, spec LoadBalancerSpec, options ExposeOptions) (LoadBalancer, error) {
	e := &exposing{Client: c, op: "expose controller " + controller.label(), spec: spec, options: options}
	var problems input.Problems
	problems.Add("", controller.Validate())
	problems.Add("", spec.Validate())
	if options.Patience < 0 {
		problems.Addf("Patience", "cannot be negative")
	}
	if err := problems.Err(system, e.op); err != nil {
		return LoadBalancer{}, err
	}
	found, err := c.survey(ctx, controller)
	if err != nil {
		return LoadBalancer{}, err
	}
	e.at = found.site
	chosen, write, err := e.converge(ctx, found)
	if err != nil {
		return LoadBalancer{}, err
	}
	if !options.DryRun {
		chosen, err = e.waitForAddress(ctx, chosen)
	}
	lb := e.at.describe(chosen)
	lb.Write = write
	return lb, err
}

func (e *exposing) converge(ctx context.Context, found survey) (service, Write, error) {
	named := found.named
	if named != nil && !named.Metadata.Deleting() && (isOurs(*named) || e.options.Adopt) {
		return e.reconcile(ctx, *named)
	}
	if i := slices.IndexFunc(found.usable, func(s service) bool { return len(e.spec.differences(e.at, s)) == 0 }); i >= 0 {
		return found.usable[i], "", nil
	}
	switch {
	case len(found.usable) > 0: // a second one would leave the first as open as it is
		return e.reconcile(ctx, found.usable[0])
	case named == nil:
	case !named.Metadata.Deleting():
		return e.reconcile(ctx, *named)
	case e.options.DryRun:
		return e.desired(), Created, nil
	default:
		if err := e.waitGone(ctx, *named, e.options.Progress); err != nil {
			return service{}, "", err
		}
	}
	return e.create(ctx)
}

// desired has none of Juju's labels, by which Juju would take it for its own.
func (e *exposing) desired() service {
	return service{
		Metadata: rest.Meta{Name: loadBalancerName, Labels: map[string]string{markLabel: markVersion}, Annotations: e.spec.Annotations},
		Spec: serviceSpec{
			Type: loadBalancerType, Selector: e.at.Spec.Selector, Ports: []servicePort{e.at.api},
			Class: e.spec.Class, SourceRanges: e.spec.ranges(),
		},
	}
}

func (e *exposing) create(ctx context.Context) (service, Write, error) {
	services := e.services(e.at.namespace())
	created, err := services.Create(ctx, loadBalancerName, e.desired(), rest.WriteOptions{DryRun: e.options.DryRun})
	if errors.Is(err, rackwright.ErrConflict) || errors.Is(err, rackwright.ErrOutcomeUnknown) {
		if existing, readErr := services.Get(ctx, loadBalancerName); readErr == nil {
			return e.reconcile(ctx, existing)
		}
	}
	if detail, ok := errors.AsType[*rackwright.Error](err); ok && errors.Is(err, rackwright.ErrForbidden) {
		detail.Message += "; if this is Juju's proxy token, which can only tunnel, use a kubeconfig that may create Services"
	}
	return created, Created, err
}

// reconcile accepts a Service as it is, changes it if allowed, or says why not.
func (e *exposing) reconcile(ctx context.Context, have service) (service, Write, error) {
	differences := e.spec.differences(e.at, have)
	_, marked := have.Metadata.Labels[markLabel]
	adopting := e.options.Adopt && !marked && have.Metadata.Name == loadBalancerName && e.at.portOf(have) != 0
	var fix string
	switch {
	case len(differences) == 0 && !adopting:
		return have, "", nil
	case !isOurs(have) && !adopting:
		fix = "it is not ours to change, so edit or delete it, or set Adopt for a hand-written " + loadBalancerName
	case e.spec.Class != "" && e.spec.Class != have.Spec.Class:
		fix = "a class cannot be changed, so unexpose the controller first"
	case len(differences) > 0 && !e.options.Update:
		fix = "set Update to apply this"
	default:
		return e.update(ctx, have)
	}
	return service{}, "", errorf(rackwright.ErrConflict, e.op, "Service %s/%s exists, but %s; %s",
		e.at.namespace(), have.Metadata.Name, strings.Join(differences, ", and "), fix)
}

// update decides afresh if the Service has changed since it was read, as it does
// whenever the load balancer reports its status.
func (e *exposing) update(ctx context.Context, have service) (service, Write, error) {
	const maxConflicts = 5
	services := e.services(e.at.namespace())
	updated, err := services.Patch(ctx, loadBalancerName, e.patch(have), rest.WriteOptions{DryRun: e.options.DryRun})
	if errors.Is(err, rackwright.ErrConflict) && e.conflicts < maxConflicts {
		e.conflicts++
		if current, readErr := services.Get(ctx, loadBalancerName); readErr == nil && !current.Metadata.Deleting() {
			return e.reconcile(ctx, current)
		}
	}
	return updated, Updated, err
}

type servicePatch struct {
	Metadata rest.Meta `json:"metadata"`
	Spec     struct {
		Type string `json:"type,omitempty"`
		// A nil value removes a key.
		Selector     map[string]*string `json:"selector,omitempty"`
		Ports        []servicePort      `json:"ports,omitempty"`
		SourceRanges []string           `json:"loadBalancerSourceRanges,omitempty"`
	} `json:"spec"`
}

func (e *exposing) patch(have service) servicePatch {
	want := e.desired()
	patch := servicePatch{Metadata: want.Metadata}
	patch.Metadata.ResourceVersion, patch.Spec.SourceRanges = have.Metadata.ResourceVersion, want.Spec.SourceRanges
	if e.at.portOf(have) != 0 {
		return patch
	}
	patch.Spec.Type, patch.Spec.Ports, patch.Spec.Selector = want.Spec.Type, want.Spec.Ports, map[string]*string{}
	for key := range have.Spec.Selector {
		patch.Spec.Selector[key] = nil
	}
	for key, value := range want.Spec.Selector {
		patch.Spec.Selector[key] = &value
	}
	return patch
}

func (e *exposing) waitForAddress(ctx context.Context, s service) (service, error) {
	if len(s.addresses(0)) > 0 {
		return s, nil
	}
	name, patience := e.at.namespace()+"/"+s.Metadata.Name, cmp.Or(e.options.Patience, time.Minute)
	began, implemented := time.Now(), false
	goal := wait.Goal{For: "Service " + name + " to get an address", Progress: e.options.Progress}
	err := wait.Until(ctx, e.interval, goal, func(ctx context.Context) (wait.State, error) {
		current, err := e.services(e.at.namespace()).Get(ctx, s.Metadata.Name)
		if err != nil {
			return wait.State{}, err
		}
		if s = current; len(s.addresses(0)) > 0 {
			return wait.Done(), nil
		}
		news := e.latestEvent(ctx, s)
		if implemented = implemented || news != "" || len(s.Metadata.Finalizers) > 0; implemented {
			return wait.Pending(cmp.Or(news, "the load balancer is being provisioned")), nil
		}
		const advice = "the cluster may have no load balancer implementation; install one, such as MetalLB, " +
			"or use the port-forward tunnel (kube.Client.Dialer), which needs none"
		if time.Since(began) >= patience {
			return wait.State{}, errorf(rackwright.ErrUnsupported, e.op, "nothing has taken up Service %s in %v, so %s", name, patience, advice)
		}
		return wait.Pending("nothing has taken it up yet, so " + advice), nil
	})
	return s, err
}

// latestEvent is only a hint, so a failure to read events is not one of the wait.
func (e *exposing) latestEvent(ctx context.Context, s service) (message string) {
	options := rest.ListOptions{FieldSelector: "involvedObject.uid=" + s.Metadata.UID}
	var warning string
	for found, err := range resource[event](e.Client, e.at.namespace(), "event").List(ctx, options) {
		if err != nil {
			break
		}
		if message = found.Message; found.Type == "Warning" {
			warning = message
		}
	}
	return e.api.Redact(cmp.Or(warning, message))
}
