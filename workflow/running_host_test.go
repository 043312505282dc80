package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/sweep"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

// liveHost is a host whose scripts a real shell runs, against a fake Rancher on
// loopback. They write only under root.
type liveHost struct {
	fake.Injector
	t       *testing.T
	root    string
	server  *ranchertest.Server
	rancher *rancher.Client
	// abandoned counts the scripts that have lost their connection and still run.
	abandoned sync.WaitGroup
}

func newLiveHost(t *testing.T) *liveHost {
	if runtime.GOOS != "linux" {
		t.Skip("the scripts are for Linux hosts")
	}
	for _, program := range []string{"sh", "curl", "timeout", "flock", "awk"} {
		testenv.Program(t, program)
	}
	h := &liveHost{t: t, root: t.TempDir(), server: ranchertest.NewServer(ranchertest.Config{})}
	t.Cleanup(h.server.Close)
	t.Cleanup(h.abandoned.Wait)
	h.server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
	h.server.AddMachine("prod", ranchertest.MachineSpec{NodeName: "server", Roles: rancher.AllRoles})
	h.rancher = h.newClient()
	// A shell writes the program: one that this process had open while another test forked could not run.
	h.shell(`mkdir bin && printf '#!/bin/sh\n[ -e "$RACKWRIGHT_ROOT/var/lib/rancher/agent/rancher2_connection_info.json" ]\n' >bin/systemctl && chmod +x bin/systemctl`)
	return h
}

func (h *liveHost) newClient() *rancher.Client {
	client := succeed(rancher.New(h.server.ClientConfig()))(h.t)
	h.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (h *liveHost) environment() []string {
	return []string{"RACKWRIGHT_ROOT=" + h.root, "PATH=" + h.root + "/bin:/usr/bin:/bin"}
}

func (h *liveHost) command(script string) *exec.Cmd {
	command := exec.Command("sh", "-s")
	command.Dir, command.Env, command.Stdin = h.root, h.environment(), strings.NewReader(script)
	return command
}

func (h *liveHost) shell(script string) string {
	return string(succeed(h.command(script).Output())(h.t))
}

// files lists what is on the host.
func (h *liveHost) files() []string {
	return strings.Fields(h.shell(`find . -type f ! -path './bin/*' | sort`))
}

// state lists the files and counts the nodes, once no script is running.
func (h *liveHost) state() []string {
	h.abandoned.Wait()
	return append(h.files(), fmt.Sprint(len(h.server.Machines("prod")), " nodes"))
}

// Run is a Runner that can fail as a connection does.
func (h *liveHost) Run(ctx context.Context, _ string, script rackwright.Secret) ([]byte, error) {
	fault := h.Receive(fake.Request{Method: "RUN", Path: verbOf(script), Write: verbOf(script) != "report"})
	if fault.Refuse || fault.Status != 0 {
		return nil, rackwright.ErrUnavailable
	}
	if fault.LandAfter > 0 {
		h.abandoned.Go(func() {
			time.Sleep(fault.LandAfter)
			_ = h.command(script.Reveal()).Run()
		})
		return nil, rackwright.ErrOutcomeUnknown
	}
	output, err := h.command(script.Reveal()).Output()
	if fault.LoseReply || ctx.Err() != nil {
		return nil, rackwright.ErrOutcomeUnknown
	}
	return output, err
}

// verbOf reads the script's first line, "set -- VERB ...".
func verbOf(script rackwright.Secret) string {
	return strings.Trim(strings.Fields(script.Reveal())[2], "'")
}

func (h *liveHost) node(name string, runner workflow.Runner) workflow.RKE2Node {
	return workflow.RKE2Node{Cluster: "prod", Name: name, Roles: rancher.Worker, Host: workflow.RunningHost{Runner: runner, Address: "127.0.0.1"}}
}

func (h *liveHost) ctx() context.Context {
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	h.t.Cleanup(cancel)
	return ctx
}

func (h *liveHost) testLifecycle(runner workflow.Runner) {
	t, node := h.t, h.node("worker", runner)
	succeed(workflow.DeployRKE2Node(h.ctx(), h.rancher, node, workflow.Options{DryRun: true}))(t)
	expectEqual(t, "the files after a dry run", len(h.files()), 0)
	expectEqual(t, "the health", succeed(workflow.DeployRKE2Node(h.ctx(), h.rancher, node, workflow.Options{}))(t).Health, workflow.Healthy)
	expectEqual(t, "the rerun's steps", len(succeed(workflow.DeployRKE2Node(h.ctx(), h.rancher, node, workflow.Options{}))(t).Steps), 0)

	other := h.node("other", runner)
	_, err := workflow.DeployRKE2Node(h.ctx(), h.rancher, other, workflow.Options{})
	expectFailure(t, err, rackwright.ErrConflict, "in use as node prod/worker")
	succeed(workflow.RemoveRKE2Node(h.ctx(), h.rancher, other, workflow.Options{}))(t)
	expectEqual(t, "the health", succeed(workflow.ReadRKE2Node(h.ctx(), h.rancher, node))(t).Health, workflow.Healthy)

	h.shell(`echo 'rm "$0"' >usr/local/bin/rke2-uninstall.sh`)
	succeed(workflow.RemoveRKE2Node(h.ctx(), h.rancher, node, workflow.Options{}))(t)
	expectEqual(t, "the files left", fmt.Sprint(h.files()), "[]")
	expectEqual(t, "the number of nodes", len(h.server.Machines("prod")), 1)
}

func TestRunningHostLifecycle(t *testing.T) {
	h := newLiveHost(t)
	h.testLifecycle(h)
}

func TestRunningHostWithSomeoneElsesAgentIsOnlyAdoptedOnRequest(t *testing.T) {
	h := newLiveHost(t)
	registration := succeed(h.rancher.Clusters.WaitRegistration(h.ctx(), "prod", rancher.WaitOptions{}))(t)
	address := netip.MustParseAddr("192.0.2.7")
	h.shell(succeed(rancher.JoinScript(registration, rancher.JoinOptions{NodeName: "worker", Roles: rancher.Worker, Address: address}))(t).Reveal())
	h.shell(`printf '#!/bin/sh\necho 2: eth0 inet 192.0.2.7/24\n' >bin/ip && chmod +x bin/ip`)
	before := fmt.Sprint(h.files())

	_, err := workflow.DeployRKE2Node(h.ctx(), h.rancher, h.node("worker", h), workflow.Options{})
	expectFailure(t, err, rackwright.ErrConflict, "already has Rancher's agent")
	succeed(workflow.RemoveRKE2Node(h.ctx(), h.rancher, h.node("worker", h), workflow.Options{}))(t)
	expectEqual(t, "the files", fmt.Sprint(h.files()), before)

	adopted := succeed(workflow.DeployRKE2Node(h.ctx(), h.rancher, h.node("worker", h), workflow.Options{Adopt: true}))(t)
	expectEqual(t, "the host", fmt.Sprint(adopted.Health, adopted.Host.Addresses), "healthy[192.0.2.7]")
	succeed(workflow.RemoveRKE2Node(h.ctx(), h.rancher, h.node("worker", h), workflow.Options{}))(t)
	expectEqual(t, "the files left", fmt.Sprint(h.files()), "[]")
}

func TestRunningHostIsLeftCleanByUndoingAFailedJoin(t *testing.T) {
	h := newLiveHost(t)
	h.server.Inject(ranchertest.Fault{
		Match:  func(r ranchertest.Request) bool { return strings.HasSuffix(r.Path, "install.sh") },
		Status: http.StatusOK, Body: "#!/bin/sh\nexit 7",
	})
	_, err := workflow.DeployRKE2Node(h.ctx(), h.rancher, h.node("worker", h), workflow.Options{OnFailure: workflow.Undo})
	if failure, ok := errors.AsType[*workflow.Error](err); !ok || len(failure.Undone) != 1 {
		t.Errorf("got %v", err)
	}
	expectEqual(t, "the state", fmt.Sprint(h.state()), "[1 nodes]")
}

func TestRunningHostThatLacksProgramsIsRefusedBeforeAnyWrite(t *testing.T) {
	h := newLiveHost(t)
	h.shell(`mkdir bin/few && ln -s "$(command -v awk)" "$(command -v timeout)" ../systemctl bin/few`)
	bare := runnerFunc(func(_ context.Context, _ string, script rackwright.Secret) ([]byte, error) {
		return h.command("PATH=$PWD/bin/few\n" + script.Reveal()).Output()
	})
	_, err := workflow.DeployRKE2Node(h.ctx(), h.rancher, h.node("worker", bare), workflow.Options{})
	expectFailure(t, err, rackwright.ErrUnsupported, "127.0.0.1 cannot join without curl, flock;")
	expectEqual(t, "the state", fmt.Sprint(h.state()), "[1 nodes]")
}

func TestRunningHostMarkIsAStoredFormat(t *testing.T) {
	h := newLiveHost(t)
	h.server.SetSetting("server-url", "https://rancher.example")
	dir := filepath.Join(h.root, "var/lib/rackwright")
	h.shell("mkdir -p " + dir + " && : >" + dir + "/joined")
	if err := os.WriteFile(dir+"/owner", []byte("mark="+storedNodeMark+"\nboot=abc\ndigest=\nowner=node prod/worker\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	host := succeed(workflow.ReadRKE2Node(h.ctx(), h.rancher, h.node("worker", h)))(t).Host
	expectEqual(t, "the host", fmt.Sprint(host.Health, " ", host.BootID), "healthy abc")
}

func TestAddressInMAAS(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		s.metal.AddMachine(maastest.MachineSpec{
			Hostname: "up", Status: maas.StatusDeployed, MACs: []string{"52:54:00:ab:cd:03"}, Addresses: []netip.Addr{netip.MustParseAddr("10.20.1.2")},
		})
		expectEqual(t, "the address by name", succeed(workflow.AddressInMAAS(s.maas, "")(t.Context(), "up"))(t), "10.20.1.2")
		expectEqual(t, "the address by MAC", succeed(workflow.AddressInMAAS(s.maas, "5254.00AB.CD03")(t.Context(), "any"))(t), "10.20.1.2")
		_, err := workflow.AddressInMAAS(s.maas, "")(t.Context(), "metal1")
		expectFailure(t, err, rackwright.ErrConflict, "not Deployed")
	})
}

func TestSweepRunningHost(t *testing.T) {
	for name, run := range map[string]nodeWorkflow{"deploy": workflow.DeployRKE2Node, "remove": workflow.RemoveRKE2Node} {
		t.Run(name, func(t *testing.T) {
			sweep.Run(t, sweep.Scenario{
				RealTime: true,
				Setup: func(t *testing.T) sweep.World {
					h := newLiveHost(t)
					if name == "remove" {
						succeed(workflow.DeployRKE2Node(h.ctx(), h.rancher, h.node("worker", h), workflow.Options{}))(t)
					}
					return sweep.World{
						Systems: map[string]sweep.System{"host": h}, // Rancher's half is swept with MAAS
						Run: func(ctx context.Context) error {
							return errorOf(run(ctx, h.newClient(), h.node("worker", h), workflow.Options{}))
						},
						State: h.state,
					}
				},
			})
		})
	}
}
