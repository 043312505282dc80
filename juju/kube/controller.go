package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	rest "github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/juju"
)

const (
	defaultService  = "controller-service"
	apiPortName     = "api-server"
	apiPortNumber   = 17070
	namespacePrefix = "controller-"
	uuidAnnotation  = "controller.juju.is/id"
)

// Controller names a Juju controller in a cluster. One of Name, UUID and
// Namespace is enough.
type Controller struct {
	// Name is the one given at bootstrap, which makes the namespace "controller-NAME".
	Name string
	// UUID finds a controller that is known under another name, and guards
	// against one of the same name in the wrong cluster.
	UUID      string
	Namespace string
	// Service defaults to "controller-service".
	Service string
	// Port is the Service's port for Juju's API. The default is the one called
	// "api-server", or else 17070.
	Port int
}

// ControllerOf returns the controller that a client's settings describe.
func ControllerOf(config juju.Config) Controller {
	controller := Controller{Name: config.ControllerName, UUID: config.ControllerUUID}
	if proxy := config.Proxy; proxy != nil {
		controller.Namespace, controller.Service, controller.Port = proxy.Namespace, proxy.Service, proxy.Port
	}
	return controller
}

// Validate reports all that is wrong with the controller's names. It does no I/O.
func (c Controller) Validate() error {
	var problems input.Problems
	if c.Namespace != "" && !rest.IsDNSLabel(c.Namespace) {
		problems.Addf("Namespace", `%q is not a namespace's name, which is like "controller-prod"`, c.Namespace)
	}
	if c.Namespace == "" && c.UUID == "" && !rest.IsDNSLabel(namespacePrefix+c.Name) {
		problems.Addf("Name", "%q cannot be a controller in Kubernetes; give its name at bootstrap, its UUID or its namespace", c.Name)
	}
	if c.Service != "" && !rest.IsDNSLabel(c.Service) {
		problems.Addf("Service", "%q is not a Service's name", c.Service)
	}
	if c.Port < 0 || c.Port > 65535 {
		problems.Addf("Port", "must be from 1 to 65535, or zero for the default")
	}
	return problems.Err(system, "find controller")
}

func (c Controller) label() string { return cmp.Or(c.Name, c.UUID, c.Namespace) }

// site is a controller's own Service, and its port for Juju's API.
type site struct {
	service
	api servicePort
}

func (s site) namespace() string { return s.Metadata.Namespace }

func (c *Client) locate(ctx context.Context, controller Controller) (site, error) {
	if err := controller.Validate(); err != nil {
		return site{}, err
	}
	if controller.Namespace != "" {
		return c.siteIn(ctx, controller.Namespace, controller)
	}
	var missing error
	if guess := namespacePrefix + controller.Name; rest.IsDNSLabel(guess) {
		found, err := c.siteIn(ctx, guess, controller)
		if !errors.Is(err, rackwright.ErrNotFound) {
			return found, err
		}
		missing = err
	}
	var names []string
	for ns, err := range resource[namespace](c, "", "namespace").List(ctx, rest.ListOptions{LabelSelector: "model.juju.is/name=controller"}) {
		if err != nil && missing != nil && controller.UUID == "" {
			return site{}, missing // the list was only for a hint
		} else if err != nil {
			return site{}, err
		}
		if controller.UUID != "" && ns.Metadata.Annotations[uuidAnnotation] == controller.UUID {
			return c.siteIn(ctx, ns.Metadata.Name, controller)
		}
		names = append(names, strings.TrimPrefix(ns.Metadata.Name, namespacePrefix))
	}
	others := "it has no Juju controller at all"
	if len(names) > 0 {
		others = "its controllers are: " + strings.Join(names, ", ")
	}
	if slices.Contains(names, controller.Name) {
		return site{}, missing
	}
	return site{}, errorf(rackwright.ErrNotFound, "find controller "+controller.label(), "it is not in the cluster at %s; %s", c.url, others)
}

func (c *Client) siteIn(ctx context.Context, namespace string, controller Controller) (site, error) {
	op, name := "find controller "+controller.label(), cmp.Or(controller.Service, defaultService)
	found, err := c.services(namespace).Get(ctx, name)
	switch id := found.Metadata.Annotations[uuidAnnotation]; {
	case rest.IsMissing(err):
		return site{}, errorf(rackwright.ErrNotFound, op, "the cluster at %s has no Service %s/%s", c.url, namespace, name)
	case errors.Is(err, rackwright.ErrNotFound):
		return site{}, errorf(rackwright.ErrInvalid, op, "%s does not answer as a Kubernetes API server; check the URL", c.url)
	case err != nil:
		return site{}, err
	case controller.UUID != "" && id != "" && id != controller.UUID:
		return site{}, errorf(rackwright.ErrNotFound, op, "namespace %s holds controller %s, not %s; check that %s is the right cluster",
			namespace, id, controller.UUID, c.url)
	case len(found.Spec.Selector) == 0:
		return site{}, errorf(rackwright.ErrUnsupported, op, "Service %s/%s selects no pods", namespace, name)
	}
	i := slices.IndexFunc(found.Spec.Ports, func(p servicePort) bool { return p.Name == apiPortName })
	if i < 0 || controller.Port != 0 {
		i = slices.IndexFunc(found.Spec.Ports, func(p servicePort) bool { return p.Port == cmp.Or(controller.Port, apiPortNumber) })
	}
	if i < 0 {
		return site{}, errorf(rackwright.ErrInvalid, op, "Service %s/%s has no port %d", namespace, name, cmp.Or(controller.Port, apiPortNumber))
	}
	return site{found, found.Spec.Ports[i]}, nil
}
