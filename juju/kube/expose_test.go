package kube_test

import (
	"context"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/sweep"
	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/juju/kube"
)

func from(cidr string) kube.LoadBalancerSpec {
	return kube.LoadBalancerSpec{SourceRanges: []netip.Prefix{netip.MustParsePrefix(cidr)}, Annotations: map[string]string{"example.com/pool": "a"}}
}

// lifecycle runs on the fake and on a real API server. assign stands in for a
// load balancer implementation, and handWrite adds a Service that has an address.
func lifecycle(t *testing.T, client *kube.Client, uuid string, assign func(), handWrite func(name string)) {
	ctx := t.Context()
	expose := func(spec kube.LoadBalancerSpec, options kube.ExposeOptions) (kube.LoadBalancer, error) {
		options.Progress = func(string) { assign() }
		return client.ExposeController(ctx, k8s, spec, options)
	}
	ours := func(write kube.Write) kube.LoadBalancer {
		return kube.LoadBalancer{Namespace: "controller-k8s", Service: "controller-service-lb", Addresses: []string{balancerIP + ":17070"}, Ours: true, Write: write}
	}
	first, second := from("198.51.100.7/24"), from("203.0.113.0/24")

	equal(t, must(expose(first, kube.ExposeOptions{DryRun: true})).Write, kube.Created)
	fails(t, errOf(client.FindLoadBalancer(ctx, k8s)), rackwright.ErrNotFound)
	equal(t, must(expose(first, plain)), ours(kube.Created))
	equal(t, must(expose(first, plain)), ours(""))
	equal(t, must(client.FindLoadBalancer(ctx, kube.Controller{Name: "renamed", UUID: uuid})), ours(""))

	equal(t, must(expose(second, kube.ExposeOptions{Update: true, DryRun: true})).Write, kube.Updated)
	fails(t, errOf(expose(second, plain)), rackwright.ErrConflict, "[198.51.100.0/24], not [203.0.113.0/24]", "set Update")
	equal(t, must(expose(second, kube.ExposeOptions{Update: true})), ours(kube.Updated))
	equal(t, must(expose(second, plain)), ours(""))
	fails(t, errOf(expose(kube.LoadBalancerSpec{Class: "example.com/x"}, kube.ExposeOptions{Update: true})), rackwright.ErrConflict, "unexpose")

	equal(t, must(client.UnexposeController(ctx, k8s, kube.UnexposeOptions{DryRun: true})), ours(kube.Deleted))
	equal(t, must(client.UnexposeController(ctx, k8s, remove)), ours(kube.Deleted))
	equal(t, must(client.UnexposeController(ctx, k8s, remove)), kube.LoadBalancer{})

	handWrite("controller-service-lb")
	theirs := ours("")
	theirs.Ours = false
	equal(t, must(expose(anyLB, plain)), theirs)
	fails(t, errOf(expose(first, kube.ExposeOptions{Update: true})), rackwright.ErrConflict, "not ours")
	equal(t, must(client.UnexposeController(ctx, k8s, remove)), theirs)
	equal(t, must(expose(anyLB, kube.ExposeOptions{Adopt: true})), ours(kube.Updated))
	equal(t, must(client.UnexposeController(ctx, k8s, remove)), ours(kube.Deleted))

	handWrite("juju-api")
	theirs.Service = "juju-api"
	equal(t, must(expose(anyLB, kube.ExposeOptions{Adopt: true})), theirs)

	fails(t, errOf(client.FindLoadBalancer(ctx, kube.Controller{Name: "k9s"})), rackwright.ErrNotFound, "its controllers are: k8s")
	fails(t, errOf(client.UnexposeController(ctx, kube.Controller{Name: "k8s", UUID: "another"}, remove)), rackwright.ErrNotFound, "right cluster")
}

func TestLifecycle(t *testing.T) {
	inBubble(t, balancerIP, func(t *testing.T, f fakes) {
		lifecycle(t, f.client, f.controller.UUID, func() {}, f.cluster.AddLoadBalancer)
	})
}

// The label is a stored format. If this changes, later releases must still read the old one.
func TestStoredMark(t *testing.T) {
	inBubble(t, "lb.example.com", func(t *testing.T, f fakes) {
		equal(t, must(f.client.ExposeController(t.Context(), k8s, anyLB, plain)).Addresses, []string{"lb.example.com:17070"})
		equal(t, f.cluster.State()[1], "service controller-service-lb LoadBalancer ports 17070:17070 selector map[app.kubernetes.io/name:controller] "+
			"from [] labels map[rackwright.io/juju-load-balancer:v1] annotations map[]")
	})
}

func TestNoImplementation(t *testing.T) {
	inBubble(t, "", func(t *testing.T, f fakes) {
		began := time.Now()
		lb, err := f.client.ExposeController(t.Context(), k8s, anyLB, kube.ExposeOptions{Patience: time.Second})
		fails(t, err, rackwright.ErrUnsupported, "no load balancer implementation", "tunnel")
		equal(t, []any{time.Since(began), lb.Write, lb.Service}, []any{time.Second, kube.Created, "controller-service-lb"})

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		fails(t, errOf(f.client.ExposeController(ctx, k8s, anyLB, plain)), context.DeadlineExceeded, "tunnel")
	})
}

func TestAProxysNotFoundIsNotTheControllers(t *testing.T) {
	inBubble(t, balancerIP, func(t *testing.T, f fakes) {
		f.cluster.Inject(jujutest.Fault{Status: http.StatusNotFound})
		fails(t, errOf(f.client.UnexposeController(t.Context(), k8s, remove)), rackwright.ErrInvalid, "check the URL")
	})
}

func TestBadInput(t *testing.T) {
	fails(t, errOf(kube.New(kube.Config{URL: "https//192.0.2.1:6443", Token: rackwright.NewSecret("Bearer x")})), rackwright.ErrInvalid, "did you mean", `without "Bearer"`)
	inBubble(t, "", func(t *testing.T, f fakes) {
		spec := kube.LoadBalancerSpec{SourceRanges: []netip.Prefix{{}}, Annotations: map[string]string{"a b": ""}}
		fails(t, errOf(f.client.ExposeController(t.Context(), kube.Controller{Service: "../x"}, spec, plain)), rackwright.ErrInvalid, "Name", "Service", "SourceRanges", "a b")
		equal(t, len(f.cluster.Requests()), 0)
	})
}

func sweepExposure(t *testing.T, seed, run func(context.Context, *kube.Client) error) {
	sweep.Run(t, sweep.Scenario{Late: 2500 * time.Millisecond, Timeout: 6 * time.Second, Setup: func(t *testing.T) sweep.World {
		f := start(t, true, balancerIP)
		must(0, seed(t.Context(), f.client))
		return sweep.World{
			Systems: map[string]sweep.System{"kube": f.cluster}, State: f.cluster.State,
			Run: func(ctx context.Context) error { return run(ctx, open(t, f.cluster.ClientConfig())) },
		}
	}})
}

func exposing(spec kube.LoadBalancerSpec) func(context.Context, *kube.Client) error {
	return func(ctx context.Context, client *kube.Client) error {
		return errOf(client.ExposeController(ctx, k8s, spec, kube.ExposeOptions{Update: true}))
	}
}

func unexposing(ctx context.Context, client *kube.Client) error {
	return errOf(client.UnexposeController(ctx, k8s, remove))
}

func TestSweepExposeController(t *testing.T) { sweepExposure(t, unexposing, exposing(anyLB)) }

func TestSweepExposeControllerUpdate(t *testing.T) {
	sweepExposure(t, exposing(anyLB), exposing(from("203.0.113.0/24")))
}

func TestSweepUnexposeController(t *testing.T) { sweepExposure(t, exposing(anyLB), unexposing) }
