package juju_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"testing"
	"testing/synctest"

	gocmp "github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/internal/schema"
	"github.com/rackwright/rackwright/juju/jujutest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var versions = []string{jujutest.Version36, jujutest.Version40}

// world is a fake, and a client of it.
type world struct {
	*testing.T
	ctx    context.Context
	server *jujutest.Server
	client *juju.Client
}

// start holds every frame to the schemas, unless config has its own observer.
func start(t *testing.T, config jujutest.Config, tune ...func(*juju.Config)) world {
	t.Helper()
	if config.OnExchange == nil {
		config.OnExchange = schema.Watch(t, cmp.Or(config.Version, jujutest.Version36))
	}
	server := jujutest.NewServer(config)
	t.Cleanup(server.Close)
	return connect(t, server, tune...)
}

func connect(t *testing.T, server *jujutest.Server, tune ...func(*juju.Config)) world {
	t.Helper()
	config := server.ClientConfig()
	for _, change := range tune {
		change(&config)
	}
	client := must(juju.New(config))
	t.Cleanup(func() { _ = client.Close() })
	return world{t, t.Context(), server, client}
}

// unchecked is for tests whose frames are odd on purpose.
func unchecked(_, _ []byte) {}

func inBubble(t *testing.T, config jujutest.Config, test func(world), tune ...func(*juju.Config)) {
	t.Helper()
	config.InMemory = true
	synctest.Test(t, func(t *testing.T) { test(start(t, config, tune...)) })
}

func onBothVersions(t *testing.T, test func(world)) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { inBubble(t, jujutest.Config{Version: version}, test) })
	}
}

func (w world) model(modelType juju.ModelType) *juju.ModelClient {
	return must(w.client.Models.Open(w.ctx, w.server.AddModel("test", modelType)))
}

func (w world) deploy(model *juju.ModelClient, spec juju.ApplicationSpec) juju.Deployment {
	return must(model.Applications.Deploy(w.ctx, spec, juju.DeployOptions{}))
}

func (w world) count(method string) (n int) {
	for _, request := range w.server.Requests() {
		if request.Method == method {
			n++
		}
	}
	return n
}

// answer has a method always return the given JSON.
func (w world) answer(facade, method, response string) {
	w.server.Handle(facade, method, func(context.Context, json.RawMessage) (any, error) { return json.RawMessage(response), nil })
}

func (w world) refuse(facade, method string, err error) {
	w.server.Handle(facade, method, func(context.Context, json.RawMessage) (any, error) { return nil, err })
}

func method(name string) func(jujutest.Request) bool {
	return func(r jujutest.Request) bool { return r.Method == name }
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func collect[T any](items iter.Seq2[T, error]) (all []T) {
	for item, err := range items {
		all = append(all, must(item, err))
	}
	return all
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// fails checks an error's kind and type, and that its text has all the parts.
func fails(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	_, detailed := errors.AsType[*rackwright.Error](err)
	_, waited := errors.AsType[*rackwright.WaitError](err)
	if !errors.Is(err, kind) || !detailed && !waited {
		t.Fatalf("got %v (%T), want %v", err, err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}
