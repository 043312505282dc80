package main

import (
	"testing"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

func TestEditsInMAASNeverWipe(t *testing.T) {
	s := newSite(t)
	w := s.workspace(worker)
	const selector = `{ tags = ["nvme"], hostname = "big", zone = "default", pool = "default" }`
	w.edit(`{ tags = ["nvme"] }`, selector)
	w.run("apply", "-auto-approve")

	s.maas.AddZone("east")
	s.maas.AddPool("gold")
	_, err := s.maasClient.Tags.Unassign(t.Context(), "nvme", "big001")
	check(t, err)
	_, err = s.maasClient.Machines.Update(t.Context(), "big001", maas.MachineChange{Hostname: "renamed", Zone: "east", Pool: "gold"})
	check(t, err)
	contains(t, w.plan(plan{}), "does not meet its selector", "Tags: want nvme", "Hostname: want big, got renamed", "got east", "got gold")

	w.edit(`"web"`, `"db"`)
	w.apply(plan{"w": "update"})
	equal(t, "label", s.worker().NodeLabels["tier"], "db")
	equal(t, "hostname", w.attribute("w", "hostname"), "renamed")

	w.edit(selector, `{ hostname = "small" }`)
	w.plan(plan{"w": replace})
	w.edit(`"small"`, `"renamed"`)
	s.readOnly(func() { lacks(t, w.apply(plan{"w": "update"}), "does not meet its selector") })
	s.expect("big001", 1, "server worker1")
}

func TestEditsOfTheConfiguration(t *testing.T) {
	s := newSite(t)
	w := s.deployed()
	for _, test := range []struct{ old, new, want string }{
		{`"nvme"]`, `"nvme"], min_cores = 8`, replace},
		{`["worker"]`, `["worker", "etcd"]`, replace},
		{"htop", "vim", replace},
		{"user_data", "# user_data", replace},
		{"worker1", "worker2", replace},
		{"wait_for", "series = \"jammy\"\nwait_for", replace},
		{"wait_for", "series = \"noble\"\nwait_for", "update"},
		{`["worker"]`, `["Worker"]`, "update"},
		{`"nvme"`, `" nvme"`, "update"},
		{`\npackages: [htop]\n`, `\r\npackages: [htop]\r\n`, "update"},
		{`"web"`, "uuid()", "update"},
		{"wait_for", "skip_drain = true\nwait_for", "update"},
	} {
		t.Logf("%s becomes %s", test.old, test.new)
		w.edit(test.old, test.new)
		w.plan(plan{"w": test.want})
		w.configure(worker)
	}

	w.edit("htop", "${uuid()}")
	contains(t, w.plan(plan{"w": replace}), "may be reinstalled needlessly")

	w.edit("wait_for", "lifecycle { ignore_changes = [user_data, machine] }\nwait_for")
	w.edit("nvme", "sata")
	w.plan(plan{})

	w.configure(worker)
	w.edit("nvme", "sata")
	w.apply(plan{"w": replace})
	s.expect("small1", 2, "server worker1")
}

func TestBadNodesFailThePlan(t *testing.T) {
	s := newSite(t)
	w := s.workspace(worker)
	for _, test := range []struct{ old, new, want string }{
		{`["worker"]`, `["wroker"]`, `did you mean "worker"`},
		{`["worker"]`, `[]`, "needs one or more of the roles"},
		{`{ tags = ["nvme"] }`, "{}", "the selector is empty"},
		{"worker1", "Worker_1", "lower-case letters"},
		{"gpu:NoSchedule", "gpu", "write it like key=value:NoSchedule"},
		{`"ready"`, `"soon"`, `use "registered" or "ready"`},
		{`#cloud-config\n`, "", "#cloud-config"},
	} {
		w.edit(test.old, test.new)
		contains(t, w.fail("plan"), test.want)
		w.configure(worker)
	}
	equal(t, "requests to MAAS", len(s.maas.Requests()), 0)
}

func TestMachineDataSource(t *testing.T) {
	s := newSite(t)
	s.maas.AddMachine(maastest.MachineSpec{Hostname: "untagged"})
	w := s.workspace(worker + `
		data "rackwright_maas_machine" "big" { find = "52-54-00-AB-CD-01" }
		data "rackwright_maas_machine" "untagged" { find = "untagged" }
		output "found" {
		  value = [for m in [data.rackwright_maas_machine.big, data.rackwright_maas_machine.untagged] : "${m.hostname} ${m.cores} [${join(",", m.tags)}]"]
		}`)
	w.edit(`tags = ["nvme"]`, "system_id = data.rackwright_maas_machine.big.system_id")
	contains(t, w.apply(plan{"w": "create"}), "big 32 [nvme]", "untagged 4 []")
	s.expect("big001", 1, "server worker1")

	w.edit(`"untagged" }`, `"absent" }`)
	contains(t, w.fail("plan"), `no machine that this key can see has the system id, name or MAC address "absent"`)
}
