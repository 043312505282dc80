package openstack

import (
	"cmp"
	"context"
	"net/netip"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/workflow"
)

// HostSpec is the template of a server for the workflow package.
type HostSpec struct {
	Server ServerSpec
	// FloatingIP gives each server one, which is released with it.
	FloatingIP bool
	// ExternalNetwork is where floating IPs come from. It may be empty if the
	// cloud has only one such network.
	ExternalNetwork string
}

// Validate reports all that is wrong with the template, without I/O.
func (s HostSpec) Validate() error {
	var problems input.Problems
	problems.Add("Server", s.Server.Validate())
	if s.ExternalNetwork != "" && !s.FloatingIP {
		problems.Addf("ExternalNetwork", "has no effect unless FloatingIP is set")
	}
	return problems.Err(system, "validate host")
}

// Host returns a host that creates one server for each machine or node, named
// after it. For a read or a removal, an empty spec is enough.
//
// A cluster's nodes share the groups of [ClusterSecurityGroups], which admit
// only each other. The first node creates them and the last one to be removed
// deletes them. To let users in, add a [Firewall]'s groups to
// [ServerSpec.SecurityGroups].
func Host(cloud *Cloud, spec HostSpec) workflow.Host {
	h := host{cloud, spec}
	return workflow.CustomHost{
		Validate: func() error { return together(cloud.validate(), spec.Validate()) },
		Read:     func(ctx context.Context, o workflow.Owner) (workflow.HostInfo, error) { return h.read(ctx, o, false) },
		Check:    h.check, Boot: h.boot, CheckRemove: h.checkRemove, Remove: h.remove, CheckCapacity: h.checkCapacity,
		FindUnmarked: func(ctx context.Context, o workflow.Owner) (workflow.HostInfo, error) { return h.read(ctx, o, true) },
		Adopt: func(ctx context.Context, o workflow.Owner, found workflow.HostInfo) error {
			return cloud.markServer(ctx, found.ID, owner{ownerHost, o.Mark})
		},
	}
}

type host struct {
	cloud *Cloud
	spec  HostSpec
}

func (h host) instance(o workflow.Owner) *instance {
	i := newInstance(h.cloud, owner{ownerHost, o.Mark}, o.Name, h.spec.Server)
	i.wantsAddress, i.externalNetwork = h.spec.FloatingIP || i.isLookup(), input.Value(h.spec.ExternalNetwork)
	return i
}

func (h host) read(ctx context.Context, o workflow.Owner, unmarked bool) (workflow.HostInfo, error) {
	i := h.instance(o)
	i.mayAdopt = unmarked
	err := h.cloud.inspect(ctx, nil, func(ctx context.Context, run *workflow.Run) error {
		if err := i.survey(ctx, run); err != nil || !i.hasServer() {
			return err
		}
		if node := parseNodeRecord(i.server.Metadata[metaNode]); node != nil {
			if err := i.joinCluster(*node); err != nil {
				return err
			}
		}
		if err := i.groups.survey(ctx, run); err != nil {
			return err
		}
		_, err := i.resolve(ctx)
		return err
	})
	switch {
	case err != nil:
		return workflow.HostInfo{}, err
	case unmarked && !i.hasServer():
		return workflow.HostInfo{Health: workflow.Gone}, together(i.obstacles...)
	case len(i.servers()) == 0:
		return workflow.HostInfo{Health: workflow.Gone}, nil
	}
	i.wantsAddress = h.spec.FloatingIP
	info := i.info()
	info.Health = healthOf(true, cmp.Or(i.pending(), i.groups.pending()), nil)
	info.Failed = info.Status == statusError && !i.hasServer() // one that has run may hold data
	info.Differences = append(i.differences(), i.groups.differences()...)
	return info, nil
}

// prepare surveys for a request.
func (h host) prepare(ctx context.Context, run *workflow.Run, request workflow.BootRequest) (*instance, error) {
	i := h.instance(request.Owner)
	i.boot = func(netip.Addr) (bootData, error) {
		userData, err := request.UserData(run.ID())
		metadata := map[string]string{metaBootID: run.ID(), metaDigest: request.Digest}
		if request.Node != nil {
			metadata[metaNode] = nodeRecord(*request.Node)
		}
		return bootData{userData: userData, metadata: metadata}, err
	}
	if err := i.survey(ctx, run); err != nil {
		return nil, err
	}
	if adopted := i.hasServer() && i.server.Metadata[metaNode] == ""; request.Node != nil && !adopted {
		if err := i.joinCluster(*request.Node); err != nil {
			return nil, err
		}
	}
	return i, nil
}

func (h host) check(ctx context.Context, run *workflow.Run, request workflow.BootRequest) error {
	i, err := h.prepare(ctx, run, request)
	if err != nil {
		return err
	}
	if err := i.groups.survey(ctx, run); err != nil {
		return err
	}
	problem, err := i.resolve(ctx)
	if err != nil {
		return err
	}
	if !i.hasServer() { // else the groups' differences came with the read
		problem = together(problem, run.Accept(i.groups.differences()))
	}
	return together(problem, i.check(ctx))
}

func (h host) boot(ctx context.Context, run *workflow.Run, request workflow.BootRequest) (workflow.HostInfo, error) {
	var i *instance
	err := h.cloud.locks.with(ctx, owner{ownerHost, request.Owner.Mark}, func() (err error) {
		if i, err = h.prepare(ctx, run, request); err != nil {
			return err
		}
		problem, err := i.resolve(ctx)
		if err := together(err, problem); err != nil {
			return err
		}
		h.cloud.locks.addUsers(i.groups.owner, 1)
		defer h.cloud.locks.addUsers(i.groups.owner, -1)
		if err := i.groups.convergeShared(ctx, run); err != nil {
			return err
		}
		if err := i.converge(ctx, run); err != nil || len(i.groups.fresh) == 0 {
			return err
		}
		return i.groups.convergeShared(ctx, run) // for a twin that has landed since
	})
	if i == nil {
		return request.Existing, err
	}
	info := i.info()
	if info.Health = workflow.Incomplete; err == nil && !run.Options().DryRun {
		info.Health = workflow.Healthy
	}
	return info, err
}

func (h host) checkRemove(ctx context.Context, existing workflow.HostInfo) error {
	if existing.ID == "" {
		return nil
	}
	return h.cloud.inspect(ctx, nil, func(ctx context.Context, run *workflow.Run) error {
		news := h.cloud.lookAtServer(ctx, existing.ID)
		if news.gone || news.err != nil {
			return news.err
		}
		if locked := news.server.Locked; locked != nil && *locked {
			return conflict("", "%v is locked; unlock it first", existing.Resource)
		}
		i := h.instance(workflow.Owner{Mark: parseMark(news.server.Metadata[markKey]).owner.name, Name: existing.Name})
		if err := i.survey(ctx, run); err != nil {
			return err
		}
		return i.checkRemovable()
	})
}

func (h host) remove(ctx context.Context, run *workflow.Run, o workflow.Owner, _ workflow.HostInfo) error {
	i := h.instance(o)
	return h.cloud.locks.with(ctx, i.owner, func() error {
		if err := i.survey(ctx, run); err != nil {
			return err
		}
		if err := i.checkRemovable(); err != nil {
			return err
		}
		if err := i.remove(ctx, run); err != nil {
			return err
		}
		cluster, err := h.cloud.clusterOf(ctx, o)
		if err != nil || cluster == (owner{}) {
			return err
		}
		return (&groupSet{cloud: h.cloud, owner: cluster}).releaseIfUnused(ctx, run, i.info().ID)
	})
}

func (h host) checkCapacity(ctx context.Context, count int) error {
	i := h.instance(workflow.Owner{})
	problem, err := i.resolve(ctx)
	if err := together(err, problem); err != nil {
		return err
	}
	n := i.serverNeeds(count)
	if h.spec.FloatingIP {
		n.addresses = count
	}
	return h.cloud.checkQuota(ctx, n)
}
