package rancher_test

import (
	"encoding/json"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

func TestParseRoles(t *testing.T) {
	for text, want := range map[string]rancher.Roles{
		"worker": rancher.Worker, " ETCD, Control-Plane\n": rancher.Etcd | rancher.ControlPlane, `"all"`: rancher.AllRoles,
		"--etcd --controlplane --worker": rancher.AllRoles, "control plane+worker": rancher.ControlPlane | rancher.Worker,
	} {
		wantEqual(t, need(rancher.ParseRoles(text)), want)
	}
	wantFailure(t, errorOf(rancher.ParseRoles("etcd,wroker")), rackwright.ErrInvalid, `did you mean "worker"`)
	wantFailure(t, errorOf(rancher.ParseRoles(" , ")), rackwright.ErrInvalid, "one or more")
	wantFailure(t, rancher.Roles(9).Validate(), rackwright.ErrInvalid)
}

func TestParseTaint(t *testing.T) {
	for text, want := range map[string]string{
		"a=b:NoSchedule": "a=b:NoSchedule", "example.com/gpu : noexecute": "example.com/gpu=:NoExecute",
	} {
		wantEqual(t, need(rancher.ParseTaint(text)).String(), want)
	}
	for text, phrase := range map[string]string{
		"a=b": "no effect", "a=b:NoShedule": `did you mean "NoSchedule"`, "a=b=c:NoExecute": "Value", ":NoExecute": "Key", "a,b=c:NoExecute": "Key",
	} {
		wantFailure(t, errorOf(rancher.ParseTaint(text)), rackwright.ErrInvalid, phrase)
	}
}

func TestParseLabels(t *testing.T) {
	wantEqual(t, need(rancher.ParseLabels(` rack = "a1", example.com/gpu=, `)), rancher.Labels{"rack": "a1", "example.com/gpu": ""})
	for text, phrase := range map[string]string{"rack": "key=value", "a=1,a=2": "twice", "a=b c": "a value must", "Example.com/a=b": "lower-case DNS"} {
		wantFailure(t, errorOf(rancher.ParseLabels(text)), rackwright.ErrInvalid, phrase)
	}
}

// Whatever a parser accepts must print as text that parses to the same value.
func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"etcd,worker", "all", "a=b:NoSchedule", "k:noexecute", "a=1,b.c/d=", `"“`, ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if roles, err := rancher.ParseRoles(text); err == nil {
			var decoded rancher.Roles
			wantNoError(t, json.Unmarshal(need(json.Marshal(roles)), &decoded))
			wantEqual(t, decoded, roles)
		}
		if taint, err := rancher.ParseTaint(text); err == nil {
			wantEqual(t, need(rancher.ParseTaint(taint.String())), taint)
		}
		if labels, err := rancher.ParseLabels(text); err == nil {
			wantEqual(t, need(rancher.ParseLabels(labels.String())), labels)
		}
	})
}
