package pipeline_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/pipeline"
)

func sayOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

func newClient(t *testing.T, base string, config pipeline.Config) *pipeline.Client {
	t.Helper()
	var err error
	if config.Base, err = url.Parse(base); err != nil {
		t.Fatal(err)
	}
	client, err := pipeline.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func inMemory(t *testing.T, handler http.HandlerFunc, config pipeline.Config) (*pipeline.Client, *fake.Server) {
	t.Helper()
	server := fake.NewServer(handler, nil)
	t.Cleanup(server.Close)
	config.Transport.HTTPClient = &http.Client{Transport: server}
	return newClient(t, "http://server.invalid", config), server
}

func TestRetryRule(t *testing.T) {
	unknown := rackwright.ErrOutcomeUnknown
	for name, test := range map[string]struct {
		fault             fake.Fault
		readErr, writeErr error
	}{
		"refused":              {fault: fake.Fault{Refuse: true}},
		"429":                  {fault: fake.Fault{Status: 429}},
		"503 with Retry-After": {fault: fake.Fault{Status: 503, RetryAfter: time.Second}},
		"503":                  {fault: fake.Fault{Status: 503}, writeErr: unknown},
		"502":                  {fault: fake.Fault{Status: 502}, writeErr: unknown},
		"reply lost":           {fault: fake.Fault{LoseReply: true}, writeErr: unknown},
		"silence":              {fault: fake.Fault{Delay: time.Hour}, writeErr: unknown},
		"409":                  {fake.Fault{Status: 409}, rackwright.ErrConflict, rackwright.ErrConflict},
		"401":                  {fake.Fault{Status: 401}, rackwright.ErrUnauthorized, rackwright.ErrUnauthorized},
	} {
		for method, want := range map[string]error{http.MethodGet: test.readErr, http.MethodPost: test.writeErr} {
			t.Run(name+" "+method, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					client, server := inMemory(t, sayOK, pipeline.Config{})
					server.Inject(test.fault)
					_, err := client.Do(t.Context(), pipeline.Request{Method: method, Path: "/x"})
					wantSent := 1
					if want == nil {
						wantSent = 2
					}
					if sent := len(server.Requests()); !errors.Is(err, want) || sent != wantSent {
						t.Errorf("got %v after %d requests, want %v after %d", err, sent, want, wantSent)
					}
				})
			})
		}
	}
}

func TestRetriesHonourRetryAfterAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := inMemory(t, sayOK, pipeline.Config{})
		server.Inject(fake.Fault{Status: 503, Body: "no rack", RetryAfter: 10 * time.Second, Times: -1})
		began := time.Now()
		_, err := client.Do(t.Context(), pipeline.Request{Method: http.MethodPost, Path: "/x"})
		if !errors.Is(err, rackwright.ErrUnavailable) || !strings.Contains(err.Error(), "no rack") {
			t.Errorf("got %v", err)
		}
		if sent, took := len(server.Requests()), time.Since(began); sent != 5 || took < 40*time.Second {
			t.Errorf("%d requests in %v", sent, took)
		}
	})
}

func TestCancelledWriteIsUnknownOnlyOnceSent(t *testing.T) {
	client, server := inMemory(t, sayOK, pipeline.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	server.Inject(fake.Fault{Before: cancel})
	for _, wantUnknown := range []bool{true, false} {
		_, err := client.Do(ctx, pipeline.Request{Method: http.MethodPost, Path: "/x"})
		if !errors.Is(err, context.Canceled) || errors.Is(err, rackwright.ErrOutcomeUnknown) != wantUnknown {
			t.Errorf("got %v; want unknown = %t", err, wantUnknown)
		}
	}
}

func TestRepeatableWriteThatMayHaveLandedIsNeverUnavailable(t *testing.T) {
	lost, broken, down := fake.Fault{LoseReply: true}, fake.Fault{Status: http.StatusBadGateway}, fake.Fault{Refuse: true, Times: -1}
	for name, test := range map[string]struct {
		request pipeline.Request
		faults  []fake.Fault
		want    error
	}{
		"lost, then answered": {pipeline.Request{Repeatable: true}, []fake.Fault{lost, broken}, nil},
		"lost, then refused":  {pipeline.Request{Repeatable: true}, []fake.Fault{lost, {Status: http.StatusConflict}}, rackwright.ErrConflict},
		"lost, then down":     {pipeline.Request{Repeatable: true}, []fake.Fault{lost, down}, rackwright.ErrOutcomeUnknown},
		"502, then down":      {pipeline.Request{Repeatable: true}, []fake.Fault{broken, down}, rackwright.ErrOutcomeUnknown},
		"never sent":          {pipeline.Request{Repeatable: true}, []fake.Fault{down}, rackwright.ErrUnavailable},
		"harmless":            {pipeline.Request{Harmless: true}, []fake.Fault{lost, broken, down}, rackwright.ErrUnavailable},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, server := inMemory(t, sayOK, pipeline.Config{})
			for _, fault := range test.faults {
				server.Inject(fault)
			}
			test.request.Method, test.request.Path = http.MethodPut, "/x"
			if _, err := client.Do(t.Context(), test.request); !errors.Is(err, test.want) {
				t.Errorf("%s: got %v, want %v", name, err, test.want)
			}
		})
	}
}

func TestSecretsStayOutOfErrorsAndLogs(t *testing.T) {
	var log bytes.Buffer
	token := rackwright.NewSecret("token-hunter2")
	client, _ := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		http.Error(w, "rejected "+r.Header.Get("Authorization")+" and "+string(body), http.StatusBadRequest)
	}, pipeline.Config{
		Authorize: pipeline.Bearer(token), Secrets: []rackwright.Secret{token},
		Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	_, err := client.Do(t.Context(), pipeline.Request{
		Method: http.MethodPost, Path: "/x", Body: []byte("data-hunter2"), Secrets: []string{"data-hunter2"},
	})
	for _, text := range []string{err.Error(), log.String()} {
		if !strings.Contains(text, "rejected Bearer [redacted] and [redacted]") || strings.Contains(text, "hunter2") {
			t.Errorf("got %s", text)
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	client, server := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://other.invalid/x?key=hunter2", http.StatusTemporaryRedirect)
	}, pipeline.Config{})
	_, err := client.Do(t.Context(), pipeline.Request{Method: http.MethodGet, Path: "/x"})
	if len(server.Requests()) != 1 || !strings.Contains(err.Error(), "https://other.invalid/x)") {
		t.Errorf("got %v after %d requests", err, len(server.Requests()))
	}
}

func TestNamesCannotEscapeTheirPath(t *testing.T) {
	client, server := inMemory(t, sayOK, pipeline.Config{})
	for _, name := range []string{"", ".", ".."} {
		_, err := client.Do(t.Context(), pipeline.Request{Method: http.MethodDelete, Path: pipeline.Path("machines", name, "")})
		if !errors.Is(err, rackwright.ErrInvalid) || len(server.Requests()) > 0 {
			t.Errorf("name %q gave %v", name, err)
		}
	}
	if got := pipeline.Path("tags", "a/b?c#d", ""); got != "/tags/a%2Fb%3Fc%23d/" {
		t.Errorf("got %s", got)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessReplyMeetsTheLimit(t *testing.T) {
	transport := pipeline.RoundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(endless{})}, nil
	})
	client := newClient(t, "http://server.invalid", pipeline.Config{
		Transport: rackwright.Transport{HTTPClient: &http.Client{Transport: transport}, MaxReplyBytes: 1 << 20},
	})
	_, err := client.Do(t.Context(), pipeline.Request{Method: http.MethodGet, Path: "/x"})
	if !errors.Is(err, rackwright.ErrUnsupported) || !strings.Contains(err.Error(), "MaxReplyBytes") {
		t.Errorf("got %v", err)
	}
}

func TestStreamBoundsSilenceButNotASlowReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := pipeline.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			body, server := io.Pipe()
			context.AfterFunc(r.Context(), func() { server.CloseWithError(r.Context().Err()) })
			go func() { _, _ = server.Write([]byte("ab")) }()
			return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
		})
		client := newClient(t, "http://server.invalid", pipeline.Config{
			Transport: rackwright.Transport{HTTPClient: &http.Client{Transport: transport}},
		})
		reply, err := client.Stream(t.Context(), pipeline.Request{Method: http.MethodGet, Path: "/x"})
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Stream.Close()
		for _, want := range []error{nil, nil, rackwright.ErrUnavailable} {
			time.Sleep(time.Hour)
			if _, err := reply.Stream.Read(make([]byte, 1)); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
	})
}

func TestSharedReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := inMemory(t, sayOK, pipeline.Config{})
		server.Inject(fake.Fault{Delay: time.Second, Times: -1})
		var readers sync.WaitGroup
		for range 200 {
			readers.Go(func() {
				reply, err := client.Do(t.Context(), pipeline.Request{Method: http.MethodGet, Path: "/x", Shared: true})
				if err != nil || string(reply.Body) != "ok" {
					t.Errorf("got %v, %v", reply, err)
				}
			})
		}
		readers.Wait()
		if sent := len(server.Requests()); sent > 2 {
			t.Errorf("%d requests, want at most 2", sent)
		}
	})
}
