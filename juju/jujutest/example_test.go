package jujutest_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

func ExampleServer_Inject() {
	server := jujutest.NewServer(jujutest.Config{Version: jujutest.Version40})
	defer server.Close()
	client, err := juju.New(server.ClientConfig())
	if err != nil {
		panic(err)
	}
	defer client.Close()

	server.Inject(jujutest.Fault{Match: func(r jujutest.Request) bool { return r.Write }, LoseReply: true})
	_, err = client.Models.Create(context.Background(), juju.ModelSpec{Name: "prod"})
	fmt.Println("outcome unknown:", errors.Is(err, rackwright.ErrOutcomeUnknown))

	model, err := client.Models.Get(context.Background(), "prod")
	fmt.Println(model.Name, model.Life, err)
	// Output:
	// outcome unknown: true
	// prod alive <nil>
}
