package openstack_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

func (w *world) host() workflow.Host {
	return openstack.Host(w.cloud(), openstack.HostSpec{Server: smallServer()})
}

func (w *world) node() workflow.RKE2Node {
	return workflow.RKE2Node{Cluster: w.name, Name: w.name + "-1", Roles: rancher.AllRoles, Host: w.host()}
}

func (w *world) cluster(workers int) workflow.RKE2Cluster {
	host := w.host()
	return workflow.RKE2Cluster{Name: w.name, Pools: []workflow.NodePool{
		{Name: "cp", Count: 1, Roles: rancher.Etcd | rancher.ControlPlane, Host: host},
		{Name: "w", Count: workers, Roles: rancher.Worker, Host: host},
	}}
}

func TestMachineLifecycle(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		const script = "#!/bin/sh\necho hello\n"
		w.newGroup(w.name+"-ssh", "")
		spec := openstack.HostSpec{Server: smallServer(), FloatingIP: true}
		spec.Server.SecurityGroups = []string{w.name + "-ssh"}
		machine := workflow.Machine{Name: w.name, Host: openstack.Host(w.cloud(), spec), UserData: cloudinit.Script("", script)}
		plan, err := workflow.DeployMachine(t.Context(), machine, workflow.Options{DryRun: true})
		must(t, err)
		w.wantNoWrites("a dry run")
		result, err := workflow.DeployMachine(t.Context(), machine, workflow.Options{})
		must(t, err)
		w.wantState("address [rackwright/v1 host #] to N", "group N-ssh []", "server N ACTIVE [rackwright/v1 host #] in [N-ssh]")
		if got := string(w.guest(result.Host.ID).userData); got != script || len(result.Host.Addresses) != 2 || !slices.Equal(plan.Steps, result.Steps) {
			t.Errorf("booted with %q, planned %v, got %+v", got, plan.Steps, result)
		}
		w.writes()
		_, err = workflow.DeployMachine(t.Context(), machine, workflow.Options{})
		must(t, err)
		byID, err := workflow.ParseMachineID(result.ID, openstack.Host(w.cloud(), openstack.HostSpec{}))
		must(t, err)
		if read, err := workflow.ReadMachine(t.Context(), byID); err != nil || read.Health != workflow.Healthy || !slices.Equal(read.Host.Addresses, result.Host.Addresses) {
			t.Errorf("got %+v, %v", read, err)
		}
		spec.FloatingIP, spec.Server.Image = false, "another"
		machine.Host, machine.UserData = openstack.Host(w.cloud(), spec), cloudinit.UserData{}
		if read, err := workflow.ReadMachine(t.Context(), machine); err != nil || len(read.Differences) != 3 {
			t.Errorf("got %v, %v", read.Differences, err)
		}
		w.wantNoWrites("a rerun or a read")
		_, err = workflow.ReleaseMachine(t.Context(), byID, workflow.Options{})
		must(t, err)
		w.wantState("group N-ssh []")
	})
}

func TestMachineIsAdoptedOnlyOnRequest(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		id := w.bootServer(w.name, object{})
		machine := workflow.Machine{Name: w.name, Host: w.host()}
		_, err := workflow.DeployMachine(t.Context(), machine, workflow.Options{})
		wantError(t, err, rackwright.ErrConflict, "Options.Adopt")
		_, err = workflow.ReleaseMachine(t.Context(), machine, workflow.Options{})
		must(t, err)
		w.wantNoWrites("someone else's server")
		for _, options := range []workflow.Options{{Adopt: true}, {}} {
			if result, err := workflow.DeployMachine(t.Context(), machine, options); err != nil || result.Host.ID != id {
				t.Fatalf("got %+v, %v", result, err)
			}
		}
		_, err = workflow.ReleaseMachine(t.Context(), machine, workflow.Options{})
		must(t, err)
		w.wantState()
	})
}

func TestClusterNodesGetTheGroupsOfTheirRoles(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		manager, client := w.manager()
		plan, err := workflow.DeployRKE2Cluster(t.Context(), client(), w.cluster(2), workflow.Options{DryRun: true})
		must(t, err)
		result, err := workflow.DeployRKE2Cluster(t.Context(), client(), w.cluster(2), workflow.Options{})
		must(t, err)
		state := w.state()
		for _, want := range []string{
			"server N-cp-1 ACTIVE [rackwright/v1 host #] in [N-#-etcd N-#-nodes N-#-servers]",
			"server N-w-2 ACTIVE [rackwright/v1 host #] in [N-#-nodes]",
			"rule N-#-etcd: tcp 2379-2381 from N-#-servers", "rule N-#-servers: tcp 9345-9345 from N-#-nodes", "rule N-#-nodes: udp 4789-4789 from N-#-nodes",
		} {
			if !slices.Contains(state, want) {
				t.Errorf("no %q in %q", want, state)
			}
		}
		if writes := w.writes(); len(writes) != 9 || len(plan.Steps) != len(result.Steps) || strings.Contains(fmt.Sprint(state), "/0") || len(manager.Machines(w.name)) != 3 {
			t.Errorf("planned %v, wrote %v, and left %q", plan.Steps, writes, state)
		}
		_, err = workflow.DeployRKE2Cluster(t.Context(), client(), w.cluster(2), workflow.Options{})
		must(t, err)
		w.wantNoWrites("a rerun")

		worker := workflow.RKE2Node{Cluster: w.name, Name: w.name + "-w-2", Roles: rancher.Worker, Host: w.host()}
		w.newRule(w.groups()[0].id(), object{"protocol": "udp"})
		if read, err := workflow.ReadRKE2Node(t.Context(), client(), worker); err != nil || read.Health != workflow.Drifted {
			t.Errorf("got %+v, %v", read, err)
		}
		_, err = workflow.DeployRKE2Cluster(t.Context(), client(), w.cluster(2), workflow.Options{Update: true})
		must(t, err)
		w.wantState(state...)

		_, err = workflow.RemoveRKE2Node(t.Context(), client(), worker, workflow.Options{})
		must(t, err)
		w.wantState(slices.DeleteFunc(state, func(line string) bool { return strings.Contains(line, "N-w-2") })...)
		_, err = workflow.RemoveRKE2Cluster(t.Context(), client(), w.cluster(2), workflow.Options{AllowLastEtcd: true})
		must(t, err)
		w.wantState()
	})
}

func TestDryRunOfARemovalListsTheGroupsThatWouldGo(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		_, client := w.manager()
		cluster := w.cluster(2)
		_, err := workflow.DeployRKE2Cluster(t.Context(), client(), cluster, workflow.Options{})
		must(t, err)
		names := func(steps []workflow.Step) (names []string) {
			for _, step := range steps {
				names = append(names, step.Name)
			}
			slices.Sort(names)
			return names
		}
		w.writes()
		for _, name := range []string{"-cp-1", "-w-1", "-w-2"} { // separate dry runs do not add up
			node := workflow.RKE2Node{Cluster: w.name, Name: w.name + name, Host: cluster.Pools[0].Host}
			plan, err := workflow.RemoveRKE2Node(t.Context(), client(), node, workflow.Options{DryRun: true, AllowLastEtcd: true})
			if err != nil || strings.Contains(fmt.Sprint(plan.Steps), "security group") {
				t.Errorf("planned %v, %v", plan.Steps, err)
			}
		}
		plan, err := workflow.RemoveRKE2Cluster(t.Context(), client(), cluster, workflow.Options{DryRun: true, AllowLastEtcd: true})
		must(t, err)
		w.wantNoWrites("a dry run")
		result, err := workflow.RemoveRKE2Cluster(t.Context(), client(), cluster, workflow.Options{AllowLastEtcd: true})
		must(t, err)
		if planned, done := names(plan.Steps), names(result.Steps); !slices.Equal(planned, done) || strings.Count(fmt.Sprint(done), "security group") != 3 {
			t.Errorf("planned %q\ndid %q", planned, done)
		}
	})
}

func TestFailedNodeLeavesNothingAfterUndoOrRemoval(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		_, client := w.manager()
		node, server := w.node(), smallServer()
		server.Flavor = "unschedulable"
		node.Host = openstack.Host(w.cloud(), openstack.HostSpec{Server: server, FloatingIP: true})
		_, err := workflow.DeployRKE2Node(t.Context(), client(), node, workflow.Options{OnFailure: workflow.Undo})
		wantError(t, err, rackwright.ErrFailed, "No valid host")
		w.wantState()

		// No server is left to say which cluster the groups belong to.
		w.front.Inject(fake.Fault{Match: matching(http.MethodPost, "/v2.1/servers"), Status: http.StatusBadRequest})
		_, err = workflow.DeployRKE2Node(t.Context(), client(), node, workflow.Options{})
		if len(failureOf(t, err).Remaining) != 4 {
			t.Errorf("got %v", err)
		}
		_, err = workflow.RemoveRKE2Node(t.Context(), client(), node, workflow.Options{})
		must(t, err)
		w.wantState()
	})
}

func TestNodeIsNotDrainedIfItsServerCannotGo(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		manager, client := w.manager()
		node := w.node()
		node.Host = openstack.Host(w.cloud(), openstack.HostSpec{Server: smallServer(), FloatingIP: true})
		_, err := workflow.DeployRKE2Node(t.Context(), client(), node, workflow.Options{})
		must(t, err)
		w.update("/v2.0/floatingips/"+w.addresses()[0].id(), object{"port_id": w.portOf(w.bootServer("other", object{}))})
		_, err = workflow.RemoveRKE2Node(t.Context(), client(), node, workflow.Options{AllowLastEtcd: true})
		wantError(t, err, rackwright.ErrConflict, "is attached to port")
		if len(manager.Machines(w.name)) != 1 {
			t.Error("the node was removed all the same")
		}
	})
}

func TestClusterQuotaIsCheckedAsAWhole(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		_, client := w.manager()
		w.setQuota(w.project, object{}, object{"instances": 3})
		_, err := workflow.DeployRKE2Cluster(t.Context(), client(), w.cluster(4), workflow.Options{})
		wantError(t, err, rackwright.ErrConflict, "instances (4 needed, 0 of 3")
		w.wantNoWrites("a full quota")
	})
}

func TestNodesUserDataIsMeasuredBeforeTheFirstWrite(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		_, client := w.manager()
		node := w.node()
		node.UserData = oversizedUserData()
		_, err := workflow.DeployRKE2Node(t.Context(), client(), node, workflow.Options{})
		wantError(t, err, rackwright.ErrInvalid, "49149")
		w.wantNoWrites("oversized user data")
	})
}

func TestConcurrentWaitsShareOnePoll(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		const machines = 30
		config := w.config()
		config.PollInterval = modelBuildTime / 20
		cloud, err := openstack.New(config)
		must(t, err)
		host, errs := openstack.Host(cloud, openstack.HostSpec{Server: smallServer()}), make([]error, machines)
		var all sync.WaitGroup
		for i := range machines {
			all.Go(func() {
				_, errs[i] = workflow.DeployMachine(t.Context(), workflow.Machine{Name: fmt.Sprint(w.name, i), Host: host}, workflow.Options{})
			})
		}
		all.Wait()
		must(t, errors.Join(errs...))
		polls, logins := 0, 0
		for _, r := range w.front.Requests() {
			if r.Query.Get("tags") == "rackwright" || len(r.Path) > len("/v2.1/servers/detail") && strings.HasPrefix(r.Path, "/v2.1/servers/") {
				polls++
			} else if r.Path == "/v3/auth/tokens" {
				logins++
			}
		}
		if polls > 30 || logins != 1 || len(w.servers()) != machines {
			t.Errorf("%d builds of 20 intervals each took %d polls and %d logins", machines, polls, logins)
		}
	})
}

func TestNilCloudIsAnError(t *testing.T) {
	_, deployErr := openstack.DeployFirewall(t.Context(), nil, openstack.Firewall{}, workflow.Options{})
	_, readErr := openstack.ReadRancherServer(t.Context(), nil, openstack.RancherServer{Name: "r"})
	_, releaseErr := workflow.ReleaseMachine(t.Context(), workflow.Machine{Name: "m", Host: openstack.Host(nil, openstack.HostSpec{})}, workflow.Options{})
	for _, err := range []error{deployErr, readErr, releaseErr} {
		wantError(t, err, rackwright.ErrInvalid, "the Cloud is not set")
	}
}
