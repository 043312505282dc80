package rancher_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

var gpuTaint = rancher.Taint{Key: "gpu", Value: "yes", Effect: rancher.NoSchedule}

func TestNodeUpdateTouchesOnlyWhatItNames(t *testing.T) {
	inEachWorld(t, func(w *world) {
		w.seed(rancher.ControlPlane)
		need(w.client.Nodes.Update(w.ctx, "prod", "n0", rancher.NodeChange{
			SetLabels: rancher.Labels{"old": "1", "kept": "1"}, SetTaints: []rancher.Taint{{Key: "gpu", Effect: rancher.NoSchedule}, {Key: "old", Effect: rancher.NoExecute}},
		}))
		change := rancher.NodeChange{
			SetLabels: rancher.Labels{"new": "", "kept": "1"}, RemoveLabels: []string{"old", "kept", "absent"}, SetAnnotations: map[string]string{"note": "a, b"},
			SetTaints: []rancher.Taint{gpuTaint}, RemoveTaints: []rancher.Taint{{Key: "old"}, {Key: "gpu"}},
		}
		node := need(w.client.Nodes.Update(w.ctx, "prod", "n0", change))
		stored := w.server.Machines("prod")[0]
		wantEqual(w, stored.Taints, []rancher.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: rancher.NoSchedule}, gpuTaint})
		wantEqual(w, node.Labels, stored.NodeLabels)
		maps.DeleteFunc(stored.NodeLabels, func(key, _ string) bool { return strings.Contains(key, "/") })
		wantEqual(w, stored.NodeLabels, rancher.Labels{"new": "", "kept": "1"})
		wantEqual(w, stored.NodeAnnotations["note"], "a, b")

		w.server.ClearRequests()
		wantEqual(w, need(w.client.Nodes.Update(w.ctx, "prod", "n0", change)), node)
		wantEqual(w, w.writes(), nil)
	})
}

func TestNodeUpdateKeepsATaintAddedMeanwhile(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		w.seed(rancher.AllRoles)
		theirs := rancher.Taint{Key: "theirs", Effect: rancher.NoExecute}
		w.server.Inject(ranchertest.Fault{Match: on("PATCH", "/nodes/"), Before: func() {
			need(w.client.Nodes.Update(w.ctx, "prod", "n0", rancher.NodeChange{SetTaints: []rancher.Taint{theirs}}))
		}})
		node := need(w.client.Nodes.Update(w.ctx, "prod", "n0", rancher.NodeChange{SetTaints: []rancher.Taint{gpuTaint}}))
		wantEqual(w, node.Taints, []rancher.Taint{theirs, gpuTaint})
		wantEqual(w, need(w.client.Nodes.Update(w.ctx, "prod", "n0", rancher.NodeChange{RemoveTaints: node.Taints})).Taints, nil)
	})
}

func TestNodeReads(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		w.seed(rancher.Etcd)
		wantFailure(w, errorOf(w.client.Nodes.Get(w.ctx, "prod", "n0")), rackwright.ErrUnavailable, "disconnected")
		w.server.AddMachine("prod", ranchertest.MachineSpec{NodeName: "n1", Roles: rancher.ControlPlane, NotReady: true})
		nodes := need(gather(w.client.Nodes.List(w.ctx, "prod")))
		wantEqual(w, []bool{nodes[0].Ready, nodes[1].Ready}, []bool{true, false})
		wantFailure(w, errorOf(w.client.Nodes.Get(w.ctx, "prod", "n9")), rackwright.ErrNotFound)
		wantFailure(w, errorOf(w.client.Nodes.Get(w.ctx, "prod", "../pods")), rackwright.ErrInvalid)
		wantFailure(w, errorOf(w.client.Nodes.Update(w.ctx, "prod", "n0", rancher.NodeChange{SetTaints: []rancher.Taint{gpuTaint, gpuTaint}})), rackwright.ErrInvalid, "repeats")

		wantNoError(w, inParallel(20, func(i int) error {
			name := fmt.Sprint("n", i%4)
			node, err := w.client.Nodes.Get(w.ctx, "prod", name)
			if exists := i%4 < 2; exists && node.Name != name || !exists && !errors.Is(err, rackwright.ErrNotFound) {
				return fmt.Errorf("asked for %s and got %q: %w", name, node.Name, err)
			}
			return nil
		}))
	})
}
