package ranchertest

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/rackwright/rackwright/rancher"
)

type node struct {
	meta      metadata
	taints    []taint
	addresses []object
	version   string
	ready     bool
	cordoned  bool
	// successors are machines that wait for this node's name.
	successors []*machine
	encoded    json.RawMessage
}

type taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

func (s *state) addNode(m *machine) {
	c, roles := m.cluster, m.join.roles
	n := &node{meta: s.newMetadata("node", "", m.nodeName()), taints: slices.Clone(m.join.taints), version: c.version()}
	n.meta.Labels = map[string]string{"kubernetes.io/hostname": m.nodeName(), "kubernetes.io/os": "linux", "rke.cattle.io/machine": m.meta.UID}
	maps.Copy(n.meta.Labels, m.join.labels)
	n.meta.Annotations["cluster.x-k8s.io/machine"] = m.meta.Name
	for role, name := range roleNames {
		if roles.Has(role) {
			n.meta.Labels["node-role.kubernetes.io/"+name] = "true"
		}
	}
	// Rancher keeps workloads off nodes that are not workers.
	if roles.Has(rancher.Etcd) && !roles.Has(rancher.Worker) {
		n.taints = append(n.taints, taint{Key: "node-role.kubernetes.io/etcd", Effect: "NoExecute"})
	}
	if roles.Has(rancher.ControlPlane) && !roles.Has(rancher.Worker) {
		n.taints = append(n.taints, taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"})
	}
	n.addresses = []object{{"type": "InternalIP", "address": m.address()}, {"type": "Hostname", "address": m.nodeName()}}
	if m.join.external.IsValid() {
		n.addresses = append(n.addresses, object{"type": "ExternalIP", "address": m.join.external})
	}
	m.node, c.nodes[m.nodeName()] = n, n
	count(c.joined, roles, 1)
	c.everUp = c.everUp || roles.Has(rancher.ControlPlane)
	s.plan(c)
}

func (s *state) touchNode(n *node) { n.encoded, n.meta.ResourceVersion = nil, s.nextVersion() }

func (n *node) encode() json.RawMessage {
	if n.encoded == nil {
		ready := condition{"Ready", "False", "KubeletNotReady", "container runtime network not ready"}
		if n.ready {
			ready = condition{"Ready", "True", "KubeletReady", "kubelet is posting ready status"}
		}
		n.encoded = encode(object{
			"apiVersion": "v1", "kind": "Node", "metadata": n.meta,
			"spec":   object{"taints": n.taints, "unschedulable": n.cordoned},
			"status": object{"addresses": n.addresses, "conditions": []condition{ready}, "nodeInfo": object{"kubeletVersion": n.version}},
		})
	}
	return n.encoded
}

// proxied answers in the proxy's own error form while a cluster is out of reach.
func (s *state) proxied(answer func(*http.Request, *cluster) reply) route {
	refuse := func(status int, code, message string) reply {
		return reply{status, string(encode(object{"Code": object{"Code": code, "Status": status}, "Message": message}))}
	}
	return func(r *http.Request) reply {
		switch c := s.clusterByID[r.PathValue("id")]; {
		case c == nil:
			return refuse(http.StatusNotFound, "NotFound", "cluster not found")
		case !s.visible(c):
			return refuse(http.StatusForbidden, "Forbidden", "clusters.management.cattle.io is forbidden")
		case c.joined[rancher.ControlPlane] == 0:
			return refuse(http.StatusServiceUnavailable, "ClusterUnavailable", "cluster agent disconnected")
		default:
			return answer(r, c)
		}
	}
}

func (s *state) listNodes(r *http.Request, c *cluster) reply {
	var all []json.RawMessage
	selector := r.URL.Query().Get("labelSelector")
	for _, n := range sortedValues(c.nodes) {
		if selects(selector, n.meta.Labels) {
			all = append(all, n.encode())
		}
	}
	return kubeList(r, "v1", "Node", all)
}

func (s *state) getNode(r *http.Request, c *cluster) reply {
	if n := c.nodes[r.PathValue("name")]; n != nil {
		return reply{http.StatusOK, n.encode()}
	}
	return missing("nodes", r.PathValue("name"))
}

func (s *state) patchNode(r *http.Request, c *cluster) reply {
	var patch struct {
		Metadata metadataPatch
		Spec     struct{ Taints *[]taint }
	}
	if !decode(r, &patch) {
		return badBody
	}
	if n := c.nodes[r.PathValue("name")]; n != nil {
		if refusal := patch.Metadata.apply(s, "nodes", &n.meta); refusal != nil {
			return *refusal
		}
		if patch.Spec.Taints != nil {
			n.taints = *patch.Spec.Taints
		}
		s.touchNode(n)
	}
	return s.getNode(r, c)
}
