package juju

import (
	"context"

	"github.com/rackwright/rackwright/internal/share"
	"github.com/rackwright/rackwright/internal/wait"
)

// ModelClient talks to one model. It is safe for concurrent use.
type ModelClient struct {
	Applications *ApplicationService
	Units        *UnitService
	Relations    *RelationService
	Machines     *MachineService
	Actions      *ActionService

	api      *channel
	uuid     string
	statuses share.Flights[struct{}, Status]
	poller   *wait.Poller[struct{}, Status]
}

func newModelClient(api *channel, uuid string) *ModelClient {
	m := &ModelClient{api: api, uuid: uuid}
	m.Applications, m.Units = &ApplicationService{m}, &UnitService{m}
	m.Relations, m.Machines = &RelationService{m}, &MachineService{m}
	m.Actions = newActionService(api)
	m.poller = pollOne(api.config.PollInterval, m.sharedStatus)
	return m
}

// UUID returns the model's.
func (m *ModelClient) UUID() string { return m.uuid }

// Do is [Client.Do] on the model's socket.
func (m *ModelClient) Do(ctx context.Context, request Request, result any) error {
	return m.api.do(ctx, request, result)
}

// Status returns the state of everything in the model.
func (m *ModelClient) Status(ctx context.Context) (Status, error) {
	// No patterns: some 4.0 releases refuse them.
	c := call{op: "get status", facade: "Client", method: "FullStatus", slow: true, params: under("patterns", []string{}...)}
	response, err := fetch[wireStatus](ctx, m.api, c)
	if err != nil {
		return Status{}, err
	}
	return response.status(), nil
}

// sharedStatus is Status for concurrent callers, who clone what they hand out.
func (m *ModelClient) sharedStatus(ctx context.Context) (Status, error) {
	status, err := m.statuses.Do(ctx, struct{}{}, m.Status)
	return status, share.WithKind(system, "get status", err)
}

// Config returns the model's configuration.
func (m *ModelClient) Config(ctx context.Context) (map[string]Setting, error) {
	response, err := fetch[struct {
		Config wireSettings `json:"config"`
	}](ctx, m.api, call{op: "get model config", facade: "ModelConfig", method: "ModelGet"})
	if err != nil {
		return nil, err
	}
	return response.Config.addTo(map[string]Setting{}), nil
}

// UpdateConfig changes the model's configuration.
func (m *ModelClient) UpdateConfig(ctx context.Context, change ConfigChange) error {
	values, secrets := change.values()
	c := call{op: "update model config", facade: "ModelConfig", effect: absolute, secrets: secrets}
	if err := check(c.op, change.Validate()); err != nil {
		return err
	}
	if len(values) > 0 {
		c.method, c.params = "ModelSet", map[string]map[string]string{"config": values}
		if err := exec(ctx, m.api, c); err != nil {
			return err
		}
	}
	if len(change.Unset) == 0 {
		return nil
	}
	c.method, c.params = "ModelUnset", under("keys", change.Unset...)
	return exec(ctx, m.api, c)
}
