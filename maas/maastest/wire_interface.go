package maastest

import (
	"cmp"
	"net/netip"
)

type wireNIC struct {
	ID              int           `json:"id"`
	SystemID        string        `json:"system_id"`
	Name            string        `json:"name"`
	Type            string        `json:"type"`
	MAC             string        `json:"mac_address"`
	Enabled         bool          `json:"enabled"`
	Connected       bool          `json:"link_connected"`
	MTU             int           `json:"effective_mtu"`
	Speed           int           `json:"interface_speed"`
	LinkSpeed       int           `json:"link_speed"`
	NUMANode        int           `json:"numa_node"`
	MaxVFs          int           `json:"sriov_max_vf"`
	Parents         []string      `json:"parents"`
	Children        []string      `json:"children"`
	Tags            empty         `json:"tags"`
	VLAN            wireVLAN      `json:"vlan"`
	Links           []wireLink    `json:"links"`
	Params          wireNICParams `json:"params"`
	Discovered      null          `json:"discovered"`
	Vendor          null          `json:"vendor"`
	Product         null          `json:"product"`
	FirmwareVersion null          `json:"firmware_version"`
	URI             string        `json:"resource_uri"`
}

type wireNICParams struct {
	BondMode     string `json:"bond_mode,omitzero"`
	LACPRate     string `json:"bond_lacp_rate,omitzero"`
	HashPolicy   string `json:"bond_xmit_hash_policy,omitzero"`
	MIIMon       int    `json:"bond_miimon,omitzero"`
	BridgeType   string `json:"bridge_type,omitzero"`
	STP          bool   `json:"bridge_stp,omitzero"`
	ForwardDelay int    `json:"bridge_fd,omitzero"`
}

type wireLink struct {
	ID      int         `json:"id"`
	Mode    string      `json:"mode"`
	Address netip.Addr  `json:"ip_address,omitzero"`
	Subnet  *wireSubnet `json:"subnet,omitzero"`
}

func (m *machine) wireNIC(n *nic) wireNIC {
	return wireNIC{
		ID: n.id, SystemID: m.id, Name: n.name, Type: n.kind, MAC: n.mac, Enabled: true, Connected: true,
		MTU: cmp.Or(n.mtu, n.vlan.mtu), Speed: 10000, LinkSpeed: 10000, VLAN: n.vlan.wire(), Params: n.params,
		Parents: mapSlice(n.parents, (*nic).getName), Children: mapSlice(m.children(n), (*nic).getName),
		Links: mapSlice(n.links, func(l *link) wireLink { return wireLink{l.id, l.mode, l.address, l.subnet.wire()} }),
		URI:   uri("nodes/%s/interfaces/%d/", m.id, n.id),
	}
}
