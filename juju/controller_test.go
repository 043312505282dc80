package juju_test

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/internal/schema"
	"github.com/rackwright/rackwright/juju/jujutest"
)

var tours = map[string]func(world){
	"clouds": tourClouds, "models": tourModels, "applications": tourApplications, "kubernetes": tourKubernetes,
	"relations": tourRelations, "machines": tourMachines, "actions": tourActions,
}

func TestTours(t *testing.T) {
	for name, tour := range tours {
		t.Run(name, func(t *testing.T) { onBothVersions(t, tour) })
	}
}

// The tours pass the schemas wherever those are at hand. This test makes sure
// that they are, and that no method of the fake escapes them.
func TestSchemasCoverEveryMethod(t *testing.T) {
	table := regexp.MustCompile(`"(\w+\.\w+)": +(?:reading|writing)`).FindAllStringSubmatch(string(must(os.ReadFile("jujutest/dispatch.go"))), -1)
	if len(table) < 30 {
		t.Fatalf("found only %d methods in the fake", len(table))
	}
	for _, version := range versions {
		release := schema.Load(t, version)
		var passed sync.Map
		config := jujutest.Config{Version: version, OnExchange: func(request, reply []byte) {
			var frame struct{ Type, Request, Error string }
			ok(json.Unmarshal(request, &frame))
			ok(json.Unmarshal(reply, &frame))
			if err := release.Check(request, reply); err != nil {
				t.Errorf("%s: %v", version, err)
			} else if frame.Error == "" {
				passed.Store(frame.Type+"."+frame.Request, true)
			}
		}}
		for _, tour := range tours {
			inBubble(t, config, tour)
		}
		for _, entry := range table {
			if _, seen := passed.Load(entry[1]); !seen && !strings.HasPrefix(entry[1], "Admin.LoginWith") {
				t.Errorf("%s: no tour calls %s", version, entry[1])
			}
		}
	}
}

func maasKey(key string) map[string]rackwright.Secret {
	return map[string]rackwright.Secret{"maas-oauth": rackwright.NewSecret(key)}
}

func tourClouds(w world) {
	clouds, credentials := w.client.Clouds, w.client.Credentials
	spec := juju.CloudSpec{Name: "maas_1", Type: "maas", AuthTypes: []string{"oauth1"}, Endpoint: "http://maas.example:5240/MAAS", CACerts: []string{w.server.CACert}}
	created := must(clouds.Create(w.ctx, spec, juju.CreateCloudOptions{}))
	equal(w, must(clouds.Get(w.ctx, "maas_1")), created)
	fails(w, errOf(clouds.Create(w.ctx, spec, juju.CreateCloudOptions{})), rackwright.ErrConflict)
	spec.Endpoint = "https://maas.example/MAAS"
	ok(clouds.Update(w.ctx, spec))
	listed := collect(clouds.List(w.ctx))
	equal(w, []any{len(listed), listed[0].HostsController, listed[1].Endpoint, listed[1].Regions[0].Name}, []any{2, true, spec.Endpoint, "default"})

	other := juju.CloudSpec{Name: "aws", Type: "ec2", AuthTypes: []string{"access-key"}}
	fails(w, errOf(clouds.Create(w.ctx, other, juju.CreateCloudOptions{})), rackwright.ErrInvalid, "not whitelisted")
	must(clouds.Create(w.ctx, other, juju.CreateCloudOptions{Force: true}))

	credential := juju.CredentialSpec{Cloud: "maas_1", Name: "my_key", AuthType: "oauth1", Attributes: maasKey("a:b:first")}
	ok(credentials.Create(w.ctx, credential))
	credential.Attributes = maasKey("a:b:second")
	fails(w, credentials.Create(w.ctx, credential), rackwright.ErrConflict)
	equal(w, must(credentials.Get(w.ctx, "maas_1", "my_key")).Attributes, maasKey("a:b:first"))
	ok(credentials.Update(w.ctx, credential))
	equal(w, len(collect(credentials.List(w.ctx))[0].Attributes), 0)

	model := must(w.client.Models.Create(w.ctx, juju.ModelSpec{Name: "metal", Cloud: "maas_1", Region: "default", Credential: "my_key"}))
	equal(w, []string{model.Cloud, model.Credential, model.Provider}, []string{"maas_1", "my_key", "maas"})
	equal(w, must(credentials.Get(w.ctx, "maas_1", "my_key")), juju.Credential{CredentialSpec: credential, Models: []string{"metal"}})
	fails(w, credentials.Delete(w.ctx, "maas_1", "my_key"), rackwright.ErrConflict)
	fails(w, clouds.Delete(w.ctx, "maas_1"), rackwright.ErrConflict)

	ok(w.client.Models.Delete(w.ctx, "metal", juju.DeleteModelOptions{}))
	ok(w.client.Models.WaitGone(w.ctx, "metal", juju.WaitOptions{}))
	ok(credentials.Delete(w.ctx, "maas_1", "my_key"))
	fails(w, errOf(credentials.Get(w.ctx, "maas_1", "my_key")), rackwright.ErrNotFound)
	ok(clouds.Delete(w.ctx, "maas_1"))
	fails(w, errOf(clouds.Get(w.ctx, "maas_1")), rackwright.ErrNotFound)
}

func tourModels(w world) {
	models := w.client.Models
	spec := juju.ModelSpec{Name: "prod", Config: map[string]string{"automatically-retry-hooks": "false"}}
	created := must(models.Create(w.ctx, spec))
	equal(w, []string{created.Owner, string(created.Type), string(created.Life)}, []string{"admin", "iaas", "alive"})
	fails(w, errOf(models.Create(w.ctx, spec)), rackwright.ErrConflict)
	theirs := must(models.Create(w.ctx, juju.ModelSpec{Name: "staging", Owner: "al@example.com"}))
	for _, reference := range []string{"prod", "admin/prod", "admin@local/prod", created.UUID} {
		equal(w, must(models.Get(w.ctx, reference)), created)
	}
	equal(w, must(models.Get(w.ctx, "al@example.com/staging")), theirs)
	fails(w, models.Delete(w.ctx, "staging", juju.DeleteModelOptions{}), rackwright.ErrNotFound, `did you mean "al@example.com/staging"`)
	fails(w, errOf(models.Open(w.ctx, "prud")), rackwright.ErrNotFound, `did you mean "prod"`)
	fails(w, models.Delete(w.ctx, "controller", juju.DeleteModelOptions{}), rackwright.ErrInvalid)
	equal(w, len(collect(models.List(w.ctx))), 3)

	var raw struct {
		Models []struct{} `json:"user-models"`
	}
	ok(w.client.Do(w.ctx, juju.Request{Facade: "ModelManager", Method: "ListModels", Params: map[string]string{"tag": "user-admin"}}, &raw))
	equal(w, len(raw.Models), 2)
	ok(w.client.Do(w.ctx, juju.Request{Facade: "Pinger", Method: "Ping"}, nil))

	model := must(models.Open(w.ctx, "prod"))
	if must(models.Open(w.ctx, created.UUID)) != model || w.server.Connections() != 2 {
		w.Error("opening a model twice made two clients or sockets")
	}
	equal(w, must(model.Config(w.ctx))["automatically-retry-hooks"], juju.Setting{Value: rackwright.NewSecret("false"), Source: "model"})
	ok(model.UpdateConfig(w.ctx, juju.ConfigChange{Set: map[string]string{"num-provision-workers": "4"}, Unset: []string{"automatically-retry-hooks"}}))
	config := must(model.Config(w.ctx))
	equal(w, []string{config["num-provision-workers"].Value.Reveal(), config["automatically-retry-hooks"].Source}, []string{"4", "default"})

	w.deploy(model, juju.ApplicationSpec{Charm: "postgresql", Storage: map[string]juju.StorageSpec{"pgdata": {SizeMiB: 1024}}})
	fails(w, models.Delete(w.ctx, "prod", juju.DeleteModelOptions{}), rackwright.ErrConflict, "storage")
	ok(models.Delete(w.ctx, "prod", juju.DeleteModelOptions{DestroyStorage: true, Force: true, MaxWait: 1}))
	var reasons []string
	ok(models.WaitGone(w.ctx, "prod", juju.WaitOptions{Progress: func(pending string) { reasons = append(reasons, pending) }}))
	equal(w, reasons, []string{"the model is dying, with status destroying"})
	fails(w, errOf(models.Open(w.ctx, created.UUID)), rackwright.ErrNotFound)
}

func TestOrdinaryUser(t *testing.T) {
	onBothVersions(t, func(w world) {
		password := rackwright.NewSecret("bobs-password")
		w.server.AddUser("bob", password)
		adminsModel := w.server.AddModel("prod", juju.ModelMachines)
		bob := connect(w.T, w.server, func(c *juju.Config) { c.Username, c.Password = "bob", password }).client
		must(bob.Models.Create(w.ctx, juju.ModelSpec{Name: "prod"}))
		equal(w, collect(bob.Models.List(w.ctx))[0].Owner, "bob")
		equal(w, must(w.client.Models.Get(w.ctx, "prod")).UUID, adminsModel)
		fails(w, errOf(bob.Models.Open(w.ctx, adminsModel)), rackwright.ErrForbidden)
		fails(w, errOf(bob.Clouds.Get(w.ctx, "maas")), rackwright.ErrForbidden)
	})
}

func TestModelThatCannotBeDescribedIsNotGone(t *testing.T) {
	inBubble(t, jujutest.Config{}, func(w world) {
		w.answer("ModelManager", "ListModelSummaries", `{"results":[{"error":{"message":"cannot read the model","code":""}}]}`)
		fails(w, errOf(w.client.Models.Get(w.ctx, "prod")), rackwright.ErrUnavailable, "cannot read the model")
	})
}

func TestEarlyJuju4Qualifiers(t *testing.T) {
	inBubble(t, jujutest.Config{Version: "4.0.1", OnExchange: unchecked}, func(w world) {
		const model = `{"name":"m","uuid":"u","qualifier":"al-example-com"}`
		w.server.Handle("ModelManager", "CreateModel", func(_ context.Context, params json.RawMessage) (any, error) {
			if strings.Contains(string(params), "@") {
				return nil, &jujutest.Error{Code: "not valid", Message: "model qualifier not valid"}
			}
			return json.RawMessage(model), nil
		})
		w.answer("ModelManager", "ListModelSummaries", `{"results":[{"result":`+model+`}]}`)
		created := must(w.client.Models.Create(w.ctx, juju.ModelSpec{Name: "m", Owner: "al@example.com"}))
		equal(w, must(w.client.Models.Get(w.ctx, "al@example.com/m")), created)
	})
}

func TestASimilarUsersModelIsNotOurs(t *testing.T) {
	onBothVersions(t, func(w world) {
		must(w.client.Models.Create(w.ctx, juju.ModelSpec{Name: "prod", Owner: "al-b"}))
		for _, reference := range []string{"al.b/prod", "Al-B/prod"} {
			fails(w, w.client.Models.Delete(w.ctx, reference, juju.DeleteModelOptions{}), rackwright.ErrNotFound, `did you mean "al-b/prod"`)
		}
		equal(w, w.count("DestroyModels"), 0)
	})
}

func TestDeleteKeepsStorageWhereJujuIgnoresTheChoice(t *testing.T) {
	for version, ignores := range map[string]bool{"3.6.14": false, "4.0-rc1": true, "4.0.14": true, "4.0.15": false, "4.1.0": false} {
		inBubble(t, jujutest.Config{Version: version, OnExchange: unchecked}, func(w world) {
			models, release := w.client.Models, juju.DeleteModelOptions{ReleaseStorage: true}
			ok(models.Delete(w.ctx, w.server.AddModel("empty", juju.ModelMachines), juju.DeleteModelOptions{}))
			w.deploy(w.model(juju.ModelMachines), juju.ApplicationSpec{Charm: "postgresql", Storage: map[string]juju.StorageSpec{"pgdata": {}}})
			fails(w, models.Delete(w.ctx, "test", juju.DeleteModelOptions{Force: true}), rackwright.ErrConflict, "storage")
			if !ignores {
				ok(models.Delete(w.ctx, "test", release))
				return
			}
			fails(w, models.Delete(w.ctx, "test", release), rackwright.ErrUnsupported, "4.0.15")
			w.refuse("Client", "FullStatus", &jujutest.Error{Code: "not found", Message: "filesystem not found"})
			fails(w, models.Delete(w.ctx, "test", juju.DeleteModelOptions{}), rackwright.ErrUnavailable, "filesystem not found")
			equal(w, must(models.Get(w.ctx, "test")).Life, juju.LifeAlive)
			ok(models.Delete(w.ctx, "test", juju.DeleteModelOptions{DestroyStorage: true}))
		})
	}
}
