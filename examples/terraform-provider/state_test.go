package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// TestStoredStateOpens needs no OpenTofu. The framework drops attributes that a
// schema has lost, so each stored state is also read strictly.
func TestStoredStateOpens(t *testing.T) {
	server := providerserver.NewProtocol6(newProvider())()
	schemas, err := server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	check(t, err)
	paths, err := filepath.Glob("testdata/*.tfstate")
	check(t, err)
	pinned := map[string]bool{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		check(t, err)
		var file stateFile
		check(t, json.Unmarshal(data, &file))
		for _, r := range file.Resources {
			stored, schema := r.Instances[0], schemas.ResourceSchemas[r.Type]
			raw := &tfprotov6.RawState{JSON: stored.Attributes}
			resp, err := server.UpgradeResourceState(t.Context(), &tfprotov6.UpgradeResourceStateRequest{TypeName: r.Type, Version: stored.Version, RawState: raw})
			check(t, err)
			for _, d := range resp.Diagnostics {
				t.Fatalf("%s in %s: %s: %s", r.Type, path, d.Summary, d.Detail)
			}
			if stored.Version == schema.Version {
				pinned[r.Type] = true
				sameValue(t, schema.ValueType(), raw, resp.UpgradedState)
			}
		}
	}
	for name, schema := range schemas.ResourceSchemas {
		if !pinned[name] {
			t.Errorf("testdata has no state of %s at version %d; add one", name, schema.Version)
		}
	}
}

func sameValue(t *testing.T, schema tftypes.Type, stored *tfprotov6.RawState, opened *tfprotov6.DynamicValue) {
	t.Helper()
	want, err := stored.Unmarshal(schema)
	check(t, err)
	got, err := opened.Unmarshal(schema)
	check(t, err)
	if !got.Equal(want) {
		t.Errorf("opened %v, want %v", got, want)
	}
}

// openStored puts the state and the configuration that release 1 had in a new
// workspace, less the resources that the test has no server for.
func openStored(w *workspace, config, other string) {
	w.t.Helper()
	for from, to := range map[string]string{"v1.tfstate": "terraform.tfstate", config: "main.tf"} {
		data, err := os.ReadFile(filepath.Join("testdata", from))
		check(w.t, err)
		w.write(to, "%s", data)
	}
	w.run("state rm", other)
}

func TestStoredNodePlansNothing(t *testing.T) {
	s := newSite(t)
	config, err := os.ReadFile("testdata/v1-node.tf")
	check(t, err)
	s.workspace(string(config)).run("apply", "-auto-approve")

	w := s.workspace("")
	openStored(w, "v1-node.tf", "rackwright_cluster_bridge.net")
	w.plan(plan{})
	w.destroy()
	s.expect("", 1, "server")
}

func (l lab) testStored(t *testing.T) {
	config, err := os.ReadFile("testdata/v1-bridge.tf")
	check(t, err)
	maker := l.workspace(t, "")
	maker.configure(string(config))
	maker.run("apply", "-auto-approve")

	w := l.workspace(t, "")
	openStored(w, "v1-bridge.tf", "rackwright_rke2_node.w")
	w.plan(plan{})
	w.destroy()
	equal(t, "links", l.links(t, "stored0"), 0)
}
