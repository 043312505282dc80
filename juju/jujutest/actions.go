package jujutest

import (
	"maps"
	"strconv"
)

type actionCall struct {
	Tag      string         `json:"tag"`
	Receiver string         `json:"receiver"`
	Name     string         `json:"name"`
	Params   map[string]any `json:"parameters,omitempty"`
}

type action struct {
	Call    *actionCall    `json:"action,omitempty"`
	Status  string         `json:"status,omitempty"`
	Message string         `json:"message,omitempty"`
	Output  map[string]any `json:"output,omitempty"`
	Error   *Error         `json:"error,omitempty"`
}

type operation struct {
	Tag     string    `json:"operation"`
	Actions []*action `json:"actions"`
}

func (c *call) enqueue(params struct {
	Actions []actionCall `json:"actions"`
}) (operation, *Error) {
	tag := "operation-" + strconv.Itoa(c.model.next("task")+1)
	queued, _ := each(params.Actions, c.enqueueOne)
	return operation{tag, queued.Results}, nil
}

func (c *call) enqueueOne(request actionCall) *action {
	u := c.model.unit(unitFromTag(request.Receiver))
	if u == nil {
		return &action{Error: notFound("unit %q", unitFromTag(request.Receiver))}
	}
	run := u.application.charm.Actions[request.Name]
	if run == nil {
		return &action{Error: errorf("", "action %q not defined on unit %q", request.Name, u.name)}
	}
	request.Tag = "action-" + strconv.Itoa(c.model.next("task")+1)
	a := &action{Call: &request, Status: "pending"}
	c.model.actions[request.Tag] = a
	c.later(func() {
		if a.Status != "pending" {
			return
		}
		results, err := run(request.Params)
		a.Status, a.Output = "completed", map[string]any{"return-code": 0}
		if maps.Copy(a.Output, results); err != nil {
			a.Status, a.Message = "failed", err.Error()
		}
	})
	return a
}

func (c *call) getActions(params entities) (results[*action], *Error) {
	return each(params.Entities, func(e entity) *action {
		if a := c.model.actions[e.Tag]; a != nil {
			return a
		}
		return &action{Error: notFound("%s", e.Tag)}
	})
}

func (c *call) cancelActions(params entities) (results[*action], *Error) {
	found, _ := c.getActions(params)
	for _, a := range found.Results {
		if a.Status == "pending" {
			a.Status, a.Message = "cancelled", "action cancelled via the API"
		}
	}
	return found, nil
}
