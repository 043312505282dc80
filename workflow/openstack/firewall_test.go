package openstack_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

// firewall has two groups whose rules name each other.
func (w *world) firewall() openstack.Firewall {
	return openstack.Firewall{Name: w.name, Groups: []openstack.SecurityGroup{
		{Name: w.name + "-web", Rules: []openstack.Rule{
			{Ports: "80, 443", From: openstack.Anywhere()},
			{Protocol: openstack.Ping, FromGroups: []string{w.name + "-etcd"}},
		}},
		{Name: w.name + "-etcd", Rules: []openstack.Rule{{Ports: "2379-2380", From: prefixes("192.168.129.0/24"), FromGroups: []string{w.name + "-web"}}}},
	}}
}

func (w *world) deployFirewall(firewall openstack.Firewall, options workflow.Options) openstack.FirewallResult {
	w.t.Helper()
	result, err := openstack.DeployFirewall(w.t.Context(), w.cloud(), firewall, options)
	must(w.t, err)
	return result
}

func (w *world) readFirewall(firewall openstack.Firewall, want workflow.Health) openstack.FirewallResult {
	w.t.Helper()
	result, err := openstack.ReadFirewall(w.t.Context(), w.cloud(), firewall)
	if err != nil || result.Health != want {
		w.t.Fatalf("read gave %+v, %v; want %q", result, err, want)
	}
	return result
}

func TestFirewallLifecycle(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		firewall := w.firewall()
		w.readFirewall(firewall, workflow.Gone)
		plan := w.deployFirewall(firewall, workflow.Options{DryRun: true})
		w.wantNoWrites("a dry run")
		result := w.deployFirewall(firewall, workflow.Options{})
		if writes := w.writes(); !slices.Equal(plan.Steps, result.Steps) || len(writes) != 4 {
			t.Errorf("planned %v, took %v, wrote %v", plan.Steps, result.Steps, writes)
		}
		w.wantState("group N-etcd [rackwright/v1 firewall N]", "group N-web [rackwright/v1 firewall N]",
			"rule N-etcd: tcp 2379-2380 from 192.168.129.0/24", "rule N-etcd: tcp 2379-2380 from N-web", "rule N-web: icmp 8- from N-etcd",
			"rule N-web: tcp 80-80 from 0.0.0.0/0", "rule N-web: tcp 80-80 from ::/0", "rule N-web: tcp 443-443 from 0.0.0.0/0", "rule N-web: tcp 443-443 from ::/0")
		w.deployFirewall(firewall, workflow.Options{})

		// What a read by ID returns is enough to declare the same firewall again.
		imported, err := openstack.ParseFirewallID(result.ID)
		must(t, err)
		for _, group := range w.readFirewall(imported, workflow.Healthy).Groups {
			imported.Groups = append(imported.Groups, openstack.SecurityGroup{Name: group.Name, Rules: group.Rules})
		}
		w.readFirewall(imported, workflow.Healthy)

		firewall.Groups = []openstack.SecurityGroup{{Name: w.name + "-web", Rules: []openstack.Rule{{Ports: "443,8443", From: openstack.Anywhere()[:1]}}}}
		if read := w.readFirewall(firewall, workflow.Drifted); len(read.Differences) != 6 || workflow.NeedReplacement(read.Differences) {
			t.Errorf("got %v", read.Differences)
		}
		_, err = openstack.DeployFirewall(t.Context(), w.cloud(), firewall, workflow.Options{})
		if _, differs := errors.AsType[*workflow.DifferenceError](err); !differs {
			t.Errorf("got %v", err)
		}
		w.wantNoWrites("a rerun, a read or a difference")
		w.deployFirewall(firewall, workflow.Options{Update: true})
		w.wantState("group N-web [rackwright/v1 firewall N]", "rule N-web: tcp 443-443 from 0.0.0.0/0", "rule N-web: tcp 8443-8443 from 0.0.0.0/0")

		removed, err := openstack.RemoveFirewall(t.Context(), w.cloud(), openstack.Firewall{Name: w.name}, workflow.Options{})
		if w.wantState(); err != nil || removed.Health != workflow.Gone {
			t.Errorf("got %+v, %v", removed, err)
		}
	})
}

func TestRulesMatchHoweverTheyAreSpelt(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		id := w.newGroup(w.name, "rackwright/v1 firewall "+w.name)
		group := openstack.SecurityGroup{Name: w.name}
		for _, same := range []struct {
			stored object
			rule   openstack.Rule
		}{
			{object{"protocol": "6", "port_range_min": 22, "port_range_max": 22}, openstack.Rule{Ports: "22", From: prefixes("0.0.0.0/0")}},
			{object{"protocol": "UDP", "port_range_min": 1, "port_range_max": 65535, "remote_ip_prefix": "10.0.0.1"}, openstack.Rule{Protocol: "17", Ports: "all", From: prefixes("10.0.0.1/32")}},
			{object{"protocol": "ipip", "remote_ip_prefix": "192.168.129.7/24"}, openstack.Rule{Protocol: "4", From: prefixes("192.168.129.0/24")}},
			{object{"protocol": "icmp", "ethertype": "IPv6", "remote_ip_prefix": "2001:0db8:0000::/48"}, openstack.Rule{Protocol: openstack.ICMP, From: prefixes("2001:db8::/48")}},
			{object{"remote_group_id": id}, openstack.Rule{Protocol: openstack.AnyProtocol, FromGroups: []string{w.name}}},
		} {
			w.newRule(id, same.stored)
			group.Rules = append(group.Rules, same.rule, same.rule)
		}
		w.deployFirewall(openstack.Firewall{Name: w.name, Groups: []openstack.SecurityGroup{group}}, workflow.Options{})
		w.wantNoWrites("equal rules")

		// Neutron sees no duplicate in the first, and gophercloud reads the second as all ICMP.
		w.newRule(id, object{"protocol": "ipip", "remote_ip_prefix": "192.168.129.0/24"})
		w.newRule(id, object{"protocol": "icmp", "port_range_min": 0})
		group.Rules = append(group.Rules, openstack.Rule{Protocol: openstack.ICMP, From: prefixes("0.0.0.0/0")},
			openstack.Rule{Protocol: "0", From: prefixes("10.1.0.0/16")}, openstack.Rule{Protocol: openstack.AnyProtocol, From: prefixes("10.1.0.0/16")},
			openstack.Rule{Protocol: openstack.Ping, From: prefixes("::/0")}, openstack.Rule{Protocol: "vrrp", From: prefixes("::/0")})
		firewall := openstack.Firewall{Name: w.name, Groups: []openstack.SecurityGroup{group}}
		if steps := w.deployFirewall(firewall, workflow.Options{Update: true}).Steps; len(steps) != 3 {
			t.Errorf("want one bulk add and two removals, got %q", steps)
		}
		if rules := w.readFirewall(firewall, workflow.Healthy).Groups[0].Rules; len(rules) != 10 {
			t.Errorf("got %v", rules)
		}
	})
}

func TestAmbiguousGroupNameNeedsAnID(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.newGroup(w.name+"-peer", "")
		id := w.newGroup(w.name+"-peer", "")
		rule := openstack.Rule{Ports: "22", FromGroups: []string{w.name + "-peer"}}
		firewall := openstack.Firewall{Name: w.name, Groups: []openstack.SecurityGroup{{Name: w.name, Rules: []openstack.Rule{rule}}}}
		_, err := openstack.DeployFirewall(t.Context(), w.cloud(), firewall, workflow.Options{})
		wantError(t, err, rackwright.ErrInvalid, "2 security groups are named")
		rule.FromGroups[0] = id
		w.deployFirewall(firewall, workflow.Options{})
		firewall.Name += "-rival"
		_, err = openstack.DeployFirewall(t.Context(), w.cloud(), firewall, workflow.Options{Adopt: true})
		wantError(t, err, rackwright.ErrConflict, "belongs to firewall "+w.name)
	})
}

func TestListSurvivesTheDeletionOfItsMarker(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		w.deployFirewall(w.firewall(), workflow.Options{})
		refused := false
		w.tamper = func(out http.ResponseWriter, r *http.Request) bool {
			r.URL.RawQuery += "&limit=1"
			if refused || !r.URL.Query().Has("marker") {
				return false
			}
			refused = true
			http.Error(out, `{"NeutronError":{"type":"SecurityGroupNotFound"}}`, http.StatusNotFound)
			return true
		}
		if groups := w.readFirewall(w.firewall(), workflow.Healthy).Groups; len(groups) != 2 || !refused {
			t.Errorf("got %v", groups)
		}
	})
}

func TestClusterGroupsOpenOnlyClientPortsToTheWorld(t *testing.T) {
	for _, ports := range []rancher.PortOptions{
		{}, {CNI: rancher.Canal, WireGuard: true}, {CNI: rancher.Cilium}, {BGP: true}, {Distribution: rancher.K3s, EmbeddedRegistry: true},
	} {
		for want, clients := range map[string][]string{"[]": nil, "[80 443 30000-32767]": {"0.0.0.0/0"}} {
			groups, err := openstack.ClusterSecurityGroups("c", openstack.ClusterGroupOptions{Ports: ports, ClientsFrom: prefixes(clients...)})
			must(t, errors.Join(err, openstack.Firewall{Name: "c", Groups: groups}.Validate()))
			var open []string
			count := 0
			for _, group := range groups {
				for _, rule := range group.Rules {
					if count++; len(rule.From) > 0 {
						open = append(open, rule.Ports)
					}
				}
			}
			if table, _ := rancher.RequiredPorts(rancher.AllRoles, ports); fmt.Sprint(open) != want || count != len(table) {
				t.Errorf("%+v: %d rules for %d ports, and %v are open", ports, count, len(table), open)
			}
		}
	}
}
