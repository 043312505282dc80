package maas_test

import (
	"bytes"
	"encoding/base64"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

const mockAPI = "http://maas.test/MAAS/api/2.0/"

func mocked(adjust ...func(*maas.Config)) (*maas.Client, *httpmock.MockTransport) {
	mock := httpmock.NewMockTransport()
	config := maas.Config{URL: "http://maas.test/MAAS", APIKey: rackwright.NewSecret(testKey), PollInterval: time.Millisecond, Transport: rackwright.Transport{
		HTTPClient: &http.Client{Transport: mock}, Retry: rackwright.Retry{Attempts: 3, MinWait: time.Microsecond, MaxWait: time.Microsecond},
	}}
	for _, change := range adjust {
		change(&config)
	}
	return must(maas.New(config)), mock
}

func TestHTTPMockWorksOnTheDefaultTransport(t *testing.T) {
	client := must(maas.New(maas.Config{URL: "http://maas.test/MAAS", APIKey: rackwright.NewSecret(testKey)}))
	httpmock.Activate(t)
	httpmock.RegisterResponder("GET", mockAPI+"machines/abc123/", httpmock.NewStringResponder(200, `{"system_id":"abc123","status":99,"is_dpu":true}`))
	equal(t, must(client.Machines.Get(t.Context(), "abc123")).Status, 99)
}

func TestEachAttemptIsSignedAfresh(t *testing.T) {
	client, mock := mocked()
	nonces := map[string]bool{}
	mock.RegisterResponder("POST", mockAPI+"machines/abc123/?op=release", func(r *http.Request) (*http.Response, error) {
		header := r.Header.Get("Authorization")
		for _, part := range []string{`oauth_signature_method="PLAINTEXT"`, `oauth_signature="%26tokensecret"`, `oauth_token="tokenkey"`, `oauth_consumer_key="consumerkey"`} {
			if !strings.Contains(header, part) {
				t.Errorf("the header lacks %s", part)
			}
		}
		equal(t, r.Header.Get("Content-Type")+" "+string(must(io.ReadAll(r.Body))), "application/x-www-form-urlencoded comment=a%26b%3Dc")
		nonces[regexp.MustCompile(`oauth_nonce="[0-9a-f]+"`).FindString(header)] = true
		return recorded([]int{66, 147, 70}[len(nonces)-1]).reply(), nil
	})
	wantError(t, errOf(client.Machines.Release(t.Context(), "abc123", maas.ReleaseOptions{Comment: "a&b=c"})), nil)
	equal(t, len(nonces), 3)
}

func TestWhichWritesAreResent(t *testing.T) {
	for name, c := range map[string]struct {
		reply    httpmock.Responder
		kind     error
		attempts int
	}{
		"power action running": {httpmock.NewStringResponder(503, recorded(65).text()).Then(httpmock.NewStringResponder(200, `{"system_id":"a"}`)), nil, 2},
		"wrong state":          {httpmock.NewStringResponder(409, "Can't deploy"), rackwright.ErrConflict, 1},
		"no address left":      {httpmock.NewStringResponder(503, "a: Unable to allocate static IP due to address exhaustion."), rackwright.ErrConflict, 1},
		"proxy's 503":          {httpmock.NewStringResponder(503, "upstream reset"), rackwright.ErrOutcomeUnknown, 1},
		"rack timeout":         {httpmock.NewStringResponder(504, ""), rackwright.ErrOutcomeUnknown, 1},
		"server error":         {httpmock.NewStringResponder(500, "oops"), rackwright.ErrOutcomeUnknown, 1},
		"lost reply":           {httpmock.NewErrorResponder(io.ErrUnexpectedEOF), rackwright.ErrOutcomeUnknown, 1},
		"replayed by a proxy":  {httpmock.NewStringResponder(401, recorded(136).text()), rackwright.ErrOutcomeUnknown, 1},
		"not a machine":        {httpmock.NewStringResponder(200, "{}"), rackwright.ErrOutcomeUnknown, 1},
		"proxy's 404":          {httpmock.NewStringResponder(404, "404 page not found"), rackwright.ErrInvalid, 1},
		"redirect to TLS":      {httpmock.NewStringResponder(301, "").HeaderSet(http.Header{"Location": {"https://maas.test:5443/MAAS/"}}), rackwright.ErrInvalid, 1},
	} {
		t.Run(name, func(t *testing.T) {
			client, mock := mocked()
			mock.RegisterNoResponder(c.reply)
			wantError(t, errOf(client.Machines.Deploy(t.Context(), "a", maas.DeployOptions{})), c.kind)
			equal(t, mock.GetTotalCallCount(), c.attempts)
		})
	}
}

func TestEchoedSecretsStayOutOfErrorsAndLogs(t *testing.T) {
	const userData = "#!/bin/sh\njoin --token k3v9-w0rker-r3gistration-t0ken\n"
	var log bytes.Buffer
	client, mock := mocked(func(c *maas.Config) {
		c.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	mock.RegisterNoResponder(func(r *http.Request) (*http.Response, error) {
		return httpmock.NewStringResponse(400, "echo "+r.Header.Get("Authorization")+string(must(io.ReadAll(r.Body)))), nil
	})
	deployErr := errOf(client.Machines.Deploy(t.Context(), "a", maas.DeployOptions{UserData: rackwright.NewSecret(userData)}))
	updateErr := errOf(client.Machines.Update(t.Context(), "a", maas.MachineChange{Power: maas.AMTPower{Address: "bmc", Password: rackwright.NewSecret("hunter2!")}}))
	wantError(t, deployErr, rackwright.ErrInvalid, "echo OAuth")
	text := deployErr.Error() + updateErr.Error() + log.String()
	for _, secret := range []string{"tokensecret", "tokenkey", "hunter2", base64.StdEncoding.EncodeToString([]byte(userData))[8:32]} {
		if strings.Contains(text, secret) {
			t.Errorf("%q is in %s", secret, text)
		}
	}
}

func TestStreamedListFaults(t *testing.T) {
	const record = `{"system_id":"a"},`
	text := strings.NewReader
	for name, c := range map[string]struct {
		body     io.Reader
		machines int
		kind     error
		want     string
	}{
		"long list of small records": {text("[" + strings.Repeat(record, 999) + "{}]"), 1000, nil, ""},
		"firmware text not in UTF-8": {text("[{\"hostname\":\"\xff\"}]"), 1, nil, ""},
		"endless record":             {io.MultiReader(text("["+record+`{"fqdn":"`), endless('x')), 1, rackwright.ErrUnsupported, "MaxReplyBytes"},
		"endless space":              {io.MultiReader(text("["), endless(' ')), 0, rackwright.ErrUnsupported, "MaxReplyBytes"},
		"cut between records":        {text("[" + record), 1, rackwright.ErrUnavailable, "broke off"},
		"cut after a record":         {text("[{}"), 1, rackwright.ErrUnavailable, "broke off"},
		"connection reset":           {io.MultiReader(text("["+record), iotest.ErrReader(io.ErrClosedPipe)), 1, rackwright.ErrUnavailable, "closed pipe"},
		"not a list":                 {text("{}"), 0, rackwright.ErrUnsupported, "not a list"},
		"wrong type":                 {text(`[{"memory":"much"}]`), 0, rackwright.ErrUnsupported, "memory"},
	} {
		t.Run(name, func(t *testing.T) {
			client, mock := mocked(func(c *maas.Config) { c.Transport.MaxReplyBytes = 1000 })
			mock.RegisterNoResponder(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(c.body)}, nil
			})
			machines, err := all(client.Machines.List(t.Context(), maas.MachineFilter{}))
			equal(t, len(machines), c.machines)
			if wantError(t, err, c.kind); err != nil {
				wantError(t, err, c.kind, c.want)
			}
		})
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestWebUIIsNotAnEmptyList(t *testing.T) {
	client := clientOn(func(*http.Request) *http.Response { return recorded(143).reply() })
	wantError(t, errOf(all(client.Machines.List(t.Context(), maas.MachineFilter{}))), rackwright.ErrInvalid, "web page")
}

func TestDoPutsParametersWhereMAASReadsThem(t *testing.T) {
	client, mock := mocked()
	mock.RegisterNoResponder(func(r *http.Request) (*http.Response, error) {
		_ = r.ParseForm()
		return httpmock.NewStringResponse(200, r.Method+" "+r.URL.RequestURI()+" "+r.PostForm.Encode()), nil
	})
	params := url.Values{"name": {"a", "b"}}
	for method, want := range map[string]string{
		"":     "GET /MAAS/api/2.0/spaces/?name=a&name=b&op=x ",
		"post": "POST /MAAS/api/2.0/spaces/?op=x name=a&name=b",
	} {
		var body []byte
		wantError(t, client.Do(t.Context(), maas.Request{Method: method, Path: "/spaces", Op: "x", Params: params}, &body), nil)
		equal(t, string(body), want)
	}
	equal(t, len(params), 1)
	secrets := map[string]rackwright.Secret{"password": rackwright.NewSecret("hunter2")}
	wantError(t, client.Do(t.Context(), maas.Request{Path: "users", SecretParams: secrets}, nil), rackwright.ErrInvalid, "POST")
	wantError(t, client.Do(t.Context(), maas.Request{Method: "POST", Path: "machines/?op=allocate&name=a"}, nil), rackwright.ErrInvalid, "no query")
}

func TestIDsStayInTheirSegment(t *testing.T) {
	client, mock := mocked()
	mock.RegisterNoResponder(func(r *http.Request) (*http.Response, error) {
		equal(t, r.URL.RequestURI(), "/MAAS/api/2.0/machines/a%2F..%2Fb%3Fop=x/")
		return httpmock.NewStringResponse(204, ""), nil
	})
	wantError(t, client.Machines.Delete(t.Context(), "a/../b?op=x"), nil)
	wantError(t, client.Machines.Delete(t.Context(), ""), rackwright.ErrInvalid, "empty")
	wantError(t, client.Machines.Delete(t.Context(), ".."), rackwright.ErrInvalid)
	equal(t, mock.GetTotalCallCount(), 1)
}
