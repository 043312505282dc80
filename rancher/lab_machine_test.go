package rancher_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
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
		wantPhrases(l, l.send("PATCH", l.machinePath("custom-b"), `{"metadata":{"finalizers":null}}`), "exclude-node-draining", "volume-detach", "deletionTimestamp")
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

// labAcceptsTheFakesObjects holds ranchertest to the CRDs: its objects pass
// strict validation, and the client reads the same from both servers.
func labAcceptsTheFakesObjects(l *kubeLab) {
	server := ranchertest.NewServer(ranchertest.Config{InMemory: true, Version: l.release})
	defer server.Close()
	client := need(rancher.New(server.ClientConfig()))
	server.AddCluster(ranchertest.ClusterSpec{Name: "copy"})
	server.AddMachine("copy", ranchertest.MachineSpec{NodeName: "up", Roles: rancher.AllRoles})
	server.AddMachine("copy", ranchertest.MachineSpec{NodeName: "down", Roles: rancher.Worker, NotReady: true})
	server.FailInstall("failed", "exit 1")
	script := need(rancher.JoinScript(need(client.Clusters.WaitRegistration(l.ctx, "copy", quietly)), rancher.JoinOptions{Roles: rancher.Worker}))
	wantNoError(l, server.Boot("failed", []byte(script.Reveal())))
	wantFailure(l, errorOf(client.Clusters.WaitReady(l.ctx, "copy", quietly)), rackwright.ErrFailed)

	for _, path := range []string{labClusters, l.machinePath("")} {
		var list struct{ Items []map[string]any }
		wantNoError(l, client.Do(l.ctx, rancher.Request{Path: path}, &list))
		for _, item := range list.Items {
			metadata := item["metadata"].(map[string]any)
			delete(metadata, "resourceVersion")
			l.send("POST", path, "%s", need(json.Marshal(item)))
			l.send("PATCH", fmt.Sprint(path, "/", metadata["name"], "/status"), `{"status":%s}`, need(json.Marshal(item["status"])))
		}
	}
	read := func(client *rancher.Client) []rancher.Machine {
		machines := need(gather(client.Machines.List(l.ctx, "copy", rancher.MachineFilter{})))
		for i := range machines {
			machines[i].UID, machines[i].CreatedAt = "", time.Time{}
		}
		return machines
	}
	wantEqual(l, len(read(l.client)), 3)
	wantEqual(l, read(l.client), read(client))
}
