package kube_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/rackwright/rackwright/juju/internal/schema"
	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/juju/kube"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const balancerIP = "192.0.2.80"

var (
	k8s    = kube.Controller{Name: "k8s"}
	anyLB  kube.LoadBalancerSpec
	plain  kube.ExposeOptions
	remove kube.UnexposeOptions
)

type fakes struct {
	controller *jujutest.Server
	cluster    *jujutest.KubeServer
	client     *kube.Client
}

func start(t *testing.T, inMemory bool, host string) fakes {
	// A long settle time keeps the polls few. Only synctest's clock waits for it.
	controller := jujutest.NewServer(jujutest.Config{InMemory: inMemory, SettleTime: 4 * time.Second, OnExchange: schema.Watch(t, jujutest.Version36)})
	t.Cleanup(controller.Close)
	cluster := jujutest.NewKubeServer(controller, jujutest.KubeConfig{LoadBalancerHost: host})
	t.Cleanup(cluster.Close)
	return fakes{controller, cluster, open(t, cluster.ClientConfig())}
}

func open(t *testing.T, config kube.Config) *kube.Client {
	client := must(kube.New(config))
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func inBubble(t *testing.T, host string, test func(*testing.T, fakes)) {
	synctest.Test(t, func(t *testing.T) { test(t, start(t, true, host)) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func fails(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}
