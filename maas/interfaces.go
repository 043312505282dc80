package maas

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"net/netip"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/rackwright/rackwright/internal/input"
)

// InterfaceService sets up the network that a machine gets at its next
// deployment. Its writes need an admin key, and a machine that is New, Ready,
// Allocated or Broken. Changes outlast a release, except for a bridge made
// while the machine was Allocated.
type InterfaceService struct{ client *Client }

// InterfaceType says what an interface is made of.
type InterfaceType string

// The types of interface.
const (
	InterfacePhysical InterfaceType = "physical"
	InterfaceBond     InterfaceType = "bond"
	InterfaceBridge   InterfaceType = "bridge"
	InterfaceVLAN     InterfaceType = "vlan"
)

// Interface is a network interface of a machine.
type Interface struct {
	ID      int           `json:"id"`
	Name    string        `json:"name"`
	Type    InterfaceType `json:"type"`
	MAC     string        `json:"mac_address"`
	Enabled bool          `json:"enabled"`
	MTU     int           `json:"effective_mtu"`
	Tags    []string      `json:"tags"`
	// Parents and Children are names of interfaces.
	Parents  []string `json:"parents"`
	Children []string `json:"children"`
	// VLAN is nil if the interface is disconnected.
	VLAN  *VLAN  `json:"vlan"`
	Links []Link `json:"links"`
	// Discovered holds addresses that MAAS saw in use, such as DHCP leases.
	Discovered []Link          `json:"discovered"`
	Params     InterfaceParams `json:"params"`

	Connected       bool   `json:"link_connected"`
	LinkSpeedMbps   int    `json:"link_speed"`
	MaxSpeedMbps    int    `json:"interface_speed"`
	Vendor          string `json:"vendor"`
	Product         string `json:"product"`
	FirmwareVersion string `json:"firmware_version"`
	NUMANode        int    `json:"numa_node"`
	MaxSRIOVVFs     int    `json:"sriov_max_vf"`
}

// InterfaceParams are the settings of a bond or a bridge.
type InterfaceParams struct {
	BondMode       BondMode `json:"bond_mode,omitempty"`
	BondLACPRate   string   `json:"bond_lacp_rate,omitempty"`
	BondHashPolicy string   `json:"bond_xmit_hash_policy,omitempty"`
	BridgeType     string   `json:"bridge_type,omitempty"`
	BridgeSTP      bool     `json:"bridge_stp,omitempty"`
}

// UnmarshalJSON also accepts the empty string that older interfaces have.
func (p *InterfaceParams) UnmarshalJSON(data []byte) error {
	if *p = (InterfaceParams{}); len(data) <= len("{}") || !bytes.HasPrefix(data, []byte("{")) {
		return nil
	}
	type plain InterfaceParams
	return json.Unmarshal(data, (*plain)(p), lenient)
}

// LinkMode says how an interface gets an address on a subnet.
type LinkMode string

// The link modes.
const (
	// LinkAuto has MAAS pick a fixed address at each deployment.
	LinkAuto LinkMode = "auto"
	// LinkDHCP asks for a lease at boot.
	LinkDHCP LinkMode = "dhcp"
	// LinkStatic keeps one address across deployments.
	LinkStatic LinkMode = "static"
	// LinkUp brings the interface up without an address.
	LinkUp LinkMode = "link_up"
)

// Link ties an interface to a subnet.
type Link struct {
	ID   int      `json:"id"`
	Mode LinkMode `json:"mode"`
	// Address is the zero address while the link has none.
	Address netip.Addr `json:"ip_address"`
	// Subnet is nil if the link names none.
	Subnet *Subnet `json:"subnet"`
}

// List yields the interfaces of a machine.
func (s *InterfaceService) List(ctx context.Context, systemID string) iter.Seq2[Interface, error] {
	return list[Interface](ctx, s.client, get("list the interfaces of machine "+systemID, "nodes", systemID, "interfaces"))
}

// Get returns the interface that has the given name or id.
func (s *InterfaceService) Get(ctx context.Context, systemID, nameOrID string) (Interface, error) {
	return lookUp(s.List(ctx, systemID), "interface", nameOrID, func(i Interface) (int, string) { return i.ID, i.Name })
}

func interfaceCall(build func(string, ...string) call, verb, systemID string, id int) call {
	return build(fmt.Sprintf("%s interface %d of machine %s", verb, id, systemID), "nodes", systemID, "interfaces", strconv.Itoa(id))
}

// InterfaceChange lists changes to an interface. Zero values change nothing.
type InterfaceChange struct {
	Name string
	// VLANID is a [VLAN.ID]. Moving to another VLAN drops the interface's links.
	VLANID int
	MTU    int
}

// Update changes an interface. On a Deployed machine MAAS takes only the name,
// and ignores the rest without an error.
func (s *InterfaceService) Update(ctx context.Context, systemID string, id int, update InterfaceChange) (Interface, error) {
	var problems input.Problems
	if checkMTU(&problems, update.MTU); update.Name != "" {
		checkInterfaceName(&problems, update.Name)
	}
	call := interfaceCall(put, "update", systemID, id).with(params{}.text("name", update.Name).number("vlan", update.VLANID).number("mtu", update.MTU))
	if err := problems.Err(system, call.what); err != nil {
		return Interface{}, err
	}
	return fetch[Interface](ctx, s.client, call)
}

// Delete removes an interface.
func (s *InterfaceService) Delete(ctx context.Context, systemID string, id int) error {
	return s.client.send(ctx, interfaceCall(del, "delete", systemID, id))
}

// LinkSpec describes a link.
type LinkSpec struct {
	Mode LinkMode
	// SubnetID is required for LinkAuto and LinkStatic. The subnet must be on the interface's VLAN.
	SubnetID int
	// Address is for LinkStatic. If it is not set, MAAS picks a free one.
	Address netip.Addr
	// DefaultGateway routes through this subnet's gateway. It needs
	// LinkAuto or LinkStatic.
	DefaultGateway bool
}

// Validate reports all that is wrong with the spec, without I/O.
func (s LinkSpec) Validate() error {
	var problems input.Problems
	if s.Mode == "" {
		problems.Addf("Mode", "is empty; choose one such as LinkAuto or LinkStatic")
	}
	checkChoice(&problems, "Mode", s.Mode, LinkAuto, LinkDHCP, LinkStatic, LinkUp)
	if s.SubnetID == 0 && (s.Mode == LinkAuto || s.Mode == LinkStatic) {
		problems.Addf("SubnetID", "is required for LinkAuto and LinkStatic")
	}
	if s.Address.IsValid() && s.Mode != LinkStatic {
		problems.Addf("Address", "needs LinkStatic; MAAS would ignore it")
	}
	if s.DefaultGateway && s.Mode != LinkAuto && s.Mode != LinkStatic {
		problems.Addf("DefaultGateway", "needs LinkAuto or LinkStatic")
	}
	return problems.Err(system, "check link")
}

// Link adds a link to an interface and returns the interface. A second call
// adds a second link.
func (s *InterfaceService) Link(ctx context.Context, systemID string, id int, spec LinkSpec) (Interface, error) {
	if err := spec.Validate(); err != nil {
		return Interface{}, err
	}
	p := params{}.text("mode", string(spec.Mode)).number("subnet", spec.SubnetID).address("ip_address", spec.Address).flag("default_gateway", spec.DefaultGateway)
	return fetch[Interface](ctx, s.client, interfaceCall(post, "link", systemID, id).op("link_subnet").with(p))
}

// Unlink removes a link from an interface and returns the interface.
func (s *InterfaceService) Unlink(ctx context.Context, systemID string, id, linkID int) (Interface, error) {
	return fetch[Interface](ctx, s.client, interfaceCall(post, "unlink", systemID, id).op("unlink_subnet").with(params{}.number("id", linkID)))
}
