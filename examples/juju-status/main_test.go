package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

func try(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var out, log strings.Builder
	err = run(t.Context(), args, &out, &log)
	return out.String(), log.String(), err
}

func TestDemo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdout, stderr, err := try(t, "-demo", "-wait", "webapp")
		const want = `model demo on localhost, Juju 3.6.14
UNIT          MACHINE  ADDRESS        AGENT  WORKLOAD
postgresql/0  0        2001:db8::1:0  idle   active
postgresql/1  1        2001:db8::1:1  idle   active
webapp/0      2        2001:db8::1:2  idle   active
`
		if err != nil || stdout != want || !strings.Contains(stderr, "fake") || !strings.Contains(stderr, "waiting: unit webapp/0") {
			t.Errorf("%v\n%s\n%s", err, stdout, stderr)
		}
		if _, _, err := try(t, "-demo", "-wait", "webapp", "-timeout", "100ms"); err == nil || !strings.Contains(err.Error(), "webapp/0") {
			t.Errorf("at the deadline: %v", err)
		}
	})
}

func TestEnvironment(t *testing.T) {
	for _, name := range []string{"JUJU_CONTROLLER_ADDRESSES", "JUJU_CONTROLLER", "JUJU_MODEL", "JUJU_CLIENT_ID", "JUJU_CLIENT_SECRET"} {
		t.Setenv(name, "")
	}
	t.Setenv("JUJU_DATA", t.TempDir())
	if _, _, err := try(t); err == nil || !strings.Contains(err.Error(), "JUJU_CONTROLLER_ADDRESSES") {
		t.Errorf("with no settings: %v", err)
	}

	server := jujutest.NewServer(jujutest.Config{Version: jujutest.Version40})
	defer server.Close()
	server.AddModel("prod", juju.ModelKubernetes)
	t.Setenv("JUJU_CONTROLLER_ADDRESSES", server.URL)
	t.Setenv("JUJU_CA_CERT", server.CACert)
	t.Setenv("JUJU_USERNAME", "admin")
	t.Setenv("JUJU_PASSWORD", server.ClientConfig().Password.Reveal())
	if stdout, _, err := try(t, "-model", "prod"); err != nil || !strings.HasPrefix(stdout, "model prod on k8s, Juju 4.0.12") {
		t.Errorf("%v\n%s", err, stdout)
	}
}
