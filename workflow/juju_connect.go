package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/kube"
)

// JujuController says which controller to reach, and by what means.
type JujuController struct {
	// Name is the controller's in the Juju CLI's files. Without it, the settings
	// come from [juju.ConfigFromEnv]. With Config, it only helps to find the
	// controller's namespace.
	Name string
	// Config, if set, takes the place of the environment and the files.
	Config *juju.Config
	// Kubernetes reaches the cluster that the controller runs in. Without it, the
	// controller's proxy-config does, which cannot create a load balancer.
	Kubernetes *kube.Client
	// CreateLoadBalancer creates one, as LoadBalancer describes, if the controller
	// cannot be reached directly. [kube.Client.UnexposeController] removes it.
	CreateLoadBalancer bool
	LoadBalancer       kube.LoadBalancerSpec
	// RouteTimeout bounds the try at an address that may lead nowhere, when there
	// is another way left to try. The default is 10 seconds.
	RouteTimeout time.Duration
}

// JujuRoute is a way to reach a controller.
type JujuRoute string

// The routes, in the order that they are tried.
const (
	JujuDirect       JujuRoute = "direct address"
	JujuLoadBalancer JujuRoute = "load balancer"
	JujuTunnel       JujuRoute = "tunnel"
)

// JujuRouteFailure says why a route did not work.
type JujuRouteFailure struct {
	Route JujuRoute
	Err   error
}

// JujuConnection is a logged-in client, and how it got there.
type JujuConnection struct {
	// Client is nil after a failure, and in a dry run that would write.
	Client *juju.Client
	// Route is the way that worked, and Failures says why earlier ones did not.
	Route    JujuRoute
	Failures []JujuRouteFailure
	// Config is what Client was dialled with.
	Config juju.Config
	// LoadBalancer is the one that was found or made, even if it did not work.
	LoadBalancer kube.LoadBalancer
	Steps        []Step
}

// Validate reports all that is wrong with the request, without I/O.
func (c JujuController) Validate() error {
	var problems input.Problems
	if c.Config != nil {
		problems.Add("Config", jujuWithAddress(*c.Config).Validate())
	}
	if c.CreateLoadBalancer && c.Kubernetes == nil {
		problems.Addf("Kubernetes", "is needed with CreateLoadBalancer, since Juju's own proxy token cannot create a Service")
	}
	problems.Add("LoadBalancer", c.LoadBalancer.Validate())
	if c.RouteTimeout < 0 {
		problems.Addf("RouteTimeout", "cannot be negative")
	}
	return problems.Err("", "")
}

// jujuTunnelAddress is a placeholder: a tunnel ignores the address it is asked for.
const jujuTunnelAddress = "port-forward.invalid:17070"

// jujuWithAddress lets settings that have only a proxy pass validation.
func jujuWithAddress(config juju.Config) juju.Config {
	if len(config.Addresses) == 0 && config.Proxy != nil {
		config.Addresses = []string{jujuTunnelAddress}
	}
	return config
}

// jujuConnector is one call of ConnectJujuController.
type jujuConnector struct {
	JujuController
	run     *Run
	config  juju.Config
	cluster *kube.Client
	result  JujuConnection
}

// ConnectJujuController logs in to a controller by the first way that works:
// its own addresses, a load balancer, or a port-forward tunnel. It writes only
// if asked to create a load balancer. If no way works, the error gives the
// reason for each. The caller closes the client.
func ConnectJujuController(ctx context.Context, controller JujuController, options Options) (JujuConnection, error) {
	c := &jujuConnector{JujuController: controller}
	name := strings.TrimSpace("connect to Juju controller " + controller.Name)
	steps, err := Execute(ctx, name, options, func(ctx context.Context, run *Run) error {
		c.run = run
		if err := run.Check(ctx, "read the settings", func(context.Context) error { return c.prepare() }); err != nil {
			return err
		}
		return run.Check(ctx, "log in", c.tryRoutes)
	})
	if c.result.Steps = steps; c.cluster != nil && c.Kubernetes == nil {
		_ = c.cluster.Close() // only its idle connections
	}
	return c.result, err
}

func (c *jujuConnector) prepare() (err error) {
	if err := c.Validate(); err != nil {
		return err
	}
	if c.Config != nil {
		c.config = *c.Config
		c.config.ControllerName = cmp.Or(c.Name, c.config.ControllerName)
	} else if c.config, err = juju.ConfigFromEnvFor(c.Name); err != nil {
		return err
	}
	return jujuWithAddress(c.config).Validate()
}

func (c *jujuConnector) tryRoutes(ctx context.Context) error {
	type route struct {
		name JujuRoute
		try  func(context.Context) error
	}
	routes := []route{{JujuDirect, c.direct}}
	if c.inKubernetes() {
		routes = append(routes, route{JujuLoadBalancer, c.loadBalancer}, route{JujuTunnel, c.tunnel})
	}
	for i, route := range routes {
		err := route.try(ctx)
		if err == nil {
			c.result.Route = route.name
			return nil
		}
		c.result.Failures = append(c.result.Failures, JujuRouteFailure{route.name, err})
		if _, final := errors.AsType[jujuFinalError](err); final || ctx.Err() != nil || i == len(routes)-1 {
			break
		}
		c.run.Warn(fmt.Sprintf("%s: %v", route.name, err))
	}
	return c.failure()
}

func (c *jujuConnector) inKubernetes() bool { return c.Kubernetes != nil || c.config.Proxy != nil }

// jujuFinalError is a failure that another route must not get around.
type jujuFinalError struct{ error }

func (e jujuFinalError) Unwrap() error { return e.error }

// failure takes its kind from the last route alone: a missing load balancer does
// not make the controller "not found".
func (c *jujuConnector) failure() error {
	failures := c.result.Failures
	last := failures[len(failures)-1]
	var earlier strings.Builder
	for _, f := range failures[:len(failures)-1] {
		fmt.Fprintf(&earlier, "%s: %v; ", f.Route, f.Err)
	}
	hint := ""
	if !c.inKubernetes() && errors.Is(last.Err, rackwright.ErrUnavailable) {
		hint = "; if it runs inside Kubernetes, set JujuController.Kubernetes for a load balancer or a tunnel"
	}
	return fmt.Errorf("%s%s: %w%s", earlier.String(), last.Route, last.Err, hint)
}

func (c *jujuConnector) dial(ctx context.Context, config juju.Config) error {
	client, err := juju.Dial(ctx, config)
	if err == nil {
		c.result.Client, c.result.Config = client, config
	}
	return err
}

// probe dials addresses that may lead nowhere.
func (c *jujuConnector) probe(ctx context.Context, addresses []string) error {
	config, limit := c.config, cmp.Or(c.RouteTimeout, 10*time.Second)
	config.Addresses, config.Proxy = addresses, nil
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := c.dial(limited, config)
	switch {
	case err != nil && ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
		return errorf(rackwright.ErrUnavailable, "no answer from %s within %v", strings.Join(addresses, ", "), limit)
	case errors.Is(err, rackwright.ErrUnauthorized) || errors.Is(err, rackwright.ErrForbidden) || errors.Is(err, rackwright.ErrUnsupported):
		return jujuFinalError{err} // the controller itself has answered
	}
	return err
}

func (c *jujuConnector) direct(ctx context.Context) error {
	switch {
	case len(c.config.Addresses) == 0:
		return errorf(rackwright.ErrUnavailable, "the settings have no address")
	case c.inKubernetes():
		return c.probe(ctx, c.config.Addresses)
	}
	return c.dial(ctx, c.config)
}

func (c *jujuConnector) openCluster() (err error) {
	if c.cluster = cmp.Or(c.cluster, c.Kubernetes); c.cluster == nil {
		config := kube.ConfigFromProxy(*c.config.Proxy)
		config.Logger, config.Transport.Retry, config.Transport.UserAgent = c.config.Logger, c.config.Transport.Retry, c.config.Transport.UserAgent
		c.cluster, err = kube.New(config)
	}
	return err
}

func (c *jujuConnector) tunnel(ctx context.Context) error {
	if err := c.openCluster(); err != nil {
		return err
	}
	config := c.config
	config.Addresses, config.Dialer = []string{jujuTunnelAddress}, c.cluster.Dialer(kube.ControllerOf(config))
	return c.dial(ctx, config)
}
