package rancher_test

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

func (l *kubeLab) machinePath(name string) string {
	return strings.TrimSuffix("/apis/"+l.machineAPI+"/namespaces/fleet-default/machines/"+name, "/")
}

func (l *kubeLab) addMachine(name string) {
	group := `"apiGroup":"rke.cattle.io"`
	if strings.HasSuffix(l.machineAPI, "v1beta1") {
		group = `"apiVersion":"rke.cattle.io/v1"`
	}
	l.send("POST", l.machinePath(""), `{"apiVersion":%q,"kind":"Machine",
		"metadata":{"name":%[2]q,"finalizers":["example.com/drain"],
			"labels":{"cluster.x-k8s.io/cluster-name":"prod","rke.cattle.io/etcd-role":"true","deployment":%[2]q}},
		"spec":{"clusterName":"prod","bootstrap":{"configRef":{%[3]s,"kind":"RKEBootstrap","name":%[2]q}},
			"infrastructureRef":{%[3]s,"kind":"CustomMachine","name":%[2]q}}}`, l.machineAPI, name, group)
}

// setStatus takes conditions as "Type Status Reason".
func (l *kubeLab) setStatus(name, fields string, conditions ...string) {
	for i, condition := range conditions {
		words := strings.Fields(condition)
		conditions[i] = fmt.Sprintf(`{"type":%q,"status":%q,"reason":%[3]q,"message":"about %[3]s","lastTransitionTime":"2026-01-01T00:00:00Z"}`, words[0], words[1], words[2])
	}
	l.send("PATCH", l.machinePath(name)+"/status", `{"status":{%s,"conditions":[%s]}}`, fields, strings.Join(conditions, ","))
}

func labMachines(l *kubeLab) {
	machines, health := l.client.Machines, "NodeReady"
	if strings.HasSuffix(l.machineAPI, "v1beta1") {
		health = "NodeHealthy"
	}
	const running = `"phase":"Running","nodeRef":{"name":"a"},"addresses":[{"type":"InternalIP","address":"192.0.2.5"}]`
	l.addCluster("prod")

	// Each reason for waiting brings on the next state, so none may be skipped.
	steps := []struct {
		pending string
		next    func()
	}{
		{"has not registered", func() { l.addMachine("custom-a") }},
		{"has no node yet", func() {
			l.setStatus("custom-a", `"phase":"Provisioning"`, "Ready True Fine", "Reconciled Unknown Probes")
		}},
		{"about Probes", func() { l.setStatus("custom-a", running, "Ready True Fine", health+" False Booting") }},
		{"is not Ready: about Booting", func() { l.setStatus("custom-a", running, health+" True Fine") }},
	}
	ready := need(machines.WaitReady(l.ctx, "prod", rancher.MachineFilter{Labels: rancher.Labels{"deployment": "custom-a"}}, rancher.WaitOptions{Progress: func(pending string) {
		if len(steps) > 0 && strings.Contains(pending, steps[0].pending) {
			steps[0].next()
			steps = steps[1:]
		}
	}}))
	wantEqual(l, []any{len(steps), ready.NodeName, ready.Roles, ready.InternalAddresses}, []any{0, "a", rancher.Etcd, []netip.Addr{netip.MustParseAddr("192.0.2.5")}})

	l.addMachine("custom-b")
	l.setStatus("custom-b", `"phase":"Provisioning"`, "PlanApplied False Error")
	wantFailure(l, errorOf(machines.WaitReady(l.ctx, "prod", rancher.MachineFilter{Name: "custom-b"}, quietly)), rackwright.ErrFailed, "about Error")

	wantFailure(l, machines.Remove(l.ctx, "prod", "custom-a", rancher.RemoveOptions{}), rackwright.ErrConflict, "last etcd member")
	wantNoError(l, machines.Remove(l.ctx, "prod", "custom-b", rancher.RemoveOptions{SkipDrain: true, Progress: func(string) {
		wantPhrases(l, l.send("PATCH", l.machinePath("custom-b"), `{"metadata":{"finalizers":null}}`), "exclude-node-draining", "deletionTimestamp")
	}}))
	wantEqual(l, need(machines.Roster(l.ctx, "prod")).Len(), 1)
}

func labNodes(l *kubeLab) {
	l.addCluster("nodes")
	l.send("POST", "/api/v1/nodes", `{"metadata":{"name":"a","labels":{"old":"1","kept":"1"}},
		"spec":{"taints":[{"key":"theirs","effect":"NoExecute","timeAdded":"2026-01-01T00:00:00Z"}]}}`)
	node := need(l.client.Nodes.Update(l.ctx, "nodes", "a", rancher.NodeChange{
		SetLabels: rancher.Labels{"new": ""}, RemoveLabels: []string{"old"}, SetAnnotations: map[string]string{"note": "a, b"},
		SetTaints: []rancher.Taint{gpuTaint}, RemoveTaints: []rancher.Taint{{Key: "node.kubernetes.io/not-ready"}},
	}))
	wantEqual(l, node.Labels, rancher.Labels{"new": "", "kept": "1"})
	wantEqual(l, node.Taints, []rancher.Taint{{Key: "theirs", Effect: rancher.NoExecute}, gpuTaint})
	wantPhrases(l, l.send("GET", "/api/v1/nodes/a", ""), `"timeAdded":"2026-01-01T00:00:00Z"`, `"note":"a, b"`)
	wantEqual(l, need(gather(l.client.Nodes.List(l.ctx, "nodes"))), []rancher.Node{node})
	wantEqual(l, need(l.client.Nodes.Update(l.ctx, "nodes", "a", rancher.NodeChange{RemoveTaints: node.Taints})).Taints, nil)
	wantFailure(l, errorOf(l.client.Nodes.Get(l.ctx, "nodes", "b")), rackwright.ErrNotFound)
}
