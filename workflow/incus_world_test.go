package workflow_test

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/internal/incuslab"
	"github.com/rackwright/rackwright/internal/sweep"
	"github.com/rackwright/rackwright/workflow"
)

// incusWorld is a fake or a real Incus, behind one face.
type incusWorld struct {
	sweep.System
	fake *incustest.Server
	lab  *incuslab.Lab
	// poll replaces the clients' usual interval, if it is set.
	poll time.Duration
}

// patient returns the world for tests that meet a build in progress. Its clients
// wait far longer than a slow machine needs before they take that for a failure.
func (w *incusWorld) patient() *incusWorld {
	slower := *w
	if slower.poll = time.Second; w.lab != nil {
		slower.poll = 4 * time.Second
	}
	return &slower
}

func incusFakeWorld(t testing.TB, config incustest.Config) *incusWorld {
	server := incustest.NewServer(config)
	t.Cleanup(server.Close)
	return &incusWorld{System: server, fake: server}
}

func incusLabWorld(t testing.TB, members string) *incusWorld {
	lab := incuslab.Start(t, members)
	return &incusWorld{System: lab.Front, lab: lab}
}

func (w *incusWorld) clientOf(t testing.TB, member string) *incus.Client {
	if w.fake != nil {
		config := w.fake.ClientConfigFor(member)
		config.PollInterval = cmp.Or(w.poll, config.PollInterval)
		return incusNew(t, config)
	}
	return incusNew(t, incus.Config{URL: incuslab.URL(member), PollInterval: cmp.Or(w.poll, 250*time.Millisecond), Transport: rackwright.Transport{
		HTTPClient: &http.Client{Transport: w.lab.Front}, Retry: rackwright.Retry{MinWait: 10 * time.Millisecond, MaxWait: 50 * time.Millisecond},
	}})
}

func (w *incusWorld) client(t testing.TB) *incus.Client { return w.clientOf(t, "m1") }

func incusNew(t testing.TB, config incus.Config) *incus.Client {
	t.Helper()
	client, err := incus.New(config)
	incusOK(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (w *incusWorld) httpsURL(t testing.TB) string {
	if w.fake != nil {
		return w.fake.URL
	}
	return w.lab.HTTPS(t, "m1")
}

func (w *incusWorld) stop(t testing.TB, member string) {
	if w.fake != nil {
		w.fake.StopMember(member)
	} else {
		w.lab.StopMember(t, member)
	}
}

func (w *incusWorld) start(t testing.TB, member string) {
	if w.fake != nil {
		w.fake.StartMember(member)
	} else {
		w.lab.StartMember(t, member)
	}
}

// addLink adds a host interface until the test ends.
func (w *incusWorld) addLink(t testing.TB, member, name string, addresses ...string) {
	t.Cleanup(func() { w.removeLink(t, member, name) })
	if w.fake != nil {
		var prefixes []netip.Prefix
		for _, address := range addresses {
			prefixes = append(prefixes, netip.MustParsePrefix(address))
		}
		w.fake.AddInterface(member, name, prefixes...)
		return
	}
	w.lab.IP(t, member, "link", "add", "name", name, "type", "veth", "peer", "name", "veth"+name)
	for _, address := range addresses {
		w.lab.IP(t, member, "addr", "add", address, "dev", name)
	}
}

func (w *incusWorld) removeLink(t testing.TB, member, name string) {
	if w.fake != nil {
		w.fake.RemoveInterface(member, name)
	} else if w.hasLink(t, member, name) {
		w.lab.IP(t, member, "link", "delete", "dev", name)
	}
}

// hasLink asks the host, not the API.
func (w *incusWorld) hasLink(t testing.TB, member, name string) bool {
	if w.fake != nil {
		return slices.Contains(w.fake.Interfaces(member), name)
	}
	return slices.ContainsFunc(strings.Fields(w.lab.IP(t, member, "-brief", "link")), func(word string) bool {
		return word == name || strings.HasPrefix(word, name+"@")
	})
}

func (w *incusWorld) wantLinks(t testing.TB, name string, want ...string) {
	t.Helper()
	got := slices.DeleteFunc([]string{"m1", "m2", "m3"}, func(member string) bool { return !w.hasLink(t, member, name) })
	if !slices.Equal(got, want) {
		t.Errorf("the link %s is on %v, want %v", name, got, want)
	}
}

// wantNoWrites fails if any write came since the log was cleared.
func (w *incusWorld) wantNoWrites(t testing.TB) {
	t.Helper()
	for _, request := range w.Requests() {
		if request.Write {
			t.Errorf("unexpected write: %v", request)
		}
	}
}

// bridge returns a spec whose network is removed when the test ends.
func (w *incusWorld) bridge(t testing.TB, name string, config ...string) workflow.ClusterBridge {
	client := w.client(t)
	t.Cleanup(func() {
		w.ClearFaults()
		if err := client.Networks.Delete(context.Background(), name); err != nil && !errors.Is(err, rackwright.ErrNotFound) && !strings.Contains(err.Error(), "OVS") {
			t.Errorf("cleaning up: %v", err)
		}
	})
	return workflow.ClusterBridge{Name: name, Config: incusConfig(config...)}
}

func incusConfig(pairs ...string) map[string]string {
	config := map[string]string{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		config[key] = value
	}
	return config
}

func (w *incusWorld) create(t testing.TB, bridge workflow.ClusterBridge, options workflow.Options) workflow.ClusterBridgeResult {
	t.Helper()
	result, err := workflow.CreateClusterBridge(t.Context(), w.client(t), bridge, options)
	incusOK(t, err)
	return result
}

func (w *incusWorld) wantHealth(t testing.TB, bridge workflow.ClusterBridge, want workflow.Health) workflow.ClusterBridgeResult {
	t.Helper()
	result, err := workflow.ReadClusterBridge(t.Context(), w.client(t), bridge)
	if err != nil || result.Health != want {
		t.Fatalf("read: %q with %v, %v; want %q", result.Health, result.Differences, err, want)
	}
	return result
}

// define leaves Pending definitions, as another tool's first phase does.
func (w *incusWorld) define(t testing.TB, name string, config map[string]string, members ...string) {
	t.Helper()
	for _, member := range members {
		body := map[string]any{"name": name, "type": "bridge", "config": config}
		incusOK(t, w.client(t).WithMember(member).Do(t.Context(), incus.Request{Method: "POST", Path: "/1.0/networks", Body: body}, nil))
	}
}

func incusOK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func incusWantError(t testing.TB, err, kind error, texts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want kind %q", err, kind)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q is not in: %v", text, err)
		}
	}
}

// incusFailure is incusWantError for a workflow that writes.
func incusFailure(t testing.TB, err, kind error, texts ...string) *workflow.Error {
	t.Helper()
	incusWantError(t, err, kind, texts...)
	failure, ok := errors.AsType[*workflow.Error](err)
	if !ok {
		t.Fatalf("not a *workflow.Error: %v", err)
	}
	return failure
}

func bridgeIsDefine(r incustest.Request) bool {
	return r.Method == http.MethodPost && r.Query.Has("target")
}

func bridgeIsBuild(r incustest.Request) bool {
	return r.Method == http.MethodPost && r.Path == "/1.0/networks" && !r.Query.Has("target")
}
