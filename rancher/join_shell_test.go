package rancher_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

// shellHost runs scripts in a real shell against a fake on loopback. They write
// only under root, and meet a systemctl that only reads files there.
type shellHost struct {
	*testing.T
	root         string
	server       *ranchertest.Server
	registration rancher.Registration
}

func newShellHost(t *testing.T) *shellHost {
	if runtime.GOOS != "linux" {
		t.Skip("the scripts are for Linux hosts")
	}
	for _, program := range []string{"sh", "curl", "timeout", "awk"} {
		testenv.Program(t, program)
	}
	t.Parallel()
	h := &shellHost{T: t, root: t.TempDir(), server: ranchertest.NewServer(ranchertest.Config{})}
	t.Cleanup(h.server.Close)
	h.server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
	client := need(rancher.New(h.server.ClientConfig()))
	defer client.Close()
	h.registration = need(client.Clusters.WaitRegistration(t.Context(), "prod", quietly))
	h.write("bin/systemctl", "#!/bin/sh\n"+`[ "$1" = is-active ] && [ -e "$RACKWRIGHT_ROOT/var/lib/rancher/agent/rancher2_connection_info.json" ]`)
	h.write("tmp/.keep", "")
	return h
}

func (h *shellHost) write(path, text string) {
	path = filepath.Join(h.root, path)
	wantNoError(h, os.MkdirAll(filepath.Dir(path), 0o700))
	// A shell writes the file: one that this process had open while another test forked could not be executed.
	command := exec.CommandContext(h.Context(), "sh", "-c", `cat >"$0" && chmod 700 "$0"`, path)
	command.Stdin = strings.NewReader(text)
	wantNoError(h, command.Run())
}

func (h *shellHost) read(path string) string {
	return string(need(os.ReadFile(filepath.Join(h.root, path))))
}

func (h *shellHost) script(options rancher.JoinOptions) string {
	options.Roles, options.Timeout = cmp.Or(options.Roles, rancher.AllRoles), cmp.Or(options.Timeout, time.Minute)
	return need(rancher.JoinScript(h.registration, options)).Reveal()
}

// run pipes the script to the shell, as ssh would.
func (h *shellHost) run(script string, shell ...string) (string, error) {
	h.Helper()
	if shell == nil {
		shell = []string{"sh", "-s"}
	}
	command := exec.CommandContext(h.Context(), shell[0], shell[1:]...)
	command.Dir, command.Stdin = h.root, strings.NewReader(script)
	command.Env = []string{"PATH=" + h.root + "/bin:" + os.Getenv("PATH"), "RACKWRIGHT_ROOT=" + h.root, "TMPDIR=" + h.root + "/tmp", "DEBUG=1"}
	output, err := command.CombinedOutput()
	if strings.Contains(string(output), h.registration.Token.Reveal()) {
		h.Error("the script printed the token")
	}
	if left := need(filepath.Glob(h.root + "/tmp/tmp*")); left != nil {
		h.Errorf("the script left %s behind", left)
	}
	return string(output), err
}

func (h *shellHost) succeeds(script string, shell ...string) {
	h.Helper()
	if output, err := h.run(script, shell...); err != nil {
		h.Fatalf("%v\n%s", err, output)
	}
}

func (h *shellHost) fails(script, phrase string) {
	h.Helper()
	output, err := h.run(script)
	if err == nil {
		h.Fatalf("the script succeeded:\n%s", output)
	}
	wantPhrases(h, output, "FAILED", phrase)
}

func (h *shellHost) serveInstaller(text string) {
	h.server.Inject(ranchertest.Fault{Match: on("GET", "install.sh"), Status: 200, Body: text})
}

// skipPauses makes the script's clock one that only its sleeps advance, so that
// a test neither waits nor depends on the machine's load.
func (h *shellHost) skipPauses() {
	h.write("clock", "0")
	h.write("bin/cut", "#!/bin/sh\ncat clock")
	h.write("bin/sleep", "#!/bin/sh\necho $(($(cat clock) + $1)) >clock.new && mv clock.new clock")
}

func (h *shellHost) readyMachines() []ranchertest.Machine {
	client := need(rancher.New(h.server.ClientConfig()))
	defer client.Close()
	need(client.Clusters.WaitReady(h.Context(), "prod", quietly))
	return h.server.Machines("prod")
}

func TestShellJoinsOnceHoweverItIsRun(t *testing.T) {
	h := newShellHost(t)
	taints := []rancher.Taint{gpuTaint, {Key: "bare", Effect: rancher.NoExecute}}
	address := netip.MustParseAddr("192.0.2.7")
	script := h.script(rancher.JoinOptions{NodeName: "a.b", Labels: rancher.Labels{"rack": "r1", "empty": ""}, Taints: taints, Address: address})
	h.write("part-001", script)
	h.server.Inject(ranchertest.Fault{Match: on("GET", "install.sh"), Status: 200, Body: "<html>"})
	h.fails(script, "something other than the installer")
	h.succeeds("", filepath.Join(h.root, "part-001"))
	h.succeeds(script, "sh", "-xs")
	for _, shell := range [][]string{{"bash", "--posix", "-s"}, {"busybox", "sh", "-s"}} {
		if _, err := exec.LookPath(shell[0]); err == nil {
			h.succeeds(script, shell...)
		}
	}
	machines := h.readyMachines()
	wantEqual(t, len(machines), 1)
	m := machines[0]
	wantEqual(t, []any{m.NodeName, m.Roles, m.NodeLabels["rack"], m.Taints, m.Address}, []any{"a.b", rancher.AllRoles, "r1", taints, address})
}

func TestShellRefusesAHostThatJoinedOtherwiseUntilItIsUninstalled(t *testing.T) {
	h := newShellHost(t)
	h.succeeds(h.script(rancher.JoinOptions{NodeName: "a", MachineID: "first"}))
	wantEqual(t, h.read("etc/rancher/agent/cattle-id"), "first\n")
	wantEqual(t, h.server.Machines("prod")[0].Name, fmt.Sprintf("custom-%x", sha256.Sum256([]byte("first")))[:19])
	second := h.script(rancher.JoinOptions{NodeName: "b"})
	h.fails(second, "already joined")

	h.write("opt/rke2/bin/rke2-uninstall.sh", `cat >stdin; [ ! -e etc/rancher/agent ] && echo after the agent >>log && rm "$0"`)
	h.succeeds(rancher.UninstallScript() + "# more input\n")
	h.succeeds(rancher.UninstallScript())
	wantEqual(t, []string{h.read("log"), h.read("stdin")}, []string{"after the agent\n", ""})
	h.succeeds(second)
	wantEqual(t, len(h.server.Machines("prod")), 2)

	h.write("usr/local/bin/k3s-uninstall.sh", "exit 3")
	h.fails(rancher.UninstallScript(), "exited with status 3")
}

func TestShellUninstallsAnAgentWithADataDirectoryOfItsOwn(t *testing.T) {
	h := newShellHost(t)
	h.registration.AgentEnv = []rancher.EnvVar{{Name: "CATTLE_AGENT_VAR_DIR", Value: secret(h.root + "/data")}}
	h.write("data/rancher2_connection_info.json", "{}")
	h.write("data/theirs", "kept")
	h.write("etc/rancher/agent/config.yaml", "remoteEnabled: true\nconnectionInfoFile: "+h.root+"/data/rancher2_connection_info.json\n")
	h.write("usr/local/bin/rancher-system-agent-uninstall.sh", `rm -r etc/rancher/agent "$0"`)
	script := h.script(rancher.JoinOptions{})
	h.fails(script, "already joined")
	h.succeeds(rancher.UninstallScript())
	h.succeeds(script)
	wantEqual(t, h.read("data/theirs"), "kept")
}

func TestShellKeepsHostileTextAsText(t *testing.T) {
	h := newShellHost(t)
	text := strings.Join(hostileTexts, " ")
	h.registration.AgentEnv = []rancher.EnvVar{{Name: "NOTE", Value: secret(text)}}
	h.registration.Token, h.registration.ClusterID = secret("$(touch${IFS}pwned)'`id`"), text
	h.write("bin/systemctl", "#!/bin/sh\n")
	h.serveInstaller("#!/bin/sh\n" + `printf '%s|' "$NOTE" "$CATTLE_TOKEN" "${DEBUG:-}" "$(cat)" "$@" >seen`)
	h.succeeds(h.script(rancher.JoinOptions{Roles: rancher.Worker}) + "# more input\n")
	wantEqual(t, h.read("seen"), text+"|"+h.registration.Token.Reveal()+"|||--worker|--label|cattle.io/os=linux|")
	if _, err := os.Stat(filepath.Join(h.root, "pwned")); err == nil {
		t.Error("the shell ran the text")
	}
}

func TestShellFindsItsAddressInASubnet(t *testing.T) {
	testenv.Program(t, "ip")
	h := newShellHost(t)
	h.skipPauses()
	h.fails(h.script(rancher.JoinOptions{AddressSubnet: netip.MustParsePrefix("127.9.9.0/24")}), "no address in 127.9.9.0/24")
	h.succeeds(h.script(rancher.JoinOptions{AddressSubnet: netip.MustParsePrefix("127.0.0.9/24")}))
	wantEqual(t, h.readyMachines()[0].Address, netip.MustParseAddr("127.0.0.1"))
}

func TestShellRetriesTheDownload(t *testing.T) {
	h := newShellHost(t)
	h.skipPauses()
	h.server.Inject(ranchertest.Fault{Match: on("GET", "install.sh"), Status: 503, Times: 2})
	h.succeeds(h.script(rancher.JoinOptions{}))
	wantEqual(t, len(h.server.Machines("prod")), 1)
}

func TestShellFailsLoudlyAndInTime(t *testing.T) {
	for phrase, breakIt := range map[string]func(h *shellHost){
		"could not download": func(h *shellHost) { h.server.Inject(ranchertest.Fault{Status: 404, Times: -1}) },
		"certificate":        func(h *shellHost) { _, h.registration.CACert = fake.NewCertificate("127.0.0.1") },
		"with status 7":      func(h *shellHost) { h.serveInstaller("#!/bin/sh\nexit 7") },
		"is not running":     func(h *shellHost) { h.serveInstaller("#!/bin/sh\nexit 0") },
	} {
		t.Run(phrase, func(t *testing.T) {
			h := newShellHost(t)
			h.skipPauses()
			breakIt(h)
			h.fails(h.script(rancher.JoinOptions{Timeout: 15 * time.Second}), phrase)
			wantEqual(t, h.server.Machines("prod"), nil)
		})
	}
}

func TestShellStopsAnInstallerThatKeepsTrying(t *testing.T) {
	h := newShellHost(t)
	h.write("bin/cut", "#!/bin/sh\necho 0") // a stopped clock leaves the installer all the time
	h.server.RotateRegistrationToken("prod")
	h.fails(h.script(rancher.JoinOptions{Timeout: time.Second}), "refuses the token")
	wantEqual(t, h.server.Machines("prod"), nil)
}
