package maastest_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

// A lost reply leaves the caller unsure, although the machine was allocated.
func ExampleServer_Inject() {
	server := maastest.NewServer(maastest.Config{})
	defer server.Close()
	server.AddMachine(maastest.MachineSpec{Hostname: "worker1"})
	server.Inject(maastest.Fault{LoseReply: true, Match: func(r maastest.Request) bool { return r.Query.Get("op") == "allocate" }})

	client, err := maas.New(server.ClientConfig())
	if err != nil {
		log.Panic(err)
	}
	_, err = client.Machines.Allocate(context.Background(), maas.Selector{Any: true}, maas.AllocateOptions{AgentName: "run-1"})
	machine, _ := server.Machine("worker1")
	fmt.Println(errors.Is(err, rackwright.ErrOutcomeUnknown), machine.Status, machine.AgentName)
	// Output: true Allocated run-1
}
