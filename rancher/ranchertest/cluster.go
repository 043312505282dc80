package ranchertest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/rackwright/rackwright/rancher"
)

type cluster struct {
	meta metadata
	spec object
	// granted says that a non-admin user may see the cluster.
	granted bool

	id          string
	hasToken    bool // the object, whose fields follow a step later
	token       string
	hasCommands bool

	machines map[string]*machine
	nodes    map[string]*node
	// staying counts machines by role, and joined counts nodes.
	staying, joined map[rancher.Roles]int
	// queued holds machines that wait to install, by the role that must be up first.
	queued      map[rancher.Roles][]*machine
	etcdLeaving int
	everUp      bool
	lostEtcd    bool
}

var eachRole = []rancher.Roles{rancher.Etcd, rancher.ControlPlane, rancher.Worker}

func (s *state) addCluster(name string, spec object) *cluster {
	c := &cluster{
		meta: s.newMetadata("cluster", workspace, name), spec: spec,
		machines: map[string]*machine{}, nodes: map[string]*node{},
		staying: map[rancher.Roles]int{}, joined: map[rancher.Roles]int{}, queued: map[rancher.Roles][]*machine{},
	}
	c.meta.Generation = 1
	s.clusters[name] = c
	return c
}

// stages are what Rancher does for a new cluster, in order.
func (s *state) stages(c *cluster) []func() {
	return []func(){
		func() {
			c.id = "c-m-" + c.meta.UID[:8]
			s.clusterByID[c.id] = c
		},
		func() { c.hasToken = true },
		func() { s.issueToken(c) },
	}
}

func (s *state) issueToken(c *cluster) {
	c.token = strings.ToLower(rand.Text() + rand.Text() + rand.Text())[:54]
	c.hasCommands = s.setting("server-url") != ""
}

func (s *state) provision(c *cluster) {
	// Granting rights is quick on a real server too, however slow the rest.
	s.after(min(s.config.StepTime, 10*time.Millisecond), func() { c.granted = true })
	for i, stage := range s.stages(c) {
		s.after(time.Duration(i+1)*s.config.StepTime, func() {
			if !c.meta.deleting() {
				stage()
				c.meta.ResourceVersion = s.nextVersion()
			}
		})
	}
}

func (s *state) beginClusterRemoval(c *cluster) {
	if c.meta.deleting() {
		return
	}
	c.meta.Deleted, c.meta.ResourceVersion = s.timestamp(), s.nextVersion()
	s.after(s.config.StepTime, func() {
		s.emptyCluster(c)
		s.after(min(s.config.StepTime, 10*time.Millisecond), func() { s.dropCluster(c) })
	})
}

func (s *state) emptyCluster(c *cluster) {
	c.granted = false
	for _, m := range c.machines {
		s.dropMachine(m)
	}
}

func (s *state) dropCluster(c *cluster) {
	if s.clusters[c.meta.Name] == c {
		s.emptyCluster(c)
		c.meta.Deleted = cmp.Or(c.meta.Deleted, s.timestamp())
		delete(s.clusters, c.meta.Name)
		delete(s.clusterByID, c.id)
	}
}

func (s *state) visible(c *cluster) bool { return c != nil && (c.granted || !s.config.NonAdmin) }

func (c *cluster) custom() bool { return c.spec["rkeConfig"] != nil }

func (c *cluster) version() string {
	version, _ := c.spec["kubernetesVersion"].(string)
	return version
}

func (c *cluster) hasEveryRole() bool {
	return c.staying[rancher.Etcd] > 0 && c.staying[rancher.ControlPlane] > 0 && c.staying[rancher.Worker] > 0
}

// waitingFor gives the planner's message, or "" when it has nothing to do.
func (c *cluster) waitingFor() string {
	switch {
	case !c.custom():
		return ""
	case c.lostEtcd:
		return "no etcd machine is left; restoration from an etcd snapshot is required"
	case !c.hasEveryRole():
		return "waiting for at least one control plane, etcd, and worker node to be registered"
	}
	var first *machine
	for _, m := range c.machines {
		if m.node != nil || m.meta.deleting() {
			continue
		}
		if first == nil || cmp.Or(int(m.needs())-int(first.needs()), m.serial-first.serial) < 0 {
			first = m
		}
	}
	if first == nil {
		return ""
	}
	tier := map[rancher.Roles]string{0: "bootstrap", rancher.Etcd: "control plane", rancher.ControlPlane: "worker"}[first.needs()]
	return "configuring " + tier + " node(s) " + first.meta.Name + ": " + first.detail
}

func (c *cluster) encode() json.RawMessage {
	var conditions []condition
	message := c.waitingFor()
	for _, name := range []string{"Provisioned", "Updated", "Ready"} {
		// Once the cluster has been up, only Updated tells of further work.
		if message == "" || c.everUp && name != "Updated" {
			conditions = append(conditions, condition{Type: name, Status: "True"})
		} else {
			conditions = append(conditions, condition{name, "Unknown", "Waiting", message})
		}
	}
	if c.meta.deleting() {
		conditions = append(conditions, condition{"Removed", "Unknown", "Waiting", "waiting for machines to delete"})
	}
	body := object{"apiVersion": "provisioning.cattle.io/v1", "kind": "Cluster", "metadata": c.meta, "spec": c.spec}
	if c.id != "" {
		body["status"] = object{
			"clusterName": c.id, "ready": c.everUp || !c.custom(), "observedGeneration": c.meta.Generation, "conditions": conditions,
		}
	}
	return encode(body)
}
