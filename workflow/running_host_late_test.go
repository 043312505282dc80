package workflow_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

type runnerFunc func(context.Context, string, rackwright.Secret) ([]byte, error)

func (f runnerFunc) Run(ctx context.Context, address string, script rackwright.Secret) ([]byte, error) {
	return f(ctx, address, script)
}

// strand runs a workflow whose connection drops at the verb, and returns the script that was under way.
func (h *liveHost) strand(run nodeWorkflow, verb string) (stranded string) {
	runner := runnerFunc(func(ctx context.Context, address string, script rackwright.Secret) ([]byte, error) {
		if verbOf(script) != verb {
			return h.Run(ctx, address, script)
		}
		stranded = script.Reveal()
		return nil, rackwright.ErrOutcomeUnknown
	})
	expectFailure(h.t, errorOf(run(h.ctx(), h.rancher, h.node("worker", runner), workflow.Options{})), rackwright.ErrOutcomeUnknown)
	return stranded
}

func (h *liveHost) must(run nodeWorkflow) {
	succeed(run(h.ctx(), h.rancher, h.node("worker", h), workflow.Options{}))(h.t)
}

func TestRunningHostIgnoresAJoinThatLandsAfterTheRemoval(t *testing.T) {
	h := newLiveHost(t)
	join := h.strand(workflow.DeployRKE2Node, "join")
	h.must(workflow.RemoveRKE2Node)
	h.shell(join)
	expectEqual(t, "the state", fmt.Sprint(h.state()), "[1 nodes]")
}

func TestRunningHostIgnoresAnUninstallThatLandsAfterTheNextDeploy(t *testing.T) {
	h := newLiveHost(t)
	h.must(workflow.DeployRKE2Node)
	leave := h.strand(workflow.RemoveRKE2Node, "leave")
	h.must(workflow.RemoveRKE2Node)
	h.must(workflow.DeployRKE2Node)
	deployed := fmt.Sprint(h.state())
	h.shell(leave)
	expectEqual(t, "the state", fmt.Sprint(h.state()), deployed)
}

func TestRunningHostRemovalWaitsForAJoinThatStillRuns(t *testing.T) {
	h := newLiveHost(t)
	downloading, leaving := make(chan struct{}), make(chan struct{})
	h.server.Inject(ranchertest.Fault{
		Match: func(r ranchertest.Request) bool { return strings.HasSuffix(r.Path, "install.sh") },
		Before: func() {
			close(downloading)
			select {
			case <-leaving:
			case <-t.Context().Done():
			}
		},
		Delay: 200 * time.Millisecond, // time enough for an uninstall that did not wait
	})
	h.Inject(fake.Fault{Match: func(r fake.Request) bool { return r.Path == "leave" }, Before: func() { close(leaving) }})

	join := h.strand(workflow.DeployRKE2Node, "join")
	h.abandoned.Go(func() { _ = h.command(join).Run() })
	select {
	case <-downloading:
	case <-h.ctx().Done():
		t.Fatal("the join never fetched the installer")
	}
	h.must(workflow.RemoveRKE2Node)
	expectEqual(t, "the state", fmt.Sprint(h.state()), "[1 nodes]")
}

func TestRunningHostReportsAnotherCallsChange(t *testing.T) {
	h := newLiveHost(t)
	before := func(verb string, others ...nodeWorkflow) {
		h.Inject(fake.Fault{Match: func(r fake.Request) bool { return r.Path == verb }, Before: func() {
			for _, run := range others {
				h.must(run)
			}
		}})
	}
	before("join", workflow.RemoveRKE2Node)
	_, err := workflow.DeployRKE2Node(h.ctx(), h.rancher, h.node("worker", h), workflow.Options{})
	expectFailure(t, err, rackwright.ErrConflict, "another call removed the node")

	h.must(workflow.DeployRKE2Node)
	before("leave", workflow.RemoveRKE2Node, workflow.DeployRKE2Node)
	_, err = workflow.RemoveRKE2Node(h.ctx(), h.rancher, h.node("worker", h), workflow.Options{})
	expectFailure(t, err, rackwright.ErrConflict, "deployed the node on 127.0.0.1 again")
	expectEqual(t, "the health", succeed(workflow.ReadRKE2Node(h.ctx(), h.rancher, h.node("worker", h)))(t).Health, workflow.Healthy)
}
