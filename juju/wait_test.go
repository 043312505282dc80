package juju_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

func (w world) briefly() context.Context {
	ctx, cancel := context.WithTimeout(w.ctx, time.Second+time.Microsecond) // never at the instant of a poll
	w.Cleanup(cancel)
	return ctx
}

// realStatus returns the response in a real controller's reply, compacted.
func realStatus(t *testing.T, name string) string {
	var frame struct{ Response json.RawMessage }
	ok(json.Unmarshal(must(os.ReadFile(testenv.Upstream(t, "juju", name))), &frame))
	return string(must(json.Marshal(frame.Response)))
}

func TestRealKubernetesStatus(t *testing.T) {
	response := realStatus(t, "fullstatus-3.5.1-k8s.json")
	inBubble(t, jujutest.Config{}, func(w world) {
		model := w.model(juju.ModelKubernetes)
		apps := model.Applications
		w.answer("Client", "FullStatus", response)
		status := must(model.Status(w.ctx))
		mysql := status.Applications["mysql-test-app"]
		equal(w, []any{status.Model.Type, status.Model.Cloud, mysql.Scale, mysql.Revision, mysql.Base, mysql.Units[1].Address, mysql.Units[0].Leader, len(status.Relations)},
			[]any{juju.ModelKubernetes, "microk8s", 2, 62, "ubuntu@22.04", "10.1.121.190", true, 2})

		must(apps.WaitReady(w.ctx, "hexanator", noOptions))
		// The application says "waiting"; its unit has the real reason.
		fails(w, errOf(apps.WaitReady(w.briefly(), "grafana-agent-k8s", noOptions)), context.DeadlineExceeded, "unit grafana-agent-k8s/0 is blocked (Missing incoming")
		fails(w, model.WaitReady(w.briefly(), noOptions), context.DeadlineExceeded, "grafana-agent-k8s/0", "mysql-test-app/1 is waiting")
		lenient := juju.WaitOptions{ReadyStates: []juju.State{juju.StateWaiting}}
		must(apps.WaitReady(w.ctx, "mysql-test-app", lenient))

		w.answer("Client", "FullStatus", strings.Replace(response, `"int":2`, `"int":3`, 1))
		fails(w, errOf(apps.WaitReady(w.briefly(), "mysql-test-app", lenient)), context.DeadlineExceeded, "has 2 of 3 units")
	})
}

func TestRealMachineStatus(t *testing.T) {
	response := realStatus(t, "fullstatus-3.6.0-machine.json")
	inBubble(t, jujutest.Config{}, func(w world) {
		model := w.model(juju.ModelMachines)
		w.answer("Client", "FullStatus", response)
		ok(model.WaitReady(w.ctx, noOptions))
		unit := must(model.Applications.WaitReady(w.ctx, "ntp", noOptions)).Units[0]
		equal(w, []any{unit.Name, unit.Principal, unit.Machine, unit.OpenedPorts, unit.Agent.Since.Year()}, []any{"ntp/0", "ubuntu/0", "0", []string{"123/udp"}, 2024})
		machine := must(model.Machines.WaitReady(w.ctx, "0", noOptions))
		equal(w, []string{machine.Hostname, machine.Addresses[0].String()}, []string{"juju-eb2c2c-0", "10.149.76.219"})
		equal(w, must(model.Relations.Get(w.ctx, "ntp", "ubuntu")).Scope, "container")
		fails(w, model.Units.WaitGone(w.briefly(), "ntp/0", noOptions), context.DeadlineExceeded, "unit ntp/0 is alive")

		w.answer("Client", "FullStatus", strings.ReplaceAll(response, `"status":"active","info":"chrony`, `"status":"error","info":"chrony`))
		fails(w, errOf(model.Applications.WaitReady(w.ctx, "ntp", noOptions)), rackwright.ErrFailed, "unit ntp/0 is error")
		must(model.Applications.WaitReady(w.ctx, "ubuntu", noOptions))
	})
}

func TestWaitsNameWhatHoldsThemUp(t *testing.T) {
	onBothVersions(t, func(w world) {
		model := w.model(juju.ModelMachines)
		apps := model.Applications
		w.deploy(model, juju.ApplicationSpec{Charm: "webapp", Units: new(7)})
		w.deploy(model, juju.ApplicationSpec{Charm: "ntp"})
		fails(w, errOf(apps.WaitReady(w.briefly(), "webapp", noOptions)), context.DeadlineExceeded, "unit webapp/0 is blocked (needs the db relation)", "and 2 more")
		fails(w, errOf(apps.WaitReady(w.briefly(), "ntp", noOptions)), context.DeadlineExceeded, "ntp has no units")
		fails(w, errOf(apps.WaitReady(w.ctx, "webap", noOptions)), rackwright.ErrNotFound, `did you mean "webapp"`)

		ok(w.server.SetUnitStatus("test", "webapp/3", juju.StateError, `hook failed: "install"`))
		fails(w, model.WaitReady(w.ctx, noOptions), rackwright.ErrFailed, `unit webapp/3 is error (hook failed: "install")`)
		fails(w, model.WaitReady(w.briefly(), juju.WaitOptions{OutlastErrors: true}), context.DeadlineExceeded, "webapp/3")
		ok(apps.Delete(w.ctx, "webapp", juju.DeleteOptions{}))
		fails(w, errOf(apps.WaitReady(w.ctx, "webapp", noOptions)), rackwright.ErrFailed, "being removed")
		fails(w, apps.WaitGone(w.briefly(), "webapp", noOptions), context.DeadlineExceeded, "pending: unit webapp/3 is dying and error", "forced")
		ok(apps.Delete(w.ctx, "webapp", juju.DeleteOptions{Force: true}))
		ok(apps.WaitGone(w.ctx, "webapp", noOptions))

		w.deploy(model, juju.ApplicationSpec{Charm: "ubuntu", Placement: []string{"lxd"}})
		ok(w.server.FailMachine("test", "7", "no available machine matches constraints"))
		fails(w, errOf(apps.WaitReady(w.ctx, "ubuntu", noOptions)), rackwright.ErrFailed, "ubuntu/0", "machine 7 has a provisioning error (no available")
		fails(w, errOf(model.Machines.WaitReady(w.ctx, "7", noOptions)), rackwright.ErrFailed)
	})
}

func TestEmptyStatusIsNotGone(t *testing.T) {
	inBubble(t, jujutest.Config{OnExchange: unchecked}, func(w world) {
		w.answer("Client", "FullStatus", `{}`)
		fails(w, w.model(juju.ModelMachines).Applications.WaitGone(w.ctx, "web", noOptions), rackwright.ErrUnsupported)
	})
}

func TestApplicationThatCannotBeDescribedIsNotReady(t *testing.T) {
	inBubble(t, jujutest.Config{OnExchange: unchecked}, func(w world) {
		model := w.model(juju.ModelKubernetes)
		w.answer("Client", "FullStatus", `{"model":{"name":"test","type":"caas"},"applications":{"web":{"err":{"message":"charm not found"}}}}`)
		fails(w, errOf(model.Applications.WaitReady(w.briefly(), "web", noOptions)), context.DeadlineExceeded, "charm not found")
		fails(w, model.WaitReady(w.briefly(), noOptions), context.DeadlineExceeded, "charm not found")
	})
}

func TestWaitsShareOnePollAndRideOutAnOutage(t *testing.T) {
	inBubble(t, jujutest.Config{SettleTime: time.Minute, OnExchange: unchecked}, func(w world) {
		model := w.model(juju.ModelMachines)
		for i := range 200 {
			w.deploy(model, juju.ApplicationSpec{Charm: "ubuntu", Name: fmt.Sprint("app", i)})
		}
		w.server.Inject(jujutest.Fault{Skip: 1, Times: 7, Refuse: true}) // more than one call's retries
		var waiters sync.WaitGroup
		for i := range 200 {
			waiters.Go(func() {
				app := must(model.Applications.WaitReady(w.ctx, fmt.Sprint("app", i), noOptions))
				app.Units[0].Name = "" // races unless each waiter has its own copy
			})
		}
		waiters.Wait()
		if polls := w.count("FullStatus"); polls > 8 {
			w.Errorf("200 waits made %d polls", polls)
		}
	})
}
