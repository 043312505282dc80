package juju_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

func TestLostReplies(t *testing.T) {
	inBubble(t, jujutest.Config{}, func(w world) {
		m := w.model(juju.ModelMachines)
		w.deploy(m, juju.ApplicationSpec{Charm: "postgresql", Name: "db"})
		set := juju.ConfigChange{Set: map[string]string{"profile": "testing"}}
		for _, c := range []struct {
			method string
			resent bool
			call   func() error
		}{
			{"FullStatus", true, func() error { return errOf(m.Status(w.ctx)) }},
			{"SetConfigs", true, func() error { return m.Applications.UpdateConfig(w.ctx, "db", set) }},
			{"ModelSet", true, func() error { return m.UpdateConfig(w.ctx, set) }},
			{"Expose", true, func() error { return m.Applications.Expose(w.ctx, "db", juju.ExposeOptions{}) }},
			{"Ping", true, func() error {
				return m.Do(w.ctx, juju.Request{Facade: "Pinger", Method: "Ping", Repeatable: true}, nil)
			}},
			{"Ping", false, func() error { return m.Do(w.ctx, juju.Request{Facade: "Pinger", Method: "Ping"}, nil) }},
			{"AddUnits", false, func() error { return errOf(m.Units.Add(w.ctx, "db", 1, juju.AddUnitsOptions{})) }},
			{"AddMachines", false, func() error { return errOf(m.Machines.Create(w.ctx, juju.MachineSpec{})) }},
			{"EnqueueOperation", false, func() error {
				return errOf(m.Actions.Start(w.ctx, juju.ActionSpec{Unit: "db/0", Name: "get-password"}))
			}},
			{"DeployFromRepository", false, func() error {
				return errOf(m.Applications.Deploy(w.ctx, juju.ApplicationSpec{Charm: "webapp"}, juju.DeployOptions{}))
			}},
			{"AddRelation", false, func() error { return errOf(m.Relations.Create(w.ctx, "db", "webapp")) }},
			{"DestroyUnit", false, func() error { return m.Units.Delete(w.ctx, "db/0", juju.DeleteOptions{}) }},
			{"CreateModel", false, func() error { return errOf(w.client.Models.Create(w.ctx, juju.ModelSpec{Name: "new"})) }},
		} {
			w.server.ClearRequests()
			w.server.Inject(jujutest.Fault{Match: method(c.method), LoseReply: true})
			err := c.call()
			if sent := w.count(c.method); c.resent && (err != nil || sent != 2) || !c.resent && (!errors.Is(err, rackwright.ErrOutcomeUnknown) || sent != 1) {
				w.Errorf("%s was sent %d times, and gave %v", c.method, sent, err)
			}
		}

		// "Unavailable" would promise that nothing changed.
		w.server.Inject(jujutest.Fault{Match: method("SetConfigs"), LoseReply: true, Times: -1})
		fails(w, m.Applications.UpdateConfig(w.ctx, "db", set), rackwright.ErrOutcomeUnknown)
	})
}

func TestWritesAreResentOnlyIfProvablyRefused(t *testing.T) {
	inBubble(t, jujutest.Config{}, func(w world) {
		machines := w.model(juju.ModelMachines).Machines
		w.server.Inject(jujutest.Fault{Match: method("AddMachines"), Status: http.StatusServiceUnavailable, Times: 2})
		equal(w, must(machines.Create(w.ctx, juju.MachineSpec{})), "0")

		w.server.Inject(jujutest.Fault{Match: method("Login"), LoseReply: true})
		w.server.Inject(jujutest.Fault{Match: method("CreateModel"), Status: http.StatusInternalServerError, Body: "failed to create new model: transaction aborted"})
		must(w.client.Models.Create(w.ctx, juju.ModelSpec{Name: "new"}))

		w.server.ClearRequests()
		w.refuse("MachineManager", "AddMachines", &jujutest.Error{Code: "excessive contention", Message: "state changing too quickly"})
		fails(w, errOf(machines.Create(w.ctx, juju.MachineSpec{})), rackwright.ErrOutcomeUnknown)
		equal(w, w.count("AddMachines"), 1)
	})
}

func TestAbandonedCallsLeaveTheSocketWorking(t *testing.T) {
	inBubble(t, jujutest.Config{}, func(w world) {
		m := w.model(juju.ModelMachines)
		w.server.Inject(jujutest.Fault{Match: method("AddMachines"), Delay: 2 * time.Second})
		err := errOf(m.Machines.Create(w.briefly(), juju.MachineSpec{}))
		fails(w, err, rackwright.ErrOutcomeUnknown)
		fails(w, err, context.DeadlineExceeded)
		time.Sleep(2 * time.Second)
		must(m.Machines.Get(w.ctx, "0")) // it took effect all the same

		cancelled, cancel := context.WithCancel(w.ctx)
		cancel()
		fails(w, errOf(m.Machines.Create(cancelled, juju.MachineSpec{})), rackwright.ErrUnavailable)
		fails(w, errOf(m.Machines.Get(cancelled, "0")), context.Canceled)

		w.server.Inject(jujutest.Fault{Match: method("ModelGet"), Delay: time.Hour})
		must(m.Config(w.ctx)) // retried after RequestTimeout
		equal(w, []int{w.count("Login"), w.count("AddMachines"), w.count("ModelGet")}, []int{1, 1, 2})
	})
}

func TestErrorKinds(t *testing.T) {
	inBubble(t, jujutest.Config{OnExchange: unchecked}, func(w world) {
		for _, c := range []struct {
			code, message string
			kind          error
		}{
			{"not found", "x", rackwright.ErrNotFound},
			{"unauthorized access", "permission denied", rackwright.ErrForbidden},
			{"login expired", "x", rackwright.ErrUnauthorized},
			{"operation is blocked", "x", rackwright.ErrConflict},
			{"not implemented", "x", rackwright.ErrUnsupported},
			{"not valid", "x", rackwright.ErrInvalid},
			{"upgrade in progress", "x", rackwright.ErrUnavailable},
			{"", `cloud "c" does not exist`, rackwright.ErrNotFound},
			{"", `cannot remove "transaction aborted"`, rackwright.ErrFailed},
			{"a new code", "x", rackwright.ErrFailed},
		} {
			refusal := &jujutest.Error{Code: c.code, Message: c.message}
			w.refuse("Cloud", "RemoveClouds", refusal)
			inFrame := w.client.Clouds.Delete(w.ctx, "c")
			w.answer("Cloud", "RemoveClouds", fmt.Sprintf(`{"results":[{"error":%s}]}`, must(json.Marshal(refusal))))
			for _, err := range []error{inFrame, w.client.Clouds.Delete(w.ctx, "c")} {
				fails(w, err, c.kind)
				detail, _ := errors.AsType[*rackwright.Error](err)
				equal(w, []string{detail.Op, detail.Code, detail.Message}, []string{"remove cloud c", c.code, c.message})
			}
		}
		for _, response := range []string{`{}`, `{"results":7}`} {
			w.answer("Cloud", "RemoveClouds", response)
			w.answer("Cloud", "Cloud", response)
			fails(w, w.client.Clouds.Delete(w.ctx, "c"), rackwright.ErrOutcomeUnknown)
			fails(w, errOf(w.client.Clouds.Get(w.ctx, "c")), rackwright.ErrUnsupported)
		}
		w.answer("Cloud", "UpdateCredentialsCheckModels", `{"results":[{"models":[{"name":"prod","errors":[{"error":{"message":"no machine 0"}}]}]}]}`)
		fails(w, w.client.Credentials.Update(w.ctx, juju.CredentialSpec{Cloud: "c", Name: "n", AuthType: "a"}), rackwright.ErrConflict, "model prod: no machine 0")
	})
}

func TestSecretsStayOutOfErrorsLogsAndValues(t *testing.T) {
	const text = "hunter2-hunter2"
	secret := rackwright.NewSecret(text)
	var output bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&output, &slog.HandlerOptions{Level: slog.LevelDebug}))
	inBubble(t, jujutest.Config{Password: rackwright.NewSecret("login-password")}, func(w world) {
		w.server.AddCharm(jujutest.Charm{Name: "echo", Actions: map[string]func(map[string]any) (map[string]any, error){
			"echo": func(params map[string]any) (map[string]any, error) {
				return map[string]any{"user": params, "stdout": params["password"]}, fmt.Errorf("bad %v", params)
			},
		}})
		m := w.model(juju.ModelMachines)
		w.deploy(m, juju.ApplicationSpec{Charm: "echo"})
		w.deploy(m, juju.ApplicationSpec{Charm: "webapp", SecretConfig: map[string]rackwright.Secret{"api-token": secret}})
		echo := func(_ context.Context, params json.RawMessage) (any, error) { return nil, fmt.Errorf("bad %s", params) }
		w.server.Handle("Cloud", "AddCredentials", echo)
		badPort := map[string]rackwright.Secret{"port": secret}
		action, actionErr := m.Actions.Run(w.ctx, juju.ActionSpec{Unit: "echo/0", Name: "echo", Params: map[string]any{"password": secret}}, noOptions)
		equal(w, []rackwright.Secret{action.Results["user.password"], action.Stdout}, []rackwright.Secret{secret, secret})
		values := []any{action, must(m.Applications.Config(w.ctx, "webapp")), w.client, m, w.server.ClientConfig(), w.server.State()}
		errs := []error{
			actionErr,
			m.Applications.UpdateConfig(w.ctx, "webapp", juju.ConfigChange{SetSecret: badPort}),
			errOf(m.Applications.Deploy(w.ctx, juju.ApplicationSpec{Charm: "webapp", Name: "other", SecretConfig: badPort}, juju.DeployOptions{})),
			w.client.Credentials.Create(w.ctx, juju.CredentialSpec{Cloud: "c", Name: "n", AuthType: "oauth1", Attributes: maasKey(text)}),
		}
		w.server.Handle("Admin", "Login", echo)
		for _, err := range append(errs, w.login(func(c *juju.Config) { c.Logger = logger })) {
			if values = append(values, err); !strings.Contains(fmt.Sprint(err), "[redacted]") {
				w.Errorf("the server echoed nothing in %v", err)
			}
		}
		_ = w.client.Close()
		fmt.Fprintf(&output, "%v %+[1]v %#[1]v", values)
	}, func(c *juju.Config) { c.Logger = logger })
	if got := output.String(); strings.Contains(got, text) || strings.Contains(got, "login-password") || !strings.Contains(got, "method=SetConfigs") {
		t.Errorf("a secret got out, or nothing was logged:\n%s", got)
	}
}
