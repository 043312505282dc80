package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	rest "github.com/rackwright/rackwright/internal/kube"
)

const (
	loadBalancerName = "controller-service-lb"
	loadBalancerType = "LoadBalancer"
	// The ownership mark is a stored format: later releases must read it.
	markLabel   = "rackwright.io/juju-load-balancer"
	markVersion = "v1"
)

// LoadBalancerSpec tunes a controller's load balancer. Fields left empty ask for
// nothing, and are not compared with a load balancer that exists.
type LoadBalancerSpec struct {
	// SourceRanges limits who may connect. Without it, anyone who can route to
	// the load balancer can, which on a public cloud is the internet.
	SourceRanges []netip.Prefix
	// Annotations steer the implementation: an address pool, an internal address.
	Annotations map[string]string
	// Class picks one of several implementations. It cannot be changed later.
	Class string
}

// LoadBalancer is a Service that leads to a controller from outside its cluster.
type LoadBalancer struct {
	Namespace string
	Service   string
	// Addresses are "host:port", for [juju.Config]. There are none while it is pending.
	Addresses []string
	// Ours is true if it carries this package's mark. Only then is it ever
	// changed or deleted.
	Ours bool
	// Write is what the call did to it, or in a dry run would do.
	Write Write
}

// Write is a change to a load balancer. The zero value is none.
type Write string

// The changes to a load balancer.
const (
	Created Write = "created"
	Updated Write = "updated"
	Deleted Write = "deleted"
)

// Validate reports all that is wrong with the spec. It does no I/O.
func (s LoadBalancerSpec) Validate() error {
	var problems input.Problems
	if slices.ContainsFunc(s.SourceRanges, func(p netip.Prefix) bool { return !p.IsValid() }) {
		problems.Addf("SourceRanges", "holds a prefix that is not set")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		problems.Add(fmt.Sprintf("Annotations[%q]", key), rest.CheckKey(key))
	}
	if s.Class != "" {
		problems.Add("Class", rest.CheckKey(s.Class))
	}
	return problems.Err(system, "check load balancer")
}

func (s LoadBalancerSpec) ranges() (ranges []string) {
	for _, prefix := range s.SourceRanges {
		ranges = append(ranges, prefix.Masked().String())
	}
	slices.Sort(ranges)
	return slices.Compact(ranges)
}

// differences lists how a Service falls short of the spec.
func (s LoadBalancerSpec) differences(at site, have service) (found []string) {
	if at.portOf(have) == 0 {
		found = append(found, "it is not a load balancer for the controller's pods and port")
	}
	if ranges := slices.Sorted(slices.Values(have.Spec.SourceRanges)); len(s.SourceRanges) > 0 && !slices.Equal(ranges, s.ranges()) {
		found = append(found, fmt.Sprintf("its source ranges are %v, not %v", ranges, s.ranges()))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		if value, set := have.Metadata.Annotations[key]; !set || value != s.Annotations[key] {
			found = append(found, fmt.Sprintf("its annotation %s is %q, not %q", key, value, s.Annotations[key]))
		}
	}
	if s.Class != "" && s.Class != have.Spec.Class {
		found = append(found, fmt.Sprintf("its class is %q, not %q", have.Spec.Class, s.Class))
	}
	return found
}

// portOf returns the port on which a load balancer leads to the controller, or 0.
func (s site) portOf(candidate service) int {
	if candidate.Spec.Type != loadBalancerType {
		return 0
	}
	for key, value := range s.Spec.Selector {
		if candidate.Spec.Selector[key] != value {
			return 0
		}
	}
	for _, port := range candidate.Spec.Ports {
		if cmp.Or(port.Protocol, "TCP") == "TCP" && port.target() == s.api.target() {
			return port.Port
		}
	}
	return 0
}

func (s site) describe(found service) LoadBalancer {
	lb := LoadBalancer{Namespace: s.namespace(), Service: found.Metadata.Name, Ours: isOurs(found)}
	if port := s.portOf(found); port != 0 {
		lb.Addresses = found.addresses(port)
	}
	return lb
}

func isOurs(s service) bool {
	return s.Metadata.Name == loadBalancerName && s.Metadata.Labels[markLabel] == markVersion
}

// survey is what a controller's namespace holds.
type survey struct {
	site
	// named is the Service with our name, whoever made it, or nil.
	named *service
	// usable are the load balancers that lead to the controller, best first.
	usable []service
}

func (c *Client) survey(ctx context.Context, controller Controller) (survey, error) {
	at, err := c.locate(ctx, controller)
	if err != nil {
		return survey{}, err
	}
	all, err := c.servicesBeside(ctx, at)
	result := survey{site: at}
	for _, candidate := range all {
		if candidate.Metadata.Name == loadBalancerName {
			result.named = &candidate
		}
		if at.portOf(candidate) != 0 && !candidate.Metadata.Deleting() {
			result.usable = append(result.usable, candidate)
		}
	}
	slices.SortStableFunc(result.usable, func(a, b service) int { return cmp.Compare(len(b.addresses(0)), len(a.addresses(0))) })
	return result, err
}

// servicesBeside makes do with "get" where "list" is forbidden, as it is to
// Juju's own proxy token.
func (c *Client) servicesBeside(ctx context.Context, at site) (all []service, _ error) {
	services := c.services(at.namespace())
	for found, err := range services.List(ctx, rest.ListOptions{}) {
		if errors.Is(err, rackwright.ErrForbidden) {
			if found, err = services.Get(ctx, loadBalancerName); rest.IsMissing(err) {
				return []service{at.service}, nil
			}
			return []service{at.service, found}, err
		} else if err != nil {
			return nil, err
		}
		all = append(all, found)
	}
	return all, nil
}

// FindLoadBalancer returns a load balancer that leads to the controller, whoever
// made it, preferring one that has an address. It only reads.
func (c *Client) FindLoadBalancer(ctx context.Context, controller Controller) (LoadBalancer, error) {
	found, err := c.survey(ctx, controller)
	if err != nil {
		return LoadBalancer{}, err
	}
	if len(found.usable) == 0 {
		return LoadBalancer{}, errorf(rackwright.ErrNotFound, "find the load balancer of controller "+controller.label(),
			"namespace %s has none that leads to it", found.namespace())
	}
	return found.describe(found.usable[0]), nil
}
