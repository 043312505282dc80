package rancher_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

const apiToken = "token-abcde:s3cretpartoftheapitoken"

func mocked() (*rancher.Client, *httpmock.MockTransport) {
	transport := httpmock.NewMockTransport()
	return need(rancher.New(rancher.Config{
		URL: "https://rancher.example.com", Token: secret(apiToken),
		Transport: rackwright.Transport{HTTPClient: &http.Client{Transport: transport}, Retry: rackwright.Retry{Attempts: 1}},
	})), transport
}

func TestNewAcceptsPastedAddresses(t *testing.T) {
	for _, address := range []string{
		"https://r.example.com", ` "HTTPS://R.example.com/" `, "https://r.example.com/v3", "https://r.example.com/v3/clusters?x=1",
		"https://r.example.com/dashboard/c/local/explorer#events", "https://r.example.com/k8s/clusters/c-m-12345678",
	} {
		wantEqual(t, need(rancher.New(rancher.Config{URL: address, Token: secret(apiToken)})).URL(), "https://r.example.com")
	}
}

func TestNewNamesEveryProblem(t *testing.T) {
	_, err := rancher.New(rancher.Config{
		URL: "https//r.example.com", Token: secret("token-abcde"), Workspace: "Fleet Default", PollInterval: -1, TLS: rackwright.TLS{CACert: "ca.pem"},
	})
	wantFailure(t, err, rackwright.ErrInvalid, `did you mean "https://r.example.com"`, "only the access key", "Workspace", "PollInterval", "TLS.CACert")
	wantFailure(t, errorOf(rancher.New(rancher.Config{})), rackwright.ErrInvalid, "URL: the address is empty", "Token: is empty")
	wantFailure(t, errorOf(rancher.New(rancher.Config{URL: "https://r", Token: secret("a:b\nX-Other: c")})), rackwright.ErrInvalid, "line break")
}

func TestPastedTokensWork(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		for _, form := range []string{"%s\n", `"%s"`, "Bearer %s", "\ufeff 'bearer  %s'\r\n"} {
			config := w.server.ClientConfig()
			config.Token = secret(fmt.Sprintf(form, config.Token.Reveal()))
			wantNoError(w, errorOf(need(rancher.New(config)).Preflight(w.ctx)))
		}
	})
}

func TestEveryErrorShape(t *testing.T) {
	for _, c := range []struct {
		status     int
		body       string
		kind       error
		code, text string
	}{
		{409, `{"kind":"Status","reason":"AlreadyExists","message":"taken","code":409}`, rackwright.ErrConflict, "AlreadyExists", "taken"},
		{422, `{"type":"error","status":422,"code":"MissingRequired","fieldName":"name"}`, rackwright.ErrInvalid, "MissingRequired", "name: MissingRequired"},
		{404, `{"type":"error","status":404,"code":"NotFound","message":"no such"}`, rackwright.ErrNotFound, "NotFound", "no such"},
		{401, `{"type":"error","status":"401","message":"Unauthorized 401: must authenticate"}`, rackwright.ErrUnauthorized, "", "scoped to one cluster"},
		{503, `{"Code":{"Code":"ClusterUnavailable","Status":503},"Message":"down"}`, rackwright.ErrUnavailable, "ClusterUnavailable", "down"},
		{404, `{"Code":{"Code":"NotFound","Status":404},"Message":"no cluster"}`, rackwright.ErrUnavailable, "NotFound", "no cluster"},
		{404, "404 page not found", rackwright.ErrUnsupported, "", "check the address"},
		{404, `{"message":"no Route matched"}`, rackwright.ErrUnsupported, "", "check the address"},
		{400, "bad key s3cretpartoftheapitoken", rackwright.ErrInvalid, "", "bad key [redacted]"},
	} {
		client, transport := mocked()
		transport.RegisterNoResponder(httpmock.NewStringResponder(c.status, c.body))
		err := client.Do(t.Context(), rancher.Request{Path: "/v3/x"}, nil)
		wantFailure(t, err, c.kind, c.text)
		detail, _ := errors.AsType[*rackwright.Error](err)
		wantEqual(t, detail.Code, c.code)
	}
}

func TestAnotherServersReplyIsNeverAnEmptyResult(t *testing.T) {
	for _, body := range []string{"{}", "<html>login</html>"} {
		client, transport := mocked()
		transport.RegisterNoResponder(httpmock.NewStringResponder(200, body))
		for _, err := range []error{
			errorOf(client.Clusters.Get(t.Context(), "prod")),
			errorOf(gather(client.Clusters.List(t.Context(), rancher.ClusterFilter{}))),
			errorOf(gather(client.Tokens.List(t.Context()))),
			errorOf(client.Preflight(t.Context())),
		} {
			wantFailure(t, err, rackwright.ErrUnsupported)
		}
	}
}

func TestPagingLinksNeverLeaveTheServer(t *testing.T) {
	client, transport := mocked()
	const list = "https://rancher.example.com/v3/settings"
	transport.RegisterResponder("GET", list, httpmock.NewStringResponder(200,
		`{"data":[{"id":"a","default":"1"}],"pagination":{"next":"https://elsewhere.example/v3/settings?marker=b"}}`))
	transport.RegisterResponderWithQuery("GET", list, "marker=b", httpmock.NewStringResponder(200, `{"data":[{"id":"b","value":"2"}]}`))
	wantEqual(t, need(gather(client.Settings.List(t.Context()))), []rancher.Setting{{Name: "a", Value: "1", Default: "1"}, {Name: "b", Value: "2"}})

	transport.RegisterResponderWithQuery("GET", list, "marker=b", httpmock.NewStringResponder(200, `{"data":[],"pagination":{"next":"?marker=b"}}`))
	wantFailure(t, errorOf(gather(client.Settings.List(t.Context()))), rackwright.ErrUnsupported)
}

func TestDo(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		var setting struct{ Value string }
		request := rancher.Request{Method: "put", Path: "/v3/settings/agent-tls-mode", Body: map[string]string{"value": "system-store"}}
		wantNoError(w, w.client.Do(w.ctx, request, &setting))
		wantEqual(w, []string{setting.Value, w.server.Setting("agent-tls-mode")}, []string{"system-store", "system-store"})
		wantFailure(w, w.client.Do(w.ctx, rancher.Request{Path: "/ping"}, &setting), rackwright.ErrUnsupported, "*[]byte")
		wantFailure(w, w.client.Do(w.ctx, rancher.Request{Path: "https://elsewhere.example/"}, nil), rackwright.ErrInvalid)
	})
}

func TestNothingPrintsASecret(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		const proxy = "http://me:hunter2hunter2@proxy:3128"
		spec := rancher.ClusterSpec{Name: "prod", AgentEnv: []rancher.EnvVar{{Name: "HTTP_PROXY", Value: secret(proxy)}}, AdditionalManifest: secret("key: " + proxy)}
		w.server.Inject(ranchertest.Fault{Match: on("POST", "/clusters"), Status: 422, Body: "bad value " + proxy})
		echoed := errorOf(w.client.Clusters.Create(w.ctx, spec))
		cluster := need(w.client.Clusters.Create(w.ctx, spec))
		registration := need(w.client.Clusters.WaitRegistration(w.ctx, "prod", quietly))
		roster := need(w.client.Machines.Roster(w.ctx, "prod"))
		for _, value := range []any{echoed, cluster, registration, roster, w.client, w.client.Clusters, w.server, spec.Compare(rancher.Cluster{})} {
			encoded, _ := json.Marshal(value)
			text := fmt.Sprintf("%v %+v %#v %s", value, value, value, encoded)
			for _, hidden := range []string{"hunter2", registration.Token.Reveal(), w.server.ClientConfig().Token.Reveal()} {
				if strings.Contains(text, hidden) {
					w.Errorf("%T prints a secret", value)
				}
			}
		}
	})
}

func TestTokens(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		token := need(w.client.Tokens.Create(w.ctx, rancher.TokenSpec{Description: "ci", TTL: time.Hour}))
		wantEqual(w, time.Until(token.ExpiresAt), time.Hour)
		wantEqual(w, len(need(gather(w.client.Tokens.List(w.ctx)))), 2)
		wantFailure(w, w.client.Tokens.Delete(w.ctx, token.Secret.Reveal()), rackwright.ErrInvalid, "before the colon")
		wantNoError(w, w.client.Tokens.Delete(w.ctx, token.Name))
		wantFailure(w, w.client.Tokens.Delete(w.ctx, token.Name), rackwright.ErrNotFound)
		wantFailure(w, errorOf(w.client.Tokens.Create(w.ctx, rancher.TokenSpec{TTL: 3600})), rackwright.ErrInvalid, "under a second")
	})
}
