package workflow_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/workflow"
)

func incusMachine(client *incus.Client, network string) workflow.Machine {
	return workflow.Machine{
		Name: "web1", UserData: cloudinit.YAML("packages: [nginx]"),
		Host: workflow.IncusInstance{Client: client, Image: incus.ImageSource{Alias: "busybox"}, Network: network},
	}
}

func incusWithHost(machine workflow.Machine, change func(*workflow.IncusInstance)) workflow.Machine {
	host := machine.Host.(workflow.IncusInstance)
	change(&host)
	machine.Host = host
	return machine
}

func incusInstanceOnBridge(t *testing.T, w *incusWorld) {
	client := w.client(t)
	bridge := w.create(t, w.bridge(t, "lease0"), workflow.Options{})
	machine := incusWithHost(incusMachine(client, "lease0"), func(h *workflow.IncusInstance) { h.Member = "m2" })
	t.Cleanup(func() { _, _ = workflow.ReleaseMachine(context.Background(), machine, workflow.Options{}) })

	w.ClearRequests()
	plan, err := workflow.DeployMachine(t.Context(), machine, workflow.Options{DryRun: true})
	incusOK(t, err)
	w.wantNoWrites(t)
	result, err := workflow.DeployMachine(t.Context(), machine, workflow.Options{})
	incusOK(t, err)
	if diff := cmp.Diff(plan.Steps, result.Steps); diff != "" || result.Host.Zone != "m2" || len(result.Host.Addresses) != 1 || !bridge.IPv4.Contains(result.Host.Addresses[0]) {
		t.Fatalf("on %v: %+v\n%s", bridge.IPv4, result, diff)
	}
	var leases []incus.Lease
	for lease, err := range client.Networks.Leases(t.Context(), "lease0") {
		incusOK(t, err)
		leases = append(leases, lease)
	}
	if !slices.ContainsFunc(leases, func(l incus.Lease) bool {
		return l.Hostname == "web1" && l.Address == result.Host.Addresses[0] && l.Member == "m2"
	}) {
		t.Errorf("no lease for %v in %+v", result.Host.Addresses, leases)
	}
	instance, err := client.Instances.Get(t.Context(), "web1")
	if incusOK(t, err); !strings.Contains(instance.UserData().Reveal(), "nginx") {
		t.Error("the user data did not arrive")
	}

	w.ClearRequests()
	_, err = workflow.DeployMachine(t.Context(), machine, workflow.Options{})
	incusOK(t, err)
	noted := incusWithHost(machine, func(h *workflow.IncusInstance) { h.Config = incusConfig("user.note=x") })
	_, err = workflow.DeployMachine(t.Context(), noted, workflow.Options{})
	incusWantError(t, err, rackwright.ErrConflict, "Options.Update")
	w.wantNoWrites(t)

	incusOK(t, client.Instances.Stop(t.Context(), "web1", incus.StopOptions{Force: true}))
	if read, err := workflow.ReadMachine(t.Context(), machine); err != nil || read.Health != workflow.Incomplete {
		t.Errorf("stopped: %q, %v", read.Health, err)
	}
	_, err = workflow.DeployMachine(t.Context(), noted, workflow.Options{Update: true})
	incusOK(t, err)
	if read, err := workflow.ReadMachine(t.Context(), noted); err != nil || read.Health != workflow.Healthy || read.Host.BootID != result.Host.BootID {
		t.Errorf("updated: %+v, %v", read, err)
	}

	byID, err := workflow.ParseMachineID(result.ID, workflow.IncusInstance{Client: client})
	incusOK(t, err)
	_, err = workflow.ReleaseMachine(t.Context(), byID, workflow.Options{})
	incusOK(t, err)
	_, err = client.Instances.Get(t.Context(), "web1")
	incusWantError(t, err, rackwright.ErrNotFound)
}
