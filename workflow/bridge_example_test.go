package workflow_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/workflow"
)

func ExampleCreateClusterBridge() {
	server := incustest.NewServer(incustest.Config{InMemory: true})
	defer server.Close()
	client, err := incus.New(server.ClientConfig())
	if err != nil {
		log.Print(err)
		return
	}

	result, err := workflow.CreateClusterBridge(context.Background(), client, workflow.ClusterBridge{
		Name:   "br0",
		Config: map[string]string{"ipv4.address": "10.10.0.1/24"},
	}, workflow.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	for _, step := range result.Steps {
		fmt.Println(step)
	}
	fmt.Println(result.ID, result.IPv4, result.Health)
	// Output:
	// define bridge br0 on m1
	// define bridge br0 on m2
	// define bridge br0 on m3
	// build bridge br0
	// br0 10.10.0.1/24 healthy
}
