package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/workflow"
)

func TestRun(t *testing.T) {
	for _, name := range []string{"MAAS_API_URL", "MAAS_API_KEY", "RANCHER_URL", "RANCHER_TOKEN_KEY"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	for args, want := range map[string]string{
		"-demo": "demo/node1 is Ready on maas machine worker1",
		"-demo -cluster prod -name w -roles worker -mac 52-54-00-AB-CD-03": "prod/w is Ready on maas machine worker3",
		"-demo -tags gpu,nvme -labels rack=r1 -taint gpu:NoSchedule":       "is Ready on maas machine worker2",
		"-demo -vm-host lxd1 -cores 4 -memory 8192 -disk 80":               "is Ready on maas machine node1",
		"-demo -hostname legacy":                                           "error: deploy RKE2 node demo/legacy: check: conflict",
		"-demo -hostname legacy -reinstall":                                "demo/legacy is Ready",
		"-demo -registered":                                                "is registered",
		"-demo -dry-run":                                                   "would deploy the machine",
		"-demo -destroy":                                                   "demo/node1 is gone",
		"-demo -timeout 200ms":                                             "still pending: MAAS is deploying it",
		"-ssh ubuntu@ -reinstall":                                          "error: -ssh joins",
		"-demo -vm-host any -destroy -erase":                               "error: -vm-host makes",
		"-cluster prod -name w -any":                                       "MAAS_API_KEY",
		"-cluster prod -name w -ssh host":                                  "error: rancher",
	} {
		synctest.Test(t, func(t *testing.T) {
			var stdout, stderr strings.Builder
			if err := run(t.Context(), strings.Fields(args), &stdout, &stderr); err != nil {
				stdout.WriteString("error: " + err.Error())
			}
			if !strings.Contains(stdout.String(), want) {
				t.Errorf("%s gave %q, want %q", args, &stdout, want)
			}
		})
	}
}

func TestSSHTakesTheAddressFromMAASOnlyWithoutAHost(t *testing.T) {
	direct := (&settings{ssh: "ubuntu@node"}).host(nil).(workflow.RunningHost)
	located := (&settings{ssh: "ubuntu@"}).host(&maas.Client{}).(workflow.RunningHost)
	if direct.Address != "ubuntu@node" || located.Locate == nil || located.Runner.(workflow.SSH).User != "ubuntu" {
		t.Errorf("got %+v and %+v", direct, located)
	}
}
