package workflow_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/sweep"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/workflow"
)

type jujuWorld struct {
	*testing.T
	server *jujutest.Server
	client *juju.Client
}

func jujuStart(t *testing.T, version string) jujuWorld {
	server := jujutest.NewServer(jujutest.Config{InMemory: true, Version: version})
	t.Cleanup(server.Close)
	client := jujuMust(juju.New(server.ClientConfig()))
	t.Cleanup(func() { _ = client.Close() })
	return jujuWorld{t, server, client}
}

func jujuOnBoth(t *testing.T, test func(*testing.T, jujuWorld)) {
	for _, version := range []string{jujutest.Version36, jujutest.Version40} {
		t.Run(version, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, jujuStart(t, version)) }) })
	}
}

func jujuMAAS(model string) workflow.MAASCloud {
	return workflow.MAASCloud{
		Name: "metal", URL: "http://maas.example:5240/MAAS/api/2.0/", APIKey: rackwright.NewSecret("consumer:token:first-secret\n"), Model: model,
		ModelConfig: map[string]string{"automatically-retry-hooks": "False", "resource-tags": "team=ops env=" + model},
	}
}

func (w jujuWorld) add(cloud workflow.MAASCloud, options workflow.Options) (workflow.MAASCloudResult, error) {
	return workflow.AddMAASCloud(w.Context(), w.client, cloud, options)
}

func (w jujuWorld) remove(cloud workflow.MAASCloud) []string {
	return jujuSteps(jujuMust(workflow.RemoveMAASCloud(w.Context(), w.client, cloud, workflow.Options{})).Steps)
}

func (w jujuWorld) health(cloud workflow.MAASCloud) workflow.Health {
	return jujuMust(workflow.ReadMAASCloud(w.Context(), w.client, cloud)).Health
}

// addByHand makes the same cloud and model as the Juju CLI would.
func (w jujuWorld) addByHand(model string) {
	cloud := juju.CloudSpec{Name: "metal", Type: "maas", AuthTypes: []string{"oauth1"}, Endpoint: "http://maas.example:5240/MAAS/"}
	jujuMust(w.client.Clouds.Create(w.Context(), cloud, juju.CreateCloudOptions{}))
	key := map[string]rackwright.Secret{"maas-oauth": rackwright.NewSecret("consumer:token:first-secret")}
	jujuMust(0, w.client.Credentials.Create(w.Context(), juju.CredentialSpec{Cloud: "metal", Name: "theirs", AuthType: "oauth1", Attributes: key}))
	jujuMust(w.client.Models.Create(w.Context(), juju.ModelSpec{Name: model, Cloud: "metal", Credential: "theirs", Config: map[string]string{"resource-tags": "a=b"}}))
}

func TestMAASCloudLifecycle(t *testing.T) {
	jujuOnBoth(t, func(t *testing.T, w jujuWorld) {
		cloud, before := jujuMAAS("prod"), w.server.State()
		jujuEqual(t, w.health(cloud), workflow.Gone)
		planned := jujuMust(w.add(cloud, workflow.Options{DryRun: true}))
		jujuNoWrites(t, w.server.Requests())
		added := jujuMust(w.add(cloud, workflow.Options{}))
		jujuEqual(t, jujuSteps(added.Steps), []string{"add cloud metal", "add credential rackwright-v1-prod", "create model prod"})
		jujuEqual(t, planned.Steps, added.Steps)

		added.Steps = nil
		imported := jujuMust(workflow.ParseMAASCloudID(added.ID))
		jujuEqual(t, jujuMust(w.add(cloud, workflow.Options{})), added)
		jujuEqual(t, jujuMust(workflow.ReadMAASCloud(t.Context(), w.client, imported)), added)

		w.server.ClearRequests()
		planned = jujuMust(workflow.RemoveMAASCloud(t.Context(), w.client, imported, workflow.Options{DryRun: true}))
		jujuNoWrites(t, w.server.Requests())
		jujuEqual(t, w.remove(imported), jujuSteps(planned.Steps))
		jujuEqual(t, w.server.State(), before)
		jujuEqual(t, w.remove(imported), nil)
	})
}

// The marks are a stored format. If they change, later releases must still read these.
func TestMAASCloudStoredMarks(t *testing.T) {
	jujuOnBoth(t, func(t *testing.T, w jujuWorld) {
		cloud := jujuMAAS("prod")
		cloud.ModelConfig = nil
		jujuMust(w.add(cloud, workflow.Options{}))
		stored := jujuMust(w.client.Clouds.Get(t.Context(), "metal"))
		tags := jujuMust(jujuMust(w.client.Models.Open(t.Context(), "prod")).Config(t.Context()))["resource-tags"]
		key := jujuMust(w.client.Credentials.Get(t.Context(), "metal", "rackwright-v1-prod")).Attributes["maas-oauth"]
		jujuEqual(t, []string{stored.Endpoint, stored.StorageEndpoint, tags.Value.Reveal(), key.Reveal()},
			[]string{"http://maas.example:5240/MAAS", "rackwright:v1", "rackwright=v1:prod", "consumer:token:first-secret"})
	})
}

func jujuChanged() workflow.MAASCloud {
	cloud := jujuMAAS("prod")
	cloud.URL, cloud.APIKey = "https://maas.example/MAAS", rackwright.NewSecret("consumer:token:second-secret")
	cloud.ModelConfig = map[string]string{"cloudinit-userdata": "second-secret", "default-space": "oam"}
	cloud.SecretModelConfig = map[string]rackwright.Secret{"apt-http-proxy": rackwright.NewSecret("second-secret")}
	return cloud
}

func TestMAASCloudDrift(t *testing.T) {
	jujuOnBoth(t, func(t *testing.T, w jujuWorld) {
		jujuMust(w.add(jujuMAAS("prod"), workflow.Options{}))
		changed := jujuChanged()
		changed.CACert = w.server.CACert
		jujuEqual(t, w.health(changed), workflow.Drifted)
		w.server.ClearRequests()
		result, err := w.add(changed, workflow.Options{})
		jujuFails(t, err, rackwright.ErrConflict, "URL", "CACert", "APIKey", `default-space] is "", not "oam"`, "cloudinit-userdata", "apt-http-proxy", "Options.Update")
		if jujuNoWrites(t, w.server.Requests()); strings.Contains(fmt.Sprintf("%v %+v", err, result), "-secret") {
			t.Errorf("a secret got out: %v", err)
		}
		jujuEqual(t, len(jujuMust(w.add(changed, workflow.Options{Update: true})).Steps), 3)
		changed.ModelConfig["resource-tags"] = "env=prod team=ops" // the update kept them
		jujuEqual(t, w.health(changed), workflow.Healthy)

		jujuMust(0, w.server.InvalidateCredential("metal", "rackwright-v1-prod"))
		jujuEqual(t, w.health(changed), workflow.Drifted)
		jujuMust(0, w.client.Models.Delete(t.Context(), "prod", juju.DeleteModelOptions{}))
		jujuEqual(t, jujuSteps(jujuMust(w.add(changed, workflow.Options{Update: true})).Steps), []string{"update credential rackwright-v1-prod", "create model prod"})

		changed.Name = "other"
		jujuFails(t, jujuErr(w.add(changed, workflow.Options{Update: true})), rackwright.ErrConflict, "needs replacement")
		jujuFails(t, jujuErr(workflow.RemoveMAASCloud(t.Context(), w.client, changed, workflow.Options{})), rackwright.ErrConflict, "metal/prod")
	})
}

func TestMAASCloudTouchesOnlyWhatIsOurs(t *testing.T) {
	jujuOnBoth(t, func(t *testing.T, w jujuWorld) {
		w.addByHand("prod")
		before, theirs := w.server.State(), workflow.MAASCloud{Name: "metal", URL: jujuMAAS("").URL, APIKey: jujuMAAS("").APIKey, Model: "prod"}
		jujuFails(t, jujuErr(w.add(jujuChanged(), workflow.Options{Update: true})), rackwright.ErrConflict, "cloud metal was not added", "model prod exists", "credential theirs")
		jujuEqual(t, w.health(theirs), workflow.Gone)
		jujuEqual(t, w.remove(theirs), nil)
		jujuEqual(t, len(jujuMust(w.add(jujuMAAS("dev"), workflow.Options{})).Steps), 2)
		jujuEqual(t, w.remove(jujuMAAS("dev")), []string{"destroy model dev", "revoke credential rackwright-v1-dev"})
		jujuEqual(t, w.server.State(), before)

		jujuEqual(t, jujuSteps(jujuMust(w.add(theirs, workflow.Options{Adopt: true})).Steps), []string{"adopt cloud metal", "adopt model prod"})
		theirs.ModelConfig = map[string]string{"resource-tags": "a=b"}
		jujuEqual(t, w.health(theirs), workflow.Healthy)

		model := jujuMust(w.client.Models.Open(t.Context(), "prod"))
		jujuMust(model.Applications.Deploy(t.Context(), juju.ApplicationSpec{Charm: "ubuntu"}, juju.DeployOptions{}))
		jujuFails(t, jujuErr(workflow.RemoveMAASCloud(t.Context(), w.client, theirs, workflow.Options{})), rackwright.ErrConflict, "1 applications", "DestroyContents")
		theirs.DestroyContents = true
		jujuEqual(t, w.remove(theirs), []string{"destroy model prod"}) // their credential stays, and so its cloud does

		jujuMust(w.client.Models.Create(t.Context(), juju.ModelSpec{Name: "prod", Config: map[string]string{"resource-tags": "rackwright=v2:prod"}}))
		jujuFails(t, jujuErr(w.add(theirs, workflow.Options{Adopt: true})), rackwright.ErrConflict, "another owner's mark")
	})
}

// Juju prefers a region's endpoint, and its CLI copies the cloud's into each region.
func TestMAASCloudGoesByItsRegionsEndpoint(t *testing.T) {
	jujuOnBoth(t, func(t *testing.T, w jujuWorld) {
		const old = "http://old.example:5240/MAAS"
		cloud := jujuMAAS("prod")
		jujuMust(w.client.Clouds.Create(t.Context(), juju.CloudSpec{
			Name: "metal", Type: "maas", AuthTypes: []string{"oauth1"}, Endpoint: cloud.URL, Regions: []juju.Region{{Name: "default", Endpoint: old}},
		}, juju.CreateCloudOptions{}))
		jujuFails(t, jujuErr(w.add(cloud, workflow.Options{})), rackwright.ErrConflict, old)

		cloud.URL = "https://new.example/MAAS"
		jujuMust(w.add(cloud, workflow.Options{Adopt: true, Update: true}))
		stored := jujuMust(w.client.Clouds.Get(t.Context(), "metal")).CloudSpec
		jujuEqual(t, []string{stored.Endpoint, stored.Regions[0].Endpoint}, []string{cloud.URL, cloud.URL})

		// Other regions may be other MAASes, and stay as they are.
		stored.Regions = []juju.Region{{Name: "east", Endpoint: old}, stored.Regions[0], {Name: "west"}}
		jujuMust(0, w.client.Clouds.Update(t.Context(), stored))
		jujuEqual(t, w.health(cloud), workflow.Healthy)
		cloud.URL = "https://newer.example/MAAS"
		jujuMust(w.add(cloud, workflow.Options{Update: true}))
		stored.Regions[1].Endpoint = cloud.URL
		jujuEqual(t, jujuMust(w.client.Clouds.Get(t.Context(), "metal")).CloudSpec, stored)
	})
}

// A controller stores the model before it asks MAAS for the spaces.
func TestMAASCloudNamesAModelThatAFailedCallLeft(t *testing.T) {
	jujuOnBoth(t, func(t *testing.T, w jujuWorld) {
		w.server.Handle("ModelManager", "CreateModel", func(ctx context.Context, params json.RawMessage) (any, error) {
			w.server.Handle("ModelManager", "CreateModel", nil)
			jujuMust(0, w.client.Do(ctx, juju.Request{Facade: "ModelManager", Method: "CreateModel", Params: params}, nil))
			return nil, errors.New("Failed to perform spaces discovery")
		})
		result, err := w.add(jujuMAAS("prod"), workflow.Options{OnFailure: workflow.Undo})
		failure := jujuFails(t, err, rackwright.ErrFailed, "spaces discovery")
		jujuEqual(t, []any{len(failure.Remaining), result.ModelUUID}, []any{3, jujuMust(w.client.Models.Get(t.Context(), "prod")).UUID})
	})
}

func TestMAASCloudIsSharedByConcurrentModels(t *testing.T) {
	jujuOnBoth(t, func(t *testing.T, w jujuWorld) {
		before := w.server.State()
		w.server.Inject(jujutest.Fault{Delay: time.Millisecond, Times: -1}) // so that all check before any writes
		var calls sync.WaitGroup
		for _, model := range []string{"a", "a", "b"} {
			calls.Go(func() { jujuMust(w.add(jujuMAAS(model), workflow.Options{})) })
		}
		calls.Wait()
		jujuEqual(t, len(w.remove(jujuMAAS("a"))), 2)
		jujuEqual(t, []workflow.Health{w.health(jujuMAAS("a")), w.health(jujuMAAS("b"))}, []workflow.Health{workflow.Gone, workflow.Healthy})
		jujuEqual(t, len(w.remove(jujuMAAS("b"))), 3)
		jujuEqual(t, w.server.State(), before)
	})
}

func TestMAASCloudFailures(t *testing.T) {
	jujuOnBoth(t, func(t *testing.T, w jujuWorld) {
		bad := workflow.MAASCloud{Name: "a/b", URL: "http//maas:5240/MAAS", APIKey: rackwright.NewSecret("x"), Model: "Prod", ModelConfig: map[string]string{"resource-tags": "x"}}
		jujuFails(t, jujuErr(w.add(bad, workflow.Options{})), rackwright.ErrInvalid, "Name:", `did you mean "http://maas:5240/MAAS"`, "APIKey:", "Model:", "team=ops")
		jujuFails(t, jujuErr(workflow.ParseMAASCloudID("metal")), rackwright.ErrInvalid, "maas1/prod")
		jujuEqual(t, len(w.server.Requests()), 0)

		cloud, before := jujuMAAS("prod"), w.server.State()
		cloud.ModelConfig["num-provision-workers"] = "many"
		undo := workflow.Options{OnFailure: workflow.Undo}
		jujuEqual(t, len(jujuFails(t, jujuErr(w.add(cloud, undo)), rackwright.ErrInvalid).Undone), 2)
		jujuEqual(t, w.server.State(), before)
		for _, options := range []workflow.Options{{}, undo} { // what was resumed is never undone
			failure := jujuFails(t, jujuErr(w.add(cloud, options)), rackwright.ErrInvalid)
			jujuEqual(t, []any{failure.Step, len(failure.Remaining)}, []any{"create model prod", 2})
		}
		jujuEqual(t, w.health(cloud), workflow.Incomplete)

		w.server.Inject(jujutest.Fault{Status: http.StatusForbidden})
		result, err := workflow.ReadMAASCloud(t.Context(), w.client, cloud)
		jujuFails(t, err, rackwright.ErrForbidden)
		jujuEqual(t, result.Health, "")
	})
}

func TestSweepMAASCloud(t *testing.T) {
	type job func(context.Context, *juju.Client, workflow.MAASCloud, workflow.Options) (workflow.MAASCloudResult, error)
	for name, c := range map[string]struct {
		exists bool
		run    job
		cloud  workflow.MAASCloud
	}{
		"add":    {false, workflow.AddMAASCloud, jujuMAAS("prod")},
		"update": {true, workflow.AddMAASCloud, jujuChanged()},
		"remove": {true, workflow.RemoveMAASCloud, jujuMAAS("prod")},
	} {
		t.Run(name, func(t *testing.T) {
			sweep.Run(t, sweep.Scenario{Late: 12 * time.Millisecond, Timeout: 100 * time.Millisecond, Setup: func(t *testing.T) sweep.World {
				w := jujuStart(t, jujutest.Version36)
				if w.server.AddModel("foreign", juju.ModelMachines); c.exists {
					jujuMust(w.add(jujuMAAS("prod"), workflow.Options{}))
				}
				return sweep.World{Systems: map[string]sweep.System{"juju": w.server}, State: w.server.State, Run: func(ctx context.Context) error {
					// Calls take time, so that a late write can land between a check and a write.
					w.server.Inject(jujutest.Fault{Delay: 2 * time.Millisecond, Times: -1})
					client := jujuMust(juju.New(w.server.ClientConfig()))
					defer client.Close()
					return jujuErr(c.run(ctx, client, c.cloud, workflow.Options{Update: true}))
				}}
			}})
		})
	}
}

func ExampleAddMAASCloud() {
	server := jujutest.NewServer(jujutest.Config{})
	defer server.Close()
	client, err := juju.New(server.ClientConfig())
	if err != nil {
		panic(err)
	}
	defer client.Close()

	result, err := workflow.AddMAASCloud(context.Background(), client, workflow.MAASCloud{
		Name: "metal", URL: "http://maas.example:5240/MAAS", APIKey: rackwright.NewSecret("consumer:token:secret"), Model: "prod",
	}, workflow.Options{})
	fmt.Println(result.ID, result.Health, result.Steps, err)
	// Output: metal/prod healthy [add cloud metal add credential rackwright-v1-prod create model prod] <nil>
}
