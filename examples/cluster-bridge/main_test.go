package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rackwright/rackwright/incus/incustest"
)

// isolate keeps the program from finding any server but the test's own.
func isolate(t *testing.T, socket string) {
	for _, name := range []string{"INCUS_CONF", "INCUS_GLOBAL_CONF", "INCUS_DIR"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("INCUS_REMOTE", "")
	t.Setenv("INCUS_PROJECT", "")
	t.Setenv("INCUS_SOCKET", socket)
}

func expect(t *testing.T, args, wantOutput, wantError string) (stderr string) {
	t.Helper()
	var out, log strings.Builder
	err := run(t.Context(), strings.Fields(args), &out, &log)
	if (err != nil) != (wantError != "") || err != nil && !strings.Contains(err.Error(), wantError) || !strings.Contains(out.String(), wantOutput) {
		t.Errorf("%s: printed %q and %v; want %q and error %q", args, out.String(), err, wantOutput, wantError)
	}
	return log.String()
}

func TestDemo(t *testing.T) {
	isolate(t, "")
	if log := expect(t, "-demo -project forge2", "/24 on m1, m2, m3\nnote: each member", ""); !strings.HasPrefix(log, "demo: using a fake") {
		t.Errorf("stderr: %s", log)
	}
}

func TestBadInput(t *testing.T) {
	isolate(t, "")
	expect(t, "", "", "-name")
	expect(t, "-name br0", "", "INCUS_SOCKET")
	expect(t, "-demo -set oops", "", "KEY=VALUE")
	expect(t, "-demo -ipv4 10.1.0.1/24 -set ipv4.address=10.2.0.1/24", "", "twice")
	expect(t, "-demo -set parent=eth0", "", "bridge.external_interfaces")
}

func TestCreateUpdateAndDestroy(t *testing.T) {
	server := incustest.NewServer(incustest.Config{})
	defer server.Close()
	socket := filepath.Join(t.TempDir(), "s")
	if err := server.ListenUnix(socket); err != nil {
		t.Fatal(err)
	}
	isolate(t, socket)
	server.AddBridge("theirs0", map[string]string{"ipv4.address": "10.5.0.1/24"})
	before := server.State()

	const create = "-name br0 -ipv4 10.1.0.1/24 -set m2:bridge.external_interfaces=spare2"
	expect(t, create+" -dry-run", "would build bridge br0\ndry run of br0 10.1.0.1/24: 4 steps", "")
	expect(t, create, "br0 10.1.0.1/24 on m1, m2, m3", "")
	expect(t, create+" -set dns.domain=lab", "", "Config[dns.domain]")
	expect(t, create+" -set dns.domain=lab -update", "br0 10.1.0.1/24", "")
	expect(t, "-name theirs0 -destroy", "", "no ownership mark")
	expect(t, "-name br0 -destroy", "br0 is gone", "")
	if after := server.State(); !slices.Equal(before, after) {
		t.Errorf("left %q", after)
	}
}
