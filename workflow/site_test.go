package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

const sitePoll = 5 * time.Second

// site is a fake MAAS whose machines boot into a fake Rancher, on synctest's clock.
type site struct {
	t       testing.TB
	metal   *maastest.Server
	server  *ranchertest.Server
	maas    *maas.Client
	rancher *rancher.Client
	poll    time.Duration

	mu     sync.Mutex
	events []string
}

type siteConfig struct {
	poll        time.Duration
	deployPolls int
	rancher     ranchertest.Config
}

func newSite(t testing.TB, config siteConfig) *site {
	t.Helper()
	s := &site{t: t, poll: config.poll}
	if s.poll == 0 {
		s.poll = sitePoll
	}
	config.rancher.InMemory, config.rancher.StepTime = true, s.poll/2
	s.server = ranchertest.NewServer(config.rancher)
	s.metal = maastest.NewServer(maastest.Config{
		InMemory: true, PollInterval: s.poll, OnBoot: s.server.Boot,
		DeployTime: time.Duration(max(config.deployPolls, 3))*s.poll - s.poll/2, CommissionTime: s.poll * 3 / 2, ReleaseTime: s.poll * 7 / 2,
	})
	t.Cleanup(s.server.Close)
	t.Cleanup(s.metal.Close)
	s.connect()
	return s
}

// onSite runs a test against a site that has the given number of free machines.
func onSite(t *testing.T, machines int, test func(*testing.T, *site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, siteConfig{})
		s.addMachines(machines, maastest.MachineSpec{Hostname: "metal"})
		test(t, s)
	})
}

// connect replaces the clients with fresh ones, as a new process would have.
func (s *site) connect() *site {
	s.maas, s.rancher = s.newClients()
	return s
}

func (s *site) newClients() (*maas.Client, *rancher.Client) {
	config := s.server.ClientConfig()
	config.PollInterval = s.poll
	return succeed(maas.New(s.metal.ClientConfig()))(s.t), succeed(rancher.New(config))(s.t)
}

// twin is the same site through other clients.
func (s *site) twin() *site {
	return (&site{t: s.t, metal: s.metal, server: s.server, poll: s.poll}).connect()
}

func (s *site) addMachines(count int, spec maastest.MachineSpec) {
	prefix := spec.Hostname
	for i := range count {
		spec.Hostname = fmt.Sprint(prefix, i+1)
		s.metal.AddMachine(spec)
	}
}

// ctx ends after an hour, so that a wait that would hang fails instead.
func (s *site) ctx() context.Context { return s.within(time.Hour) }

func (s *site) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), d)
	s.t.Cleanup(cancel)
	return ctx
}

func (s *site) anyMachine() workflow.MAASMachine {
	return workflow.MAASMachine{Client: s.maas, Select: maas.Selector{Any: true}}
}

func (s *site) named(hostname string) workflow.MAASMachine {
	return workflow.MAASMachine{Client: s.maas, Select: maas.Selector{Hostname: hostname}}
}

func (s *site) vm() workflow.MAASVM {
	return workflow.MAASVM{Client: s.maas, Spec: maas.VMSpec{Cores: 4, MemoryMiB: 8192, Disks: []maas.VMDisk{{SizeGB: 50}}}}
}

func (s *site) node(name string, roles rancher.Roles) workflow.RKE2Node {
	return workflow.RKE2Node{Cluster: "prod", ClusterSpec: &rancher.ClusterSpec{}, Name: name, Roles: roles, Host: s.anyMachine()}
}

func (s *site) deployNode(node workflow.RKE2Node) workflow.RKE2NodeResult {
	s.t.Helper()
	return succeed(workflow.DeployRKE2Node(s.ctx(), s.rancher, node, s.watched(workflow.Options{})))(s.t)
}

// watched adds the site's event log to options.
func (s *site) watched(options workflow.Options) workflow.Options {
	options.Progress = func(event workflow.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, event.String())
	}
	return options
}

func (s *site) expectEvent(text string) {
	s.t.Helper()
	if !slices.ContainsFunc(s.events, func(event string) bool { return strings.Contains(event, text) }) {
		s.t.Errorf("no event holds %q:\n%s", text, strings.Join(s.events, "\n"))
	}
}

func (s *site) machine(name string) maastest.Machine {
	s.t.Helper()
	machine, ok := s.metal.Machine(name)
	if !ok {
		s.t.Fatalf("MAAS has no machine %s", name)
	}
	return machine
}

// inStatus returns the hostnames of the machines in a status.
func (s *site) inStatus(status maas.Status) []string {
	var names []string
	for _, machine := range s.metal.Machines() {
		if machine.Status == status {
			names = append(names, machine.Hostname)
		}
	}
	return names
}

func (s *site) expectCount(status maas.Status, want int) {
	s.t.Helper()
	if got := s.inStatus(status); len(got) != want {
		s.t.Errorf("%v machines: %v, want %d", status, got, want)
	}
}

// withoutWrites fails the test if work writes to either server.
func (s *site) withoutWrites(work func()) {
	s.t.Helper()
	s.metal.ClearRequests()
	s.server.ClearRequests()
	work()
	for _, request := range append(s.metal.Requests(), s.server.Requests()...) {
		if request.Write {
			s.t.Errorf("unexpected write: %v", request)
		}
	}
}

func isOp(op string) func(maastest.Request) bool {
	return func(r maastest.Request) bool { return r.Query.Get("op") == op }
}

func succeed[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// aftermath is what a workflow's error says of its work.
type aftermath struct {
	Step              string
	Partial           bool
	Remaining, Undone []workflow.Resource
}

// expectFailure checks an error's kind and text.
func expectFailure(t testing.TB, err, kind error, texts ...string) aftermath {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q is missing from: %v", text, err)
		}
	}
	if detail, ok := errors.AsType[*workflow.Error](err); ok {
		return aftermath{detail.Step, detail.Partial(), detail.Remaining, detail.Undone}
	}
	return aftermath{}
}

func expectEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
