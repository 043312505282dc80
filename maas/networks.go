package maas

import (
	"context"
	"fmt"
	"iter"
	"net/netip"
	"strconv"

	"github.com/rackwright/rackwright/internal/input"
)

// FabricService manages fabrics. Its writes need an admin key.
type FabricService struct{ client *Client }

// Fabric is a set of connected switches, within which VLAN numbers are unique.
type Fabric struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Class string `json:"class_type"`
	VLANs []VLAN `json:"vlans"`
}

// FabricSpec describes a fabric. Only Name is required.
type FabricSpec struct {
	Name        string
	Description string
	// Class is free text, such as "10g".
	Class string
}

// Validate reports all that is wrong with the spec, without I/O.
func (s FabricSpec) Validate() error {
	if !isName(s.Name, "_-") {
		return invalid("check fabric", `%q is not a fabric name; use letters, digits, "_" and "-"`, s.Name)
	}
	return nil
}

// List yields all fabrics.
func (s *FabricService) List(ctx context.Context) iter.Seq2[Fabric, error] {
	return list[Fabric](ctx, s.client, get("list fabrics", "fabrics"))
}

// Get returns the fabric that has the given name or id.
func (s *FabricService) Get(ctx context.Context, nameOrID string) (Fabric, error) {
	return lookUp(s.List(ctx), "fabric", nameOrID, func(f Fabric) (int, string) { return f.ID, f.Name })
}

// Create adds a fabric, with its untagged VLAN.
func (s *FabricService) Create(ctx context.Context, spec FabricSpec) (Fabric, error) {
	if err := spec.Validate(); err != nil {
		return Fabric{}, err
	}
	p := params{}.text("name", spec.Name).text("description", spec.Description).text("class_type", spec.Class)
	return fetch[Fabric](ctx, s.client, post("create fabric "+spec.Name, "fabrics").with(p))
}

// Delete removes a fabric that no subnet or interface uses.
func (s *FabricService) Delete(ctx context.Context, id int) error {
	return s.client.send(ctx, del(fmt.Sprint("delete fabric ", id), "fabrics", strconv.Itoa(id)))
}

// VLANService manages VLANs. Its writes need an admin key.
type VLANService struct{ client *Client }

// VLAN is a broadcast domain on a fabric.
type VLAN struct {
	// ID is MAAS's own, by which other objects refer to the VLAN.
	ID int `json:"id"`
	// VID is the 802.1Q number, or 0 for the fabric's untagged VLAN.
	VID      int    `json:"vid"`
	Name     string `json:"name"`
	MTU      int    `json:"mtu"`
	FabricID int    `json:"fabric_id"`
	Fabric   string `json:"fabric"`
	// Space is "undefined" if the VLAN is in none.
	Space string `json:"space"`
	DHCP  bool   `json:"dhcp_on"`
	// PrimaryRack and SecondaryRack are the system ids of the controllers that serve DHCP.
	PrimaryRack   string `json:"primary_rack"`
	SecondaryRack string `json:"secondary_rack"`
}

// VLANSpec describes a tagged VLAN. Only VID is required.
type VLANSpec struct {
	VID         int
	Name        string
	Description string
	MTU         int
	Space       string
}

// Validate reports all that is wrong with the spec, without I/O.
func (s VLANSpec) Validate() error {
	var problems input.Problems
	if s.VID < 1 || s.VID > 4094 {
		problems.Addf("VID", "is %d, and must be from 1 to 4094", s.VID)
	}
	checkMTU(&problems, s.MTU)
	return problems.Err(system, "check VLAN")
}

func checkMTU(problems *input.Problems, mtu int) {
	if mtu != 0 && (mtu < 552 || mtu > 65535) {
		problems.Addf("MTU", "is %d, and must be from 552 to 65535, or 0 for the default", mtu)
	}
}

// List yields the VLANs of a fabric.
func (s *VLANService) List(ctx context.Context, fabricID int) iter.Seq2[VLAN, error] {
	return list[VLAN](ctx, s.client, get(fmt.Sprint("list the VLANs of fabric ", fabricID), "fabrics", strconv.Itoa(fabricID), "vlans"))
}

func vlanCall(build func(string, ...string) call, verb string, fabricID, vid int) call {
	return build(fmt.Sprintf("%s VLAN %d of fabric %d", verb, vid, fabricID), "fabrics", strconv.Itoa(fabricID), "vlans", strconv.Itoa(vid))
}

// Get returns the VLAN that has the 802.1Q number on the fabric.
func (s *VLANService) Get(ctx context.Context, fabricID, vid int) (VLAN, error) {
	return fetch[VLAN](ctx, s.client, vlanCall(get, "read", fabricID, vid).share())
}

// Create adds a VLAN to a fabric.
func (s *VLANService) Create(ctx context.Context, fabricID int, spec VLANSpec) (VLAN, error) {
	if err := spec.Validate(); err != nil {
		return VLAN{}, err
	}
	p := params{}.number("vid", spec.VID).text("name", spec.Name).text("description", spec.Description).number("mtu", spec.MTU).text("space", spec.Space)
	return fetch[VLAN](ctx, s.client, post(fmt.Sprint("create VLAN ", spec.VID), "fabrics", strconv.Itoa(fabricID), "vlans").with(p))
}

// VLANChange lists changes to a VLAN. Zero values change nothing.
type VLANChange struct {
	Name  string
	MTU   int
	Space string
	// DHCP needs a PrimaryRack, and a dynamic IP range on the VLAN, to be turned on.
	DHCP        *bool
	PrimaryRack string
}

// Update changes a VLAN.
func (s *VLANService) Update(ctx context.Context, fabricID, vid int, update VLANChange) (VLAN, error) {
	var problems input.Problems
	checkMTU(&problems, update.MTU)
	p := params{}.text("name", update.Name).number("mtu", update.MTU).text("space", update.Space).text("primary_rack", update.PrimaryRack)
	if update.DHCP != nil {
		p.text("dhcp_on", strconv.FormatBool(*update.DHCP))
	}
	if err := problems.Err(system, "update VLAN"); err != nil {
		return VLAN{}, err
	}
	return fetch[VLAN](ctx, s.client, vlanCall(put, "update", fabricID, vid).with(p))
}

// Delete removes a tagged VLAN.
func (s *VLANService) Delete(ctx context.Context, fabricID, vid int) error {
	return s.client.send(ctx, vlanCall(del, "delete", fabricID, vid))
}

func (p params) address(name string, address netip.Addr) params {
	if address.IsValid() {
		p.text(name, address.String())
	}
	return p
}
