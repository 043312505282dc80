package workflow_test

import (
	"slices"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/workflow"
)

func bridgeWithExternal(entries string) workflow.ClusterBridge {
	return workflow.ClusterBridge{Name: "br0", MemberConfig: map[string]map[string]string{"m1": incusConfig("bridge.external_interfaces=" + entries)}}
}

func TestClusterBridgeOwnsTheVLANsThatIncusMakes(t *testing.T) {
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		before, update := w.fake.State(), workflow.Options{Update: true}
		for _, entry := range []string{"v7/spare1/7", "v7/spare1/8", "v7/eth0/8"} {
			if result := w.create(t, bridgeWithExternal(entry), update); !slices.Equal(result.Members[0].Ports, []string{"v7"}) {
				t.Errorf("%s: %+v", entry, result.Members)
			}
		}
		w.ClearRequests()
		for entry, text := range map[string]string{"v7": "Incus deletes v7 on m1", "v7/nope0/8": "m1 has no interface nope0"} {
			_, err := workflow.CreateClusterBridge(t.Context(), w.client(t), bridgeWithExternal(entry), update)
			incusWantError(t, err, rackwright.ErrInvalid, text)
		}
		w.wantNoWrites(t)
		_, err := workflow.DeleteClusterBridge(t.Context(), w.client(t), bridgeWithExternal(""), workflow.Options{})
		if incusOK(t, err); !slices.Equal(before, w.fake.State()) {
			t.Errorf("left %q", w.fake.State())
		}
	})
}

func TestClusterBridgeNeverHandsAHostsVLANToIncus(t *testing.T) {
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		w.fake.AddInterface("m1", "v7")
		w.create(t, bridgeWithExternal("v7"), workflow.Options{})
		_, err := workflow.CreateClusterBridge(t.Context(), w.client(t), bridgeWithExternal("v7/spare1/7"), workflow.Options{Update: true})
		incusWantError(t, err, rackwright.ErrInvalid, "would delete")
		_, err = workflow.DeleteClusterBridge(t.Context(), w.client(t), bridgeWithExternal(""), workflow.Options{})
		incusOK(t, err)
		w.wantLinks(t, "v7", "m1")
	})
}

func TestClusterBridgeAcceptsAConcurrentCallersVLAN(t *testing.T) {
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		bridge := bridgeWithExternal("v7/spare1/7")
		w.Inject(incustest.Fault{
			Match:  func(r incustest.Request) bool { return r.Path == "/1.0/networks/v7/state" },
			Before: func() { w.create(t, bridge, workflow.Options{}) },
		})
		if result := w.create(t, bridge, workflow.Options{}); len(result.Steps) != 0 {
			t.Errorf("the second caller did %v", result.Steps)
		}
	})
}

func TestClusterBridgeExplainsAVLANThatCannotBeMade(t *testing.T) {
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		w.fake.FailBuilds("m1", `Failed to create external interface "v7"`) // all that Incus 6.0.4 says
		_, err := workflow.CreateClusterBridge(t.Context(), w.client(t), bridgeWithExternal("v7/spare1/7"), workflow.Options{})
		if incusFailure(t, err, rackwright.ErrFailed, `"v7"`, "8021q").Partial() {
			t.Errorf("left something: %v", err)
		}
	})
}
