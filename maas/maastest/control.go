package maastest

import (
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

// Machine is a copy of what the server knows of a machine, with what the API hides.
type Machine struct {
	SystemID    string
	Hostname    string
	Status      maas.Status
	Owner       string
	AgentName   string
	Annotations map[string]string
	Tags        []string
	Zone        string
	Pool        string
	// VMHost is the name of the host, if the machine is a VM.
	VMHost    string
	Cores     int
	MemoryMiB int
	DisksGB   []int
	Addresses []netip.Addr
	// Interfaces lists names.
	Interfaces    []string
	StorageLayout maas.StorageLayout
	Series        string
	// UserData is that of the latest deployment, out of base64.
	UserData rackwright.Secret
	// Deployments and Erasures count those started through the API.
	Deployments int
	Erasures    int
	// AwaitsSwitchOn is true while work on the machine waits for [Server.SwitchOn].
	AwaitsSwitchOn bool
}

// Machine returns the machine that has the system id or hostname.
func (s *Server) Machine(machine string) (Machine, bool) {
	defer s.lock()()
	if m := s.state.lookUp(machine); m != nil {
		return m.snapshot(), true
	}
	return Machine{}, false
}

// Machines returns all machines, oldest first.
func (s *Server) Machines() []Machine {
	defer s.lock()()
	return mapSlice(s.state.all(), (*machine).snapshot)
}

func (m *machine) snapshot() Machine {
	snapshot := Machine{
		SystemID: m.id, Hostname: m.hostname, Status: m.status, Owner: m.owner, AgentName: m.agent,
		Annotations: maps.Clone(m.annotations), Tags: slices.Clone(m.tags), Zone: m.zone, Pool: m.pool,
		Cores: m.cores, MemoryMiB: m.memoryMiB, DisksGB: mapSlice(m.disks, func(d disk) int { return d.sizeGB }),
		Addresses: m.addresses(), Interfaces: mapSlice(m.nics, (*nic).getName), StorageLayout: maas.StorageLayout(m.layout),
		Series: m.series, UserData: m.userData, Deployments: m.deployments, Erasures: m.erasures, AwaitsSwitchOn: m.onSwitchOn != nil,
	}
	if m.host != nil {
		snapshot.VMHost = m.host.Name
	}
	return snapshot
}

func (s *Server) mustFind(machine string) *machine {
	m := s.state.lookUp(machine)
	if m == nil {
		panic(fmt.Sprintf("maastest: there is no machine %q", machine))
	}
	return m
}

// SwitchOn presses the power button of a machine with manual power, and reports
// whether a deployment, commissioning or erasure was waiting for that.
func (s *Server) SwitchOn(machine string) bool {
	defer s.lock()()
	m := s.mustFind(machine)
	start := m.onSwitchOn
	if m.onSwitchOn = nil; start != nil {
		start()
	}
	return start != nil
}

// SetStatus puts a machine in a status at once and cancels work in progress.
// Ready and New clear its owner, agent name and annotations, as a release does.
func (s *Server) SetStatus(machine string, status maas.Status) {
	defer s.lock()()
	m := s.mustFind(machine)
	s.state.force(m, status, m.owner)
}

// RemoveMachine deletes a machine, as another user might.
func (s *Server) RemoveMachine(machine string) {
	defer s.lock()()
	s.state.remove(s.mustFind(machine))
}

// ReportUserDataFailure logs what MAAS logs when cloud-init reports a failure.
func (s *Server) ReportUserDataFailure(machine, reason string) {
	defer s.lock()()
	s.state.userDataFailed(s.mustFind(machine), reason)
}

// FailDeployment makes deployments fail, from now on, on machines whose system
// id or hostname matches the pattern, in the syntax of [path.Match]. An empty
// reason undoes an earlier call that had the same pattern.
func (s *Server) FailDeployment(pattern, reason string) {
	s.doom(maas.StatusDeploying, pattern, reason)
}

// FailCommissioning is FailDeployment for commissioning, that of new VMs included.
func (s *Server) FailCommissioning(pattern, reason string) {
	s.doom(maas.StatusCommissioning, pattern, reason)
}

// FailRelease is FailDeployment for erasing, and for switching off on release.
func (s *Server) FailRelease(pattern, reason string) {
	s.doom(maas.StatusReleasing, pattern, reason)
	s.doom(maas.StatusDiskErasing, pattern, reason)
}

// doom is a rule that makes one kind of work fail.
type doom struct {
	work            maas.Status
	pattern, reason string
}

func (s *Server) doom(work maas.Status, pattern, reason string) {
	if _, err := path.Match(pattern, ""); err != nil {
		panic(fmt.Sprintf("maastest: the pattern %q is malformed", pattern))
	}
	defer s.lock()()
	s.state.dooms = slices.DeleteFunc(s.state.dooms, func(d doom) bool { return d.work == work && d.pattern == pattern })
	if reason != "" {
		s.state.dooms = append(s.state.dooms, doom{work, pattern, reason})
	}
}

func (d doom) strikes(m *machine) bool {
	byID, _ := path.Match(d.pattern, m.id)
	byName, _ := path.Match(d.pattern, m.hostname)
	return d.work == m.status && (byID || byName)
}
