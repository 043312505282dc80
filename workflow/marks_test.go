package workflow_test

import (
	"fmt"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

// Version 1 marks, as users have them stored. They were worked out from
// docs/marks.md without this package. Never change one: add a new version.
const (
	storedMachineMark = "rw1-6b2da2e7ce4b8fd5f6271d487e849541"
	storedNodeMark    = "rw1-15c942b777fb27b72af546535aed2fc3"
	storedClusterMark = "rw1-9475ea811d4e6a04dda8135f79203ecb"
)

func TestStoredMachineMarksAreWrittenAndRead(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		spec := workflow.Machine{Name: "db", Scope: "team", Host: s.anyMachine(), UserData: cloudinit.Script("", "#!/bin/sh\n")}
		succeed(workflow.DeployMachine(s.ctx(), spec, workflow.Options{}))(t)
		machine := s.machine("metal1")
		expectEqual(t, "the agent name", machine.AgentName, storedMachineMark)
		expectEqual(t, "the length of the run id", len(machine.Annotations["rackwright-run"]), 16)
		delete(machine.Annotations, "rackwright-run")
		expectEqual(t, "the annotations", fmt.Sprint(machine.Annotations),
			"map[rackwright-digest:8678ee5ce915e093 rackwright-mark:"+storedMachineMark+" rackwright-owner:machine team/db]")
	})
}

func TestStoredAdoptionIsRead(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "old", Status: maas.StatusDeployed})
		succeed(s.maas.Machines.SetAnnotations(t.Context(), s.machine("old").SystemID, map[string]string{
			"rackwright-mark": storedMachineMark, "rackwright-owner": "machine team/db", "rackwright-adopted": "0",
		}))(t)
		read := succeed(workflow.ReadMachine(s.ctx(), workflow.Machine{Name: "db", Scope: "team", Host: workflow.MAASMachine{Client: s.maas}}))(t)
		expectEqual(t, "the host", fmt.Sprint(read.Health, " ", read.Host.Name), "healthy old")
	})
}

// A change in how user data is rendered would make every host seem to need reinstalling.
func TestStoredDigestOfCombinedUserDataStaysTheSame(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		userData := cloudinit.New(
			cloudinit.Config{Packages: []string{"curl"}, Files: []cloudinit.File{{Path: "/etc/motd", Content: rackwright.NewSecret("héllo\n")}}},
			cloudinit.YAML("runcmd: [date]\nssh_pwauth: no\n"), cloudinit.Script("setup", "#!/bin/sh\necho é\n"),
		)
		result := succeed(workflow.DeployMachine(s.ctx(), workflow.Machine{Name: "db", Host: s.anyMachine(), UserData: userData}, workflow.Options{}))(t)
		expectEqual(t, "the digest", result.Host.Digest, "0a4dc06dbe450472")
	})
}

func TestStoredClusterOpensWhole(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.server.SetSetting("server-url", "https://Rancher.example:443/")
		s.server.AddCluster(ranchertest.ClusterSpec{
			Name: "prod", Labels: rancher.Labels{"rackwright.io/owner": storedClusterMark},
			Annotations: map[string]string{"rackwright.io/pools": `{"version":1,"pools":{"all":["worker"]}}`},
		})
		s.metal.AddMachine(maastest.MachineSpec{
			SystemID: "abc123", Status: maas.StatusDeployed, AgentName: storedNodeMark,
			Annotations: map[string]string{"rackwright-mark": storedNodeMark, "rackwright-digest": "63fc2362375dd5e8.1919a5d44d8a9509"},
		})
		taints := []rancher.Taint{{Key: "gpu", Value: "1", Effect: rancher.NoSchedule}}
		s.server.AddMachine("prod", ranchertest.MachineSpec{NodeName: "worker", Roles: rancher.AllRoles, Taints: taints, Labels: rancher.Labels{
			"rack":                             "r1",
			"rackwright.io/owner":              storedNodeMark,
			"rackwright.io/host":               "1a8eef189d70e70632bea09699d2328c",
			"rackwright.io/deployment":         "k3jd8s7dh2kdla9s",
			"rackwright.io/taint-d4e751951260": "b046f1f67581",
		}})
		byID := succeed(workflow.ParseRKE2ClusterID("prod", workflow.MAASMachine{Client: s.maas}))(t)
		settings := func() string {
			node := succeed(workflow.ReadRKE2Cluster(s.ctx(), s.rancher, byID))(t).Nodes[0]
			return fmt.Sprintf("%s %s %v %v", node.Health, node.Pool, node.Labels, node.Taints)
		}
		expectEqual(t, "the node", settings(), "healthy all rack=r1 [gpu=1:NoSchedule]")
		s.withoutWrites(func() {
			succeed(s.deployCluster(workflow.RKE2Cluster{Name: "prod", Replace: map[string]string{"worker": "ticket 7"}, Pools: []workflow.NodePool{
				{Name: "all", Names: []string{"worker"}, Roles: rancher.AllRoles, Host: s.anyMachine(), Labels: rancher.Labels{"rack": "r1"}, Taints: taints},
			}}, workflow.Options{}))(t)
		})

		annotate := func(managed string) {
			succeed(s.rancher.Nodes.Update(t.Context(), "prod", "worker", rancher.NodeChange{SetAnnotations: map[string]string{"rackwright.io/managed": managed}}))(t)
		}
		annotate(`{"version":1,"labels":[],"taints":["gpu:NoSchedule"]}`)
		expectEqual(t, "the updated node", settings(), "healthy all  [gpu=1:NoSchedule]")
		annotate(`{"version":2}`)
		expectFailure(t, errorOf(workflow.ReadRKE2Cluster(s.ctx(), s.rancher, byID)), rackwright.ErrUnsupported, "newer release")

		succeed(workflow.RemoveRKE2Cluster(s.ctx(), s.rancher, byID, workflow.Options{}))(t)
		expectEqual(t, "the number of clusters", len(s.server.Clusters()), 0)
		s.expectCount(maas.StatusReady, 1)
	})
}
