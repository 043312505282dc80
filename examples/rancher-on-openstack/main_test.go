package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

// isolate keeps the developer's own cloud and Rancher out of reach.
func isolate(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OS_") || strings.HasPrefix(name, "RANCHER_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("OS_AUTH_URL", "http://127.0.0.1:5000")
	t.Setenv("RANCHER_CONFIG_DIR", t.TempDir())
}

func TestMissingSettingsAreNamed(t *testing.T) {
	isolate(t)
	var stdout, stderr strings.Builder
	err := run(t.Context(), nil, &stdout, &stderr)
	for _, want := range []string{"OS_USERNAME", "OS_PASSWORD", "Horizon", "RANCHER_ADMIN_PASSWORD", "-image"} {
		if err == nil || !strings.Contains(err.Error(), want) || stdout.Len() > 0 {
			t.Errorf("got %q and %v, want an error with %q", stdout.String(), err, want)
		}
	}
}

func TestOnTheLab(t *testing.T) {
	rc := filepath.Join(testenv.Var(t, "RACKWRIGHT_OPENSTACK_LAB"), "openrc")
	isolate(t)
	const password = "the lasting admin password"
	t.Setenv("RANCHER_ADMIN_PASSWORD", password)
	// No guest boots, so a fake that has its password already stands in for Rancher.
	server := ranchertest.NewServer(ranchertest.Config{BootstrapPassword: rackwright.NewSecret(password)})
	defer server.Close()
	server.SetSetting("first-login", "false")
	saved := filepath.Join(t.TempDir(), "rancher.env")
	call := func(want string, extra ...string) (progress string) {
		t.Helper()
		var stdout, stderr strings.Builder
		args := []string{"-rc", rc, "-name", "example", "-image", "ubuntu-22.04", "-flavor", "m1.small", "-network", "private", "-via", server.URL}
		err := run(t.Context(), append(args, extra...), &stdout, &stderr)
		if err != nil || !regexp.MustCompile(want).MatchString(stdout.String()) || strings.Contains(stderr.String(), password) {
			t.Fatalf("%v: got %q, %v after\n%s", extra, stdout.String(), err, stderr.String())
		}
		return stderr.String()
	}
	const url = `^https://203\.0\.113\.\d+\n$`
	call("would create server example", "-dry-run")
	call(url, "-no-wait", "-external-network", "public")
	if len(server.Requests()) > 0 {
		t.Errorf("-no-wait asked Rancher: %v", server.Requests())
	}
	if progress := call(url, "-save", saved); strings.Contains(progress, "create") {
		t.Errorf("the second run created something:\n%s", progress)
	}

	text, err := os.ReadFile(saved)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`export (\w+)='([^']*)'`).FindAllStringSubmatch(string(text), -1) {
		t.Setenv(match[1], match[2])
	}
	server.ClearRequests()
	call(url)
	if slices.ContainsFunc(server.Requests(), func(r ranchertest.Request) bool { return r.Write }) {
		t.Errorf("the saved login was not reused: %v", server.Requests())
	}
	call("would release floating IP", "-destroy", "-dry-run")
	call("example is gone", "-destroy")
	call("^$", "-destroy", "-dry-run")
}
