package maastest

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/rackwright/rackwright/maas"
)

// MachineSpec describes a machine to seed. The zero value is a Ready amd64
// machine with IPMI power, 4 cores, 8 GiB, one 200 GB disk and one interface.
type MachineSpec struct {
	// SystemID and Hostname are made up if empty.
	SystemID string
	Hostname string
	// Status is Ready if left at zero; for New, set Uncommissioned. A machine
	// seeded in a passing status, such as Deploying, stays in it.
	Status         maas.Status
	Uncommissioned bool
	// Owner is [Admin] by default, in a status that has an owner.
	Owner       string
	AgentName   string
	Annotations map[string]string
	Locked      bool

	Architecture string
	Cores        int
	MemoryMiB    int
	// DisksGB starts with the root disk.
	DisksGB []int
	// MACs makes one interface each, named eno1, eno2 and so on.
	MACs []string
	// Addresses are static links of the first interface, on subnets that are
	// created as needed. Without them it gets an automatic address at deployment.
	Addresses []netip.Addr
	// PowerType "manual" makes deploying and commissioning wait for [Server.SwitchOn].
	PowerType maas.PowerType

	// Tags, Zone and Pool are created as needed.
	Tags []string
	Zone string
	Pool string
}

// AddMachine seeds a machine and returns its system id. It panics if the id,
// hostname or a MAC is malformed or in use.
func (s *Server) AddMachine(spec MachineSpec) string {
	defer s.lock()()
	r := s.state
	spec.Cores, spec.MemoryMiB = cmp.Or(spec.Cores, 4), cmp.Or(spec.MemoryMiB, 8192)
	if len(spec.DisksGB) == 0 {
		spec.DisksGB = []int{200}
	}
	spec.MACs = slices.Clone(spec.MACs)
	for i, text := range spec.MACs {
		mac, err := maas.ParseMAC(text)
		if err != nil || r.byMAC[mac] != nil {
			panic(fmt.Sprintf("maastest: the MAC address %q is malformed or in use", text))
		}
		spec.MACs[i] = mac
	}
	if r.byID[spec.SystemID] != nil || r.byHostname[spec.Hostname] != nil {
		panic(fmt.Sprintf("maastest: the system id %q or the hostname %q is in use", spec.SystemID, spec.Hostname))
	}
	m := r.addMachine(spec)
	if !spec.Uncommissioned {
		m.commissioned = true
		r.force(m, cmp.Or(spec.Status, maas.StatusReady), spec.Owner)
	}
	r.setAgent(m, spec.AgentName)
	maps.Copy(m.annotations, spec.Annotations)
	m.locked = spec.Locked
	return m.id
}

// VMHostSpec describes a VM host to seed. The zero value is an amd64 LXD host
// with 16 cores, 32 GiB and 500 GB, and no over-commit.
type VMHostSpec struct {
	Name             string
	Cores            int
	MemoryMiB        int
	StorageGB        int
	CPUOverCommit    float64
	MemoryOverCommit float64
	// Tags are passed on to the host's VMs.
	Tags []string
	Zone string
	Pool string
}

// AddVMHost seeds a VM host and returns its id.
func (s *Server) AddVMHost(spec VMHostSpec) int {
	defer s.lock()()
	r := s.state
	id := r.nextID("vm-host")
	spec.Name = cmp.Or(spec.Name, fmt.Sprint("lxd", id))
	spec.Cores, spec.MemoryMiB, spec.StorageGB = cmp.Or(spec.Cores, 16), cmp.Or(spec.MemoryMiB, 32768), cmp.Or(spec.StorageGB, 500)
	spec.CPUOverCommit, spec.MemoryOverCommit = cmp.Or(spec.CPUOverCommit, 1), cmp.Or(spec.MemoryOverCommit, 1)
	spec.Zone, spec.Pool = r.zones.ensure(spec.Zone), r.pools.ensure(spec.Pool)
	spec.Tags = append([]string{"pod-console-logging"}, spec.Tags...)
	r.ensureTags(spec.Tags)
	r.vmHosts = append(r.vmHosts, &vmHost{id: id, VMHostSpec: spec})
	return id
}

// AddZone creates a zone, unless it exists.
func (s *Server) AddZone(name string) {
	defer s.lock()()
	s.state.zones.ensure(name)
}

// AddPool creates a resource pool, unless it exists.
func (s *Server) AddPool(name string) {
	defer s.lock()()
	s.state.pools.ensure(name)
}

// AddSubnet creates a subnet on the default VLAN and returns its id.
func (s *Server) AddSubnet(name string, cidr netip.Prefix) int {
	defer s.lock()()
	return s.state.addSubnet(name, cidr.Masked(), s.state.defaultVLAN()).id
}
