package jujutest

import (
	"fmt"
	"slices"
	"time"
)

// reporter builds one status reply.
type reporter struct {
	*call
	now     time.Time
	leaders map[*unit]bool
}

func (c *call) fullStatus(params struct {
	Patterns []string `json:"patterns"`
	Storage  bool     `json:"include-storage"`
}) (fullStatus, *Error) {
	if len(params.Patterns) > 0 {
		return fullStatus{}, errorf("not implemented", "patterns are not implemented")
	}
	m, r := c.model, reporter{c, time.Now().UTC(), map[*unit]bool{}}
	status := fullStatus{
		Model: modelStatus{
			Name: m.name, Type: m.kind(), CloudTag: "cloud-" + m.cloud, Region: m.region, Version: c.config.Version, Status: r.detail(m.status(), ""),
		},
		Machines: map[string]machineStatus{}, Applications: map[string]applicationStatus{}, Timestamp: r.now,
	}
	if !c.juju4 {
		status.Model.Meter, status.Model.SLA = &meterStatus{}, "unsupported"
	}
	if params.Storage && m.hasStorage {
		storage := storageStatus{Tag: "storage-data-0", Kind: filesystemKind, Persistent: true}
		storage.Status.Status, storage.Status.Since = "attached", r.now
		status.Storage = []storageStatus{storage}
	}
	for id, machine := range m.machines {
		if machine.host == nil {
			status.Machines[id] = r.machine(machine)
		}
	}
	for _, a := range m.applications {
		r.leaders[a.leader()] = true
	}
	for name, a := range m.applications {
		status.Applications[name] = r.application(a)
	}
	for _, relation := range m.relations {
		status.Relations = append(status.Relations, r.relation(relation))
	}
	return status, nil
}

func (r reporter) detail(status, info string) detailedStatus {
	return detailedStatus{Status: status, Info: info, Since: &r.now}
}

// address returns one from the range that is reserved for documentation.
func address(n int) string { return fmt.Sprintf("2001:db8::%x:%x", n>>16+1, n&0xffff) }

func (r reporter) machine(m *machine) machineStatus {
	status := machineStatus{
		ID: m.id, Agent: r.detail("pending", ""), Instance: r.detail("allocating", "starting"), Modification: r.detail("idle", ""),
		InstanceID: "pending", Base: m.base, Constraints: m.constraints.String(), Jobs: []string{"JobHostUnits"},
		Containers: map[string]machineStatus{},
	}
	if m.failure != "" {
		status.Agent, status.Instance = r.detail("down", ""), r.detail("provisioning error", m.failure)
	} else if m.isUp() {
		status.Agent, status.Instance = r.detail("started", ""), r.detail("running", "Running")
		status.InstanceID, status.Hardware = fmt.Sprintf("juju-%.8s-%d", r.model.uuid, m.serial), "arch=amd64"
		status.Hostname, status.DNSName, status.Addresses = status.InstanceID, address(m.serial), []string{address(m.serial)}
	}
	status.Agent.Life = lifeOf(m.dying, "")
	for id, container := range m.containers {
		status.Containers[id] = r.machine(container)
	}
	return status
}

func (r reporter) application(a *application) applicationStatus {
	status := applicationStatus{
		Charm: fmt.Sprintf("ch:amd64/%s-%d", a.charm.Name, a.revision), Channel: a.channel, Revision: a.revision, Base: a.base,
		Exposed: len(a.exposed) > 0, ExposedEndpoints: a.exposed, Life: lifeOf(a.dying, ""), Bindings: a.bindings,
		Relations: map[string][]string{}, SubordinateTo: []string{}, Status: r.detail("unknown", ""),
	}
	if !r.juju4 {
		status.Meters = &none{}
	}
	if r.model.kubernetes {
		status.Scale = a.scale
	}
	for relation := range a.relations {
		own, other := relation.requirer, relation.provider
		if other.application == a {
			own, other = other, own
		}
		status.Relations[own.Name] = append(status.Relations[own.Name], other.application.name)
		if subordinate, principal := relation.nesting(); subordinate == a {
			status.SubordinateTo = append(status.SubordinateTo, principal.name)
		}
	}
	slices.Sort(status.SubordinateTo)
	if leader := a.leader(); leader != nil {
		status.Status = r.workload(leader)
	}
	if !a.charm.Subordinate { // a subordinate's units appear under their principals
		status.Units = map[string]unitStatus{}
		for name, u := range a.units {
			status.Units[name] = r.unit(u)
		}
	}
	return status
}

func (r reporter) workload(u *unit) detailedStatus {
	needs := u.application.charm.Needs
	for relation := range u.application.relations {
		if !relation.dying && relation.requirer.application == u.application && relation.requirer.Name == needs {
			needs = ""
		}
	}
	switch {
	case u.state != "":
		return r.detail(u.state, u.message)
	case !u.isUp():
		return r.detail("waiting", "waiting for machine")
	case needs != "":
		return r.detail("blocked", "needs the "+needs+" relation")
	}
	return r.detail("active", "")
}

func (r reporter) unit(u *unit) unitStatus {
	status := unitStatus{Agent: r.detail("allocating", ""), Workload: r.workload(u), Machine: u.machineID(), Leader: r.leaders[u]}
	if u.isUp() {
		status.Agent = r.detail("idle", "")
		switch {
		case r.model.kubernetes:
			status.PodAddress = address(u.number)
		case u.machine != nil:
			status.PublicAddress = address(u.machine.serial)
		}
	}
	if status.Agent.Life = lifeOf(u.dying, ""); r.juju4 {
		status.Agent.Since = nil // as 4.0.0 had it
	}
	for _, subordinate := range u.subordinates {
		if status.Subordinates == nil {
			status.Subordinates = map[string]unitStatus{}
		}
		status.Subordinates[subordinate.name] = r.unit(subordinate)
	}
	return status
}

func (r reporter) relation(relation *relation) relationStatus {
	status := relationStatus{
		ID: relation.id, Key: relation.key(), Interface: relation.requirer.Interface, Scope: relation.requirer.Scope, Status: r.detail("joined", ""),
	}
	status.Status.Life = lifeOf(relation.dying, "")
	for _, e := range []endpoint{relation.provider, relation.requirer} {
		status.Endpoints = append(status.Endpoints, endpointStatus{e.application.name, e.Name, e.Role, e.application.charm.Subordinate})
	}
	return status
}
