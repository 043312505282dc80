package workflow_test

import (
	"context"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/workflow"
)

func (w *incusWorld) project(t *testing.T, name string, config ...string) *incus.Client {
	client := w.client(t)
	_, err := client.Projects.Create(t.Context(), incus.ProjectSpec{Name: name, Config: incusConfig(config...)})
	incusOK(t, err)
	t.Cleanup(func() { _ = client.Projects.Delete(context.Background(), name) })
	return client.WithProject(name)
}

func bridgeThroughProject(t *testing.T, w *incusWorld) {
	client, bridge := w.project(t, "forge2", "features.networks=false"), w.bridge(t, "forge2_default")
	_, err := workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{})
	incusOK(t, err)
	incusOK(t, client.Projects.Delete(t.Context(), "forge2"))
	// The bridge outlives the project, so a read through a project that cannot see it is not "gone".
	for _, blind := range []*incus.Client{client, w.project(t, "own", "features.networks=true")} {
		_, err = workflow.ReadClusterBridge(t.Context(), blind, bridge)
		incusWantError(t, err, rackwright.ErrInvalid, "default project")
	}
	_, err = workflow.ReadClusterBridge(t.Context(), w.project(t, "fenced", "restricted=true", "restricted.networks.access=x1, x2"), bridge)
	incusWantError(t, err, rackwright.ErrForbidden, "restricted.networks.access")
	w.wantHealth(t, bridge, workflow.Healthy)
}

func bridgeOverHTTPS(t *testing.T, w *incusWorld) {
	w.project(t, "team", "restricted=true")
	for name, projects := range map[string][]string{"admin": nil, "restricted": {"team", "default"}, "outsider": {"team"}} {
		t.Run(name, func(t *testing.T) {
			issued, err := w.client(t).Certificates.CreateToken(t.Context(), incus.TrustTokenSpec{Name: name, Projects: projects})
			incusOK(t, err)
			config, err := incus.RedeemTrustToken(t.Context(), issued.Token, incus.Config{URL: w.httpsURL(t), Project: "team"})
			incusOK(t, err)
			client, bridge := incusNew(t, config), w.bridge(t, "tls0")
			_, err = workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{})
			if name == "outsider" {
				incusWantError(t, err, rackwright.ErrForbidden, "add that project to its certificate")
				w.wantHealth(t, bridge, workflow.Gone)
				return
			}
			incusOK(t, err)
			w.wantLinks(t, "tls0", "m1", "m2", "m3")

			incusOK(t, config.GenerateClientCert("stranger"))
			read, err := workflow.ReadClusterBridge(t.Context(), incusNew(t, config), bridge)
			if incusWantError(t, err, rackwright.ErrUnauthorized, "does not trust"); read.Health != "" {
				t.Errorf("health is %q for an untrusted client", read.Health)
			}
			_, err = workflow.DeleteClusterBridge(t.Context(), client, bridge, workflow.Options{})
			incusOK(t, err)
			w.wantLinks(t, "tls0")
		})
	}
}
