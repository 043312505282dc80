package maas_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

var (
	address = netip.MustParseAddr
	prefix  = netip.MustParsePrefix
)

func TestPreparingTheNetworkOfAnAllocatedMachine(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		ctx, nics := t.Context(), s.Interfaces
		vlan := must(s.VLANs.Create(ctx, must(s.Fabrics.Get(ctx, "fabric-0")).ID, maas.VLANSpec{VID: 100, MTU: 9000}))
		storage := must(s.Subnets.Create(ctx, maas.SubnetSpec{CIDR: prefix("2001:db8:100::/64"), VLANID: vlan.ID}))
		lab := must(s.Subnets.Get(ctx, "10.20.0.0/16"))
		must(s.IPRanges.Create(ctx, maas.IPRangeSpec{Type: maas.RangeReserved, Start: address("10.20.0.2"), End: address("10.20.0.99")}))
		s.AddMachine(maastest.MachineSpec{MACs: []string{"52:54:00:00:00:0a", "52:54:00:00:00:0b"}})
		machine := must(s.allocate(anyMachine, maas.AllocateOptions{}))
		id := machine.SystemID
		first, _ := machine.Interface("eno1")
		second, _ := machine.Interface("52-54-00-00-00-0B")

		spec := maas.BondSpec{Name: "bond0", ParentIDs: []int{first.ID, second.ID}, Mode: maas.BondLACP, HashPolicy: "layer3+4"}
		bond := must(nics.CreateBond(ctx, id, spec))
		equal(t, bond.Params, maas.InterfaceParams{BondMode: maas.BondLACP, BondLACPRate: "fast", BondHashPolicy: "layer3+4"})
		wantError(t, errOf(nics.CreateBond(ctx, id, spec)), rackwright.ErrConflict)
		auto := maas.LinkSpec{Mode: maas.LinkAuto, SubnetID: lab.ID, DefaultGateway: true}
		wantError(t, errOf(nics.Link(ctx, id, first.ID, auto)), rackwright.ErrInvalid, "in a bond")
		must(nics.Link(ctx, id, bond.ID, auto))

		tagged := must(nics.CreateVLAN(ctx, id, maas.VLANInterfaceSpec{ParentID: bond.ID, VLANID: vlan.ID}))
		wantError(t, errOf(nics.CreateVLAN(ctx, id, maas.VLANInterfaceSpec{ParentID: bond.ID, VLANID: vlan.ID})), rackwright.ErrConflict)
		static := maas.LinkSpec{Mode: maas.LinkStatic, SubnetID: storage.ID, Address: address("2001:db8:100::5")}
		must(nics.Link(ctx, id, tagged.ID, static))
		wantError(t, errOf(nics.Link(ctx, id, tagged.ID, static)), rackwright.ErrConflict, "already in use")
		bridge := must(nics.CreateBridge(ctx, id, maas.BridgeSpec{Name: "br0", ParentID: bond.ID, STP: true, ForwardDelaySeconds: new(0)}))
		equal(t, fmt.Sprint(bridge.Parents, bridge.Params.BridgeSTP, len(bridge.Links), tagged.MTU), "[bond0] true 1 9000")
		wantError(t, errOf(nics.CreateBridge(ctx, id, maas.BridgeSpec{Name: "br1", ParentID: bond.ID})), rackwright.ErrConflict)
		must(nics.Link(ctx, id, tagged.ID, maas.LinkSpec{Mode: maas.LinkDHCP}))
		wantError(t, errOf(nics.Link(ctx, id, tagged.ID, maas.LinkSpec{Mode: maas.LinkDHCP})), rackwright.ErrConflict)

		must(s.machines().Deploy(ctx, id, maas.DeployOptions{}))
		equal(t, fmt.Sprint(must(s.machines().WaitDeployed(ctx, id, maas.WaitOptions{})).Addresses), "[2001:db8:100::5 10.20.0.100]")
		wantError(t, nics.Delete(ctx, id, bond.ID), rackwright.ErrConflict)

		must(s.machines().Release(ctx, id, maas.ReleaseOptions{}))
		must(s.machines().WaitReady(ctx, id, maas.WaitOptions{}))
		equal(t, s.state(id).Interfaces, []string{"eno1", "eno2", "bond0", "bond0.100"})
		bond = must(nics.Get(ctx, id, "bond0"))
		equal(t, must(nics.Unlink(ctx, id, bond.ID, bond.Links[0].ID)).Links, nil)
		wantError(t, s.as("bob").Interfaces.Delete(ctx, id, bond.ID), rackwright.ErrForbidden)
		must(0, nics.Delete(ctx, id, bond.ID))
		equal(t, must(nics.Update(ctx, id, second.ID, maas.InterfaceChange{Name: "data0", MTU: 9000, VLANID: vlan.ID})).VLAN.VID, 100)
		equal(t, s.state(id).Interfaces, []string{"eno1", "data0"})
	})
}

func TestFabricsVLANsSubnetsAndRanges(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		ctx := t.Context()
		fabric := must(s.Fabrics.Create(ctx, maas.FabricSpec{Name: "spine", Class: "100g"}))
		wantError(t, errOf(s.Fabrics.Create(ctx, maas.FabricSpec{Name: "spine"})), rackwright.ErrConflict)
		vlan := must(s.VLANs.Create(ctx, fabric.ID, maas.VLANSpec{VID: 7, Name: "pxe"}))
		wantError(t, errOf(s.VLANs.Create(ctx, fabric.ID, maas.VLANSpec{VID: 7})), rackwright.ErrConflict)
		subnet := must(s.Subnets.Create(ctx, maas.SubnetSpec{
			CIDR: prefix("10.7.0.0/24"), VLANID: vlan.ID, Gateway: address("10.7.0.1"), DNSServers: []netip.Addr{address("10.7.0.2"), address("10.7.0.3")},
		}))
		equal(t, fmt.Sprintln(subnet.VLAN.Fabric, subnet.Gateway, subnet.DNSServers), "spine 10.7.0.1 [10.7.0.2 10.7.0.3]\n")

		dhcp := maas.VLANChange{DHCP: new(true), PrimaryRack: "rack01"}
		wantError(t, errOf(s.VLANs.Update(ctx, fabric.ID, 7, dhcp)), rackwright.ErrInvalid, "dynamic IP range")
		spec := maas.IPRangeSpec{Type: maas.RangeDynamic, Start: address("10.7.0.100"), End: address("10.7.0.199")}
		leases := must(s.IPRanges.Create(ctx, spec))
		wantError(t, errOf(s.IPRanges.Create(ctx, spec)), rackwright.ErrConflict)
		must(s.VLANs.Update(ctx, fabric.ID, 7, dhcp))
		equal(t, must(s.VLANs.Get(ctx, fabric.ID, 7)).DHCP, true)
		equal(t, must(s.IPRanges.Get(ctx, leases.ID)).Subnet.ID, subnet.ID)

		must(0, s.IPRanges.Delete(ctx, leases.ID))
		equal(t, len(must(all(s.IPRanges.List(ctx)))), 0)
		must(0, s.Subnets.Delete(ctx, subnet.ID))
		must(0, s.VLANs.Delete(ctx, fabric.ID, 7))
		equal(t, len(must(all(s.VLANs.List(ctx, fabric.ID)))), 1)
		must(0, s.Fabrics.Delete(ctx, fabric.ID))
		wantError(t, errOf(s.VLANs.Get(ctx, fabric.ID, 0)), rackwright.ErrNotFound)
		wantError(t, errOf(s.Subnets.Get(ctx, "10.7.0.0/24")), rackwright.ErrNotFound)
	})
}
