package ranchertest

import (
	"cmp"
	"encoding/json"
	"net/http"
)

const machineResource = "machines.cluster.x-k8s.io"

func (s *state) machineAPI() string {
	if s.atLeast(14, 0) {
		return "cluster.x-k8s.io/v1beta2"
	}
	return "cluster.x-k8s.io/v1beta1"
}

func (s *state) machineGroup(*http.Request) reply {
	version := object{"groupVersion": s.machineAPI(), "version": s.machineAPI()[len("cluster.x-k8s.io/"):]}
	return reply{http.StatusOK, object{"kind": "APIGroup", "name": "cluster.x-k8s.io", "versions": []object{version}, "preferredVersion": version}}
}

func (s *state) encodeMachine(m *machine) json.RawMessage {
	if m.encoded != nil {
		return m.encoded
	}
	var conditions []object
	for _, c := range s.machineConditions(m) {
		entry := object{"type": c.Type, "status": c.Status, "reason": cmp.Or(c.Reason, c.Type), "lastTransitionTime": s.timestamp()}
		if c.Message != "" || s.atLeast(14, 0) { // v1beta1 forbids an empty message, and v1beta2 a missing one
			entry["message"] = c.Message
		}
		conditions = append(conditions, entry)
	}
	status := object{"phase": "Provisioning", "conditions": conditions}
	if m.node != nil {
		status["phase"], status["nodeRef"], status["addresses"] = "Running", object{"name": m.nodeName()}, m.node.addresses
	}
	if m.meta.deleting() {
		status["phase"] = "Deleting"
	}
	spec := object{
		"clusterName": m.cluster.meta.Name, "infrastructureRef": s.reference("CustomMachine", m),
		"bootstrap": object{"configRef": s.reference("RKEBootstrap", m)},
	}
	m.encoded = encode(object{"apiVersion": s.machineAPI(), "kind": "Machine", "metadata": m.meta, "spec": spec, "status": status})
	return m.encoded
}

func (s *state) reference(kind string, m *machine) object {
	if s.atLeast(14, 0) {
		return object{"apiGroup": "rke.cattle.io", "kind": kind, "name": m.meta.Name}
	}
	return object{"apiVersion": "rke.cattle.io/v1", "kind": kind, "name": m.meta.Name, "namespace": workspace}
}

func (s *state) machineConditions(m *machine) []condition {
	health := condition{"NodeHealthy", "False", "WaitingForNodeRef", ""}
	if m.node != nil && m.node.ready {
		health = condition{Type: "NodeHealthy", Status: "True"}
	} else if m.node != nil {
		health.Reason, health.Message = "NodeConditionsFailed", "Node condition Ready is False"
	}
	// In v1beta1, Ready really is True before there is a node.
	ready := condition{Type: "Ready", Status: "True"}
	drain := condition{"DrainingSucceeded", "False", "Draining", "Draining the node before deletion"}
	if s.atLeast(14, 0) {
		health.Type, ready.Status = "NodeReady", health.Status
		drain = condition{"Deleting", "True", "DrainingNode", "Drain not completed yet"}
	}
	conditions := []condition{ready, health}
	if m.draining {
		conditions = append(conditions, drain)
	}
	if m.failure != "" {
		conditions = append(conditions, condition{"PlanApplied", "False", "Error", m.failure})
	}
	return conditions
}

func (s *state) encodeMachines(selector string) []json.RawMessage {
	var all []json.RawMessage
	for _, m := range sortedValues(s.machines) {
		if s.visible(m.cluster) && selects(selector, m.meta.Labels) {
			all = append(all, s.encodeMachine(m))
		}
	}
	return all
}

func (s *state) listMachines(r *http.Request) reply {
	if s.config.NonAdmin {
		return forbidden("list", machineResource)
	}
	return kubeList(r, s.machineAPI(), "Machine", s.encodeMachines(r.URL.Query().Get("labelSelector")))
}

func (s *state) listVisibleMachines(r *http.Request) reply {
	all := s.encodeMachines("")
	if len(all) == 0 && s.config.NonAdmin {
		return reply{status: http.StatusNotFound} // the user has no schema for the type
	}
	return v1Collection(r, all)
}

func (s *state) onMachine(verb string, answer func(*http.Request, *machine) reply) route {
	return func(r *http.Request) reply {
		m := s.machines[r.PathValue("name")]
		switch {
		case m != nil && s.visible(m.cluster):
			return answer(r, m)
		case s.config.NonAdmin:
			return forbidden(verb, machineResource)
		}
		return missing(machineResource, r.PathValue("name"))
	}
}

func (s *state) getMachine(_ *http.Request, m *machine) reply {
	return reply{http.StatusOK, s.encodeMachine(m)}
}

func (s *state) patchMachine(r *http.Request, m *machine) reply {
	var patch struct{ Metadata metadataPatch }
	if !decode(r, &patch) {
		return badBody
	}
	if refusal := patch.Metadata.apply(s, machineResource, &m.meta); refusal != nil {
		return *refusal
	}
	if s.touch(m); m.draining {
		s.drain(m)
	}
	return s.getMachine(r, m)
}

func (s *state) deleteMachine(r *http.Request, m *machine) reply {
	if failsPrecondition(r, &m.meta) {
		return modified(machineResource, m.meta.Name)
	}
	s.beginMachineRemoval(m)
	return s.getMachine(r, m)
}
