package maastest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

type fabric struct {
	id          int
	name, class string
	vlans       []*vlan // the untagged one first
}

type vlan struct {
	id, vid, mtu      int
	name, space, rack string
	dhcp              bool
	fabric            *fabric
}

func (r *region) defaultVLAN() *vlan { return r.fabrics[0].vlans[0] }

func (r *region) addFabric(name, class string) *fabric {
	id := r.nextID("fabric")
	f := &fabric{id: id, name: cmp.Or(name, fmt.Sprint("fabric-", id)), class: class}
	f.vlans = []*vlan{{id: r.nextID("vlan"), mtu: 1500, name: "untagged", fabric: f}}
	r.fabrics = append(r.fabrics, f)
	return f
}

func (r *region) fabricInPath(c *call) *fabric {
	return find(r.fabrics, func(f *fabric) bool { return strconv.Itoa(f.id) == c.ids[0] })
}

func (f *fabric) vlan(vid string) *vlan {
	return find(f.vlans, func(v *vlan) bool { return strconv.Itoa(v.vid) == vid })
}

func (r *region) vlanByID(id string) *vlan {
	for _, f := range r.fabrics {
		if v := find(f.vlans, func(v *vlan) bool { return strconv.Itoa(v.id) == id }); v != nil {
			return v
		}
	}
	return nil
}

func onFabric(handle objectHandler[fabric]) handler {
	return on("Fabric", (*region).fabricInPath, handle)
}

func onVLAN(handle objectHandler[vlan]) handler {
	return onFabric(func(r *region, c *call, f *fabric) (any, error) {
		return on("VLAN", func(*region, *call) *vlan { return f.vlan(c.ids[1]) }, handle)(r, c)
	})
}

func (r *region) listFabrics(*call) (any, error) { return mapSlice(r.fabrics, (*fabric).wire), nil }

func (r *region) createFabric(c *call) (any, error) {
	if find(r.fabrics, func(f *fabric) bool { return f.name == c.form.Get("name") }) != nil {
		return nil, badField("name", "Fabric with this Name already exists.")
	}
	return r.addFabric(c.form.Get("name"), c.form.Get("class_type")).wire(), nil
}

func (r *region) deleteFabric(_ *call, f *fabric) (any, error) {
	if f.id == 0 {
		return nil, refuse(http.StatusBadRequest, "This fabric is the default fabric, it cannot be deleted.")
	}
	if slices.ContainsFunc(r.subnets, func(s *subnet) bool { return s.vlan.fabric == f }) {
		return nil, refuse(http.StatusBadRequest, "Can't delete fabric; subnets are still present.")
	}
	r.fabrics = without(r.fabrics, f)
	return nil, nil
}

func (*region) listVLANs(_ *call, f *fabric) (any, error) { return f.wire().VLANs, nil }
func (*region) readVLAN(_ *call, v *vlan) (any, error)    { return v.wire(), nil }

func (r *region) createVLAN(c *call, f *fabric) (any, error) {
	vid := number(c.form.Get("vid"))
	if f.vlan(c.form.Get("vid")) != nil {
		return nil, badField("__all__", "A VLAN with the specified VID already exists in the destination fabric.")
	} else if vid < 1 || vid > 4094 {
		return nil, badField("vid", "VID must be between 0 and 4094.")
	}
	v := &vlan{id: r.nextID("vlan"), vid: vid, mtu: 1500, fabric: f}
	f.vlans = append(f.vlans, v)
	return r.updateVLAN(c, v)
}

func (r *region) updateVLAN(c *call, v *vlan) (any, error) {
	dhcp := v.dhcp
	if c.form.Has("dhcp_on") {
		dhcp = isTrue(c.form.Get("dhcp_on"))
	}
	hasRange := slices.ContainsFunc(r.ipRanges, func(i *ipRange) bool { return i.kind == "dynamic" && i.subnet.vlan == v })
	if dhcp && !v.dhcp && (cmp.Or(c.form.Get("primary_rack"), v.rack) == "" || !hasRange) {
		return nil, badField("dhcp_on", "dhcp can only be turned on when a primary rack controller and a dynamic IP range are set.")
	}
	v.dhcp, v.mtu = dhcp, cmp.Or(number(c.form.Get("mtu")), v.mtu)
	assign(c.form, map[string]*string{"name": &v.name, "space": &v.space, "primary_rack": &v.rack})
	return v.wire(), nil
}

// deleteVLAN moves what was on the VLAN to the fabric's untagged one, as MAAS does.
func (r *region) deleteVLAN(_ *call, v *vlan) (any, error) {
	if v.vid == 0 {
		return nil, refuse(http.StatusBadRequest, "This VLAN is the default VLAN in the fabric, it cannot be deleted.")
	}
	v.fabric.vlans = without(v.fabric.vlans, v)
	for _, s := range r.subnets {
		if s.vlan == v {
			s.vlan = v.fabric.vlans[0]
		}
	}
	for n := range r.allNICs {
		if n.vlan == v {
			n.vlan = v.fabric.vlans[0]
		}
	}
	return nil, nil
}

type wireFabric struct {
	ID    int        `json:"id"`
	Name  string     `json:"name"`
	Class *string    `json:"class_type"`
	VLANs []wireVLAN `json:"vlans"`
	URI   string     `json:"resource_uri"`
}

func (f *fabric) wire() wireFabric {
	return wireFabric{f.id, f.name, orNull(f.class), mapSlice(f.vlans, (*vlan).wire), uri("fabrics/%d/", f.id)}
}

type wireVLAN struct {
	ID            int     `json:"id"`
	VID           int     `json:"vid"`
	MTU           int     `json:"mtu"`
	Name          *string `json:"name"`
	FabricID      int     `json:"fabric_id"`
	Fabric        string  `json:"fabric"`
	Space         string  `json:"space"`
	DHCP          bool    `json:"dhcp_on"`
	PrimaryRack   *string `json:"primary_rack"`
	SecondaryRack null    `json:"secondary_rack"`
	ExternalDHCP  null    `json:"external_dhcp"`
	Relay         null    `json:"relay_vlan"`
	URI           string  `json:"resource_uri"`
}

func (v *vlan) wire() wireVLAN {
	return wireVLAN{
		ID: v.id, VID: v.vid, MTU: v.mtu, Name: orNull(v.name), FabricID: v.fabric.id, Fabric: v.fabric.name,
		Space: cmp.Or(v.space, "undefined"), DHCP: v.dhcp, PrimaryRack: orNull(v.rack), URI: uri("vlans/%d/", v.id),
	}
}
