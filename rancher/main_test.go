package rancher_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world is a fake with a client, on synctest's clock.
type world struct {
	*testing.T
	ctx    context.Context
	server *ranchertest.Server
	client *rancher.Client
}

func inWorld(t *testing.T, config ranchertest.Config, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		config.InMemory = true
		server := ranchertest.NewServer(config)
		defer server.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		w := &world{T: t, ctx: ctx, server: server}
		if config.BootstrapPassword.IsZero() {
			w.client = need(rancher.New(server.ClientConfig()))
		}
		test(w)
	})
}

// inEachWorld covers both versions of Cluster API, and both kinds of user.
func inEachWorld(t *testing.T, test func(w *world)) {
	for _, version := range []string{"v2.9.12", "v2.15.0"} {
		for _, nonAdmin := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,nonAdmin=%v", version, nonAdmin), func(t *testing.T) {
				inWorld(t, ranchertest.Config{Version: version, NonAdmin: nonAdmin}, test)
			})
		}
	}
}

// seed makes the cluster "prod" with a Ready machine for each set of roles,
// whose nodes are n0, n1 and so on. It returns the machines' names.
func (w *world) seed(roles ...rancher.Roles) []string {
	w.server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
	names := make([]string, len(roles))
	for i, r := range roles {
		names[i] = w.server.AddMachine("prod", ranchertest.MachineSpec{NodeName: fmt.Sprint("n", i), Roles: r}).Name
	}
	return names
}

// join boots a host into "prod", and returns the filter for its unique label.
func (w *world) join(name string, roles rancher.Roles) rancher.MachineFilter {
	w.Helper()
	mark := rancher.Labels{"deployment": name}
	registration := need(w.client.Clusters.WaitRegistration(w.ctx, "prod", quietly))
	script := need(rancher.JoinScript(registration, rancher.JoinOptions{NodeName: name, Roles: roles, Labels: mark}))
	wantNoError(w, w.server.Boot(name, []byte(script.Reveal())))
	return rancher.MachineFilter{Labels: mark}
}

func (w *world) briefly() context.Context {
	// Between two polls, so that no abandoned one meets the test's next fault.
	ctx, cancel := context.WithTimeout(w.ctx, 200*time.Millisecond+time.Microsecond)
	w.Cleanup(cancel)
	return ctx
}

func (w *world) writes() []string {
	var writes []string
	for _, request := range w.server.Requests() {
		if request.Write {
			writes = append(writes, request.Method+" "+request.Path)
		}
	}
	return writes
}

var (
	quietly = rancher.WaitOptions{}
	secret  = rackwright.NewSecret
)

func on(method, pathPart string) func(ranchertest.Request) bool {
	return func(r ranchertest.Request) bool { return r.Method == method && strings.Contains(r.Path, pathPart) }
}

// need panics on an error, since a call with two results cannot also be given t.
func need[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func gather[T any](records iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		all = append(all, record)
	}
	return all, nil
}

func wantNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFailure(t testing.TB, err, kind error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want kind %q", err, kind)
	}
	wantPhrases(t, err.Error(), phrases...)
}

func wantPhrases(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q lacks %q", text, phrase)
		}
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
