package workflow_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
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
	incusWantLease(t, client, "lease0", func(l incus.Lease) bool {
		return l.Hostname == "web1" && l.Address == result.Host.Addresses[0] && l.Member == "m2"
	})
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

// incusWantLease looks more than once, since dnsmasq rewrites its file in place.
func incusWantLease(t *testing.T, client *incus.Client, network string, match func(incus.Lease) bool) {
	t.Helper()
	var leases []incus.Lease
	for range 50 {
		leases = nil
		for lease, err := range client.Networks.Leases(t.Context(), network) {
			incusOK(t, err)
			leases = append(leases, lease)
		}
		if slices.ContainsFunc(leases, match) {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Errorf("the lease is not in %+v", leases)
}

// incusWithBridge runs a test on a fake that has the bridge br0.
func incusWithBridge(t *testing.T, config incustest.Config, test func(*testing.T, *incusWorld, workflow.Machine)) {
	incusInBubble(t, config, func(t *testing.T, w *incusWorld) {
		w.fake.AddBridge("br0", incusConfig("ipv4.address=10.5.0.1/24"))
		test(t, w, incusMachine(w.client(t), "br0"))
	})
}

func TestIncusInstanceRefusals(t *testing.T) {
	for text, change := range map[string]func(*workflow.IncusInstance){
		"Client: is required":      func(h *workflow.IncusInstance) { h.Client = nil },
		`no image "ghost"`:         func(h *workflow.IncusInstance) { h.Image.Alias = "ghost" },
		`set Alias to "debian/12"`: func(h *workflow.IncusInstance) { h.Image.Alias = "images:debian/12" },
		"not a virtual-machine":    func(h *workflow.IncusInstance) { h.Type = incus.VirtualMachine },
		`no cluster member "m9"`:   func(h *workflow.IncusInstance) { h.Member = "m9" },
		`no profile "ghost"`:       func(h *workflow.IncusInstance) { h.Profiles = []string{"default", "ghost"} },
		"no root disk":             func(h *workflow.IncusInstance) { h.Profiles = []string{} },
		"would have no NIC":        func(h *workflow.IncusInstance) { h.Network = "" },
		`"br9" of NIC eth0`:        func(h *workflow.IncusInstance) { h.Network = "br9" },
		`no project "ghost"`:       func(h *workflow.IncusInstance) { h.Client = h.Client.WithProject("ghost") },
		"machine's or node's":      func(h *workflow.IncusInstance) { h.Config = incusConfig("cloud-init.user-data=x") },
		"also set by Cores":        func(h *workflow.IncusInstance) { h.Cores, h.Config = 2, incusConfig("limits.cpu=4") },
	} {
		incusWithBridge(t, incustest.Config{}, func(t *testing.T, w *incusWorld, machine workflow.Machine) {
			_, err := workflow.DeployMachine(t.Context(), incusWithHost(machine, change), workflow.Options{})
			incusWantError(t, err, rackwright.ErrInvalid, text)
			w.wantNoWrites(t)
		})
	}
}

func TestIncusInstanceLeavesOthersAlone(t *testing.T) {
	incusWithBridge(t, incustest.Config{}, func(t *testing.T, w *incusWorld, machine workflow.Machine) {
		client := w.client(t)
		spec := incus.InstanceSpec{Name: "web1", Image: incus.ImageSource{Alias: "busybox"}, Start: true, Devices: map[string]incus.Device{"eth0": {"type": "nic", "network": "br0"}}}
		_, err := client.Instances.Create(t.Context(), spec, incus.WaitOptions{})
		incusOK(t, err)
		time.Sleep(time.Second)
		untouched := func(machine workflow.Machine, options workflow.Options, text string) {
			t.Helper()
			w.ClearRequests()
			_, err := workflow.DeployMachine(t.Context(), machine, options)
			incusWantError(t, err, rackwright.ErrConflict, text)
			_, err = workflow.ReleaseMachine(t.Context(), machine, options)
			incusOK(t, err)
			w.wantNoWrites(t)
		}
		untouched(machine, workflow.Options{}, "Options.Adopt")

		sized := incusWithHost(machine, func(h *workflow.IncusInstance) { h.Cores, h.MemoryMiB = 2, 512 })
		_, err = workflow.DeployMachine(t.Context(), sized, workflow.Options{Adopt: true, Update: true})
		incusOK(t, err)
		if read, err := workflow.ReadMachine(t.Context(), sized); err != nil || read.Health != workflow.Healthy {
			t.Errorf("adopted: %+v, %v", read, err)
		}
		other := machine
		other.Scope = "green"
		untouched(other, workflow.Options{Adopt: true}, `belongs to "machine web1"`)

		incusOK(t, client.Instances.Update(t.Context(), "web1", incus.Change{Set: incusConfig("user.rackwright.mark=rw2-anything")}))
		w.ClearRequests()
		_, err = workflow.DeployMachine(t.Context(), machine, workflow.Options{Adopt: true})
		incusWantError(t, err, rackwright.ErrUnsupported, "newer version")
		_, err = workflow.ReleaseMachine(t.Context(), machine, workflow.Options{})
		incusWantError(t, err, rackwright.ErrUnsupported, "newer version")
		w.wantNoWrites(t)
	})
}

func TestAProtectedIncusInstanceKeepsRunning(t *testing.T) {
	incusWithBridge(t, incustest.Config{}, func(t *testing.T, w *incusWorld, machine workflow.Machine) {
		_, err := workflow.DeployMachine(t.Context(), machine, workflow.Options{})
		incusOK(t, err)
		protect := func(value string) {
			incusOK(t, w.client(t).Profiles.Update(t.Context(), "default", incus.Change{Set: incusConfig("security.protection.delete=" + value)}))
		}
		refused := func(options workflow.Options, step string) {
			t.Helper()
			_, err := workflow.ReleaseMachine(t.Context(), machine, options)
			if failure := incusFailure(t, err, rackwright.ErrConflict, "security.protection.delete"); failure.Step != step {
				t.Errorf("failed in %q", failure.Step)
			}
			if read, err := workflow.ReadMachine(t.Context(), machine); err != nil || read.Health != workflow.Healthy {
				t.Errorf("it is left %s: %v", read.Host.Status, err)
			}
		}
		protect("true")
		refused(workflow.Options{DryRun: true}, "check")
		refused(workflow.Options{}, "check")

		protect("false")
		w.Inject(incustest.Fault{Match: func(r incustest.Request) bool { return r.Path == "/1.0/operations" }, Before: func() { protect("true") }})
		refused(workflow.Options{}, "delete instance web1")
	})
}

func TestIncusInstanceThatFailsToStart(t *testing.T) {
	for policy, left := range map[workflow.FailurePolicy]workflow.Health{workflow.KeepIfResumable: workflow.Incomplete, workflow.Undo: workflow.Gone} {
		incusWithBridge(t, incustest.Config{}, func(t *testing.T, w *incusWorld, machine workflow.Machine) {
			w.fake.FailNextStart("no KVM")
			_, err := workflow.DeployMachine(t.Context(), machine, workflow.Options{OnFailure: policy})
			failure := incusFailure(t, err, rackwright.ErrFailed, "start instance web1", "no KVM")
			if read, _ := workflow.ReadMachine(t.Context(), machine); read.Health != left || failure.Partial() != (left != workflow.Gone) {
				t.Errorf("%q left it %s: %v", policy, read.Health, err)
			}
		})
	}
}

func TestIncusInstanceIsReplacedForANewImageOrUserData(t *testing.T) {
	incusWithBridge(t, incustest.Config{}, func(t *testing.T, _ *incusWorld, machine workflow.Machine) {
		_, err := workflow.DeployMachine(t.Context(), machine, workflow.Options{})
		incusOK(t, err)
		machine.UserData = cloudinit.YAML("packages: [caddy]")
		changed := incusWithHost(machine, func(h *workflow.IncusInstance) { h.Image.Alias = "debian/12" })
		_, err = workflow.DeployMachine(t.Context(), changed, workflow.Options{Update: true})
		incusWantError(t, err, rackwright.ErrConflict, `Image is "busybox", not "debian/12" (needs replacement)`, "UserData is")
	})
}

func TestIncusInstanceIsRemovedWhileStillBeingMade(t *testing.T) {
	incusWithBridge(t, incustest.Config{OperationTime: time.Minute}, func(t *testing.T, w *incusWorld, machine workflow.Machine) {
		before := w.fake.State()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_, err := workflow.DeployMachine(ctx, machine, workflow.Options{OnFailure: workflow.Undo})
		if !incusFailure(t, err, context.DeadlineExceeded, "Unpacking image").Partial() {
			t.Errorf("the instance is not accounted for: %v", err)
		}
		_, err = workflow.ReleaseMachine(t.Context(), machine, workflow.Options{})
		if incusOK(t, err); !slices.Equal(before, w.fake.State()) {
			t.Errorf("left %q", w.fake.State())
		}
	})
}

func TestIncusInstanceBootsOnceForConcurrentCalls(t *testing.T) {
	var boots atomic.Int32
	config := incustest.Config{OnBoot: func(string, []byte) error { boots.Add(1); return nil }}
	incusWithBridge(t, config, func(t *testing.T, w *incusWorld, _ workflow.Machine) {
		var wg sync.WaitGroup
		var results [2]workflow.MachineResult
		var errs [2]error
		for i := range results {
			wg.Go(func() {
				results[i], errs[i] = workflow.DeployMachine(t.Context(), incusMachine(w.client(t), "br0"), workflow.Options{})
			})
		}
		wg.Wait()
		if incusOK(t, errors.Join(errs[:]...)); boots.Load() != 1 || results[0].Host.BootID != results[1].Host.BootID {
			t.Errorf("%d boots: %+v", boots.Load(), results)
		}
	})
}
