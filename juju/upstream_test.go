package juju_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

// connection4 has the methods of Juju 4's api.Connection, and its way of
// wrapping a coded error. It forwards to the fake.
type connection4 struct {
	do       func(context.Context, juju.Request, any) error
	versions map[string]int
}

type requestError struct{ message, code string }

func (e *requestError) Error() string     { return e.message }
func (e *requestError) ErrorCode() string { return e.code }

func (c connection4) BestFacadeVersion(facade string) int { return c.versions[facade] }

func (c connection4) APICall(ctx context.Context, facade string, version int, id, method string, params, response any) error {
	err := c.do(ctx, juju.Request{Facade: facade, Version: version, ID: id, Method: method, Params: params}, response)
	if detail, ok := errors.AsType[*rackwright.Error](err); ok && detail.Err == nil {
		return fmt.Errorf("%w", &requestError{detail.Message, detail.Code})
	} else if err != nil {
		return errors.New("connection is shut down")
	}
	return nil
}

type connection3 struct{ connection4 }

func (c connection3) APICall(facade string, version int, id, method string, params, response any) error {
	return c.connection4.APICall(context.Background(), facade, version, id, method, params, response)
}

func TestOverUpstreamConnections(t *testing.T) {
	for version, wrap := range map[string]func(connection4) juju.APICaller{
		jujutest.Version36: func(c connection4) juju.APICaller {
			c.versions = map[string]int{"ModelManager": 10, "Application": 20, "Client": 8, "ModelConfig": 3, "MachineManager": 9}
			return juju.AdaptAPICaller3(connection3{c})
		},
		jujutest.Version40: func(c connection4) juju.APICaller {
			c.versions = map[string]int{"ModelManager": 11, "Application": 23, "Client": 8, "ModelConfig": 4}
			return c
		},
	} {
		inBubble(t, jujutest.Config{Version: version}, func(w world) {
			client := must(juju.FromAPICaller(wrap(connection4{do: w.client.Do}), juju.APICallerOptions{Username: "admin"}))
			created := must(client.Models.Create(w.ctx, juju.ModelSpec{Name: "prod"}))
			fails(w, errOf(client.Models.Create(w.ctx, juju.ModelSpec{Name: "prod"})), rackwright.ErrConflict)
			fails(w, errOf(client.Models.Open(w.ctx, "prod")), rackwright.ErrUnsupported, "ModelFromAPICaller")

			theirs := wrap(connection4{do: must(w.client.Models.Open(w.ctx, "prod")).Do})
			model := must(juju.ModelFromAPICaller(theirs, juju.APICallerOptions{ModelUUID: created.UUID}))
			w.deploy(model, juju.ApplicationSpec{Charm: "ubuntu", Placement: []string{"zone=a"}, Storage: map[string]juju.StorageSpec{"data": {}}})
			must(model.Applications.WaitReady(w.ctx, "ubuntu", noOptions))
			fails(w, w.client.Models.Delete(w.ctx, "prod", juju.DeleteModelOptions{}), rackwright.ErrConflict, "storage") // its key was spelled right
			refusal := map[string]error{jujutest.Version36: rackwright.ErrConflict, jujutest.Version40: rackwright.ErrUnsupported}[version]
			fails(w, client.Models.Delete(w.ctx, "prod", juju.DeleteModelOptions{}), refusal, "storage")
			fails(w, errOf(model.Machines.Create(w.ctx, juju.MachineSpec{})), rackwright.ErrUnsupported)

			w.server.Inject(jujutest.Fault{Match: method("AddUnits"), LoseReply: true})
			fails(w, errOf(model.Units.Add(w.ctx, "ubuntu", 1, juju.AddUnitsOptions{})), rackwright.ErrOutcomeUnknown)
			w.server.Inject(jujutest.Fault{Delay: 2 * time.Second, Match: method("ModelGet")})
			fails(w, errOf(model.Config(w.briefly())), context.DeadlineExceeded)

			ok(client.Close())
			must(client.Models.Get(w.ctx, "prod"))
		})
	}
	fails(t, errOf(juju.FromAPICaller(juju.AdaptAPICaller3(nil), juju.APICallerOptions{ServerVersion: "four"})), rackwright.ErrInvalid, "Username", "nil", "ServerVersion")
}
