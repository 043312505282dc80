package rancher_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

func TestPreflight(t *testing.T) {
	inEachWorld(t, func(w *world) {
		info := need(w.client.Preflight(w.ctx))
		var served []byte
		wantNoError(w, w.client.Do(w.ctx, rancher.Request{Path: "/cacerts"}, &served))
		wantEqual(w, info.CAChecksum, fmt.Sprintf("%x", sha256.Sum256(served)))
		wantEqual(w, []any{info.ServerURL, info.StrictTLS, len(w.writes())}, []any{w.server.URL, true, 0})

		w.server.SetSetting("server-url", "")
		w.server.SetSetting("cacerts", "")
		wantFailure(w, errorOf(w.client.Preflight(w.ctx)), rackwright.ErrInvalid, "server-url: is not set", `set it to "system-store"`)
		w.server.SetSetting("server-url", "http://rancher.test")
		w.server.SetSetting("cacerts", "junk")
		wantFailure(w, errorOf(w.client.Preflight(w.ctx)), rackwright.ErrInvalid, `did you mean "https://rancher.test"`, "no PEM certificate")

		listed := need(gather(w.client.Settings.List(w.ctx)))
		wantEqual(w, slices.Contains(listed, rancher.Setting{Name: "agent-tls-mode", Value: "strict", Default: "strict"}), true)

		config := w.server.ClientConfig()
		config.Token = secret(apiToken)
		wantFailure(w, errorOf(need(rancher.New(config)).Preflight(w.ctx)), rackwright.ErrUnauthorized)
	})
}

func TestRegistrationComesInStages(t *testing.T) {
	inWorld(t, ranchertest.Config{StepTime: time.Second, NonAdmin: true}, func(w *world) {
		need(w.client.Clusters.Create(w.ctx, rancher.ClusterSpec{Name: "prod"}))
		var stages []string
		registration := need(w.client.Clusters.WaitRegistration(w.ctx, "prod", rancher.WaitOptions{Progress: func(p string) { stages = append(stages, p) }}))
		wantEqual(w, stages, []string{
			"Rancher has not given the cluster an ID yet", "Rancher has not created the registration token yet", "Rancher has not filled in the registration token yet",
		})
		wantEqual(w, registration.Token, w.server.RegistrationToken("prod"))
		wantEqual(w, registration.ExpiresAt.IsZero(), false)

		w.server.RotateRegistrationToken("prod")
		wantEqual(w, need(w.client.Clusters.WaitRegistration(w.ctx, "prod", quietly)).Token, w.server.RegistrationToken("prod"))
	})
}

func TestRegistrationNeverHoldsThePlaceholder(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		id := w.server.AddCluster(ranchertest.ClusterSpec{Name: "prod"}).ID
		body := `{"data":[{"name":"default-token","clusterId":"` + id + `","token":"","nodeCommand":" curl x | sh -s - --token {token}"}]}`
		w.server.Inject(ranchertest.Fault{Match: on("GET", "registrationtokens"), Status: 200, Body: body, Times: 3})
		wantEqual(w, need(w.client.Clusters.WaitRegistration(w.ctx, "prod", quietly)).Token, w.server.RegistrationToken("prod"))
	})
}

func TestRegistrationAfterALateServerURL(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		w.server.SetSetting("server-url", "")
		w.seed()
		wantFailure(w, errorOf(w.client.Clusters.WaitRegistration(w.ctx, "prod", quietly)), rackwright.ErrInvalid, "server-url")
		need(w.client.Settings.Update(w.ctx, "server-url", w.server.URL))
		need(w.client.Machines.WaitReady(w.ctx, "prod", w.join("a", rancher.AllRoles), quietly))

		w.server.FixSetting("server-url", w.server.URL)
		wantFailure(w, errorOf(w.client.Settings.Update(w.ctx, "server-url", "https://other")), rackwright.ErrConflict, "environment")
	})
}

func TestRegistrationNeedsALiveCustomCluster(t *testing.T) {
	inWorld(t, ranchertest.Config{StepTime: time.Second}, func(w *world) {
		w.server.AddCluster(ranchertest.ClusterSpec{Name: "eks", Imported: true})
		wantFailure(w, errorOf(w.client.Clusters.WaitRegistration(w.ctx, "eks", quietly)), rackwright.ErrConflict, "custom cluster")
		wantFailure(w, errorOf(w.client.Clusters.WaitRegistration(w.ctx, "prod", quietly)), rackwright.ErrNotFound)
		w.seed()
		wantNoError(w, w.client.Clusters.Delete(w.ctx, "prod", rancher.DeleteClusterOptions{}))
		wantFailure(w, errorOf(w.client.Clusters.WaitRegistration(w.ctx, "prod", quietly)), rackwright.ErrConflict, "being deleted")
	})
}
