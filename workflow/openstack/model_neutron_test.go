package openstack_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

func neutronError(status int, kind string) (int, object) {
	return status, object{"NeutronError": object{"type": kind, "message": kind + ".", "detail": ""}}
}

func (m *model) neutron(r *http.Request, collection, id string, body object) (int, object) {
	singular, record := strings.TrimSuffix(collection, "s"), m.get(collection, id)
	switch {
	case collection == "quotas":
		return m.neutronQuota(r, id, body)
	case r.Method == http.MethodPost && collection == "security_group_rules":
		return m.createRules(body)
	case r.Method == http.MethodPost:
		return m.create(collection, body.child(singular))
	case id == "":
		visible := []object{}
		for _, record := range m.filter(r, m.records[collection]) {
			if m.project == "admin" || record["project_id"] == m.project || record["shared"] == true || record["router:external"] == true {
				visible = append(visible, m.view(collection, record))
			}
		}
		return http.StatusOK, page(r, collection, visible)
	case record == nil:
		return neutronError(http.StatusNotFound, "NotFound")
	case r.Method == http.MethodPut:
		return m.update(r, singular, record, body.child(singular))
	case r.Method == http.MethodDelete:
		return m.delete(collection, id)
	}
	return http.StatusOK, object{singular: m.view(collection, record)}
}

func (m *model) view(collection string, record object) object {
	if collection == "security_groups" {
		record = maps.Clone(record)
		record["security_group_rules"] = m.where("security_group_rules", "security_group_id", record.id())
	}
	return record
}

func (m *model) setQuota(project string, limits object) (int, object) {
	if m.quotas[project] == nil {
		m.quotas[project] = object{}
	}
	maps.Copy(m.quotas[project], limits)
	return http.StatusOK, object{}
}

func (m *model) neutronQuota(r *http.Request, project string, body object) (int, object) {
	if r.Method == http.MethodPut {
		return m.setQuota(project, body.child("quota"))
	}
	details := object{}
	for _, resource := range []string{"security_group", "security_group_rule", "floatingip", "port"} {
		details[resource] = object{"limit": m.limit(resource), "used": len(m.where(resource+"s", "project_id", m.project)), "reserved": 0}
	}
	return http.StatusOK, object{"quota": details}
}

func (m *model) create(collection string, record object) (int, object) {
	singular := strings.TrimSuffix(collection, "s")
	if m.isFull(singular, collection, 1) {
		return neutronError(http.StatusConflict, "OverQuota")
	}
	m.add(collection, record)
	switch collection {
	case "security_groups":
		for _, family := range []string{"IPv4", "IPv6"} {
			m.add("security_group_rules", object{"security_group_id": record.id(), "direction": "egress", "ethertype": family})
		}
	case "floatingips":
		for n := 10; record["floating_ip_address"] == nil; n++ {
			if address := fmt.Sprintf("198.18.%d.%d", n/250, n%250); len(m.where(collection, "floating_ip_address", address)) == 0 {
				record["floating_ip_address"] = address
			}
		}
	case "subnets":
		m.get("networks", record.text("network_id"))["subnets"] = []string{record.id()}
	}
	return http.StatusCreated, object{singular: record}
}

func (m *model) createRules(body object) (int, object) {
	rules := body.children("security_group_rules")
	if single := body.child("security_group_rule"); single != nil {
		rules = []object{single}
	}
	identity := func(o object) string {
		return fmt.Sprintln(o["direction"], o["ethertype"], o["protocol"], o["port_range_min"], o["port_range_max"], o["remote_ip_prefix"], o["remote_group_id"])
	}
	for _, rule := range rules {
		group, remote := rule.text("security_group_id"), rule.text("remote_group_id")
		if m.get("security_groups", group) == nil || remote != "" && m.get("security_groups", remote) == nil {
			return neutronError(http.StatusNotFound, "SecurityGroupNotFound")
		}
		if slices.ContainsFunc(m.where("security_group_rules", "security_group_id", group), func(o object) bool { return identity(o) == identity(rule) }) {
			return neutronError(http.StatusConflict, "SecurityGroupRuleExists")
		}
	}
	if m.isFull("security_group_rule", "security_group_rules", len(rules)) {
		return neutronError(http.StatusConflict, "OverQuota")
	}
	for _, rule := range rules {
		m.add("security_group_rules", rule)
	}
	return http.StatusCreated, object{"security_group_rules": rules, "security_group_rule": rules[0]}
}

func (m *model) update(r *http.Request, singular string, record, changes object) (int, object) {
	if match := r.Header.Get("If-Match"); match != "" && match != "revision_number="+record.text("revision_number") {
		return neutronError(http.StatusPreconditionFailed, "RevisionNumberConstraintFailed")
	}
	if id := changes.text("port_id"); id != "" {
		port := m.get("ports", id)
		switch holders := m.where("floatingips", "port_id", id); {
		case port == nil:
			return neutronError(http.StatusNotFound, "PortNotFound")
		case m.get("networks", port.text("network_id"))["name"] != "private":
			return neutronError(http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound")
		case len(holders) > 0 && holders[0].id() != record.id():
			return neutronError(http.StatusConflict, "FloatingIPPortAlreadyAssociated")
		}
	}
	maps.Copy(record, changes)
	record["revision_number"] = record["revision_number"].(int) + 1
	return http.StatusOK, object{singular: record}
}

func (m *model) delete(collection, id string) (int, object) {
	switch collection {
	case "security_groups":
		if slices.ContainsFunc(m.records["ports"], func(port object) bool { return slices.Contains(port.texts("security_groups"), id) }) {
			return neutronError(http.StatusConflict, "SecurityGroupInUse")
		}
		m.drop("security_group_rules", "security_group_id", id)
		m.drop("security_group_rules", "remote_group_id", id)
	case "ports":
		for _, address := range m.where("floatingips", "port_id", id) {
			address["port_id"] = nil
		}
	}
	m.drop(collection, "id", id)
	return http.StatusNoContent, nil
}
