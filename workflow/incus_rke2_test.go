package workflow_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

func incusNodeWorld(t *testing.T) (*incusWorld, *ranchertest.Server, func() (*rancher.Client, workflow.RKE2Node)) {
	manager := ranchertest.NewServer(ranchertest.Config{InMemory: true})
	t.Cleanup(manager.Close)
	manager.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
	w := incusFakeWorld(t, incustest.Config{InMemory: true, OnBoot: manager.Boot})
	w.fake.AddBridge("br0", incusConfig("ipv4.address=10.5.0.1/24"))
	return w, manager, func() (*rancher.Client, workflow.RKE2Node) {
		client, err := rancher.New(manager.ClientConfig())
		incusOK(t, err)
		return client, workflow.RKE2Node{Cluster: "prod", Name: "node1", Roles: rancher.Etcd | rancher.ControlPlane | rancher.Worker, Host: workflow.IncusInstance{
			Client: w.client(t), Type: incus.VirtualMachine, Network: "br0",
			Image: incus.ImageSource{Server: "https://images.example.com", Alias: "debian/12/cloud"},
		}}
	}
}

func TestRKE2NodeOnAnIncusInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, manager, fresh := incusNodeWorld(t)
		before := w.fake.State()
		client, node := fresh()
		result, err := workflow.DeployRKE2Node(t.Context(), client, node, workflow.Options{})
		incusOK(t, errors.Join(err, w.fake.BootError("default", "node1")))
		w.fake.AddGuestInterface("node1", "cni0", netip.MustParsePrefix("10.42.0.1/24"))
		read, err := workflow.ReadRKE2Node(t.Context(), client, node)
		if err != nil || result.Health != workflow.Healthy || len(manager.Machines("prod")) != 1 || fmt.Sprint(read.Host.Addresses) != "[10.5.0.2]" {
			t.Errorf("%+v, %v", read, err)
		}
		_, err = workflow.RemoveRKE2Node(t.Context(), client, node, workflow.Options{AllowLastEtcd: true})
		if incusOK(t, err); !slices.Equal(before, w.fake.State()) {
			t.Errorf("left %q", w.fake.State())
		}
	})
}

func TestRKE2PoolsOnIncusReplaceAnInstanceThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, manager, fresh := incusNodeWorld(t)
		client, node := fresh()
		w.fake.FailNextStart("no KVM")
		_, err := workflow.DeployRKE2Cluster(t.Context(), client, workflow.RKE2Cluster{Name: "prod", MaxQuarantined: 1, Pools: []workflow.NodePool{
			{Name: "server", Count: 3, Roles: rancher.Etcd | rancher.ControlPlane, Host: node.Host},
			{Name: "worker", Count: 20, Roles: rancher.Worker, Host: node.Host},
		}}, workflow.Options{})
		if incusOK(t, err); len(manager.Machines("prod")) != 23 {
			t.Errorf("%d nodes joined", len(manager.Machines("prod")))
		}
	})
}
