package maas_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

func TestListFilters(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.AddMachine(maastest.MachineSpec{Hostname: "a", Tags: []string{"gpu"}, Pool: "k8s", Cores: 8})
		s.AddMachine(maastest.MachineSpec{Hostname: "b", Status: maas.StatusFailedReleasing, Owner: "bob", Architecture: "arm64", MemoryMiB: 9000})
		for _, c := range []struct {
			filter maas.MachineFilter
			want   string
		}{
			{maas.MachineFilter{}, "a b"}, {maas.MachineFilter{SystemIDs: []string{}}, ""}, {maas.MachineFilter{Domain: "other"}, ""},
			{maas.MachineFilter{Statuses: []maas.Status{maas.StatusFailedReleasing, maas.StatusNew}}, "b"},
			{maas.MachineFilter{NotTags: []string{"gpu"}}, "b"}, {maas.MachineFilter{Owner: "bob"}, "b"}, {maas.MachineFilter{Pool: "k8s"}, "a"},
			{maas.MachineFilter{Architecture: "arm64"}, "b"}, {maas.MachineFilter{MinCores: 5}, "a"}, {maas.MachineFilter{MinMemoryMiB: 9000}, "b"},
		} {
			equal(t, hostnames(must(all(s.machines().List(t.Context(), c.filter)))), c.want)
		}
		for machine, err := range s.machines().List(t.Context(), maas.MachineFilter{}) {
			equal(t, must(machine, err).Hostname, "a")
			break
		}
	})
}

func TestLongFiltersAreSplit(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		var ids, macs []string
		for i := range 2000 {
			ids, macs = append(ids, fmt.Sprintf("id%04d", i)), append(macs, fmt.Sprintf("52:54:00:00:%02x:%02x", i/256, i%256))
		}
		s.AddMachine(maastest.MachineSpec{Hostname: "first", SystemID: ids[0], MACs: []string{macs[0], macs[1999]}})
		s.AddMachine(maastest.MachineSpec{Hostname: "last", SystemID: ids[1999], MACs: []string{macs[1000]}})
		wantError(t, errOf(s.Tags.Create(t.Context(), maas.TagSpec{Name: "bulk"})), nil)
		equal(t, must(s.Tags.Assign(t.Context(), "bulk", ids...)), 2)
		for _, filter := range []maas.MachineFilter{{SystemIDs: ids, Tags: []string{"bulk"}}, {MACs: macs}, {SystemIDs: ids, MACs: macs}} {
			equal(t, hostnames(must(all(s.machines().List(t.Context(), filter)))), "first last")
		}
		wantError(t, s.Do(t.Context(), maas.Request{Path: "machines", Params: url.Values{"id": ids}}, nil), rackwright.ErrInvalid, "8 KB")
	})
}

func TestFind(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.AddMachine(maastest.MachineSpec{SystemID: "abc346", Hostname: "worker", MACs: []string{"52:54:00:ab:cd:03"}})
		for _, reference := range append([]string{"abc346", "worker", "Worker.MAAS", " worker.maas.\n"}, macSpellings...) {
			equal(t, must(s.machines().Find(t.Context(), reference)).SystemID, "abc346")
		}
		for _, reference := range []string{"work", "worker.other", "zzzzzz", "52:54:00:ab:cd:04", "."} {
			wantError(t, errOf(s.machines().Find(t.Context(), reference)), rackwright.ErrNotFound)
		}
		s.AddMachine(maastest.MachineSpec{Hostname: "abc346"})
		wantError(t, errOf(s.machines().Find(t.Context(), "abc346")), rackwright.ErrConflict, "worker (abc346)")
	})
}

func TestMachineLifeCycle(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		ctx, m := t.Context(), s.machines()
		s.AddZone("az1")
		id := must(m.Create(ctx, maas.MachineSpec{Architecture: "amd64", MACs: []string{"525400000001"}, Power: maas.AMTPower{Address: "bmc"}})).SystemID
		must(0, m.Abort(ctx, id, "wrong rack"))
		wantError(t, errOf(m.WaitReady(ctx, id, maas.WaitOptions{})), rackwright.ErrFailed, "is New", "Aborted commissioning")
		must(m.Commission(ctx, id, maas.CommissionOptions{}))
		wantError(t, errOf(m.Commission(ctx, id, maas.CommissionOptions{})), rackwright.ErrConflict)
		must(m.WaitReady(ctx, id, maas.WaitOptions{}))
		equal(t, must(m.Update(ctx, id, maas.MachineChange{Hostname: "db1", Zone: "az1"})).Zone.Name, "az1")

		userData := rackwright.NewSecret("\x1f\x8b\xff\xfe?>a=b&c+d")
		equal(t, len(must(m.Deploy(ctx, id, maas.DeployOptions{UserData: userData, Series: "jammy", AgentName: "run-1"})).Addresses), 0)
		equal(t, must(m.WaitDeployed(ctx, id, maas.WaitOptions{})).Series, "jammy")
		equal(t, s.state("db1").UserData, userData)
		must(m.SetAnnotations(ctx, id, map[string]string{"a": "1 & 2", "b": "3"}))
		equal(t, must(m.SetAnnotations(ctx, id, map[string]string{"b": ""})).Annotations, map[string]string{"a": "1 & 2"})

		must(0, m.PowerOff(ctx, id, maas.PowerOffOptions{Soft: true}))
		equal(t, must(m.QueryPower(ctx, id)), maas.PowerOff)
		must(0, m.PowerOn(ctx, id, maas.PowerOnOptions{}))
		equal(t, must(m.QueryPower(ctx, id)), maas.PowerOn)
		equal(t, s.state(id).UserData.IsZero(), true)

		must(m.Lock(ctx, id, ""))
		wantError(t, errOf(m.Release(ctx, id, maas.ReleaseOptions{})), rackwright.ErrForbidden, "locked")
		must(m.Unlock(ctx, id, ""))
		must(m.Release(ctx, id, maas.ReleaseOptions{Erase: true, SecureErase: true}))
		must(0, m.WaitReleased(ctx, id, maas.WaitOptions{}))
		after := s.state(id)
		equal(t, fmt.Sprint(after.Status, after.Deployments, after.Erasures, after.Annotations, after.Addresses, after.Owner+after.AgentName), "Ready 1 1 map[] []")

		wantError(t, errOf(m.MarkBroken(ctx, id, "not mine")), rackwright.ErrForbidden)
		must(s.allocate(anyMachine, maas.AllocateOptions{}))
		equal(t, must(m.MarkBroken(ctx, id, "bad DIMM")).Status, maas.StatusBroken)
		equal(t, must(m.MarkFixed(ctx, id, "")).Status, maas.StatusReady)
		must(0, m.Delete(ctx, id))
		wantError(t, errOf(m.Get(ctx, id)), rackwright.ErrNotFound)
	})
}

func TestPowerSettingsReachTheirParameters(t *testing.T) {
	secret := rackwright.NewSecret
	for want, power := range map[string]maas.Power{
		"power_address=A&power_driver=LAN&power_user=U&cipher_suite_id=17&privilege_level=ADMIN&power_boot_type=efi&power_pass=*P&k_g=*K&workaround_flags=opensesspriv": maas.IPMIPower{
			Address: "A", User: "U", Password: secret("P"), Driver: "LAN", CipherSuite: "17", PrivilegeLevel: "ADMIN", BootType: "efi", BMCKey: secret("K"),
		},
		"power_address=A&power_user=U&power_pass=*P&node_id=1":                   maas.RedfishPower{Address: "A", User: "U", Password: secret("P"), NodeID: "1"},
		"power_address=A&power_user=U&power_pass=*P&power_uuid=I&power_port=443": maas.VMwarePower{Address: "A", User: "U", Password: secret("P"), UUID: "I", Port: 443},
		"power_address=A&power_id=V":                                             maas.VirshPower{Address: "A", VMName: "V"},
		"power_address=A&instance_name=V&project=J&certificate=C&key=*K":         maas.LXDPower{Address: "A", VMName: "V", Project: "J", Certificate: "C", Key: secret("K")},
		"power_address=A&power_user=U&power_vm_name=V&power_token_name=N&power_token_secret=*T&power_verify_ssl=y": maas.ProxmoxPower{
			Address: "A", User: "U", VMName: "V", TokenName: "N", TokenSecret: secret("T"),
		},
	} {
		onSite(t, maastest.Config{}, func(t *testing.T, s site) {
			id := must(s.machines().Update(t.Context(), s.AddMachine(maastest.MachineSpec{}), maas.MachineChange{Power: power})).SystemID
			stored, got := must(s.machines().PowerParameters(t.Context(), id)), url.Values{}
			for name, value := range stored.Values {
				if value != "" {
					got.Set(name, value)
				}
			}
			for name, value := range stored.Secrets {
				if !value.IsZero() {
					got.Set(name, "*"+value.Reveal())
				}
			}
			equal(t, got, must(url.ParseQuery(want)))
		})
	}
}

func TestEventsArePaged(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		id := s.AddMachine(maastest.MachineSpec{})
		for range 1050 {
			s.ReportUserDataFailure(id, "noise")
		}
		ends := func(filter maas.EventFilter) [3]int {
			events := must(all(s.Events.List(t.Context(), filter)))
			return [3]int{len(events), events[0].ID, events[len(events)-1].ID}
		}
		equal(t, ends(maas.EventFilter{}), [3]int{2100, 2101, 2})
		equal(t, ends(maas.EventFilter{Limit: 1001}), [3]int{1001, 2101, 1101})
		equal(t, ends(maas.EventFilter{After: 101, SystemIDs: []string{id}}), [3]int{2000, 102, 2101})
		s.Inject(maastest.Fault{Skip: 1, Status: 403})
		wantError(t, errOf(all(s.Events.List(t.Context(), maas.EventFilter{}))), rackwright.ErrForbidden)
	})
}

func TestTags(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		ctx, ids := t.Context(), s.addMachines(3)
		must(s.Tags.Create(ctx, maas.TagSpec{Name: "etcd", Comment: "quorum", KernelOptions: "quiet"}))
		must(s.Tags.Update(ctx, "etcd", maas.TagChange{Comment: new(""), Definition: new("true()")}))
		equal(t, must(s.Tags.Get(ctx, "etcd")), maas.Tag{Name: "etcd", Definition: "true()", KernelOptions: "quiet"})
		equal(t, must(s.Tags.Assign(ctx, "etcd", append(ids, "nosuch")...)), 3)
		equal(t, must(s.Tags.Unassign(ctx, "etcd", ids[1])), 1)
		equal(t, hostnames(must(all(s.machines().List(ctx, maas.MachineFilter{Tags: []string{"etcd"}})))), "m0 m2")
		must(0, s.Tags.Delete(ctx, "etcd"))
		equal(t, s.state("m0").Tags, nil)
	})
}
