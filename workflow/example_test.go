package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

// exampleClients returns clients of a fake MAAS whose machines boot into a fake Rancher.
func exampleClients() (maasClient *maas.Client, rancherClient *rancher.Client, stop func()) {
	server := ranchertest.NewServer(ranchertest.Config{InMemory: true})
	metal := maastest.NewServer(maastest.Config{InMemory: true, OnBoot: server.Boot})
	metal.AddVMHost(maastest.VMHostSpec{Name: "lxd1"})
	for i := 1; i <= 3; i++ {
		metal.AddMachine(maastest.MachineSpec{Hostname: fmt.Sprint("metal", i), MACs: []string{fmt.Sprint("52:54:00:ab:cd:0", i)}})
	}
	maasClient, maasErr := maas.New(metal.ClientConfig())
	rancherClient, rancherErr := rancher.New(server.ClientConfig())
	if err := errors.Join(maasErr, rancherErr); err != nil {
		log.Fatal(err)
	}
	return maasClient, rancherClient, func() { metal.Close(); server.Close() }
}

func ExampleDeployRKE2Node() {
	maasClient, rancherClient, stop := exampleClients()
	defer stop()

	node, err := workflow.DeployRKE2Node(context.Background(), rancherClient, workflow.RKE2Node{
		Cluster:     "prod",
		ClusterSpec: &rancher.ClusterSpec{CNI: rancher.Cilium},
		Name:        "first",
		Roles:       rancher.AllRoles,
		Host:        workflow.MAASMachine{Client: maasClient, Select: maas.Selector{MAC: "52:54:00:AB:CD:03"}},
	}, workflow.Options{})
	fmt.Println(node.ID, node.Health, node.Host.Name, err)
	// Output: prod/first healthy metal3 <nil>
}

func ExampleDeployRKE2Cluster() {
	maasClient, rancherClient, stop := exampleClients()
	defer stop()

	cluster, err := workflow.DeployRKE2Cluster(context.Background(), rancherClient, workflow.RKE2Cluster{
		Name: "prod",
		Spec: &rancher.ClusterSpec{},
		Pools: []workflow.NodePool{
			{Name: "server", Count: 1, Roles: rancher.Etcd | rancher.ControlPlane, Host: workflow.MAASVM{
				Client: maasClient, Spec: maas.VMSpec{Cores: 4, MemoryMiB: 8192, Disks: []maas.VMDisk{{SizeGB: 60}}},
			}},
			{Name: "worker", Count: 2, Roles: rancher.Worker, Host: workflow.MAASMachine{Client: maasClient, Select: maas.Selector{Any: true}}},
		},
	}, workflow.Options{})
	for _, node := range cluster.Nodes {
		fmt.Println(node.Name, node.Health)
	}
	fmt.Println(err)
	// Output:
	// prod-server-1 healthy
	// prod-worker-1 healthy
	// prod-worker-2 healthy
	// <nil>
}

func ExampleDeployMachine_dryRun() {
	maasClient, _, stop := exampleClients()
	defer stop()

	plan, err := workflow.DeployMachine(context.Background(), workflow.Machine{
		Name:     "db",
		Host:     workflow.MAASVM{Client: maasClient, VMHost: "lxd1", Spec: maas.VMSpec{Cores: 4, MemoryMiB: 8192, Disks: []maas.VMDisk{{SizeGB: 60}}}},
		UserData: cloudinit.New(cloudinit.Config{Packages: []string{"postgresql"}}),
	}, workflow.Options{DryRun: true})
	for _, step := range plan.Steps {
		fmt.Println(step)
	}
	fmt.Println(err)
	// Output:
	// compose a VM (4 cores, 8192 MiB)
	// allocate the VM
	// annotate the machine
	// name the VM db
	// deploy the machine
	// <nil>
}
