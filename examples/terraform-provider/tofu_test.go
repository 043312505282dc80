package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestMain lets OpenTofu start the test binary as the provider.
func TestMain(m *testing.M) {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") != "" {
		main()
		return
	}
	m.Run()
}

// missing skips a test for want of something, or fails it in CI.
func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("RACKWRIGHT_REQUIRE_LABS") != "" {
		t.Fatalf("required but missing: %s", what)
	}
	t.Skipf("needs %s; .ci/run provides it", what)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// workspace is a directory in which real OpenTofu runs. It sees none of the
// caller's environment, and downloads nothing.
type workspace struct {
	t         *testing.T
	tofu, dir string
	env       []string
}

func newWorkspace(t *testing.T, providerSettings string) *workspace {
	t.Helper()
	tofu, err := exec.LookPath("tofu")
	if err != nil {
		missing(t, "the program tofu")
	}
	self, err := os.Executable()
	check(t, err)
	w := &workspace{t: t, tofu: tofu, dir: t.TempDir()}
	w.env = []string{"HOME=" + w.dir, "TF_CLI_CONFIG_FILE=" + filepath.Join(w.dir, "tofurc"), "TF_INPUT=0", "TF_IN_AUTOMATION=1"}
	check(t, os.Symlink(self, filepath.Join(w.dir, "terraform-provider-rackwright")))
	w.write("tofurc", "provider_installation {\n dev_overrides { %q = %q }\n}", address, w.dir)
	w.write("versions.tf", "terraform {\n required_providers {\n rackwright = { source = %q }\n }\n}", address)
	w.provider(providerSettings)
	return w
}

func (w *workspace) write(name, format string, args ...any) {
	w.t.Helper()
	check(w.t, os.WriteFile(filepath.Join(w.dir, name), fmt.Appendf(nil, format+"\n", args...), 0o600))
}

func (w *workspace) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.dir, name))
	check(w.t, err)
	return string(data)
}

func (w *workspace) provider(settings string) {
	w.write("provider.tf", "provider \"rackwright\" {\n poll_interval = \"10ms\"\n%s\n}", settings)
}

func (w *workspace) configure(config string) { w.write("main.tf", "%s", config) }

// edit replaces text that the configuration must have.
func (w *workspace) edit(old, replacement string) {
	w.t.Helper()
	config := w.read("main.tf")
	contains(w.t, config, old)
	w.configure(strings.Replace(config, old, replacement, 1))
}

func (w *workspace) command(verb string, args ...string) *exec.Cmd {
	cmd := exec.Command(w.tofu, slices.Concat(strings.Fields(verb), []string{"-no-color"}, args)...)
	cmd.Dir, cmd.Env = w.dir, w.env
	return cmd
}

func (w *workspace) run(verb string, args ...string) string {
	w.t.Helper()
	out, err := w.command(verb, args...).CombinedOutput()
	if err != nil {
		w.t.Fatalf("tofu %s %s: %v\n%s", verb, args, err, out)
	}
	return string(out)
}

// fail runs a command that must fail, and not by a fault of the provider's.
func (w *workspace) fail(verb string, args ...string) string {
	w.t.Helper()
	out, err := w.command(verb, args...).CombinedOutput()
	if err == nil || bytes.Contains(out, []byte("bug in the provider")) || bytes.Contains(out, []byte("panic")) {
		w.t.Fatalf("tofu %s %s: got %v, want a clean failure\n%s", verb, args, err, out)
	}
	return string(out)
}

// plan maps the names of resources to actions, such as "update" or "delete,create".
type plan map[string]string

const replace = "delete,create"

// plan saves a plan, which must have exactly these actions, and returns its text.
func (w *workspace) plan(want plan, args ...string) string {
	w.t.Helper()
	out := w.run("plan", append(args, "-out=plan")...)
	var shown struct {
		Changes []struct {
			Address string
			Change  struct{ Actions []string }
		} `json:"resource_changes"`
	}
	check(w.t, json.Unmarshal([]byte(w.run("show", "-json", "plan")), &shown))
	got := plan{}
	for _, c := range shown.Changes {
		if _, name, _ := strings.Cut(c.Address, "."); c.Change.Actions[0] != "no-op" {
			got[name] = strings.Join(c.Change.Actions, ",")
		}
	}
	if !maps.Equal(got, want) {
		w.t.Fatalf("planned %v, want %v\n%s", got, want, out)
	}
	return out
}

// apply plans these actions and applies them. The next plan must be empty.
func (w *workspace) apply(want plan, args ...string) string {
	w.t.Helper()
	out := w.plan(want, args...) + w.run("apply", "plan")
	w.run("plan", "-detailed-exitcode")
	return out
}

func (w *workspace) destroy() {
	w.t.Helper()
	w.run("destroy", "-auto-approve")
	if left := w.state(); len(left) > 0 {
		w.t.Fatalf("after destroy the state holds %v", left)
	}
}

type stateFile struct {
	Resources []struct {
		Mode, Type, Name string
		Instances        []instance
	}
}

type instance struct {
	Status     string
	Version    int64 `json:"schema_version"`
	Attributes json.RawMessage
}

// state returns the first instance of each managed resource, by name.
func (w *workspace) state() map[string]instance {
	w.t.Helper()
	var file stateFile
	check(w.t, json.Unmarshal([]byte(w.read("terraform.tfstate")), &file))
	instances := map[string]instance{}
	for _, r := range file.Resources {
		if r.Mode == "managed" && len(r.Instances) > 0 {
			instances[r.Name] = r.Instances[0]
		}
	}
	return instances
}

// attribute returns a stored value as compact JSON, and a string without its quotes.
func (w *workspace) attribute(resource, name string) string {
	w.t.Helper()
	var attributes map[string]json.RawMessage
	check(w.t, json.Unmarshal(w.state()[resource].Attributes, &attributes))
	var compact bytes.Buffer
	check(w.t, json.Compact(&compact, attributes[name]))
	return strings.Trim(compact.String(), `"`)
}

// contains ignores how OpenTofu wrapped its lines.
func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(unwrap(text), unwrap(want)) {
			t.Fatalf("%q is missing from:\n%s", want, text)
		}
	}
}

func lacks(t *testing.T, text, unwanted string) {
	t.Helper()
	if strings.Contains(unwrap(text), unwrap(unwanted)) {
		t.Fatalf("%q should not be in:\n%s", unwanted, text)
	}
}

func unwrap(text string) string { return strings.Join(strings.Fields(text), " ") }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
