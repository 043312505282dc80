package workflow_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

// relabelling is a deployed node, and a request that changes its label and taint.
type relabelling struct {
	maas    *maastest.Server
	rancher *ranchertest.Server
	client  *rancher.Client
	node    workflow.RKE2Node
}

func withRelabelling(t *testing.T, roles rancher.Roles, test func(*testing.T, relabelling)) {
	synctest.Test(t, func(t *testing.T) {
		r := relabelling{rancher: ranchertest.NewServer(ranchertest.Config{InMemory: true})}
		defer r.rancher.Close()
		r.maas = maastest.NewServer(maastest.Config{InMemory: true, OnBoot: r.rancher.Boot})
		defer r.maas.Close()
		r.rancher.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
		r.maas.AddMachine(maastest.MachineSpec{Hostname: "metal"})
		maasClient, maasErr := maas.New(r.maas.ClientConfig())
		client, err := rancher.New(r.rancher.ClientConfig())
		if err := errors.Join(maasErr, err); err != nil {
			t.Fatal(err)
		}
		r.client, r.node = client, workflow.RKE2Node{
			Cluster: "prod", Name: "node1", Roles: roles, Labels: rancher.Labels{"old": "1"}, WaitFor: workflow.NodeRegistered,
			Host: workflow.MAASMachine{Client: maasClient, Select: maas.Selector{Any: true}},
		}
		if _, err := workflow.DeployRKE2Node(t.Context(), client, r.node, workflow.Options{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		r.node.Host = workflow.MAASMachine{Client: maasClient, Select: maas.Selector{Tags: []string{"not-on-the-machine"}}}
		r.node.Labels, r.node.Taints = rancher.Labels{"new": "2"}, []rancher.Taint{{Key: "gpu", Effect: rancher.NoSchedule}}
		test(t, r)
	})
}

// update checks the error's kind and the number of writes, of which MAAS gets none.
func (r relabelling) update(t *testing.T, options workflow.Options, wantErr error, wantWrites int) workflow.RKE2NodeResult {
	t.Helper()
	r.maas.ClearRequests()
	r.rancher.ClearRequests()
	result, err := workflow.UpdateRKE2Node(t.Context(), r.client, r.node, options)
	writes := slices.DeleteFunc(slices.Concat(r.maas.Requests(), r.rancher.Requests()), func(r maastest.Request) bool { return !r.Write })
	if !errors.Is(err, wantErr) || len(writes) != wantWrites {
		t.Fatalf("got %v and the writes %v, want %v and %d writes", err, writes, wantErr, wantWrites)
	}
	return result
}

func (r relabelling) verify(t *testing.T) {
	t.Helper()
	node := r.rancher.Machines("prod")[0]
	if node.NodeLabels["old"] != "" || node.NodeLabels["new"] != "2" || fmt.Sprint(node.Taints) != "[gpu=:NoSchedule]" {
		t.Errorf("the node has the labels %v and the taints %v", node.NodeLabels, node.Taints)
	}
}

func TestUpdateRKE2NodeIgnoresOtherDifferences(t *testing.T) {
	withRelabelling(t, rancher.AllRoles, func(t *testing.T, r relabelling) {
		if steps := r.update(t, workflow.Options{DryRun: true}, nil, 0).Steps; len(steps) != 1 {
			t.Errorf("a dry run planned %v, want one step", steps)
		}
		if result := r.update(t, workflow.Options{}, nil, 1); result.Health != workflow.Drifted {
			t.Errorf("the health is %q, want the selector's difference to show", result.Health)
		}
		r.verify(t)
		r.update(t, workflow.Options{}, nil, 0)
	})
}

func TestUpdateRKE2NodeWaitsForKubernetes(t *testing.T) {
	withRelabelling(t, rancher.Worker, func(t *testing.T, r relabelling) {
		time.AfterFunc(time.Second, func() {
			r.rancher.AddMachine("prod", ranchertest.MachineSpec{NodeName: "server", Roles: rancher.AllRoles})
		})
		r.update(t, workflow.Options{}, nil, 1)
		r.verify(t)
	})
}

func TestUpdateRKE2NodeNeverDeploys(t *testing.T) {
	withRelabelling(t, rancher.AllRoles, func(t *testing.T, r relabelling) {
		r.maas.SetStatus("metal", maas.StatusReady)
		r.update(t, workflow.Options{}, rackwright.ErrNotFound, 0)
		r.rancher.DeleteNode("node1")
		r.update(t, workflow.Options{}, rackwright.ErrNotFound, 0)
	})
}

func TestUpdateRKE2NodeRefusesBadLabels(t *testing.T) {
	withRelabelling(t, rancher.AllRoles, func(t *testing.T, r relabelling) {
		for _, key := range []string{"rackwright.io/owner", "not a key"} {
			r.node.Labels = rancher.Labels{key: "x"}
			r.update(t, workflow.Options{}, rackwright.ErrInvalid, 0)
		}
	})
}
