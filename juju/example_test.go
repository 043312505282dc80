package juju_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

func Example() {
	server := jujutest.NewServer(jujutest.Config{})
	defer server.Close()
	server.AddModel("prod", juju.ModelMachines)

	ctx := context.Background()
	client, err := juju.Dial(ctx, server.ClientConfig()) // or juju.ConfigFromEnv()
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()
	model, err := client.Models.Open(ctx, "prod")
	if err != nil {
		log.Print(err)
		return
	}
	spec := juju.ApplicationSpec{Charm: "postgresql", Channel: "14/stable", Units: new(2)}
	if _, err := model.Applications.Deploy(ctx, spec, juju.DeployOptions{}); err != nil {
		log.Print(err)
		return
	}
	database, err := model.Applications.WaitReady(ctx, "postgresql", juju.WaitOptions{})
	if err != nil {
		log.Print(err)
		return
	}
	for _, unit := range database.Units {
		fmt.Println(unit.Name, unit.Workload, "on machine", unit.Machine)
	}
	// Output:
	// postgresql/0 active on machine 0
	// postgresql/1 active on machine 1
}

func ExampleParseConstraints() {
	constraints, err := juju.ParseConstraints("mem=8G tags=ssd,^old")
	fmt.Println(constraints.MemoryMiB, constraints.Tags, err)
	// Output: 8192 [ssd ^old] <nil>
}
