package rancher_test

import (
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/rancher"
)

var someRegistration = rancher.Registration{ServerInfo: rancher.ServerInfo{ServerURL: "https://rancher.example.com"}, Token: secret("abc123")}

func TestJoinOptionsValidate(t *testing.T) {
	address := netip.MustParseAddr("192.0.2.1")
	wantFailure(t, rancher.JoinOptions{}.Validate(), rackwright.ErrInvalid, "Roles")
	for phrase, options := range map[string]rancher.JoinOptions{
		"lower-case":            {NodeName: "Node1"},
		"at most 63":            {NodeName: strings.Repeat("a.", 32) + "a"},
		"kubelet would refuse":  {Labels: rancher.Labels{"node-role.kubernetes.io/worker": "true"}},
		"Rancher's own":         {Labels: rancher.Labels{"rke.cattle.io/etcd-role": "true"}},
		"Taints[0].Effect":      {Taints: []rancher.Taint{{Key: "a"}}},
		"cannot be combined":    {Address: address, AddressSubnet: netip.MustParsePrefix("192.0.2.0/24")},
		"is ignored by Rancher": {ExternalAddress: address},
		"no zone":               {Address: netip.MustParseAddr("fe80::1%eth0")},
		"MachineID":             {MachineID: strings.Repeat("a", 64)},
		"under a second":        {Timeout: 600},
	} {
		options.Roles = rancher.Worker
		wantFailure(t, options.Validate(), rackwright.ErrInvalid, phrase)
	}
	allowed := rancher.Labels{"topology.kubernetes.io/zone": "a", "node.kubernetes.io/pool": "b", "notkubernetes.io/x": "c", "k8s.io": "d"}
	wantNoError(t, rancher.JoinOptions{Roles: rancher.Worker, Labels: allowed}.Validate())
}

var hostileTexts = []string{"$(touch pwned)", "`touch pwned`", "'; touch pwned; '", `"; touch pwned; "`, "a\ntouch pwned", "a,rke.cattle.io/etcd-role=true", `a\`, "* ${HOME} é"}

func TestHostileTextNeverReachesAScript(t *testing.T) {
	for _, text := range hostileTexts {
		for _, options := range []rancher.JoinOptions{
			{Labels: rancher.Labels{"a": text}}, {Labels: rancher.Labels{text: "a"}}, {NodeName: text}, {MachineID: text},
			{Taints: []rancher.Taint{{Key: "a", Value: text, Effect: rancher.NoSchedule}}},
		} {
			options.Roles = rancher.Worker
			wantFailure(t, errorOf(rancher.JoinScript(someRegistration, options)), rackwright.ErrInvalid)
		}
		registration := someRegistration
		registration.AgentEnv = []rancher.EnvVar{{Name: text}}
		wantFailure(t, errorOf(rancher.JoinScript(registration, rancher.JoinOptions{Roles: rancher.Worker})), rackwright.ErrInvalid, "AgentEnv")
	}
}

func TestJoinScriptNeedsARealRegistration(t *testing.T) {
	registration := rancher.Registration{Token: secret("{token}"), ServerInfo: rancher.ServerInfo{ServerURL: "http://x", CACert: "ca.pem"}}
	_, err := rancher.JoinScript(registration, rancher.JoinOptions{Roles: rancher.Worker})
	wantFailure(t, err, rackwright.ErrInvalid, "ServerURL", "Token", "CACert")
}

func TestScriptsPassShellcheck(t *testing.T) {
	shellcheck := testenv.Program(t, "shellcheck")
	join := need(rancher.JoinScript(someRegistration, rancher.JoinOptions{Roles: rancher.AllRoles, Taints: []rancher.Taint{gpuTaint}}))
	for _, script := range []string{join.Reveal(), rancher.UninstallScript(), string(need(os.ReadFile("ranchertest/installer.sh")))} {
		command := exec.CommandContext(t.Context(), shellcheck, "--shell=sh", "-")
		command.Stdin = strings.NewReader(script)
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	}
}
