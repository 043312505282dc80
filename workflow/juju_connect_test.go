package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/sweep"
	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/juju/kube"
	"github.com/rackwright/rackwright/workflow"
)

type jujuCluster struct {
	t          *testing.T
	controller *jujutest.Server
	kube       *jujutest.KubeServer
}

func jujuStartCluster(t *testing.T, inMemory bool, host string) jujuCluster {
	// A long settle time keeps the polls few. Only synctest's clock waits for it.
	controller := jujutest.NewServer(jujutest.Config{InMemory: inMemory, SettleTime: 4 * time.Second})
	t.Cleanup(controller.Close)
	cluster := jujutest.NewKubeServer(controller, jujutest.KubeConfig{LoadBalancerHost: host})
	t.Cleanup(cluster.Close)
	return jujuCluster{t, controller, cluster}
}

func (c jujuCluster) request(create bool) workflow.JujuController {
	client := jujuMust(kube.New(c.kube.ClientConfig()))
	c.t.Cleanup(func() { _ = client.Close() })
	return workflow.JujuController{Config: new(c.kube.ControllerConfig()), Kubernetes: client, CreateLoadBalancer: create}
}

// connect checks that the client it gets really works.
func (c jujuCluster) connect(ctx context.Context, request workflow.JujuController, options workflow.Options) (workflow.JujuConnection, error) {
	connection, err := workflow.ConnectJujuController(ctx, request, options)
	if connection.Client != nil {
		defer connection.Client.Close()
		_, err = connection.Client.Models.Get(ctx, "controller")
	}
	return connection, err
}

func TestConnectJujuControllerRoutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, none := jujuStartCluster(t, true, "192.0.2.80"), workflow.Options{}
		direct := c.request(true)
		direct.Config = new(c.controller.ClientConfig())
		jujuEqual(t, jujuMust(c.connect(t.Context(), direct, none)).Route, workflow.JujuDirect)
		jujuEqual(t, len(c.kube.Requests()), 0)

		tunnelled := jujuMust(c.connect(t.Context(), c.request(false), none))
		jujuEqual(t, []workflow.JujuRoute{tunnelled.Failures[0].Route, tunnelled.Failures[1].Route, tunnelled.Route},
			[]workflow.JujuRoute{workflow.JujuDirect, workflow.JujuLoadBalancer, workflow.JujuTunnel})
		planned := jujuMust(c.connect(t.Context(), c.request(true), workflow.Options{DryRun: true}))
		jujuNoWrites(t, c.kube.Requests())

		created := jujuMust(c.connect(t.Context(), c.request(true), none))
		jujuEqual(t, jujuSteps(created.Steps), []string{"create load balancer controller-k8s/controller-service-lb"})
		jujuEqual(t, planned.Steps, created.Steps)
		c.kube.ClearRequests()
		for _, create := range []bool{true, false} {
			again := jujuMust(c.connect(t.Context(), c.request(create), none))
			jujuEqual(t, []any{again.Route, again.Config.Addresses, len(again.Steps)}, []any{workflow.JujuLoadBalancer, []string{"192.0.2.80:17070"}, 0})
		}
		jujuNoWrites(t, c.kube.Requests())

		narrowed := c.request(true)
		narrowed.LoadBalancer.SourceRanges = []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")}
		jujuFails(t, jujuErr(c.connect(t.Context(), narrowed, none)), rackwright.ErrConflict, "source ranges")
		jujuEqual(t, jujuSteps(jujuMust(c.connect(t.Context(), narrowed, workflow.Options{Update: true})).Steps),
			[]string{"update load balancer controller-k8s/controller-service-lb"})
	})
}

func TestConnectJujuControllerLeavesABlackHoleAndWaitsForANewName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := jujuStartCluster(t, true, "lb.example.com")
		request, began := c.request(true), time.Now()
		outside := request.Config.Dialer
		request.Config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != "lb.example.com:17070" {
				<-ctx.Done()
			}
			if time.Since(began) < time.Minute {
				return nil, errors.New("no such host")
			}
			return outside(ctx, network, address)
		}
		connection := jujuMust(c.connect(t.Context(), request, workflow.Options{}))
		jujuEqual(t, connection.Route, workflow.JujuLoadBalancer)
		jujuFails(t, connection.Failures[0].Err, rackwright.ErrUnavailable, "within 10s")
	})
}

func TestConnectJujuControllerFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, none := jujuStartCluster(t, true, ""), workflow.Options{}
		c.kube.Inject(jujutest.Fault{Match: func(r jujutest.Request) bool { return r.Query.Has("ports") }, Status: http.StatusForbidden, Times: -1})
		err := jujuErr(c.connect(t.Context(), c.request(false), none))
		jujuFails(t, err, rackwright.ErrForbidden, "direct address: ", "connection refused", "load balancer: ", "has none", "tunnel: ", "HTTP 403")
		if errors.Is(err, rackwright.ErrNotFound) {
			t.Error("a missing load balancer made the controller not found")
		}
		undone := jujuFails(t, jujuErr(c.connect(t.Context(), c.request(true), workflow.Options{OnFailure: workflow.Undo})), rackwright.ErrForbidden)
		jujuEqual(t, []int{len(undone.Undone), len(c.kube.State())}, []int{1, 1})
		kept := jujuFails(t, jujuErr(c.connect(t.Context(), c.request(true), none)), rackwright.ErrForbidden, "no load balancer implementation")
		jujuEqual(t, kept.Remaining, []workflow.Resource{{Kind: "kubernetes service", ID: "controller-k8s/controller-service-lb"}})

		c.kube.ClearFaults()
		jujuEqual(t, jujuMust(c.connect(t.Context(), c.request(true), none)).Route, workflow.JujuTunnel)

		c.kube.ClearRequests()
		wrong := c.request(true)
		wrong.Config.Dialer, wrong.Config.Password = c.controller.Dial, rackwright.NewSecret("wrong")
		jujuFails(t, jujuErr(c.connect(t.Context(), wrong, none)), rackwright.ErrUnauthorized)
		jujuEqual(t, len(c.kube.Requests()), 0)

		alone := workflow.JujuController{Config: new(c.kube.ControllerConfig())}
		jujuFails(t, jujuErr(c.connect(t.Context(), alone, none)), rackwright.ErrUnavailable, "set JujuController.Kubernetes")
		alone.CreateLoadBalancer = true
		jujuFails(t, jujuErr(c.connect(t.Context(), alone, none)), rackwright.ErrInvalid, "Kubernetes: is needed")
	})
}

func TestConnectJujuControllerByNameThroughItsProxy(t *testing.T) {
	c, dir := jujuStartCluster(t, false, ""), t.TempDir()
	config := c.kube.ControllerConfig()
	// The stored address is the cluster's own port, which answers with another certificate.
	controllers := fmt.Sprintf(`controllers: {mine: {api-endpoints: [%q], ca-cert: %q, proxy-config: {type: kubernetes-port-forward, config:
  {api-host: %[1]q, ca-cert: %[3]q, namespace: controller-k8s, service: controller-service, remote-port: "17070", service-account-token: %q}}}}`,
		c.kube.URL, config.TLS.CACert, c.kube.CACert, config.Proxy.Token.Reveal())
	accounts := fmt.Sprintf("controllers: {mine: {user: admin, password: %q}}", config.Password.Reveal())
	jujuMust(0, os.WriteFile(filepath.Join(dir, "controllers.yaml"), []byte(controllers), 0o600))
	jujuMust(0, os.WriteFile(filepath.Join(dir, "accounts.yaml"), []byte(accounts), 0o600))
	t.Setenv("JUJU_DATA", dir)
	t.Setenv("JUJU_CONTROLLER_ADDRESSES", "another-controller.invalid")
	jujuEqual(t, jujuMust(c.connect(t.Context(), workflow.JujuController{Name: "mine"}, workflow.Options{})).Route, workflow.JujuTunnel)
}

func TestSweepConnectJujuController(t *testing.T) {
	for name, create := range map[string]bool{"load balancer": true, "tunnel": false} {
		t.Run(name, func(t *testing.T) {
			sweep.Run(t, sweep.Scenario{Late: 2500 * time.Millisecond, Timeout: 8 * time.Second, Setup: func(t *testing.T) sweep.World {
				c := jujuStartCluster(t, true, "192.0.2.80")
				return sweep.World{
					Systems: map[string]sweep.System{"juju": c.controller, "kube": c.kube}, State: c.kube.State,
					Run: func(ctx context.Context) error { return jujuErr(c.connect(ctx, c.request(create), workflow.Options{})) },
				}
			}})
		})
	}
}

func ExampleConnectJujuController() {
	controller := jujutest.NewServer(jujutest.Config{})
	defer controller.Close()
	cluster := jujutest.NewKubeServer(controller, jujutest.KubeConfig{})
	defer cluster.Close()

	// With the CLI's files at hand, JujuController{Name: "k8s"} is enough.
	request := workflow.JujuController{Config: new(cluster.ControllerConfig())}
	connection, err := workflow.ConnectJujuController(context.Background(), request, workflow.Options{})
	if err != nil {
		panic(err)
	}
	defer connection.Client.Close()
	fmt.Println("connected by", connection.Route)
	// Output: connected by tunnel
}
