package jujutest

import (
	"encoding/json"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
)

// offer is a facade's versions, and the kinds of socket that have it.
type offer struct {
	versions          []int
	controller, model bool
}

func facadesOf(juju4 bool) map[string]offer {
	pick := func(in36, in40 []int) []int {
		if juju4 {
			return in40
		}
		return in36
	}
	return map[string]offer{
		"Pinger":         {[]int{1}, true, true},
		"ModelManager":   {pick([]int{9, 10}, []int{10, 11}), true, false},
		"Cloud":          {pick([]int{7}, []int{7, 8}), true, false},
		"Client":         {pick([]int{6, 7, 8}, []int{8}), false, true},
		"Application":    {[]int{19, 20, 21, 22}, false, true},
		"ModelConfig":    {pick([]int{3}, []int{3, 4}), false, true},
		"MachineManager": {pick([]int{10}, []int{11}), false, true},
		"Action":         {[]int{7}, false, true},
	}
}

// call is what a method works on. The server's mutex is held.
type call struct {
	*world
	socket  *socket
	user    *user
	model   *model // nil on the controller's socket
	version int
}

type method struct {
	write bool
	run   func(c *call, params json.RawMessage) (any, *Error)
}

type none struct{}

func reading[P, R any](run func(*call, P) (R, *Error)) method {
	return method{run: func(c *call, raw json.RawMessage) (any, *Error) {
		var params P
		// Juju 3 matches keys in any case. Juju 4's decoder may not.
		if len(raw) > 0 && jsonv2.Unmarshal(raw, &params, jsonv2.MatchCaseInsensitiveNames(!c.juju4)) != nil {
			return nil, errorf("", "json: cannot unmarshal the parameters")
		}
		return run(c, params)
	}}
}

func writing[P, R any](run func(*call, P) (R, *Error)) method {
	return method{write: true, run: reading(run).run}
}

var methods = map[string]method{
	"Admin.Login":                      reading((*call).login),
	"Admin.LoginWithClientCredentials": reading((*call).loginAsClient),
	"Admin.LoginWithSessionToken":      reading((*call).loginWithSession),
	"Pinger.Ping":                      reading((*call).ping),

	"ModelManager.ListModels":         reading((*call).listModels),
	"ModelManager.ListModelSummaries": reading((*call).listModelSummaries),
	"ModelManager.CreateModel":        writing((*call).createModel),
	"ModelManager.DestroyModels":      writing((*call).destroyModels),
	"ModelConfig.ModelGet":            reading((*call).modelGet),
	"ModelConfig.ModelSet":            writing((*call).modelSet),
	"ModelConfig.ModelUnset":          writing((*call).modelUnset),

	"Cloud.Clouds":                       reading((*call).listClouds),
	"Cloud.Cloud":                        reading((*call).getClouds),
	"Cloud.AddCloud":                     writing((*call).addCloud),
	"Cloud.UpdateCloud":                  writing((*call).updateClouds),
	"Cloud.RemoveClouds":                 writing((*call).removeClouds),
	"Cloud.CredentialContents":           reading((*call).credentialContents),
	"Cloud.AddCredentials":               writing((*call).addCredentials),
	"Cloud.UpdateCredentialsCheckModels": writing((*call).updateCredentials),
	"Cloud.RevokeCredentialsCheckModels": writing((*call).revokeCredentials),

	"Client.FullStatus":                   reading((*call).fullStatus),
	"Application.DeployFromRepository":    writing((*call).deploy),
	"Application.Get":                     reading((*call).getApplication),
	"Application.SetConfigs":              writing((*call).setConfigs),
	"Application.UnsetApplicationsConfig": writing((*call).unsetConfigs),
	"Application.SetConstraints":          writing((*call).setConstraints),
	"Application.Expose":                  writing((*call).expose),
	"Application.Unexpose":                writing((*call).unexpose),
	"Application.DestroyApplication":      writing((*call).destroyApplications),
	"Application.AddUnits":                writing((*call).addUnits),
	"Application.DestroyUnit":             writing((*call).destroyUnits),
	"Application.ScaleApplications":       writing((*call).scale),
	"Application.Leader":                  reading((*call).leader),
	"Application.AddRelation":             writing((*call).addRelation),
	"Application.DestroyRelation":         writing((*call).destroyRelation),

	"MachineManager.AddMachines":              writing((*call).addMachines),
	"MachineManager.DestroyMachineWithParams": writing((*call).destroyMachines),

	"Action.EnqueueOperation": writing((*call).enqueue),
	"Action.Actions":          reading((*call).getActions),
	"Action.Cancel":           writing((*call).cancelActions),
}

func (s *Server) dispatch(socket *socket, frame requestFrame) (json.RawMessage, error) {
	response, handler, err := s.dispatchLocked(socket, frame)
	if handler == nil {
		return response, err
	}
	value, err := handler(socket.ctx, frame.Params)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// dispatchLocked answers, or returns the caller's handler, which may block.
func (s *Server) dispatchLocked(socket *socket, frame requestFrame) (json.RawMessage, Handler, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.world.catchUp()
	c := &call{world: s.world, socket: socket, user: socket.user, model: s.world.models[socket.modelUUID], version: frame.Version}
	if err := c.admit(frame); err != nil {
		return nil, nil, err
	}
	if handler := s.handlers[frame.name()]; handler != nil {
		return nil, handler, nil
	}
	m, known := methods[frame.name()]
	if !known {
		return nil, nil, errorf("not implemented", "no such request - method %s(%d).%s is not implemented", frame.Facade, frame.Version, frame.Method)
	}
	response, failure := m.run(c, frame.Params)
	if failure != nil {
		return nil, nil, failure
	}
	encoded, err := json.Marshal(response)
	return encoded, nil, err
}

func (c *call) admit(frame requestFrame) *Error {
	offer := c.facades[frame.Facade]
	switch {
	case c.socket.modelUUID != "" && c.model == nil:
		return errorf("model not found", "unknown model: %q", c.socket.modelUUID)
	case frame.Facade == "Admin":
		return nil
	case c.user == nil || !slices.Contains(offer.versions, frame.Version):
		return errorf("not implemented", "unknown version %d for facade type %q", frame.Version, frame.Facade)
	case c.model == nil && !offer.controller:
		return errorf("not supported", "facade %q not supported for controller API connection", frame.Facade)
	case c.model != nil && !offer.model:
		return errorf("not supported", "facade %q not supported for model API connection", frame.Facade)
	}
	return nil
}

type entity struct {
	Tag string `json:"tag"`
}

type entities struct {
	Entities []entity `json:"entities"`
}

type results[R any] struct {
	Results []R `json:"results"`
}

type errorResult struct {
	Error *Error `json:"error,omitempty"`
}

type errorResults = results[errorResult]

// each answers a bulk call item by item.
func each[I, R any](items []I, answer func(I) R) (results[R], *Error) {
	all := results[R]{Results: make([]R, len(items))}
	for i, item := range items {
		all.Results[i] = answer(item)
	}
	return all, nil
}

func eachError[I any](items []I, do func(I) *Error) (errorResults, *Error) {
	return each(items, func(item I) errorResult { return errorResult{do(item)} })
}
