package maas

import (
	"context"
	"regexp"
	"slices"
	"strconv"

	"github.com/rackwright/rackwright/internal/input"
)

// BondMode is a Linux bonding mode.
type BondMode string

// The bond modes.
const (
	BondRoundRobin   BondMode = "balance-rr"
	BondActiveBackup BondMode = "active-backup"
	BondXOR          BondMode = "balance-xor"
	BondBroadcast    BondMode = "broadcast"
	BondLACP         BondMode = "802.3ad"
	BondTLB          BondMode = "balance-tlb"
	BondALB          BondMode = "balance-alb"
)

// BondSpec describes a bond. Name and ParentIDs are required.
type BondSpec struct {
	Name string
	// ParentIDs are interfaces on one VLAN. They lose their links.
	ParentIDs []int
	// Mode is BondRoundRobin by default.
	Mode BondMode
	// LACPRate is "fast", the default, or "slow".
	LACPRate string
	// HashPolicy is like "layer3+4". The default is "layer2".
	HashPolicy string
	// MonitorMillis is the interval between link checks. The default is 100.
	MonitorMillis int
	MTU           int
}

var interfaceName = regexp.MustCompile(`^[\w.:-]{1,15}$`)

func checkInterfaceName(problems *input.Problems, name string) {
	if !interfaceName.MatchString(name) {
		problems.Addf("Name", "%q is not an interface name; Linux takes up to 15 letters, digits, dots and hyphens", name)
	}
}

func checkID(problems *input.Problems, field string, id int) {
	if id < 1 {
		problems.Addf(field, "is required, and is the ID that MAAS gave the object")
	}
}

// Validate reports all that is wrong with the spec, without I/O.
func (s BondSpec) Validate() error {
	var problems input.Problems
	checkInterfaceName(&problems, s.Name)
	if len(s.ParentIDs) == 0 || slices.Min(s.ParentIDs) < 1 {
		problems.Addf("ParentIDs", "must hold the IDs of the interfaces to bond")
	}
	checkChoice(&problems, "Mode", s.Mode, BondRoundRobin, BondActiveBackup, BondXOR, BondBroadcast, BondLACP, BondTLB, BondALB)
	checkChoice(&problems, "LACPRate", s.LACPRate, "fast", "slow")
	checkChoice(&problems, "HashPolicy", s.HashPolicy, "layer2", "layer2+3", "layer3+4", "encap2+3", "encap3+4")
	checkNotNegative(&problems, "MonitorMillis", s.MonitorMillis)
	checkMTU(&problems, s.MTU)
	return problems.Err(system, "check bond")
}

// CreateBond joins interfaces into a bond.
func (s *InterfaceService) CreateBond(ctx context.Context, systemID string, spec BondSpec) (Interface, error) {
	p := params{}.text("name", spec.Name).text("bond_mode", string(spec.Mode)).text("bond_lacp_rate", spec.LACPRate).
		text("bond_xmit_hash_policy", spec.HashPolicy).number("bond_miimon", spec.MonitorMillis).number("mtu", spec.MTU)
	for _, id := range spec.ParentIDs {
		p.text("parents", strconv.Itoa(id))
	}
	return s.create(ctx, systemID, InterfaceBond, p, spec.Validate())
}

// BridgeSpec describes a bridge. Name and ParentID are required.
type BridgeSpec struct {
	Name     string
	ParentID int
	// Type is "standard", the default, or "ovs" for Open vSwitch.
	Type string
	// STP turns on the spanning tree protocol.
	STP bool
	// ForwardDelaySeconds is 15 by default.
	ForwardDelaySeconds *int
	MTU                 int
}

// Validate reports all that is wrong with the spec, without I/O.
func (s BridgeSpec) Validate() error {
	var problems input.Problems
	checkInterfaceName(&problems, s.Name)
	checkID(&problems, "ParentID", s.ParentID)
	checkChoice(&problems, "Type", s.Type, "standard", "ovs")
	if s.ForwardDelaySeconds != nil {
		checkNotNegative(&problems, "ForwardDelaySeconds", *s.ForwardDelaySeconds)
	}
	checkMTU(&problems, s.MTU)
	return problems.Err(system, "check bridge")
}

// CreateBridge puts a bridge on an interface. On an Allocated machine the
// bridge takes over the parent's links, and is removed on release; on any
// other, the parent's links are dropped.
func (s *InterfaceService) CreateBridge(ctx context.Context, systemID string, spec BridgeSpec) (Interface, error) {
	p := params{}.text("name", spec.Name).number("parent", spec.ParentID).text("bridge_type", spec.Type).flag("bridge_stp", spec.STP).number("mtu", spec.MTU)
	if spec.ForwardDelaySeconds != nil {
		p.text("bridge_fd", strconv.Itoa(*spec.ForwardDelaySeconds))
	}
	return s.create(ctx, systemID, InterfaceBridge, p, spec.Validate())
}

// VLANInterfaceSpec describes a tagged interface. Only MTU is optional.
type VLANInterfaceSpec struct {
	ParentID int
	// VLANID is the [VLAN.ID], not the VID, of a tagged VLAN on the parent's fabric.
	VLANID int
	MTU    int
}

// Validate reports all that is wrong with the spec, without I/O.
func (s VLANInterfaceSpec) Validate() error {
	var problems input.Problems
	checkID(&problems, "ParentID", s.ParentID)
	checkID(&problems, "VLANID", s.VLANID)
	checkMTU(&problems, s.MTU)
	return problems.Err(system, "check VLAN interface")
}

// CreateVLAN adds a tagged interface, which MAAS names like "eno1.100".
func (s *InterfaceService) CreateVLAN(ctx context.Context, systemID string, spec VLANInterfaceSpec) (Interface, error) {
	p := params{}.number("parent", spec.ParentID).number("vlan", spec.VLANID).number("mtu", spec.MTU)
	return s.create(ctx, systemID, InterfaceVLAN, p, spec.Validate())
}

func (s *InterfaceService) create(ctx context.Context, systemID string, kind InterfaceType, p params, problem error) (Interface, error) {
	if problem != nil {
		return Interface{}, problem
	}
	call := post("create a "+string(kind)+" interface on machine "+systemID, "nodes", systemID, "interfaces")
	return fetch[Interface](ctx, s.client, call.op("create_"+string(kind)).with(p))
}
