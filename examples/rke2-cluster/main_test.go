package main

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestRun(t *testing.T) {
	t.Setenv("RANCHER_URL", "")
	t.Setenv("HOME", t.TempDir())
	for args, wants := range map[string][]string{
		"-demo": {"[5/5] ", "demo-server-3  Ready", "rack3", "cluster demo is healthy"},
		"-demo -cluster lab -servers 1 -workers 0": {"[1/1] lab-server-1: node done", "cluster lab is healthy"},
		"-demo -dry-run":                            {"would demo-worker-2: deploy the machine", "nothing changed"},
		"-demo -destroy":                            {"cluster demo is gone"},
		"-demo -servers 0":                          {"error: ", "no etcd,controlplane node"},
		"-demo -timeout 400ms":                      {"5 failed]", "cluster demo is incomplete", "error: "},
		"-demo -servers 1 -workers 1 -tags unknown": {"error: ", "unknown"},
		"-demo -tags=":                              {"error: -tags is empty"},
		"-demo -pool=":                              {"error: -pool is empty"},
		"-cluster prod":                             {"error: ", "RANCHER_URL"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var output strings.Builder
			if err := run(t.Context(), strings.Fields(args), &output, &output); err != nil {
				output.WriteString("error: " + err.Error())
			}
			for _, want := range wants {
				if !strings.Contains(output.String(), want) {
					t.Errorf("%s: %q is missing from:\n%s", args, want, &output)
				}
			}
		})
	}
}
