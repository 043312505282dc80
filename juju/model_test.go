package juju_test

import (
	"flag"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

var noOptions juju.WaitOptions

func unitsOf(a juju.Application) (units []string) {
	for _, u := range a.Units {
		units = append(units, u.Name+" on "+u.Machine)
	}
	return units
}

func tourApplications(w world) {
	model := w.model(juju.ModelMachines)
	apps := model.Applications
	constraints := must(juju.ParseConstraints("arch=amd64 cores=2 cpu-power=9 mem=4G root-disk=20G root-disk-source=p tags=ssd,^old " +
		"spaces=a zones=z virt-type=v instance-type=t instance-role=r image-id=i container=lxd allocate-public-ip=false"))
	spec := juju.ApplicationSpec{
		Charm: "ch:postgresql", Name: "my-db", Channel: "14/stable", Revision: new(0), Base: "ubuntu@22.04", Units: new(2),
		Placement: []string{"zone=a", "lxd"}, Constraints: constraints, Config: map[string]string{"max-connections": "50"},
		Trust: true, Bindings: map[string]string{"": "alpha"}, Storage: map[string]juju.StorageSpec{"pgdata": {Pool: "ssd"}},
	}
	want := juju.Deployment{Name: "my-db", Channel: "14/stable", Base: "ubuntu@22.04", Architecture: "amd64"}
	equal(w, must(apps.Deploy(w.ctx, spec, juju.DeployOptions{DryRun: true, Force: true})), want)
	fails(w, errOf(apps.Get(w.ctx, "my-db")), rackwright.ErrNotFound)
	equal(w, w.deploy(model, spec), want)
	fails(w, errOf(apps.Deploy(w.ctx, spec, juju.DeployOptions{})), rackwright.ErrConflict)
	equal(w, unitsOf(must(apps.WaitReady(w.ctx, "my-db", noOptions))), []string{"my-db/0 on 0", "my-db/1 on 1/lxd/0"})
	equal(w, must(apps.Constraints(w.ctx, "my-db")), constraints)
	ok(apps.SetConstraints(w.ctx, "my-db", juju.Constraints{Cores: 8}))
	equal(w, must(apps.Constraints(w.ctx, "my-db")).String(), "cores=8")

	config := must(apps.Config(w.ctx, "my-db"))
	equal(w, config["max-connections"], juju.Setting{Value: rackwright.NewSecret("50"), Source: "user", Type: "int"})
	equal(w, config["trust"].Value.Reveal(), "true")
	ok(apps.UpdateConfig(w.ctx, "my-db", juju.ConfigChange{Set: map[string]string{"profile": "testing"}, Unset: []string{"max-connections"}}))
	config = must(apps.Config(w.ctx, "my-db"))
	equal(w, []string{config["profile"].Value.Reveal(), config["max-connections"].Value.Reveal()}, []string{"testing", "100"})
	fails(w, apps.UpdateConfig(w.ctx, "my-db", juju.ConfigChange{Set: map[string]string{"nope": "1"}}), rackwright.ErrInvalid, `"nope"`)

	office := netip.MustParsePrefix("192.0.2.0/24")
	ok(apps.Expose(w.ctx, "my-db", juju.ExposeOptions{Endpoints: map[string]juju.Exposure{"database": {CIDRs: []netip.Prefix{office}}}}))
	equal(w, fmt.Sprint(must(apps.Get(w.ctx, "my-db")).ExposedEndpoints), "map[database:{[192.0.2.0/24] []}]")
	ok(apps.Unexpose(w.ctx, "my-db", "database"))
	equal(w, collect(apps.List(w.ctx))[0].Exposed, false)

	equal(w, must(model.Units.Add(w.ctx, "my-db", 1, juju.AddUnitsOptions{Placement: []string{"0"}})), []string{"my-db/2"})
	equal(w, must(model.Units.Get(w.ctx, "my-db/2")).Machine, "0")
	ok(model.Units.Delete(w.ctx, "my-db/0", juju.DeleteOptions{DestroyStorage: true}))
	ok(model.Units.WaitGone(w.ctx, "my-db/0", noOptions))
	fails(w, model.Units.Delete(w.ctx, "my-db/0", juju.DeleteOptions{}), rackwright.ErrNotFound) // an error with no code
	equal(w, must(model.Units.Leader(w.ctx, "my-db")), "my-db/1")
	fails(w, apps.Scale(w.ctx, "my-db", 3), rackwright.ErrUnsupported)

	ok(apps.Delete(w.ctx, "my-db", juju.DeleteOptions{Force: true, MaxWait: time.Minute}))
	ok(apps.WaitGone(w.ctx, "my-db", noOptions))
	fails(w, apps.Delete(w.ctx, "my-db", juju.DeleteOptions{}), rackwright.ErrNotFound)
}

func tourKubernetes(w world) {
	model := w.model(juju.ModelKubernetes)
	w.deploy(model, juju.ApplicationSpec{Charm: "postgresql"})
	for _, scale := range []int{11, 2, 0} {
		ok(model.Applications.Scale(w.ctx, "postgresql", scale))
		app := must(model.Applications.WaitReady(w.ctx, "postgresql", noOptions))
		if len(app.Units) != scale || scale > 0 && app.Units[scale-1].Name != fmt.Sprint("postgresql/", scale-1) {
			w.Errorf("at scale %d the units are %v", scale, unitsOf(app))
		}
	}
	fails(w, model.Applications.Scale(w.ctx, "mysql", 1), rackwright.ErrNotFound)
	fails(w, model.Units.Delete(w.ctx, "postgresql/0", juju.DeleteOptions{}), rackwright.ErrUnsupported)
}

func tourRelations(w world) {
	model := w.model(juju.ModelMachines)
	relations := model.Relations
	for _, charm := range []string{"webapp", "postgresql", "ntp"} {
		w.deploy(model, juju.ApplicationSpec{Charm: charm})
	}
	equal(w, must(relations.Create(w.ctx, "postgresql", "webapp:db")), []juju.Endpoint{
		{Application: "postgresql", Name: "database", Role: "provider"}, {Application: "webapp", Name: "db", Role: "requirer"},
	})
	must(relations.Create(w.ctx, "ntp", "webapp"))
	must(model.Units.Add(w.ctx, "webapp", 1, juju.AddUnitsOptions{}))
	ok(model.WaitReady(w.ctx, noOptions))
	ntp := must(model.Applications.Get(w.ctx, "ntp"))
	equal(w, unitsOf(ntp), []string{"ntp/0 on 0", "ntp/1 on 2"})
	equal(w, ntp.Units[1].Principal, "webapp/1")
	equal(w, must(relations.Get(w.ctx, "webapp", "postgresql:database")), collect(relations.List(w.ctx))[0])
	fails(w, errOf(relations.Create(w.ctx, "ntp", "postgresql:database")), rackwright.ErrInvalid, "no relations found")

	ok(relations.Delete(w.ctx, "webapp", "postgresql", juju.DeleteRelationOptions{Force: true, MaxWait: time.Second}))
	fails(w, errOf(relations.Create(w.ctx, "webapp", "postgresql")), rackwright.ErrConflict) // still dying
	ok(relations.WaitGone(w.ctx, "postgresql", "webapp", noOptions))
	fails(w, errOf(relations.Get(w.ctx, "webapp", "postgresql")), rackwright.ErrNotFound)
}

func tourMachines(w world) {
	model := w.model(juju.ModelMachines)
	machines := model.Machines
	host := must(machines.Create(w.ctx, juju.MachineSpec{Base: "ubuntu@22.04", Constraints: juju.Constraints{MemoryMiB: 2048}, Placement: "node7.maas"}))
	onHost := juju.ApplicationSpec{Charm: "ubuntu", Placement: []string{host}}
	fails(w, errOf(model.Applications.Deploy(w.ctx, onHost, juju.DeployOptions{})), rackwright.ErrInvalid, "not started")
	machine := must(machines.WaitReady(w.ctx, host, noOptions))
	equal(w, []any{machine.Base, machine.Constraints, len(machine.Addresses)}, []any{"ubuntu@22.04", "mem=2048M", 1})
	w.deploy(model, onHost)
	container := must(machines.Create(w.ctx, juju.MachineSpec{Placement: "lxd:" + host}))
	equal(w, []string{container, collect(machines.List(w.ctx))[1].ID}, []string{"0/lxd/0", "0/lxd/0"})
	fails(w, errOf(machines.Create(w.ctx, juju.MachineSpec{Placement: "lxd:9"})), rackwright.ErrNotFound)

	ok(machines.Delete(w.ctx, container, juju.DeleteMachineOptions{}))
	ok(machines.WaitGone(w.ctx, container, noOptions))
	fails(w, machines.Delete(w.ctx, host, juju.DeleteMachineOptions{}), rackwright.ErrConflict)
	ok(machines.Delete(w.ctx, host, juju.DeleteMachineOptions{Force: true, KeepInstance: true, MaxWait: time.Second}))
	ok(machines.WaitGone(w.ctx, host, noOptions))
	fails(w, errOf(machines.Get(w.ctx, host)), rackwright.ErrNotFound)
}

func tourActions(w world) {
	model := w.model(juju.ModelMachines)
	w.deploy(model, juju.ApplicationSpec{Charm: "postgresql", Name: "my-db"})
	spec := juju.ActionSpec{Unit: "my-db/leader", Name: "get-password"}
	action := must(model.Actions.Run(w.ctx, spec, noOptions))
	equal(w, action, juju.Action{
		ID: "2", Unit: "my-db/0", Name: "get-password", State: juju.ActionCompleted,
		Results: map[string]rackwright.Secret{"password": rackwright.NewSecret("jujutest-operator")},
	})
	equal(w, must(model.Actions.Get(w.ctx, action.ID)), action)

	spec.Params = map[string]any{"username": "nobody"}
	action, err := model.Actions.Run(w.ctx, spec, noOptions)
	fails(w, err, rackwright.ErrFailed, "my-db/0", "not one that the charm manages")
	equal(w, action.State, juju.ActionFailed)

	action = must(model.Actions.Cancel(w.ctx, must(model.Actions.Start(w.ctx, spec)).ID))
	fails(w, errOf(model.Actions.WaitDone(w.ctx, action.ID, noOptions)), rackwright.ErrFailed, "cancelled")
	fails(w, errOf(model.Actions.WaitDone(w.ctx, "99", noOptions)), rackwright.ErrNotFound)
	fails(w, errOf(model.Actions.Start(w.ctx, juju.ActionSpec{Unit: "my-db/7", Name: "get-password"})), rackwright.ErrNotFound)
}

func TestDeployErrors(t *testing.T) {
	onBothVersions(t, func(w world) {
		apps := w.model(juju.ModelMachines).Applications
		fails(w, errOf(apps.Deploy(w.ctx, juju.ApplicationSpec{Charm: "nope"}, juju.DeployOptions{})), rackwright.ErrNotFound, `charm "nope"`)
		spec := juju.ApplicationSpec{Charm: "ntp", Units: new(2), Config: map[string]string{"nope": "1"}}
		fails(w, errOf(apps.Deploy(w.ctx, spec, juju.DeployOptions{})), rackwright.ErrInvalid, "without units", "unknown option")

		spec = juju.ApplicationSpec{Charm: "webapp", ResourceRevisions: map[string]int{"nope": 1}}
		fails(w, errOf(apps.Deploy(w.ctx, spec, juju.DeployOptions{})), rackwright.ErrInvalid, `resource "nope"`)
		must(apps.Get(w.ctx, "webapp")) // only a read shows that it was made
	})
}

func TestDeployConfigStaysText(t *testing.T) {
	w := start(t, jujutest.Config{InMemory: true})
	model, deployed := w.model(juju.ModelMachines), 0
	tricky := rapid.SampledFrom([]string{"no", "0755", "1e3", "~", " a\n\tb: c\n", "*x", "#", "2001-01-01", "\u2028"})
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		ok(seed.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(tricky, rapid.String()).Draw(t, "text")
		deployed++
		name := w.deploy(model, juju.ApplicationSpec{Charm: "ubuntu", Name: fmt.Sprint("a", deployed), Config: map[string]string{"hostname": text}}).Name
		if got := must(model.Applications.Config(w.ctx, name))["hostname"].Value.Reveal(); got != text {
			t.Fatalf("got %q", got)
		}
	})
}

func TestBadInputSendsNothing(t *testing.T) {
	inBubble(t, jujutest.Config{}, func(w world) {
		m := w.model(juju.ModelMachines)
		w.server.ClearRequests()
		spec := juju.ApplicationSpec{
			Charm: "./local.charm", Name: "web-1", Base: "jammy", Revision: new(3), Placement: []string{"docker:1", "0,1"},
			Constraints: juju.Constraints{Architecture: "x86_64"}, Config: map[string]string{"port=80": ""},
		}
		fails(w, errOf(m.Applications.Deploy(w.ctx, spec, juju.DeployOptions{})), rackwright.ErrInvalid,
			"Charm:", `"web-1a", not "web-1"`, "ubuntu@24.04", "needs a Channel", "docker:1", "0,1", "2 placements for 1 units", "amd64", "Config:")
		for i, err := range []error{
			errOf(w.client.Models.Create(w.ctx, juju.ModelSpec{Name: "m_1"})),
			errOf(w.client.Models.Create(w.ctx, juju.ModelSpec{Name: "m", Credential: "key"})),
			errOf(w.client.Models.Open(w.ctx, "")),
			errOf(w.client.Models.Open(w.ctx, "../api")),
			w.client.Models.Delete(w.ctx, "", juju.DeleteModelOptions{}),
			w.client.Models.Delete(w.ctx, "test", juju.DeleteModelOptions{DestroyStorage: true, ReleaseStorage: true}),
			w.client.Clouds.Update(w.ctx, juju.CloudSpec{Name: "maas"}),
			w.client.Clouds.Delete(w.ctx, ""),
			w.client.Credentials.Create(w.ctx, juju.CredentialSpec{Cloud: "maas", Name: "a/b", AuthType: "oauth1"}),
			w.client.Do(w.ctx, juju.Request{Facade: "Pinger"}, nil),
			m.Do(w.ctx, juju.Request{Facade: "Pinger", Method: "Ping", Params: func() {}}, nil),
			m.UpdateConfig(w.ctx, juju.ConfigChange{Set: map[string]string{"a": "1"}, Unset: []string{"a"}}),
			m.Applications.Scale(w.ctx, "web", -1),
			m.Applications.WaitGone(w.ctx, "Web", noOptions),
			m.Applications.Delete(w.ctx, "web", juju.DeleteOptions{MaxWait: time.Second}),
			m.Applications.Expose(w.ctx, "web", juju.ExposeOptions{Endpoints: map[string]juju.Exposure{"": {CIDRs: []netip.Prefix{{}}}}}),
			errOf(m.Units.Add(w.ctx, "web", 0, juju.AddUnitsOptions{})),
			m.Units.Delete(w.ctx, "web-0", juju.DeleteOptions{}),
			errOf(m.Relations.Create(w.ctx, "web db", "")),
			errOf(m.Machines.Create(w.ctx, juju.MachineSpec{Placement: "3"})),
			m.Machines.Delete(w.ctx, "0-lxd-1", juju.DeleteMachineOptions{}),
			errOf(m.Actions.Start(w.ctx, juju.ActionSpec{Unit: "web"})),
		} {
			w.Log(i)
			fails(w, err, rackwright.ErrInvalid)
		}
		equal(w, len(w.server.Requests()), 0)
	})
}
