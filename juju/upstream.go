package juju

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// APICaller is a logged-in connection of Juju 4's own Go client: its
// api.Connection satisfies this. For Juju 3's, see [AdaptAPICaller3].
type APICaller interface {
	APICall(ctx context.Context, facade string, version int, id, method string, params, response any) error
	BestFacadeVersion(facade string) int
}

// APICaller3 is a logged-in connection of Juju 3's own Go client.
type APICaller3 interface {
	APICall(facade string, version int, id, method string, params, response any) error
	BestFacadeVersion(facade string) int
}

// APICallerOptions gives what an [APICaller] cannot be asked.
type APICallerOptions struct {
	// Username is who is logged in. [FromAPICaller] needs it.
	Username string
	// ModelUUID is the connection's model. [ModelFromAPICaller] needs it.
	ModelUUID string
	// ServerVersion is the controller's, such as "4.0.1". Without it, Juju 4 is
	// recognised by its facades, which Juju 3's client may not reveal.
	ServerVersion string
	// PollInterval and Logger are as in [Config].
	PollInterval time.Duration
	Logger       *slog.Logger
}

// FromAPICaller returns a client that uses the caller's connection to a
// controller. It does no I/O, and never closes or reopens the connection.
// [ModelService.Open] cannot work on it; use [ModelFromAPICaller].
func FromAPICaller(caller APICaller, options APICallerOptions) (*Client, error) {
	api, err := upstreamChannel(caller, options, "Username", checkUser(options.Username))
	if err != nil {
		return nil, err
	}
	return newClient(api, nil), nil
}

// ModelFromAPICaller is [FromAPICaller] for a connection to a model.
func ModelFromAPICaller(caller APICaller, options APICallerOptions) (*ModelClient, error) {
	api, err := upstreamChannel(caller, options, "ModelUUID", checkName("model UUID", options.ModelUUID, uuid, "as \"juju show-model\" prints it"))
	if err != nil {
		return nil, err
	}
	return newModelClient(api, options.ModelUUID), nil
}

func upstreamChannel(caller APICaller, options APICallerOptions, field string, problem error) (*channel, error) {
	var problems input.Problems
	problems.Add(field, problem)
	if caller == nil {
		problems.Addf("", "the connection is nil")
	}
	if options.PollInterval < 0 {
		problems.Addf("PollInterval", "cannot be negative")
	}
	major, _, known := parseVersion(options.ServerVersion)
	if !known && options.ServerVersion != "" {
		problems.Addf("ServerVersion", `%q is not a version like "3.6.14"`, options.ServerVersion)
	}
	if err := problems.Err(system, "configure client"); err != nil {
		return nil, err
	}
	u := upstream{caller, peer{
		Controller: Controller{User: localName(options.Username), Version: options.ServerVersion},
		juju4:      major >= 4 || !known && caller.BestFacadeVersion("ModelConfig") >= 4,
		offered:    func(facade string) []int { return assumeOffered(facade, caller.BestFacadeVersion(facade)) },
	}}
	config := Config{PollInterval: options.PollInterval, Logger: options.Logger}.withDefaults()
	return &channel{config: &config, connect: func(context.Context) (conn, *fault) { return u, nil }}, nil
}

// assumeOffered fills in what one best version cannot tell: if it is newer than
// any that we know, controllers usually still offer our newest.
func assumeOffered(facade string, best int) []int {
	if known, typed := facadeRanges[facade]; typed && best > known.newest {
		return []int{known.newest}
	}
	if best <= 0 {
		return nil
	}
	return []int{best}
}

type upstream struct {
	caller APICaller
	who    peer
}

func (u upstream) peer() peer { return u.who }

func (u upstream) roundTrip(ctx context.Context, request requestFrame) (jsontext.Value, error) {
	var params any
	if request.Params != nil {
		params = json.RawMessage(request.Params)
	}
	response := new(json.RawMessage)
	err := u.caller.APICall(ctx, request.Facade, request.Version, request.ID, request.Method, params, response)
	if err == nil {
		return jsontext.Value(*response), nil
	}
	type codedError interface {
		error
		ErrorCode() string
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		return nil, &remoteError{Message: coded.Error(), Code: coded.ErrorCode()}
	}
	// Juju 3's client may replace this one error with advice of its own.
	if strings.Contains(err.Error(), "not implemented") {
		return nil, &remoteError{Message: err.Error(), Code: "not implemented"}
	}
	// Not passing: we cannot reopen the caller's connection.
	return nil, &fault{kind: rackwright.ErrUnavailable, cause: err, mayHaveApplied: true}
}

// AdaptAPICaller3 gives Juju 3's connection the signature of Juju 4's. A call
// whose context ends is left to finish in the background.
func AdaptAPICaller3(caller APICaller3) APICaller {
	if caller == nil {
		return nil
	}
	return adapted{caller}
}

type adapted struct{ APICaller3 }

func (a adapted) APICall(ctx context.Context, facade string, version int, id, method string, params, response any) error {
	var raw json.RawMessage // an abandoned call must not write to the caller's value
	done := make(chan error, 1)
	go func() { done <- a.APICaller3.APICall(facade, version, id, method, params, &raw) }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-done:
		if err != nil || response == nil || len(raw) == 0 {
			return err
		}
		return json.Unmarshal(raw, response)
	}
}
