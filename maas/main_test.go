package maas_test

import (
	"errors"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	poll       = 10 * time.Second
	deployTime = 60 * poll
)

// site is a fake MAAS on a fake clock, with an admin's client.
type site struct {
	*maastest.Server
	*maas.Client
	t *testing.T
}

func onSite(t *testing.T, config maastest.Config, test func(*testing.T, site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		config.InMemory, config.PollInterval = true, poll
		config.DeployTime, config.CommissionTime, config.ReleaseTime = deployTime, 5*poll, 3*poll
		server := maastest.NewServer(config)
		defer server.Close()
		test(t, site{server, must(maas.New(server.ClientConfig())), t})
	})
}

func (s site) machines() *maas.MachineService { return s.Client.Machines }
func (s site) as(user string) *maas.Client    { return must(maas.New(s.UserConfig(user))) }

func (s site) state(machine string) maastest.Machine {
	s.t.Helper()
	state, ok := s.Machine(machine)
	if !ok {
		s.t.Fatalf("machine %s does not exist", machine)
	}
	return state
}

// deploying adds a machine and starts its deployment.
func (s site) deploying(spec maastest.MachineSpec) string {
	return must(s.machines().Deploy(s.t.Context(), s.AddMachine(spec), maas.DeployOptions{})).SystemID
}

func (s site) count(match func(maastest.Request) bool) int {
	n := 0
	for _, request := range s.Requests() {
		if match(request) {
			n++
		}
	}
	return n
}

func isOp(op string) func(maastest.Request) bool {
	return func(r maastest.Request) bool { return r.Query.Get("op") == op }
}

func isList(r maastest.Request) bool  { return !r.Write && strings.HasSuffix(r.Path, "/machines/") }
func isWrite(r maastest.Request) bool { return r.Write }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func all[T any](records iter.Seq2[T, error]) ([]T, error) {
	var list []T
	for record, err := range records {
		if err != nil {
			return list, err
		}
		list = append(list, record)
	}
	return list, nil
}

func hostnames(machines []maas.Machine) string {
	var names []string
	for _, machine := range machines {
		names = append(names, machine.Hostname)
	}
	return strings.Join(names, " ")
}

// wantError checks the kind, which is nil for success, and parts of the text.
func wantError(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
	_, detailed := errors.AsType[*rackwright.Error](err)
	if _, waited := errors.AsType[*rackwright.WaitError](err); err != nil && !detailed && !waited {
		t.Errorf("%v is a %T", err, err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
