package juju

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/wait"
)

// ActionService runs charms' actions.
type ActionService struct {
	api    *channel
	poller *wait.Poller[string, wireAction]
}

// ActionSpec describes an action to run.
type ActionSpec struct {
	// Unit is like "db/0", or "db/leader".
	Unit string
	Name string
	// Params follow the charm's own schema. A [rackwright.Secret] among them is
	// sent as its text.
	Params map[string]any
}

// Action is one run of an action.
type Action struct {
	ID    string
	Unit  string
	Name  string
	State ActionState
	// Message explains a failure.
	Message string
	Log     []string
	// Results holds what the charm set, under dotted keys such as "user.password".
	// Like the output, it often holds credentials.
	Results    map[string]rackwright.Secret
	Stdout     rackwright.Secret
	Stderr     rackwright.Secret
	ReturnCode int
}

// ActionState says how far an action has come.
type ActionState string

// The states of an action.
const (
	ActionPending   ActionState = "pending"
	ActionRunning   ActionState = "running"
	ActionAborting  ActionState = "aborting"
	ActionCompleted ActionState = "completed"
	ActionFailed    ActionState = "failed"
	ActionError     ActionState = "error"
	ActionCancelled ActionState = "cancelled"
	ActionAborted   ActionState = "aborted"
)

// Validate reports all that is wrong with the spec. It does no I/O.
func (s ActionSpec) Validate() error {
	var problems input.Problems
	if application, isLeader := strings.CutSuffix(s.Unit, "/leader"); isLeader {
		problems.Add("Unit", checkApplication(application))
	} else {
		problems.Add("Unit", checkName("unit name", s.Unit, unitName, `like "db/0" or "db/leader"`))
	}
	if s.Name == "" {
		problems.Addf("Name", "is empty; give one of the charm's actions")
	}
	return problems.Err(system, "run action "+s.Name)
}

type wireAction struct {
	Action struct {
		Tag      string `json:"tag"`
		Receiver string `json:"receiver"`
		Name     string `json:"name"`
	} `json:"action"`
	State   ActionState               `json:"status"`
	Message string                    `json:"message"`
	Output  map[string]jsontext.Value `json:"output"`
	Log     []struct {
		Message string `json:"message"`
	} `json:"log"`
	Error *remoteError `json:"error"`
}

func (w wireAction) failure() error { return w.Error.orNil() }

func (w wireAction) action() Action {
	a := Action{
		ID: strings.TrimPrefix(w.Action.Tag, "action-"), Unit: unitFromTag(w.Action.Receiver), Name: w.Action.Name,
		State: cmp.Or(w.State, ActionPending), Message: w.Message, Results: map[string]rackwright.Secret{},
	}
	for _, entry := range w.Log {
		a.Log = append(a.Log, entry.Message)
	}
	flatten(a.Results, "", w.Output)
	take := func(key string) rackwright.Secret {
		defer delete(a.Results, key)
		return a.Results[key]
	}
	a.Stdout, a.Stderr = take("stdout"), take("stderr")
	a.ReturnCode, _ = strconv.Atoi(take("return-code").Reveal())
	return a
}

func flatten(into map[string]rackwright.Secret, prefix string, values map[string]jsontext.Value) {
	for key, value := range values {
		var nested map[string]jsontext.Value
		if value.Kind() == '{' && json.Unmarshal(value, &nested, lenient) == nil {
			flatten(into, prefix+key+".", nested)
		} else {
			into[prefix+key] = rackwright.NewSecret(textOf(value))
		}
	}
}

type enqueued struct {
	Actions []wireAction `json:"actions"`
}

func (e enqueued) failure() error { return soleFailure(e.Actions) }

func newActionService(api *channel) *ActionService {
	s := &ActionService{api: api}
	s.poller = wait.NewPoller(api.config.PollInterval, s.poll)
	return s
}

// Run starts an action and waits for it. If it was started, the result's ID is
// set even when the wait fails.
func (s *ActionService) Run(ctx context.Context, spec ActionSpec, options WaitOptions) (Action, error) {
	started, secrets, err := s.start(ctx, spec)
	if err != nil {
		return Action{}, err
	}
	return s.wait(ctx, started, options, secrets)
}

// Start queues an action. It is never resent.
func (s *ActionService) Start(ctx context.Context, spec ActionSpec) (Action, error) {
	started, _, err := s.start(ctx, spec)
	return started, err
}

func (s *ActionService) start(ctx context.Context, spec ActionSpec) (_ Action, secrets []string, err error) {
	if err := spec.Validate(); err != nil {
		return Action{}, nil, err
	}
	if application, isLeader := strings.CutSuffix(spec.Unit, "/leader"); isLeader {
		if spec.Unit, err = leader(ctx, s.api, application); err != nil {
			return Action{}, nil, err
		}
	}
	c := call{op: "run action " + spec.Name + " on " + spec.Unit, facade: "Action", method: "EnqueueOperation", effect: additive}
	c.params = under("actions", struct {
		Receiver string         `json:"receiver"`
		Name     string         `json:"name"`
		Params   map[string]any `json:"parameters,omitempty"`
	}{pathTag("unit", spec.Unit), spec.Name, spec.Params})
	response, err := fetch[enqueued](ctx, s.api, c)
	if err != nil {
		return Action{}, nil, err
	}
	_, _ = c.encode(c.params) // collects the secrets, which a failed action may echo
	started := response.Actions[0].action()
	started.Unit, started.Name = spec.Unit, spec.Name
	return started, c.secrets, nil
}

// Get returns an action as it stands. A failed one is not an error here.
func (s *ActionService) Get(ctx context.Context, id string) (Action, error) {
	return s.one(ctx, call{op: "get action " + id, method: "Actions"}, id)
}

// Cancel withdraws a queued action, or aborts a running one.
func (s *ActionService) Cancel(ctx context.Context, id string) (Action, error) {
	return s.one(ctx, call{op: "cancel action " + id, method: "Cancel", effect: named}, id)
}

func checkAction(op, id string) error {
	return check(op, checkName("action id", id, actionID, `like "7"`))
}

func (s *ActionService) one(ctx context.Context, c call, id string) (Action, error) {
	if err := checkAction(c.op, id); err != nil {
		return Action{}, err
	}
	c.facade, c.params = "Action", entities("action-"+id)
	response, err := fetch[results[wireAction]](ctx, s.api, c)
	if err != nil {
		return Action{}, err
	}
	return response.Results[0].action(), nil
}

// WaitDone waits for an action to end. Any end but completion is
// [rackwright.ErrFailed], with the result set. Leaving the wait does not cancel
// the action.
func (s *ActionService) WaitDone(ctx context.Context, id string, options WaitOptions) (Action, error) {
	if err := checkAction("wait for action", id); err != nil {
		return Action{}, err
	}
	return s.wait(ctx, Action{ID: id}, options, nil)
}

func (s *ActionService) wait(ctx context.Context, action Action, options WaitOptions, secrets []string) (Action, error) {
	c := call{op: "wait for action " + action.ID, secrets: secrets}
	goal := wait.Goal{For: "action " + action.ID + " to end", Progress: options.Progress}
	err := s.poller.Wait(ctx, action.ID, goal, func(w wireAction) (wait.State, error) {
		if w.Error != nil {
			return wait.State{}, s.api.publish(&c, c.judge(w.Error), false)
		}
		action = w.action()
		action.Message = s.api.redact(action.Message, secrets...)
		summary := fmt.Sprintf("%s on unit %s is %v", action.Name, action.Unit, Condition{State: State(action.State), Message: action.Message})
		switch action.State {
		case ActionCompleted:
			return wait.Done(), nil
		case ActionFailed, ActionError, ActionCancelled, ActionAborted:
			return wait.State{}, errorf(rackwright.ErrFailed, c.op, "%s", summary)
		}
		return wait.Pending(summary), nil
	})
	return action, err
}

func (s *ActionService) poll(ctx context.Context, ids []string) (map[string]wireAction, error) {
	tags := make([]string, len(ids))
	for i, id := range ids {
		tags[i] = "action-" + id
	}
	c := call{op: "get actions", facade: "Action", method: "Actions", params: entities(tags...)}
	response, err := fetch[struct {
		Results []wireAction `json:"results"`
	}](ctx, s.api, c)
	if err != nil {
		return nil, err
	}
	if len(response.Results) != len(ids) {
		return nil, errorf(rackwright.ErrUnsupported, c.op, "the reply has %d results for %d actions", len(response.Results), len(ids))
	}
	actions := make(map[string]wireAction, len(ids))
	for i, id := range ids {
		actions[id] = response.Results[i]
	}
	return actions, nil
}
