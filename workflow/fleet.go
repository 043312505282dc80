package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/rancher"
)

const defaultConcurrency = 10

// fleet is a cluster's nodes during a call.
type fleet struct {
	spec   RKE2Cluster
	site   *site
	run    *Run
	ledger map[string]string
	// wanted are the pools' nodes. surplus are in the ledger only.
	wanted, surplus []*fleetNode
}

// fleetNode is a member with a run of its own, so that it fails and is undone alone.
type fleetNode struct {
	*member
	pool        string
	run         *Run
	err         error
	removed     bool
	quarantined []Resource
}

// newFleet lists the nodes. The site has been read.
func newFleet(run *Run, s *site, spec RKE2Cluster) (*fleet, error) {
	f := &fleet{spec: spec, site: s, run: run}
	run.writeSlots = make(chan struct{}, f.concurrency())
	if s.ours() {
		run.Found(s.resource())
	}
	var err error
	if f.ledger, err = parseLedger(s.cluster.Spec.Annotations); err != nil {
		return nil, err
	}
	unlisted, hosts := maps.Clone(f.ledger), map[string]Host{}
	for _, pool := range spec.Pools {
		hosts[pool.Name] = pool.Host
		for _, name := range spec.nodeNames(pool) {
			delete(unlisted, name)
			if err := f.add(&f.wanted, pool.Name, spec.node(pool, name)); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unlisted)) {
		host, nodes := hosts[unlisted[name]], &f.surplus
		if host == nil {
			host, nodes = spec.anyHost, &f.wanted
		}
		if host == nil {
			return nil, errorf(rackwright.ErrConflict, "cluster %s has the pool %q, which the request lacks; list it with its Host, and with a Count of 0 to remove it",
				spec.Name, unlisted[name])
		}
		if err := f.add(nodes, unlisted[name], RKE2Node{Cluster: spec.Name, Name: name, Host: host, identityOnly: true}); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *fleet) add(nodes *[]*fleetNode, pool string, spec RKE2Node) error {
	m, err := newMember(f.site, spec, f.run.ID(), f.spec.Replace[spec.Name])
	if err == nil {
		*nodes = append(*nodes, &fleetNode{member: m, pool: pool, run: &Run{journal: f.run.journal, subject: spec.Name}})
	}
	return err
}

// listNodes lets one list serve all first reads of live nodes.
func (f *fleet) listNodes(ctx context.Context) {
	if !f.site.exists() || f.site.roster.MissingRoles() == rancher.AllRoles {
		return
	}
	nodes, err := records.Collect(f.site.client.Nodes.List(ctx, f.site.name))
	byName := make(map[string]rancher.Node, len(nodes))
	for _, node := range nodes {
		byName[node.Name] = node
	}
	f.site.liveNode = func(ctx context.Context, name string) (rancher.Node, error) {
		if node, listed := byName[name]; listed || err != nil {
			return node, err
		}
		return f.site.readNode(ctx, name)
	}
}

func (f *fleet) concurrency() int { return cmp.Or(f.spec.Concurrency, defaultConcurrency) }

func (f *fleet) all() []*fleetNode { return slices.Concat(f.wanted, f.surplus) }

// checkEach runs a check on the nodes, a few at a time. A platform that cannot
// be reached ends it early, since every node would say the same, slowly.
func (f *fleet) checkEach(ctx context.Context, nodes []*fleetNode, check func(context.Context, *fleetNode) error) error {
	slots := make(chan struct{}, f.concurrency())
	stopped, stop := context.WithCancel(ctx)
	defer stop()
	var checks sync.WaitGroup
	for _, n := range nodes {
		if slots <- struct{}{}; stopped.Err() != nil {
			break
		}
		checks.Go(func() {
			defer func() { <-slots }()
			err := check(ctx, n)
			if n.err = errors.Join(n.err, err); !n.driver.alreadyUp && (errors.Is(err, rackwright.ErrUnavailable) || errors.Is(err, rackwright.ErrUnauthorized)) {
				stop()
			}
		})
	}
	checks.Wait()
	return cmp.Or(failuresOf(nodes), ctx.Err())
}

// work runs one node's part of the workflow, and settles its failure.
func (n *fleetNode) work(ctx context.Context, verb string, body func() error) {
	if err := body(); err != nil {
		n.err = n.run.fail(ctx, verb+" RKE2 node "+n.spec.ID(), err)
		n.run.emit(EventNodeFailed, "", err.Error())
	} else if !n.run.options.DryRun {
		n.run.emit(EventNodeDone, "", "")
	}
}

func inParallel(nodes []*fleetNode, work func(*fleetNode)) {
	var workers sync.WaitGroup
	for _, n := range nodes {
		workers.Go(func() { work(n) })
	}
	workers.Wait()
}

func partition(nodes []*fleetNode, first func(*fleetNode) bool) (matching, rest []*fleetNode) {
	for _, n := range nodes {
		if first(n) {
			matching = append(matching, n)
		} else {
			rest = append(rest, n)
		}
	}
	return matching, rest
}

// holdsEtcd goes by what Rancher has, not by the request.
func (n *fleetNode) holdsEtcd() bool {
	return slices.ContainsFunc(n.ourMachines(), func(machine rancher.Machine) bool { return machine.Roles.Has(rancher.Etcd) })
}

// conclude gathers the nodes' outcomes, and what they hold, for the whole call.
func (f *fleet) conclude(result *RKE2ClusterResult, err error) {
	result.Cluster = f.site.cluster
	for _, n := range f.all() {
		outcome := NodeOutcome{RKE2NodeResult: n.result(), Pool: n.pool, Quarantined: n.quarantined, Err: n.err}
		if n.err == nil && n.request.Existing.Health != "" && !f.run.options.DryRun {
			outcome.RKE2NodeResult = n.finalResult()
		}
		result.Nodes = append(result.Nodes, outcome)
		if err != nil {
			f.run.absorb(n.run)
		}
	}
}

// absorb takes over what a node's run still holds, which also keeps the cluster
// from being undone beneath it.
func (r *Run) absorb(node *Run) {
	if len(node.holdings) > 0 && len(r.holdings) > 0 {
		r.holdings[0].undo = nil // the cluster, which is all that r itself can hold
	}
	for _, h := range node.holdings {
		r.holdings = append(r.holdings, holding{resource: h.resource})
	}
}

// nodeFailures is the failure of some of a cluster's nodes.
type nodeFailures struct {
	failed []*fleetNode
	of     int
}

func failuresOf(nodes []*fleetNode) error {
	failed, _ := partition(nodes, func(n *fleetNode) bool { return n.err != nil })
	if len(failed) == 0 {
		return nil
	}
	return &nodeFailures{failed: failed, of: len(nodes)}
}

// Error gives each distinct reason once, and only the first few.
func (e *nodeFailures) Error() string {
	const most = 5
	var lines []string
	seen := map[string]bool{}
	for _, n := range e.failed {
		reason := n.err.Error()
		if failure, ok := errors.AsType[*Error](n.err); ok {
			reason = joinPresent(failure.Step, failure.Err.Error())
		}
		if !seen[reason] && len(lines) < most {
			lines = append(lines, n.spec.Name+": "+reason)
		}
		seen[reason] = true
	}
	if more := len(e.failed) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, listed in the result", more))
	}
	return fmt.Sprintf("%d of %s failed:\n%s", len(e.failed), plural(e.of, "node"), strings.Join(lines, "\n"))
}

func (e *nodeFailures) Unwrap() []error {
	errs := make([]error, len(e.failed))
	for i, n := range e.failed {
		errs[i] = n.err
	}
	return errs
}
