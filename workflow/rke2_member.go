package workflow

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/rancher"
)

// member is one node during a call: its host, and what Rancher has under its name.
type member struct {
	hosting
	site *site
	spec RKE2Node

	// machine is the node that our present host registered, or the one to adopt.
	machine *rancher.Machine
	// stale are ours, but their host is gone or they are being deleted.
	stale []rancher.Machine
	// foreign have the node's name without our mark.
	foreign  []rancher.Machine
	adopting bool
	// bootedEarlier says that the host was up before this call.
	bootedEarlier bool
	settings      nodeSettings
	// hopeless, if not nil, ends once the node cannot become Ready, and its cause says why.
	hopeless context.Context
}

func newMember(s *site, spec RKE2Node, runID, replaceToken string) (*member, error) {
	m := &member{site: s, spec: spec}
	m.driver = spec.Host.driver()
	m.request = BootRequest{
		Owner: nodeOwner(s.serverURL, s.name, spec.Name),
		Node:  &NodeRequest{ClusterOwner: s.owner(), Roles: spec.Roles, Distribution: s.cluster.Spec.Distribution, CNI: s.cluster.Spec.CNI},
	}
	m.request.joinScript = func(bootID string) (rackwright.Secret, error) { return m.joinScript(bootID, runID) }
	m.request.UserData = func(bootID string) (cloudinit.UserData, error) {
		script, err := m.joinScript(bootID, runID)
		return spec.UserData.With(cloudinit.Script("rancher-join", script.Reveal())), err
	}
	if spec.identityOnly {
		return m, nil
	}
	sum, err := newDigest(m.request.Owner, spec.UserData, replaceToken)
	m.request.Digest = string(sum)
	return m, err
}

func (m *member) joinScript(bootID, runID string) (rackwright.Secret, error) {
	marks := m.marks(bootID)
	marks[labelDeployment] = runID
	for _, taint := range m.spec.Taints {
		key, value := taintLabel(taint)
		marks[key] = value
	}
	return rancher.JoinScript(m.site.registrationSoFar(), rancher.JoinOptions{
		NodeName: m.spec.Name, Roles: m.spec.Roles, Labels: withEntries(m.spec.Labels, marks), Taints: m.spec.Taints,
		Address: m.spec.Address, AddressSubnet: m.spec.AddressSubnet, Timeout: m.spec.JoinTimeout,
	})
}

func (m *member) marks(bootID string) rancher.Labels {
	return rancher.Labels{labelOwner: m.request.Owner.Mark, labelHost: hostLabel(m.request.Owner, bootID)}
}

func nodeResource(machine rancher.Machine) Resource {
	return Resource{Kind: "rancher node", ID: machine.Name, Name: machine.NodeName}
}

// sortMachines tells apart what Rancher has under the node's mark and name.
func (m *member) sortMachines() error {
	m.machine, m.stale, m.foreign = nil, nil, nil
	if !m.site.exists() {
		return nil
	}
	host := m.request.Existing
	for _, machine := range m.site.roster.ByLabel(labelOwner, m.request.Owner.Mark) {
		if m.machine == nil && m.exists() && !machine.Deleting && machine.Labels[labelHost] == hostLabel(m.request.Owner, host.BootID) {
			m.machine = &machine
		} else {
			m.stale = append(m.stale, machine)
		}
	}
	m.foreign = slices.DeleteFunc(m.site.roster.ByNodeName(m.spec.Name), func(machine rancher.Machine) bool {
		return machine.Labels[labelOwner] == m.request.Owner.Mark
	})
	for _, machine := range m.foreign {
		// Calling such a node gone would make a provider forget its host.
		if mark := machine.Labels[labelOwner]; mark != "" && !m.exists() {
			return errorf(rackwright.ErrConflict, "node %s has the mark %s, not %s: Rancher's server-url has changed since it was deployed, or a newer release deployed it",
				m.spec.Name, mark, m.request.Owner.Mark)
		}
	}
	return nil
}

// ourMachines lists every Rancher machine that has the node's mark.
func (m *member) ourMachines() []rancher.Machine {
	if m.machine == nil || m.adopting {
		return m.stale
	}
	return append([]rancher.Machine{*m.machine}, m.stale...)
}

// find reads the host and records all that is ours.
func (m *member) find(ctx context.Context, run *Run) error {
	err := m.inspect(ctx, run)
	sortErr := m.sortMachines()
	for _, machine := range m.ourMachines() {
		run.Found(nodeResource(machine))
	}
	return cmp.Or(err, sortErr)
}

// survey is find, and all else that a deployment needs to know.
func (m *member) survey(ctx context.Context, run *Run) error {
	if err := m.find(ctx, run); err != nil {
		return err
	}
	if err := m.considerAdopting(ctx, run); err != nil {
		return err
	}
	return m.readSettings(ctx, m.site.liveNode)
}

func (m *member) hostIsAdopted() bool {
	return m.request.Existing.Health == Healthy && m.request.Existing.BootID == ""
}

func (m *member) considerAdopting(ctx context.Context, run *Run) error {
	if !run.options.Adopt || m.machine != nil || len(m.foreign) != 1 || m.foreign[0].Labels[labelOwner] != "" || m.foreign[0].Deleting {
		return nil
	}
	if err := m.lookForUnmarked(ctx, run); err != nil {
		return err
	}
	host, machine := m.request.Existing, m.foreign[0]
	if m.unmarked != nil {
		host = *m.unmarked
	} else if !m.hostIsAdopted() {
		return errorf(rackwright.ErrConflict, "node %s can be adopted only together with the host that it runs on, and Host points to no such unmarked host", m.spec.Name)
	}
	addresses := slices.Concat(machine.InternalAddresses, machine.ExternalAddresses)
	onHost := func(address netip.Addr) bool { return slices.Contains(host.Addresses, address) }
	if len(addresses) > 0 && len(host.Addresses) > 0 && !slices.ContainsFunc(addresses, onHost) {
		return errorf(rackwright.ErrConflict, "node %s has the addresses %v, but %s has %v; point Host to the host that the node runs on",
			m.spec.Name, addresses, host.Resource, host.Addresses)
	}
	m.machine, m.foreign, m.adopting = &machine, nil, true
	return nil
}

// checkName refuses a node name that someone else's machine holds, which RKE2
// would not let a second host use.
func (m *member) checkName() error {
	if len(m.foreign) == 0 || m.machine != nil {
		return nil
	}
	return errorf(rackwright.ErrConflict, "cluster %s already has a node named %s (machine %s) that is not ours; "+
		"choose another name, delete it in Rancher if it is stale, or set Options.Adopt", m.site.name, m.spec.Name, m.foreign[0].Name)
}

// differences lists how the host and the node differ from the request.
func (m *member) differences() []Difference {
	differences := slices.Clone(m.hosting.differences())
	replace := func(field, have, want string) {
		differences = append(differences, Difference{Field: field, Have: have, Want: want, Change: NeedsReplacement})
	}
	for _, machine := range m.stale {
		switch {
		case m.request.Existing.Health == "": // the host could not be read, so nothing is known to be stale
		case machine.Deleting:
			replace("Node", "being deleted", "in the cluster")
		default:
			replace("Host", "gone", "the host of the stale "+nodeResource(machine).String())
		}
	}
	if m.site.absent && m.request.Existing.BootID != "" {
		replace("Cluster", "gone", "the one that the host joined")
	}
	// An adopted host runs no join script, so its node cannot be on its way.
	if m.hostIsAdopted() && m.machine == nil && len(m.stale)+len(m.foreign) == 0 {
		replace("Node", "gone", "in the cluster")
	}
	if m.machine == nil || m.spec.identityOnly {
		return differences
	}
	if m.machine.Roles != m.spec.Roles {
		replace("Roles", m.machine.Roles.String(), m.spec.Roles.String())
	}
	if have := m.machine.InternalAddresses; len(have) > 0 {
		if want := m.spec.Address; want.IsValid() && !slices.Contains(have, want.Unmap()) {
			replace("Address", have[0].String(), want.String())
		}
		if want := m.spec.AddressSubnet; want.IsValid() && !slices.ContainsFunc(have, want.Contains) {
			replace("AddressSubnet", have[0].String(), want.String())
		}
	}
	return append(differences, m.settings.differences(m.spec)...)
}

// checkNode makes the checks that need no more reading.
func (m *member) checkNode(run *Run) error {
	return errors.Join(m.checkName(), run.Accept(m.differences()))
}

// observe is the whole of a read.
func (m *member) observe(ctx context.Context) (RKE2NodeResult, error) {
	if err := m.read(ctx); err != nil {
		return m.result(), err
	}
	if err := m.sortMachines(); err != nil {
		return m.result(), err
	}
	if err := m.readSettings(ctx, m.site.liveNode); err != nil {
		return m.result(), err
	}
	return m.finalResult(), nil
}

func (m *member) result() RKE2NodeResult {
	result := RKE2NodeResult{
		ID: m.spec.ID(), Name: m.spec.Name, Host: m.request.Existing,
		Labels: m.settings.labels, Taints: m.settings.taints, Differences: m.differences(),
	}
	if m.machine != nil {
		result.Machine = *m.machine
	} else if len(m.stale) > 0 {
		result.Machine = m.stale[0]
	}
	return result
}

func (m *member) finalResult() RKE2NodeResult {
	result := m.result()
	result.Health = healthOf(result.Machine.Ready && result.Host.Health == Healthy, result.Differences)
	if !m.exists() && len(m.stale) == 0 {
		result.Health = Gone
	}
	return result
}
