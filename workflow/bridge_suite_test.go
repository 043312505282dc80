package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/workflow"
)

// bridgeSuite runs against both the fake and a real cluster of three.
var bridgeSuite = []struct {
	name string
	test func(*testing.T, *incusWorld)
}{
	{"life cycle", bridgeLifeCycle},
	{"picked subnet", bridgePickedSubnet},
	{"refusals", bridgeRefusals},
	{"update", bridgeUpdates},
	{"adopt", bridgeAdoption},
	{"rejected", bridgeRejected},
	{"pending leftovers", bridgePendingLeftovers},
	{"errored leftovers", bridgeErroredLeftovers},
	{"host interfaces survive", bridgeHostInterfacesSurvive},
	{"cancelled", bridgeCancelled},
	{"concurrent callers", bridgeConcurrentCallers},
	{"delete while in use", bridgeDeleteInUse},
	{"through a project", bridgeThroughProject},
	{"HTTPS with a trust token", bridgeOverHTTPS},
	{"instance gets a lease", incusInstanceOnBridge},
	{"member down", bridgeMemberDown},
}

func TestClusterBridgeOnTheFake(t *testing.T) {
	for _, modern := range []bool{false, true} {
		for _, c := range bridgeSuite {
			t.Run(fmt.Sprintf("%s modern=%v", c.name, modern), func(t *testing.T) {
				t.Parallel()
				c.test(t, incusFakeWorld(t, incustest.Config{Modern: modern}))
			})
		}
	}
}

func TestClusterBridgeOnRealIncus(t *testing.T) {
	w := incusLabWorld(t, "3")
	for _, c := range bridgeSuite {
		t.Run(c.name, func(t *testing.T) { c.test(t, w) })
	}
}

func bridgeLifeCycle(t *testing.T, w *incusWorld) {
	bridge := w.bridge(t, "life0", "ipv4.address=10.70.0.1/24", "dns.domain=lab", "user.note=a b&c")
	bridge.Description = `the "first" one`
	bridge.MemberConfig = map[string]map[string]string{
		"m1": incusConfig("bridge.external_interfaces=spare1"), "m3": incusConfig("bridge.external_interfaces=spare3"),
	}
	w.wantHealth(t, bridge, workflow.Gone)

	w.ClearRequests()
	plan := w.create(t, bridge, workflow.Options{DryRun: true})
	w.wantNoWrites(t)
	result := w.create(t, bridge, workflow.Options{})
	if diff := cmp.Diff(plan.Steps, result.Steps); diff != "" || len(plan.Steps) != 5 || plan.Health != "" {
		t.Errorf("the dry run planned %v (%q):\n%s", plan.Steps, plan.Health, diff)
	}
	w.wantLinks(t, "life0", "m1", "m2", "m3")
	want := incusConfig("ipv4.address=10.70.0.1/24", "ipv4.nat=true", "ipv6.address=none", "dns.domain=lab", "user.note=a b&c")
	if diff := cmp.Diff(want, result.Config) + cmp.Diff(want, plan.Config); diff != "" {
		t.Error(diff)
	}
	if result.ID != "life0" || result.Health != workflow.Healthy || !result.Owned || !strings.Contains(result.Note, "OVN") ||
		!slices.Equal(result.Members[2].Ports, []string{"spare3"}) || len(result.Members[1].Ports) != 0 {
		t.Errorf("result: %+v", result)
	}

	w.ClearRequests()
	if again := w.create(t, bridge, workflow.Options{Update: true, Adopt: true}); len(again.Steps) != 0 || again.Health != workflow.Healthy {
		t.Errorf("rerun: %+v", again)
	}
	byID, err := workflow.ParseClusterBridgeID(result.ID)
	incusOK(t, err)
	imported := w.wantHealth(t, byID, workflow.Healthy).Observed
	if diff := bridgeDiff(bridge, imported); diff != "" {
		t.Errorf("an import does not give the request back:\n%s", diff)
	}
	if plan, err = workflow.DeleteClusterBridge(t.Context(), w.client(t), byID, workflow.Options{DryRun: true}); err != nil || len(plan.Steps) != 1 {
		t.Errorf("dry delete: %v, %v", plan.Steps, err)
	}
	w.wantNoWrites(t)

	for _, steps := range []int{1, 0} {
		if gone, err := workflow.DeleteClusterBridge(t.Context(), w.client(t), byID, workflow.Options{}); err != nil || gone.Health != workflow.Gone || len(gone.Steps) != steps {
			t.Errorf("delete: %+v, %v", gone, err)
		}
	}
	w.wantLinks(t, "life0")
	w.wantLinks(t, "spare3", "m3")
}

func bridgeDiff(want, got workflow.ClusterBridge) string {
	return cmp.Diff(want, got, cmp.AllowUnexported(want), cmp.Comparer(func(a, b netip.Prefix) bool { return a == b }))
}

func bridgePickedSubnet(t *testing.T, w *incusWorld) {
	// Of four subnets, a member has one and another network one.
	w.addLink(t, "m1", "own0")
	w.addLink(t, "m3", "own0", "172.20.0.9/24")
	w.create(t, w.bridge(t, "other0", "ipv4.address=172.20.1.129/25"), workflow.Options{})
	client := w.client(t)
	var wg sync.WaitGroup
	picked := make([]string, 2)
	specs := []workflow.ClusterBridge{w.bridge(t, "pick0"), w.bridge(t, "pick1"), w.bridge(t, "pick2")}
	for i := range specs {
		specs[i].IPv4Range = netip.MustParsePrefix("172.20.0.0/22")
	}
	for i := range picked {
		wg.Go(func() {
			result, err := workflow.CreateClusterBridge(t.Context(), client, specs[i], workflow.Options{})
			if picked[i] = result.IPv4.String(); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got := slices.Sorted(slices.Values(picked)); !slices.Equal(got, []string{"172.20.2.1/24", "172.20.3.1/24"}) {
		t.Fatalf("picked %v", got)
	}
	w.ClearRequests()
	if again := w.create(t, specs[1], workflow.Options{}); again.IPv4.String() != picked[1] {
		t.Errorf("the rerun moved from %s to %v", picked[1], again.IPv4)
	}
	_, err := workflow.CreateClusterBridge(t.Context(), client, specs[2], workflow.Options{})
	incusWantError(t, err, rackwright.ErrConflict, "every /24 in 172.20.0.0/22")
	w.wantNoWrites(t)
}

func bridgeCancelled(t *testing.T, w *incusWorld) {
	for phase, fault := range map[string]incustest.Fault{
		"first": {Match: bridgeIsDefine, Skip: 1}, "second": {Match: bridgeIsBuild},
		"label": {Match: func(r incustest.Request) bool { return r.Method == http.MethodPut }, Refuse: true},
	} {
		t.Run(phase, func(t *testing.T) {
			bridge := w.bridge(t, "cancel0")
			bridge.Description = "kept"
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			fault.Before = cancel
			w.Inject(fault)
			result, err := workflow.CreateClusterBridge(ctx, w.client(t), bridge, workflow.Options{OnFailure: workflow.Undo})
			failure, _ := errors.AsType[*workflow.Error](err)
			if !errors.Is(err, context.Canceled) || !failure.Partial() || len(failure.Undone) > 0 || result.ID != "cancel0" {
				t.Fatalf("got %+v, %v", result, err)
			}
			w.patient().create(t, bridge, workflow.Options{}) // the server goes on with the abandoned request
			w.wantLinks(t, "cancel0", "m1", "m2", "m3")
			w.wantHealth(t, bridge, workflow.Healthy)
		})
	}
}

func bridgeConcurrentCallers(t *testing.T, w *incusWorld) {
	race := func(t *testing.T, bridges []workflow.ClusterBridge, members ...string) []error {
		errs := make([]error, len(members))
		var wg sync.WaitGroup
		for i, member := range members {
			client := w.patient().clientOf(t, member)
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
				defer cancel()
				_, errs[i] = workflow.CreateClusterBridge(ctx, client, bridges[i], workflow.Options{OnFailure: workflow.Undo})
			})
		}
		wg.Wait()
		w.wantLinks(t, bridges[0].Name, "m1", "m2", "m3")
		return errs
	}
	for _, second := range []string{"m1", "m2"} {
		t.Run("one request through m1 and "+second, func(t *testing.T) {
			bridge := w.bridge(t, "race0")
			bridge.Description = "shared"
			incusOK(t, errors.Join(race(t, []workflow.ClusterBridge{bridge, bridge}, "m1", second)...))
			w.wantHealth(t, bridge, workflow.Healthy)
		})
	}
	t.Run("two subnets for one name", func(t *testing.T) {
		bridges := []workflow.ClusterBridge{w.bridge(t, "race1", "ipv4.address=10.80.0.1/24"), w.bridge(t, "race1", "ipv4.address=10.81.0.1/24")}
		errs := race(t, bridges, "m1", "m1")
		winner := slices.Index(errs, nil)
		if winner < 0 {
			t.Fatalf("neither won: %v", errs)
		}
		incusWantError(t, errs[1-winner], rackwright.ErrConflict, "10.80.0.1/24", "10.81.0.1/24")
		w.wantHealth(t, bridges[winner], workflow.Healthy)
	})
}

func bridgeMemberDown(t *testing.T, w *incusWorld) {
	client := w.client(t)
	early, first, second := w.bridge(t, "down0"), w.bridge(t, "down1"), w.bridge(t, "down2")
	for _, c := range []struct {
		bridge workflow.ClusterBridge
		fault  incustest.Fault
	}{{first, incustest.Fault{Match: bridgeIsDefine, Skip: 1}}, {second, incustest.Fault{Match: bridgeIsBuild}}} {
		c.fault.Before = func() { w.stop(t, "m3") }
		w.Inject(c.fault)
		_, err := workflow.CreateClusterBridge(t.Context(), client, c.bridge, workflow.Options{OnFailure: workflow.Undo})
		if failure := incusFailure(t, err, rackwright.ErrUnavailable, "member m3 is down", "peer "); len(failure.Remaining) != 1 {
			t.Errorf("remaining: %v", failure.Remaining)
		}

		w.ClearRequests()
		_, err = workflow.CreateClusterBridge(t.Context(), client, early, workflow.Options{})
		incusWantError(t, err, rackwright.ErrUnavailable, "member m3 is down")
		_, err = workflow.DeleteClusterBridge(t.Context(), client, c.bridge, workflow.Options{})
		incusWantError(t, err, rackwright.ErrUnavailable, "member m3 is down")
		incusWantError(t, client.Networks.Delete(t.Context(), c.bridge.Name), rackwright.ErrUnavailable, "m3")
		read, err := workflow.ReadClusterBridge(t.Context(), client, c.bridge)
		if incusWantError(t, err, rackwright.ErrUnavailable); read.Health != "" {
			t.Errorf("health is %q with a member down", read.Health)
		}
		w.wantNoWrites(t)

		w.start(t, "m3")
		w.wantHealth(t, c.bridge, workflow.Incomplete)
		w.create(t, c.bridge, workflow.Options{})
		w.wantLinks(t, c.bridge.Name, "m1", "m2", "m3")
	}
}

func bridgeDeleteInUse(t *testing.T, w *incusWorld) {
	client, bridge := w.client(t), w.bridge(t, "used0")
	w.create(t, bridge, workflow.Options{})
	_, err := client.Profiles.Create(t.Context(), incus.ProfileSpec{Name: "web", Devices: map[string]incus.Device{"eth0": {"type": "nic", "network": "used0"}}})
	incusOK(t, err)
	w.ClearRequests()
	_, err = workflow.DeleteClusterBridge(t.Context(), client, bridge, workflow.Options{})
	if failure := incusFailure(t, err, rackwright.ErrConflict, "in use by profiles/web"); !failure.Partial() {
		t.Error("the bridge is not listed as remaining")
	}
	w.wantNoWrites(t)
	incusOK(t, client.Profiles.Delete(t.Context(), "web"))
	_, err = workflow.DeleteClusterBridge(t.Context(), client, bridge, workflow.Options{})
	incusOK(t, err)
	w.wantLinks(t, "used0")
}
