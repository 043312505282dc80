package main

import (
	"encoding/json"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func inventory(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var out, progress strings.Builder
	err = run(t.Context(), args, &out, &progress)
	return out.String(), progress.String(), err
}

func TestDemoPrintsATable(t *testing.T) {
	stdout, stderr, err := inventory(t, "-demo")
	if err != nil || !strings.Contains(stderr, "fake") || strings.Count(stdout, "\n") != 4 || !strings.Contains(stdout, "10.20.0.2") {
		t.Errorf("got %v, %q and\n%s", err, stderr, stdout)
	}
}

func TestFiltersAgainstAServer(t *testing.T) {
	server := demoServer()
	defer server.Close()
	t.Setenv("MAAS_API_URL", server.URL+"/api/2.0/")
	t.Setenv("MAAS_API_KEY", server.ClientConfig().APIKey.Reveal()+"\n")
	want, _ := server.Machine("worker3")
	for _, filter := range []string{"-mac=52-54-00-AB-CD-03", "-hostname=worker3", "-hostname=Worker3.maas"} {
		stdout, _, err := inventory(t, "-json", filter)
		var record struct {
			SystemID string `json:"system_id"`
			Hostname string `json:"hostname"`
		}
		if err != nil || json.Unmarshal([]byte(stdout), &record) != nil || strings.Count(stdout, "\n") != 1 ||
			record.SystemID != want.SystemID || record.Hostname != "worker3" {
			t.Errorf("%s: got %v and %s", filter, err, stdout)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	t.Setenv("MAAS_API_URL", "")
	t.Setenv("MAAS_API_KEY", "")
	for args, want := range map[string]string{
		"-json": "MAAS_API_KEY", "-demo -mac zz": "not a MAC", "-demo -hostname nosuch": "no machine", "-demo worker1": "-hostname",
	} {
		if stdout, _, err := inventory(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) || stdout != "" {
			t.Errorf("%s: got %v and %q, want an error with %q", args, err, stdout, want)
		}
	}
}
