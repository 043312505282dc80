package workflow_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

// startSSHD runs OpenSSH's server on loopback. Its sessions have the host's
// environment, so their scripts write only under its root.
func startSSHD(t *testing.T, h *liveHost) (runner workflow.SSH, dir string) {
	lab := testenv.Lab(t, "sshd-lab")
	dir = t.TempDir()
	t.Cleanup(func() { _ = exec.Command(lab, "down", dir).Run() })
	if output, err := exec.Command(lab, append([]string{"up", dir}, h.environment()...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return workflow.SSH{ConfigFile: filepath.Join(dir, "ssh_config")}, dir
}

func TestSSHJoinsThroughARealServer(t *testing.T) {
	h := newLiveHost(t)
	runner, dir := startSSHD(t, h)
	arguments := filepath.Join(dir, "arguments")
	h.shell(fmt.Sprintf(`printf '#!/bin/sh\necho "$@" >>%s\nexec ssh "$@"\n' >bin/logged-ssh && chmod +x bin/logged-ssh`, arguments))
	runner.Program = filepath.Join(h.root, "bin/logged-ssh")
	h.testLifecycle(runner)
	for _, file := range []string{arguments, filepath.Join(dir, "sshd.log")} {
		text := string(succeed(os.ReadFile(file))(t))
		if !strings.Contains(text, "127.0.0.1") || strings.Contains(text, h.server.RegistrationToken("prod").Reveal()) {
			t.Errorf("%s shows no session, or holds the token:\n%s", file, text)
		}
	}
}

func TestSSHJoinsThroughSudo(t *testing.T) {
	h := newLiveHost(t)
	runner, _ := startSSHD(t, h)
	for _, runner.User = range []string{"lab-asked", "lab-plain"} {
		_, err := workflow.DeployRKE2Node(h.ctx(), h.rancher, h.node("worker", runner), workflow.Options{})
		expectFailure(t, err, rackwright.ErrForbidden, "sudo without a password")
	}

	runner.User = "lab-sudoer"
	// Had sudo dropped the root, the scripts below would write to this machine's own.
	seen := succeed(runner.Run(h.ctx(), "127.0.0.1", rackwright.NewSecret(`echo "$(id -u) $SUDO_USER $RACKWRIGHT_ROOT $PATH"`)))(t)
	if want := fmt.Sprintf("0 lab-sudoer %s %[1]s/bin:", h.root); !strings.HasPrefix(string(seen), want) {
		t.Fatalf("the session has %q, want %q", seen, want)
	}
	h.testLifecycle(runner)
}

func TestSSHReportsWhyAJoinFailed(t *testing.T) {
	h := newLiveHost(t)
	runner, _ := startSSHD(t, h)
	h.server.Inject(ranchertest.Fault{
		Match:  func(r ranchertest.Request) bool { return strings.HasSuffix(r.Path, "install.sh") },
		Status: http.StatusOK, Body: "#!/bin/sh\necho \"sudo: unable to resolve host; $CATTLE_TOKEN\" >&2\nexit 7",
	})
	_, err := workflow.DeployRKE2Node(h.ctx(), h.rancher, h.node("worker", runner), workflow.Options{OnFailure: workflow.Undo})
	expectFailure(t, err, rackwright.ErrFailed, "host; [redacted]", "rancher join: FAILED: the installer exited with status 7")
	expectEqual(t, "the files left", fmt.Sprint(h.files()), "[]")
}

func TestSSHFailuresHaveTheirKind(t *testing.T) {
	runner, dir := startSSHD(t, newLiveHost(t))
	run := func(runner workflow.SSH, script string) error {
		return errorOf(runner.Run(t.Context(), "127.0.0.1", rackwright.NewSecret(script)))
	}
	err := run(runner, "token=abcdefghijklmnopqrstuvwxyz\necho \"no way: $token\" >&2\nexit 3")
	expectFailure(t, err, rackwright.ErrFailed, "exit status 3", "no way: [redacted]")

	stranger := runner
	stranger.Options = []string{"UserKnownHostsFile=/dev/null"}
	expectFailure(t, run(stranger, "true"), rackwright.ErrInvalid, "known_hosts")
	stranger.Options = []string{"PubkeyAuthentication=no"}
	expectFailure(t, run(stranger, "true"), rackwright.ErrUnauthorized, "IdentityFile")
	expectFailure(t, run(runner, "kill -KILL $PPID"), rackwright.ErrOutcomeUnknown)

	succeed(exec.Command(testenv.Lab(t, "sshd-lab"), "down", dir).Output())(t)
	expectFailure(t, run(runner, "true"), rackwright.ErrUnavailable, "Connection refused")
}

func TestSSHRefusesAnAddressThatIsNotOne(t *testing.T) {
	runner := workflow.SSH{Program: filepath.Join(t.TempDir(), "absent")}
	for _, address := range []string{"", "-oProxyCommand=x", "a b", "$(x)", "host:22", "me@-x"} {
		expectFailure(t, errorOf(runner.Run(t.Context(), address, rackwright.Secret{})), rackwright.ErrInvalid, "is not an address")
	}
	for _, address := range []string{"ubuntu@localhost", "::1"} {
		expectFailure(t, errorOf(runner.Run(t.Context(), address, rackwright.Secret{})), rackwright.ErrUnsupported, "SSH.Program")
	}
}
