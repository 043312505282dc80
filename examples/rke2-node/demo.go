package main

import (
	"cmp"
	"time"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

func (s *settings) useDemoDefaults() {
	s.node.Cluster, s.node.Name = cmp.Or(s.node.Cluster, "demo"), cmp.Or(s.node.Name, "node1")
	s.node.Roles, s.node.ClusterSpec = cmp.Or(s.node.Roles, rancher.AllRoles), &rancher.ClusterSpec{}
	s.machine.Select.Any = true
}

// demoServers returns the fakes. The cluster exists already only if the node
// could not stand alone, or is to be removed.
func demoServers(s *settings) (*maastest.Server, *ranchertest.Server) {
	server := ranchertest.NewServer(ranchertest.Config{InMemory: true, StepTime: 30 * time.Millisecond})
	if (s.node.Roles != rancher.AllRoles || s.destroy) && (rancher.ClusterSpec{Name: s.node.Cluster}).Validate() == nil {
		server.AddCluster(ranchertest.ClusterSpec{Name: s.node.Cluster})
		server.AddMachine(s.node.Cluster, ranchertest.MachineSpec{NodeName: "first.demo", Roles: rancher.AllRoles})
	}
	metal := maastest.NewServer(maastest.Config{InMemory: true, DeployTime: 300 * time.Millisecond, OnBoot: server.Boot})
	metal.AddVMHost(maastest.VMHostSpec{Name: "lxd1"})
	metal.AddMachine(maastest.MachineSpec{Hostname: "worker1", MACs: []string{"52:54:00:ab:cd:01"}})
	metal.AddMachine(maastest.MachineSpec{
		Hostname: "worker2", MACs: []string{"52:54:00:ab:cd:02"}, Cores: 32, MemoryMiB: 131072, DisksGB: []int{2000}, Tags: []string{"gpu", "nvme"},
	})
	metal.AddMachine(maastest.MachineSpec{Hostname: "worker3", MACs: []string{"52:54:00:ab:cd:03"}})
	metal.AddMachine(maastest.MachineSpec{Hostname: "legacy", Status: maas.StatusDeployed, Owner: "operator"})
	return metal, server
}
