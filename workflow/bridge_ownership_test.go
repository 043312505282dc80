package workflow_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/workflow"
)

func bridgeUpdates(t *testing.T, w *incusWorld) {
	client, bridge := w.client(t), w.bridge(t, "edit0", "ipv4.address=10.74.0.1/24", "dns.domain=old", "user.mine=1", "ipv4.dhcp=yes")
	bridge.Description = "old"
	bridge.MemberConfig = map[string]map[string]string{"m1": incusConfig("bridge.external_interfaces=spare1")}
	w.create(t, bridge, workflow.Options{})
	incusOK(t, client.Networks.Update(t.Context(), "edit0", incus.Change{Set: incusConfig("user.theirs=1")}))
	if diff := bridgeDiff(bridge, w.wantHealth(t, bridge, workflow.Healthy).Observed); diff != "" {
		t.Errorf("without drift, Observed is not the request:\n%s", diff)
	}

	bridge.Description, bridge.Config = "new", incusConfig("ipv4.address=10.74.0.1/23", "ipv4.nat=false", "ipv4.dhcp=true")
	bridge.MemberConfig = map[string]map[string]string{"m2": incusConfig("bridge.external_interfaces=spare2")}
	w.ClearRequests()
	read := w.wantHealth(t, bridge, workflow.Drifted)
	var want []workflow.Difference
	for _, d := range [][3]string{
		{"Description", "old", "new"}, {"Config[dns.domain]", "old", ""}, {"Config[ipv4.address]", "10.74.0.1/24", "10.74.0.1/23"},
		{"Config[ipv4.nat]", "true", "false"}, {"Config[user.mine]", "1", ""},
		{"MemberConfig[m1][bridge.external_interfaces]", "spare1", ""}, {"MemberConfig[m2][bridge.external_interfaces]", "", "spare2"},
	} {
		want = append(want, workflow.Difference{Field: d[0], Have: d[1], Want: d[2], Change: workflow.InPlace})
	}
	if diff := cmp.Diff(want, read.Differences); diff != "" {
		t.Error(diff)
	}
	w.wantHealth(t, read.Observed, workflow.Healthy)
	_, err := workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{})
	if differs, ok := errors.AsType[*workflow.DifferenceError](err); !ok || !slices.Equal(differs.Differences, want) {
		t.Errorf("without Update: %v", err)
	}
	plan := w.create(t, bridge, workflow.Options{Update: true, DryRun: true})
	w.wantNoWrites(t)

	result := w.create(t, bridge, workflow.Options{Update: true})
	wantConfig := incusConfig("ipv4.address=10.74.0.1/23", "ipv4.nat=false", "ipv4.dhcp=yes", "ipv6.address=none", "user.theirs=1")
	if diff := cmp.Diff(wantConfig, result.Config) + cmp.Diff(plan.Steps, result.Steps); diff != "" {
		t.Error(diff)
	}
	if len(result.Members[0].Ports) != 0 || !slices.Equal(result.Members[1].Ports, []string{"spare2"}) {
		t.Errorf("members: %+v", result.Members)
	}

	w.removeLink(t, "m2", "edit0")
	w.wantHealth(t, bridge, workflow.Incomplete)
	for _, dryRun := range []bool{true, false} {
		_, err = workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{DryRun: dryRun, OnFailure: workflow.Undo})
		incusWantError(t, err, rackwright.ErrFailed, "m2 has no such link")
	}
	w.wantLinks(t, "edit0", "m1", "m3")
	w.stop(t, "m2")
	w.start(t, "m2")
	w.wantHealth(t, bridge, workflow.Healthy)
}

func bridgeAdoption(t *testing.T, w *incusWorld) {
	client, bridge := w.client(t), w.bridge(t, "theirs0", "ipv4.address=10.70.0.1/24", "ipv4.nat=false")
	_, err := client.Networks.Create(t.Context(), incus.NetworkSpec{Name: "theirs0", Config: incusConfig("ipv4.address=10.70.0.1/24", "ipv6.address=none")})
	incusOK(t, err)
	refused := func(bridge workflow.ClusterBridge, options workflow.Options, kind error, text string) {
		t.Helper()
		w.ClearRequests()
		_, err := workflow.CreateClusterBridge(t.Context(), client, bridge, options)
		if incusFailure(t, err, kind, text).Partial() {
			t.Errorf("another's bridge is listed as ours: %v", err)
		}
		_, err = workflow.DeleteClusterBridge(t.Context(), client, bridge, options)
		incusWantError(t, err, kind, text)
		w.wantNoWrites(t)
	}
	refused(bridge, workflow.Options{Update: true, DeletePending: true}, rackwright.ErrConflict, "Options.Adopt")
	if read := w.wantHealth(t, bridge, workflow.Drifted); read.Owned || len(read.Differences) != 1 || read.Differences[0].Field != "Owner" {
		t.Errorf("read: %+v", read)
	}

	bridge.Scope = "blue"
	if adopted := w.create(t, bridge, workflow.Options{Adopt: true}); !adopted.Owned || adopted.ID != "blue/theirs0" || len(adopted.Steps) != 1 {
		t.Errorf("adopted: %+v", adopted)
	}
	byID, err := workflow.ParseClusterBridgeID("blue/theirs0")
	incusOK(t, err)
	w.wantHealth(t, byID, workflow.Healthy)
	other := bridge
	other.Scope = "green"
	refused(other, workflow.Options{Adopt: true, Update: true}, rackwright.ErrConflict, `belongs to "bridge blue/theirs0"`)

	incusOK(t, client.Networks.Update(t.Context(), "theirs0", incus.Change{Set: incusConfig("user.rackwright.mark=rw2-anything")}))
	refused(bridge, workflow.Options{Adopt: true, Update: true}, rackwright.ErrUnsupported, "newer version")
	_, err = workflow.ReadClusterBridge(t.Context(), client, bridge)
	incusWantError(t, err, rackwright.ErrUnsupported, "upgrade rackwright")
}

func bridgeRejected(t *testing.T, w *incusWorld) {
	// No read can show that the server will reject this.
	client, bridge := w.client(t), w.bridge(t, "bad0", "security.acls=ghost")
	_, err := workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{})
	failure := incusFailure(t, err, rackwright.ErrFailed, `"ghost" does not exist`)
	if failure.Step != "build bridge bad0" || failure.Partial() || len(failure.Undone) != 1 {
		t.Errorf("by default: %#v", failure)
	}
	w.wantHealth(t, bridge, workflow.Gone)

	// What is kept is then a resumed bridge, which no policy undoes.
	for _, policy := range []workflow.FailurePolicy{workflow.Keep, workflow.Undo} {
		_, err = workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{OnFailure: policy})
		if failure = incusFailure(t, err, rackwright.ErrFailed, "ghost"); len(failure.Remaining) != 1 {
			t.Errorf("%s: %v", policy, err)
		}
	}
	bridge.Config = nil
	if read := w.wantHealth(t, bridge, workflow.Drifted); !workflow.NeedReplacement(read.Differences) || read.Status != incus.Errored {
		t.Errorf("read: %+v", read)
	}
	_, err = workflow.DeleteClusterBridge(t.Context(), client, bridge, workflow.Options{})
	incusOK(t, err)
	w.wantHealth(t, bridge, workflow.Gone)
}

func bridgePendingLeftovers(t *testing.T, w *incusWorld) {
	client, bridge := w.client(t), w.bridge(t, "left0")
	w.define(t, "left0", incusConfig("bridge.external_interfaces=spare1"), "m1")
	w.ClearRequests()
	_, err := workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{Update: true})
	incusWantError(t, err, rackwright.ErrConflict, `MemberConfig[m1][bridge.external_interfaces] is "spare1", not ""`)
	_, err = workflow.DeleteClusterBridge(t.Context(), client, bridge, workflow.Options{})
	incusWantError(t, err, rackwright.ErrConflict, "Options.DeletePending")
	w.wantNoWrites(t)

	bridge.MemberConfig = map[string]map[string]string{"m1": incusConfig("bridge.external_interfaces=spare1")}
	w.wantHealth(t, bridge, workflow.Incomplete)
	w.Inject(incustest.Fault{Match: bridgeIsBuild, Status: 403})
	_, err = workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{OnFailure: workflow.Undo})
	if failure := incusFailure(t, err, rackwright.ErrForbidden); len(failure.Undone) > 0 {
		t.Errorf("another's definition was undone: %v", err)
	}
	if result := w.create(t, bridge, workflow.Options{}); len(result.Steps) != 1 || !result.Owned {
		t.Errorf("resumed: %+v", result)
	}
}

func bridgeErroredLeftovers(t *testing.T, w *incusWorld) {
	client, bridge := w.client(t), w.bridge(t, "left1", "ipv4.address=172.27.96.1/24")
	w.define(t, "left1", nil, "m1", "m2")
	w.define(t, "left1", incusConfig("parent=eth0"), "m3")
	err := client.Networks.Build(t.Context(), incus.NetworkSpec{Name: "left1", Config: incusConfig("ipv4.address=172.27.96.1/24", "ipv4.nat=true", "ipv6.address=none")})
	incusWantError(t, err, rackwright.ErrInvalid, "m3 (10.231.0.13:8443)", `option "parent"`)

	w.ClearRequests()
	other := workflow.ClusterBridge{Name: "left1", Config: incusConfig("ipv4.address=172.27.97.1/24")}
	_, err = workflow.CreateClusterBridge(t.Context(), client, other, workflow.Options{Adopt: true, Update: true})
	incusWantError(t, err, rackwright.ErrConflict, `"172.27.96.1/24", not "172.27.97.1/24" (needs replacement)`, `[m3][parent] is "eth0", not ""`)
	w.wantNoWrites(t)
	// What is observed holds "parent", which no request may, and can still be read.
	if again := w.wantHealth(t, w.wantHealth(t, bridge, workflow.Drifted).Observed, workflow.Drifted); len(again.Differences) != 1 {
		t.Errorf("besides the owner: %v", again.Differences)
	}

	if result := w.create(t, bridge, workflow.Options{Adopt: true, Update: true}); !result.Owned {
		t.Errorf("repaired: %+v", result)
	}
	w.wantLinks(t, "left1", "m1", "m2", "m3")
}

func bridgeHostInterfacesSurvive(t *testing.T, w *incusWorld) {
	client := w.client(t)
	t.Run("delete", func(t *testing.T) {
		bridge := w.bridge(t, "hostbr")
		w.addLink(t, "m3", "hostbr")
		w.define(t, "hostbr", nil, "m1")
		_, err := workflow.DeleteClusterBridge(t.Context(), client, bridge, workflow.Options{DeletePending: true})
		incusOK(t, err)
		w.wantHealth(t, bridge, workflow.Gone)
		w.wantLinks(t, "hostbr", "m3")
	})
	for name, fault := range map[string]incustest.Fault{
		"undo in the first phase": {Match: bridgeIsDefine, Skip: 1, Status: 403}, "undo in the second phase": {Match: bridgeIsBuild},
	} {
		t.Run(name, func(t *testing.T) {
			bridge := w.bridge(t, "late0")
			fault.Before = func() { w.addLink(t, "m3", "late0") } // after the check
			w.Inject(fault)
			_, err := workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{OnFailure: workflow.Undo})
			if failure, _ := errors.AsType[*workflow.Error](err); failure == nil || len(failure.Undone) != 1 {
				t.Fatalf("got %v", err)
			}
			w.wantHealth(t, bridge, workflow.Gone)
			w.wantLinks(t, "late0", "m3")
		})
	}
	t.Run("a bare build destroys a VLAN's namesake", func(t *testing.T) {
		w.bridge(t, "vlan0")
		w.addLink(t, "m1", "v7")
		_, err := client.Networks.Create(t.Context(), incus.NetworkSpec{
			Name: "vlan0", Config: incusConfig("ipv4.address=none", "ipv6.address=none", "bridge.external_interfaces=v7/eth0/7"),
		})
		incusWantError(t, err, rackwright.ErrConflict, `"v7" already in use`)
		w.wantLinks(t, "v7")
	})
	t.Run("the bare request destroys it", func(t *testing.T) {
		w.addLink(t, "m3", "hostbr")
		w.define(t, "hostbr", nil, "m1")
		incusOK(t, client.Do(t.Context(), incus.Request{Method: "DELETE", Path: "/1.0/networks/hostbr"}, nil))
		w.wantLinks(t, "hostbr")
	})
}
