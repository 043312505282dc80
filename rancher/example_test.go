package rancher_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// From no cluster to a Ready node.
func Example() {
	server := ranchertest.NewServer(ranchertest.Config{})
	defer server.Close()
	ctx := context.Background()

	client, err := rancher.New(server.ClientConfig())
	check(err)
	cluster, err := client.Clusters.Create(ctx, rancher.ClusterSpec{Name: "prod", CNI: rancher.Cilium})
	check(err)
	registration, err := client.Clusters.WaitRegistration(ctx, cluster.Name, rancher.WaitOptions{})
	check(err)

	mark := rancher.Labels{"example.com/deployment": "7f3a"}
	script, err := rancher.JoinScript(registration, rancher.JoinOptions{NodeName: "node1", Roles: rancher.AllRoles, Labels: mark})
	check(err)
	// A real host gets the script as user data, or over SSH.
	check(server.Boot("node1", []byte(script.Reveal())))

	machine, err := client.Machines.WaitReady(ctx, cluster.Name, rancher.MachineFilter{Labels: mark}, rancher.WaitOptions{})
	check(err)
	fmt.Println(cluster.Spec.KubernetesVersion, machine.NodeName, machine.Roles, machine.Ready)
	// Output: v1.34.3+rke2r1 node1 etcd,controlplane,worker true
}

func ExampleMachineService_Remove() {
	server := ranchertest.NewServer(ranchertest.Config{})
	defer server.Close()
	server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
	only := server.AddMachine("prod", ranchertest.MachineSpec{NodeName: "node1", Roles: rancher.AllRoles})
	ctx := context.Background()
	client, err := rancher.New(server.ClientConfig())
	check(err)

	err = client.Machines.Remove(ctx, "prod", only.Name, rancher.RemoveOptions{})
	fmt.Println("refused:", errors.Is(err, rackwright.ErrConflict))
	check(client.Machines.Remove(ctx, "prod", only.Name, rancher.RemoveOptions{AllowLastEtcd: true}))
	fmt.Println("machines left:", len(server.Machines("prod")))
	// Output:
	// refused: true
	// machines left: 0
}

func ExampleClusterSpec_Compare() {
	cluster := rancher.Cluster{Spec: rancher.ClusterSpec{Name: "prod", CNI: rancher.Calico, SnapshotRetention: 5}}
	for _, difference := range (rancher.ClusterSpec{Name: "prod", CNI: rancher.Cilium}).Compare(cluster) {
		fmt.Printf("%+v\n", difference)
	}
	// Output: {Field:CNI Have:calico Want:cilium NeedsReplacement:true}
}

func ExampleFirstLogin() {
	bootstrap := rackwright.NewSecret("given-to-the-installer")
	server := ranchertest.NewServer(ranchertest.Config{BootstrapPassword: bootstrap})
	defer server.Close()
	ctx := context.Background()

	options := rancher.FirstLoginOptions{
		BootstrapPassword: bootstrap, Password: rackwright.NewSecret("chosen-by-the-operator"), TrustOnFirstUse: true,
	}
	login, err := rancher.FirstLogin(ctx, rancher.Config{URL: server.URL}, options)
	check(err)
	again, err := rancher.FirstLogin(ctx, rancher.Config{URL: server.URL, Token: login.Token, TLS: rackwright.TLS{CACert: login.CACert}}, options)
	check(err)
	fmt.Println(login.Token, login.Minted, again.Minted)
	// Output: [redacted] true false
}
