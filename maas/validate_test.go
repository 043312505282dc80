package maas_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

func TestBadInputIsRefusedBeforeAnyRequest(t *testing.T) {
	c, mock := mocked()
	ctx, m, ip := t.Context(), c.Machines, netip.MustParseAddr
	allocate := func(s maas.Selector) error { return errOf(m.Allocate(ctx, s, maas.AllocateOptions{})) }
	userData := func(text string) error {
		return errOf(m.Deploy(ctx, "a", maas.DeployOptions{UserData: rackwright.NewSecret(text)}))
	}
	for want, err := range map[string]error{
		"selector is empty":                      allocate(maas.Selector{}),
		"Hostname: is blank":                     allocate(maas.Selector{Any: true, Hostname: " "}),
		"not one hostname":                       allocate(maas.Selector{Hostname: "a,b"}),
		"MAC:|Tags:|also in Tags|MinCores":       allocate(maas.Selector{MAC: "zz", Tags: []string{"a,b", "c"}, NotTags: []string{"c"}, MinCores: -1}),
		"AgentName|Storage.Layout":               errOf(m.Allocate(ctx, maas.Selector{Any: true}, maas.AllocateOptions{AgentName: strings.Repeat("x", 256), Storage: &maas.StorageSpec{}})),
		"set Any":                                errOf(m.Candidates(ctx, maas.Selector{Tags: []string{}})),
		"SystemIDs:|MACs:|status 99":             errOf(all(m.List(ctx, maas.MachineFilter{SystemIDs: []string{""}, MACs: []string{""}, Statuses: []maas.Status{99}}))),
		"give a system id":                       errOf(m.Find(ctx, " ")),
		"not a MAC":                              errOf(m.Find(ctx, "52:54:00")),
		"already in base64":                      userData("I2Nsb3VkLWNvbmZpZwo="),
		"10 MiB":                                 userData(strings.Repeat("x", 8<<20)),
		"need Erase":                             errOf(m.Release(ctx, "a", maas.ReleaseOptions{QuickErase: true})),
		`"a/b" is not a valid key|reserved`:      errOf(m.SetAnnotations(ctx, "a", map[string]string{"a/b": "c", "op": "d"})),
		"Hostname:|Architecture:|MACs:|Power:":   errOf(m.Create(ctx, maas.MachineSpec{Hostname: "a.b"})),
		"Power.User|Power.Password|Power.VMName": errOf(m.Update(ctx, "a", maas.MachineChange{Power: maas.VMwarePower{Address: "vc"}})),
		"not a system id":                        errOf(m.WaitDeployed(ctx, "", maas.WaitOptions{})),
		"check the user data|not a system id":    m.CheckUserData(ctx, "a b"),
		"watch user data":                        m.WatchUserData(ctx, ""),
		"in bytes|LayoutLVM|LayoutBcache":        errOf(m.SetStorageLayout(ctx, "a", maas.StorageSpec{Layout: maas.LayoutFlat, RootSizeBytes: 40, VolumeGroup: "vg", CacheDiskID: 2})),
		"Cores:|not GiB|Disks:":                  errOf(c.VMHosts.Compose(ctx, 1, maas.VMSpec{MemoryMiB: 16})),
		"Disks[0].SizeGB|Disks[0].StoragePool":   errOf(c.VMHosts.Compose(ctx, 1, maas.VMSpec{Disks: []maas.VMDisk{{StoragePool: "a),b:9(c"}}})),
		"not a tag name":                         errOf(c.Tags.Create(ctx, maas.TagSpec{Name: "a.b c"})),
		"typographic":                            errOf(c.Tags.Update(ctx, "a", maas.TagChange{Definition: new("“a”")})),
		"Level:|Limit:":                          errOf(all(c.Events.List(ctx, maas.EventFilter{Level: "error", Limit: -1}))),
		"8 KB":                                   errOf(all(c.Events.List(ctx, maas.EventFilter{SystemIDs: strings.Fields(strings.Repeat("abc123 ", 1000))}))),
		"name is empty":                          errOf(c.Zones.Get(ctx, "")),
		"Name:|ParentIDs:|Mode:|MTU:":            errOf(c.Interfaces.CreateBond(ctx, "a", maas.BondSpec{Mode: "lacp", MTU: 9})),
		"ParentID:|Type:":                        errOf(c.Interfaces.CreateBridge(ctx, "a", maas.BridgeSpec{Name: "br0", Type: "linux"})),
		"VLANID:":                                errOf(c.Interfaces.CreateVLAN(ctx, "a", maas.VLANInterfaceSpec{ParentID: 1})),
		"SubnetID:|Address:":                     errOf(c.Interfaces.Link(ctx, "a", 1, maas.LinkSpec{Mode: maas.LinkAuto, Address: ip("10.0.0.1")})),
		"VID:":                                   errOf(c.VLANs.Create(ctx, 0, maas.VLANSpec{VID: 4095})),
		"not a fabric name":                      errOf(c.Fabrics.Create(ctx, maas.FabricSpec{})),
		"did you mean 10.0.0.0/24":               errOf(c.Subnets.Create(ctx, maas.SubnetSpec{CIDR: netip.MustParsePrefix("10.0.0.5/24")})),
		"Type:|before the start":                 errOf(c.IPRanges.Create(ctx, maas.IPRangeSpec{Start: ip("10.0.0.9"), End: ip("10.0.0.1")})),
	} {
		t.Run(want, func(t *testing.T) { wantError(t, err, rackwright.ErrInvalid, strings.Split(want, "|")...) })
	}
	equal(t, mock.GetTotalCallCount(), 0)
}
