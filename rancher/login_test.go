package rancher_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/sweep"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

var firstLogin = rancher.FirstLoginOptions{BootstrapPassword: secret("bootstrap-password"), Password: secret("the-lasting-password")}

func freshInstall() ranchertest.Config {
	return ranchertest.Config{BootstrapPassword: firstLogin.BootstrapPassword}
}

func TestFirstLoginInBothFormsAndAgain(t *testing.T) {
	for _, version := range []string{"v2.9.12", "v2.13.8", "v2.15.0"} {
		config := freshInstall()
		config.Version, config.Stopped, config.StepTime = version, true, 50*time.Millisecond
		inWorld(t, config, func(w *world) {
			time.AfterFunc(time.Second, w.server.Start)
			options, reasons := firstLogin, ""
			options.Progress = func(pending string) { reasons += pending }
			clientConfig := w.server.ClientConfig()
			clientConfig.URL = "https://203.0.113.7"
			login := need(rancher.FirstLogin(w.ctx, clientConfig, options))
			wantPhrases(w, reasons, "HTTP 503", "may still be starting")
			wantEqual(w, []any{login.Minted, w.server.Password(), len(w.server.Tokens())}, []any{true, options.Password, 1})
			wantEqual(w, need(login.Client.Preflight(w.ctx)).ServerURL, "https://203.0.113.7")

			w.server.ClearRequests()
			clientConfig.Token = login.Token
			again := need(rancher.FirstLogin(w.ctx, clientConfig, options))
			wantEqual(w, []any{again.Minted, again.Token, again.ServerURL, len(w.writes())}, []any{false, login.Token, login.ServerURL, 0})

			clientConfig.Token = secret(apiToken) // revoked or expired
			wantEqual(w, need(rancher.FirstLogin(w.ctx, clientConfig, options)).Minted, true)
			wantEqual(w, len(w.server.Tokens()), 2)
		})
	}
}

func TestFirstLoginLeaksNoToken(t *testing.T) {
	for _, version := range []string{"v2.9.12", "v2.15.0"} {
		t.Run(version, func(t *testing.T) {
			sweep.Run(t, sweep.Scenario{Timeout: 2 * time.Second, Setup: func(t *testing.T) sweep.World {
				config := freshInstall()
				config.InMemory, config.Version = true, version
				server := ranchertest.NewServer(config)
				t.Cleanup(server.Close)
				clientConfig := server.ClientConfig()
				return sweep.World{
					Systems: map[string]sweep.System{"rancher": server},
					Run: func(ctx context.Context) error {
						login, err := rancher.FirstLogin(ctx, clientConfig, firstLogin)
						clientConfig.Token = cmp.Or(login.Token, clientConfig.Token)
						return err
					},
					State: func() []string {
						apiTokens := slices.DeleteFunc(server.Tokens(), func(t ranchertest.Token) bool { return t.Session })
						return []string{server.Password().Reveal(), server.Setting("server-url"), fmt.Sprint(len(apiTokens), " API tokens")}
					},
				}
			}})
		})
	}
}

func TestFirstLoginRefusals(t *testing.T) {
	inWorld(t, freshInstall(), func(w *world) {
		config := w.server.ClientConfig()
		_, err := rancher.FirstLogin(w.ctx, config, rancher.FirstLoginOptions{Password: secret("short"), ServerURL: "http://x", CAChecksum: "abc"})
		wantFailure(w, err, rackwright.ErrInvalid, "12 characters", `did you mean "https://x"`, "64 hex digits", "would be ignored")
		wantEqual(w, w.server.Requests(), nil)

		wrong := firstLogin
		wrong.BootstrapPassword = secret("not-the-bootstrap-password")
		wantFailure(w, errorOf(rancher.FirstLogin(w.ctx, config, wrong)), rackwright.ErrUnauthorized, "neither")

		w.server.Inject(ranchertest.Fault{Match: on("POST", "/v3/users"), Status: 422, Body: "too weak: " + firstLogin.Password.Reveal()})
		wantFailure(w, errorOf(rancher.FirstLogin(w.ctx, config, firstLogin)), rackwright.ErrInvalid, "too weak: [redacted]")

		w.server.FixSetting("server-url", "https://earlier")
		moved := firstLogin
		moved.ServerURL = "https://later"
		wantFailure(w, errorOf(rancher.FirstLogin(w.ctx, config, moved)), rackwright.ErrConflict, "https://earlier")
		wantEqual(w, w.server.Tokens(), nil)
		wantEqual(w, need(rancher.FirstLogin(w.ctx, config, firstLogin)).ServerURL, "https://earlier")

		// Once the password has been changed, a wrong one is not put down to start-up.
		w.server.ClearRequests()
		wrong.Password = secret("not-the-lasting-password")
		wantFailure(w, errorOf(rancher.FirstLogin(w.ctx, config, wrong)), rackwright.ErrUnauthorized)
		wantEqual(w, len(w.writes()), 2)
	})
}

func TestFirstLoginTrustsOnlyAsItIsTold(t *testing.T) {
	server := ranchertest.NewServer(freshInstall())
	defer server.Close()
	config := rancher.Config{URL: server.URL, PollInterval: time.Microsecond}
	tofu, pinned := firstLogin, firstLogin
	tofu.TrustOnFirstUse, pinned.CAChecksum = true, strings.Repeat("0", 64)

	wantFailure(t, errorOf(rancher.FirstLogin(t.Context(), config, firstLogin)), rackwright.ErrInvalid, "certificate is not trusted")
	wantFailure(t, errorOf(rancher.FirstLogin(t.Context(), config, pinned)), rackwright.ErrInvalid, "no password was sent")
	_, otherCA := fake.NewCertificate("127.0.0.1")
	stored := config
	stored.TLS.CACert = otherCA
	wantFailure(t, errorOf(rancher.FirstLogin(t.Context(), stored, tofu)), rackwright.ErrInvalid, "certificate is not trusted")
	server.SetSetting("cacerts", otherCA)
	wantFailure(t, errorOf(rancher.FirstLogin(t.Context(), config, tofu)), rackwright.ErrInvalid, "certificate is not trusted")
	for _, request := range server.Requests() {
		if request.Path != "/ping" && request.Path != "/cacerts" {
			t.Errorf("%s went to a server that was not trusted", request)
		}
	}

	server.SetSetting("cacerts", server.CACert())
	pinned.CAChecksum = fmt.Sprintf("%X", sha256.Sum256([]byte(server.CACert())))
	for _, options := range []rancher.FirstLoginOptions{pinned, tofu} {
		login := need(rancher.FirstLogin(t.Context(), config, options))
		wantEqual(t, login.CACert, server.CACert())
		wantNoError(t, errorOf(login.Client.Preflight(t.Context())))
		wantNoError(t, login.Client.Close())
	}
}
