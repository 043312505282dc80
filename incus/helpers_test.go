package incus_test

import (
	"errors"
	"iter"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jarcoal/httpmock"
	"go.uber.org/goleak"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var busybox = incus.ImageSource{Alias: "busybox"}

func connect(t *testing.T, config incus.Config) *incus.Client {
	t.Helper()
	client, err := incus.New(config)
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func newFake(t *testing.T, config incustest.Config) *incustest.Server {
	server := incustest.NewServer(config)
	t.Cleanup(server.Close)
	return server
}

func inBubble(t *testing.T, config incustest.Config, test func(*testing.T, *incustest.Server, *incus.Client)) {
	config.InMemory = true
	synctest.Test(t, func(t *testing.T) {
		server := newFake(t, config)
		test(t, server, connect(t, server.ClientConfig()))
	})
}

// mocked returns a client whose replies are scripted.
func mocked(t *testing.T) (*incus.Client, *httpmock.MockTransport) {
	mock := httpmock.NewMockTransport()
	return connect(t, incus.Config{URL: "https://incus.test", PollInterval: time.Millisecond, Transport: rackwright.Transport{
		HTTPClient: &http.Client{Transport: mock}, MaxReplyBytes: 4096,
		Retry: rackwright.Retry{MinWait: time.Microsecond, MaxWait: time.Microsecond},
	}}), mock
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must ends the test with a stack trace if a call that only prepares it fails.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func collect[T any](records iter.Seq2[T, error]) (all []T, _ error) {
	for record, err := range records {
		if err != nil {
			return all, err
		}
		all = append(all, record)
	}
	return all, nil
}

func wantKind(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if detail, ok := errors.AsType[*rackwright.Error](err); !ok || !errors.Is(detail, kind) {
		t.Fatalf("got %v, want kind %q", err, kind)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q is not in: %v", text, err)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func pairs(settings ...string) map[string]string {
	config := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		config[key] = value
	}
	return config
}
