package maastest_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

// Package maas replays the recordings against this fake. These tests cover what those do not reach.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bench drives an in-memory server through raw calls.
type bench struct {
	*maastest.Server
	t      *testing.T
	client *maas.Client
}

func onBench(t *testing.T, config maastest.Config, test func(bench)) {
	synctest.Test(t, func(t *testing.T) {
		config.InMemory = true
		server := maastest.NewServer(config)
		defer server.Close()
		client, err := maas.New(server.ClientConfig())
		if err != nil {
			t.Fatal(err)
		}
		test(bench{server, t, client})
	})
}

func (b bench) try(path, op, form string) error {
	params, _ := url.ParseQuery(form)
	return b.client.Do(b.t.Context(), maas.Request{Method: http.MethodPost, Path: path, Op: op, Params: params}, nil)
}

func (b bench) post(path, op, form string) {
	b.t.Helper()
	if err := b.try(path, op, form); err != nil {
		b.t.Fatal(err)
	}
}

func (b bench) first() maastest.Machine { return b.Machines()[0] }

func (b bench) want(got any, want string) {
	b.t.Helper()
	if text := fmt.Sprint(got); text != want {
		b.t.Errorf("got %s, want %s", text, want)
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestManualMachineWaitsToBeSwitchedOn(t *testing.T) {
	var booted []string
	onBoot := func(hostname string, userData []byte) error {
		booted = append(booted, hostname+" "+string(userData))
		return nil
	}
	onBench(t, maastest.Config{DeployTime: time.Minute, OnBoot: onBoot}, func(b bench) {
		id := b.AddMachine(maastest.MachineSpec{Hostname: "vm1", PowerType: maas.PowerTypeManual})
		b.want(b.SwitchOn(id), "false")
		b.post("machines/"+id, "deploy", "user_data=-_-_") // URL-safe base64 arrives undecoded
		pass(time.Hour)
		b.want(b.first().AwaitsSwitchOn && b.SwitchOn("vm1"), "true")
		pass(59 * time.Second)
		b.want(b.first().Status, "Deploying")
		pass(time.Second)
		b.want(b.first().Status, "Deployed")
		b.want(booted, "[vm1 -_-_]")
	})
}

func TestAbortedDeploymentNeverFinishes(t *testing.T) {
	onBench(t, maastest.Config{}, func(b bench) {
		path := "machines/" + b.AddMachine(maastest.MachineSpec{})
		b.post(path, "deploy", "")
		b.post(path, "abort", "")
		pass(time.Hour)
		b.want(b.first().Status, "Allocated")
	})
}

func TestSiteCanForceErasing(t *testing.T) {
	onBench(t, maastest.Config{EraseOnRelease: true}, func(b bench) {
		b.post("machines/"+b.AddMachine(maastest.MachineSpec{Status: maas.StatusDeployed, AgentName: "run-1"}), "release", "")
		b.want(fmt.Sprint(b.first().Status, " ", b.first().AgentName), "Disk erasing run-1")
		pass(time.Second)
		b.want(fmt.Sprint(b.first().Status, b.first().Erasures, b.first().AgentName), "Ready 1")
	})
}

func TestComposingTraps(t *testing.T) {
	onBench(t, maastest.Config{}, func(b bench) {
		host := fmt.Sprint("vm-hosts/", b.AddVMHost(maastest.VMHostSpec{Zone: "az1"}))
		b.post("machines", "allocate", "name=worker1&zone=az1")
		vm := b.first()
		b.want(fmt.Sprintln(vm.Hostname != "worker1", vm.Zone, vm.Cores, vm.MemoryMiB, vm.DisksGB), "true default 1 2048 [8]\n")
		b.post("machines/"+vm.SystemID, "release", "")
		b.want(len(b.Machines()), "0")

		b.post(host, "compose", "skip_commissioning=0")
		b.want(b.first().Status, "Ready")
		b.post("machines", "allocate", "")
		b.post("machines/"+b.first().SystemID, "release", "")
		b.want(b.first().Status, "New")
	})
	onBench(t, maastest.Config{VMHostsRemoved: true}, func(b bench) {
		b.AddVMHost(maastest.VMHostSpec{})
		b.want(errors.Is(b.try("machines", "allocate", ""), rackwright.ErrConflict), "true")
		b.want(errors.Is(b.try("machines", "allocate", "not_pod_type=lxd"), rackwright.ErrInvalid), "true")
	})
}

func TestLongURLIsRefused(t *testing.T) {
	server := maastest.NewServer(maastest.Config{})
	defer server.Close()
	for ids, want := range map[int]int{800: http.StatusOK, 1000: http.StatusRequestURITooLong} {
		response, err := http.Get(server.URL + "/api/2.0/version/?" + strings.Repeat("id=abc123&", ids))
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%d ids: got %d, want %d", ids, response.StatusCode, want)
		}
	}
}

func TestSeeding(t *testing.T) {
	onBench(t, maastest.Config{}, func(b bench) {
		b.AddMachine(maastest.MachineSpec{Hostname: "up", Status: maas.StatusDeployed, Owner: "alice", Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.7")}})
		b.AddMachine(maastest.MachineSpec{Uncommissioned: true})
		machine, err := b.client.Machines.Find(b.t.Context(), "up")
		b.want(fmt.Sprintln(err, machine.Owner, machine.Addresses, machine.BootInterface.Links[0].Subnet.CIDR), "<nil> alice [192.0.2.7] 192.0.2.0/24\n")
		b.want(b.Machines()[1].Status, "New")
		b.want(b.RecordsReturned(), "1")
		b.ClearRequests()
		b.want(b.RecordsReturned()+len(b.Requests()), "0")

		defer func() { b.want(strings.Contains(fmt.Sprint(recover()), "in use"), "true") }()
		b.AddMachine(maastest.MachineSpec{Hostname: "up"})
	})
}
