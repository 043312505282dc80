package rancher_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/internal/yamldoc"
	"github.com/rackwright/rackwright/rancher"
)

type installConfig struct {
	Files []struct{ Path, Content, Permissions string } `json:"write_files" yaml:"write_files"`
}

func installParts(t *testing.T, spec rancher.InstallSpec) (config installConfig, script string) {
	t.Helper()
	documents := installUserData(t, spec).Documents()
	if err := yamldoc.Unmarshal([]byte(documents[0].Content.Reveal()), &config); err != nil {
		t.Fatal(err)
	}
	return config, documents[1].Content.Reveal()
}

// installStandIn plays every program that would change a real host. It logs its
// call, and fails one that starts with $FAIL, the first $FAILURES times.
const installStandIn = `#!/bin/sh
call="${0##*/} $*"
echo "$call" >>"$ROOT/calls"
case $call in "$FAIL"*)
  read -r count <"$ROOT/failures"
  echo $((count + 1)) >"$ROOT/failures"
  [ "$count" -ge "$FAILURES" ] || exit 1
esac
case $call in
  'curl '*installer.sh*)
    while [ "$1" != -o ]; do shift; done
    echo 'installer ${INSTALL_RKE2_VERSION-}${INSTALL_K3S_VERSION-}' >"$2" ;;
  'apt-get '*docker.io | 'installer ') install "$0" "$ROOT/bin/docker" ;;
  'docker info') [ -e "$ROOT/started" ] ;;
  'systemctl '*docker) : >"$ROOT/started" ;;
  'docker container inspect rancher') [ -e "$ROOT/created" ] ;;
  'docker create '*) : >"$ROOT/created" ;;
  'kubectl '*) echo "with $KUBECONFIG" >>"$ROOT/calls" ;;
esac
`

// installHost is a directory that stands in for a host. Its PATH has only
// stand-ins and four harmless tools, so a script can reach nothing real.
type installHost struct {
	t    *testing.T
	root string
}

func newInstallHost(t *testing.T, spec rancher.InstallSpec, programs ...string) installHost {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the script is for Linux")
	}
	h := installHost{t, t.TempDir()}
	for _, name := range append(programs, "installer", "systemctl") {
		h.write("bin/"+name, installStandIn)
	}
	// The clock moves only in sleep, ten minutes at a time.
	h.write("clock", "0\n")
	h.write("bin/date", "#!/bin/sh\nread -r now <\"$ROOT/clock\"; echo \"$now\"\n")
	h.write("bin/sleep", "#!/bin/sh\nnow=$(date); echo $((now + 600)) >\"$ROOT/clock\"\n")
	for _, name := range []string{"sh", "env", "install", "timeout"} {
		if err := os.Symlink(testenv.Program(t, name), filepath.Join(h.root, "bin", name)); err != nil {
			t.Fatal(err)
		}
	}

	config, script := installParts(t, spec)
	for _, file := range config.Files {
		if file.Permissions != "0600" {
			t.Errorf("%s has mode %s", file.Path, file.Permissions)
		}
		h.write(file.Path, file.Content)
	}
	var moves []string
	for _, directory := range []string{"/etc/", "/var/", "/usr/", "/opt/"} {
		moves = append(moves, directory, h.root+directory)
	}
	h.write("script", strings.NewReplacer(moves...).Replace(script))
	return h
}

func (h installHost) write(name, content string) {
	h.t.Helper()
	path := filepath.Join(h.root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		h.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		h.t.Fatal(err)
	}
}

// read returns "" for a missing file.
func (h installHost) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(h.root, name))
	return string(data)
}

// boot runs the script with tracing on, which must still show no secret.
func (h installHost) boot(fail, failures string) (calls, output string, err error) {
	h.t.Helper()
	h.write("calls", "")
	h.write("failures", "0\n")
	command := exec.Command(filepath.Join(h.root, "bin/sh"), "-x", filepath.Join(h.root, "script"))
	command.Env = []string{"PATH=" + filepath.Join(h.root, "bin"), "ROOT=" + h.root, "FAIL=" + fail, "FAILURES=" + failures}
	out, err := command.CombinedOutput()
	calls, output = strings.ReplaceAll(h.read("calls"), h.root, ""), string(out)
	if strings.Contains(calls+output, "hunter2") || strings.Contains(calls+output, "PRIVATE KEY") {
		h.t.Errorf("a secret is in the arguments or the output:\n%s%s", calls, output)
	}
	return calls, output, err
}

// expect runs the script, and wants these calls in this order among others.
func (h installHost) expect(want ...string) (calls string) {
	h.t.Helper()
	calls, output, err := h.boot("", "0")
	if err != nil {
		h.t.Fatalf("%v\n%s", err, output)
	}
	rest := calls
	for _, call := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, call); !found {
			h.t.Fatalf("%q is missing or out of order in:\n%s", call, calls)
		}
	}
	return calls
}
