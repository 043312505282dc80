package ranchertest_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

// A test of how a program copes with a host whose installation fails.
func Example() {
	server := ranchertest.NewServer(ranchertest.Config{NonAdmin: true})
	defer server.Close()
	server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
	server.FailInstall("node1", "no space left on device")

	ctx := context.Background()
	client, err := rancher.New(server.ClientConfig())
	if err != nil {
		panic(err)
	}
	registration, err := client.Clusters.WaitRegistration(ctx, "prod", rancher.WaitOptions{})
	if err != nil {
		panic(err)
	}
	script, err := rancher.JoinScript(registration, rancher.JoinOptions{NodeName: "node1", Roles: rancher.AllRoles})
	if err != nil {
		panic(err)
	}
	if err := server.Boot("node1", []byte(script.Reveal())); err != nil {
		panic(err)
	}

	machine, err := client.Machines.WaitReady(ctx, "prod", rancher.MachineFilter{NodeName: "node1"}, rancher.WaitOptions{})
	fmt.Println(errors.Is(err, rackwright.ErrFailed), machine.Failure)
	// Output: true no space left on device
}
