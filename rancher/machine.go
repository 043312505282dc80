package rancher

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/kube"
)

// Machine is Rancher's record of a host that has registered with a cluster.
type Machine struct {
	// Name is Rancher's own, like "custom-0123456789ab".
	Name    string
	UID     string
	Cluster string
	// NodeName is the Kubernetes node's name or, until there is a node, the
	// name that the host asked for, if any.
	NodeName string
	Roles    Roles
	// Labels are those that the host registered with, and Rancher's own. They do
	// not follow the node's; see [NodeService] for those.
	Labels Labels
	// InternalAddresses and ExternalAddresses are empty until there is a node.
	InternalAddresses []netip.Addr
	ExternalAddresses []netip.Addr
	// HasNode says that the host has appeared in Kubernetes.
	HasNode bool
	// Ready says that the node is Ready and the machine is not being deleted.
	Ready    bool
	Deleting bool
	// Failure is the reason that the installation failed, if it did.
	Failure string
	// Pending says why the machine is not ready, or not yet gone: its own
	// reason, the cluster's, and the roles that the cluster still lacks.
	Pending   string
	CreatedAt time.Time
}

func (m *Machine) clone() Machine {
	clone := *m
	clone.Labels = maps.Clone(m.Labels)
	clone.InternalAddresses, clone.ExternalAddresses = slices.Clone(m.InternalAddresses), slices.Clone(m.ExternalAddresses)
	return clone
}

// label names the machine in messages.
func (m *Machine) label() string {
	if m.NodeName == "" {
		return "machine " + m.Name
	}
	return "machine " + m.Name + " (" + m.NodeName + ")"
}

func (m *Machine) installError(op string) error {
	return failure(rackwright.ErrFailed, op, `the installation on %s failed: %s; see "journalctl -u rancher-system-agent" on the host`, m.label(), m.Failure)
}

const clusterNameLabel = "cluster.x-k8s.io/cluster-name"

var roleLabels = map[Roles]string{
	Etcd: "rke.cattle.io/etcd-role", ControlPlane: "rke.cattle.io/control-plane-role", Worker: "rke.cattle.io/worker-role",
}

// machineObject reads both v1beta1 and v1beta2 of Cluster API.
type machineObject struct {
	APIVersion string    `json:"apiVersion"`
	Metadata   kube.Meta `json:"metadata"`
	Status     struct {
		Phase   string `json:"phase"`
		NodeRef struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
		Addresses      addressList     `json:"addresses"`
		Conditions     kube.Conditions `json:"conditions"`
		FailureMessage string          `json:"failureMessage"`
		Deprecated     struct {
			V1Beta1 struct {
				Conditions     kube.Conditions `json:"conditions"`
				FailureMessage string          `json:"failureMessage"`
			} `json:"v1beta1"`
		} `json:"deprecated"`
	} `json:"status"`
}

type addressList []struct {
	Type    string `json:"type"`
	Address string `json:"address"`
}

func (l addressList) ofType(addressType string) []netip.Addr {
	var addresses []netip.Addr
	for _, entry := range l {
		if address, err := netip.ParseAddr(entry.Address); err == nil && entry.Type == addressType {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// machine fills in only the machine's own reason for waiting.
func (o *machineObject) machine() Machine {
	labels, status := o.Metadata.Labels, &o.Status
	m := Machine{
		Name: o.Metadata.Name, UID: o.Metadata.UID, Cluster: labels[clusterNameLabel], Labels: labels,
		NodeName: cmp.Or(status.NodeRef.Name, labels["rke.cattle.io/node-name"]), HasNode: status.NodeRef.Name != "",
		InternalAddresses: status.Addresses.ofType("InternalIP"), ExternalAddresses: status.Addresses.ofType("ExternalIP"),
		Deleting: o.Metadata.Deleting(), Failure: o.failure(), CreatedAt: o.Metadata.CreationTimestamp,
	}
	for role, label := range roleLabels {
		if labels[label] == "true" {
			m.Roles |= role
		}
	}
	// The condition named Ready is no guide: it can be True before there is a node.
	healthy := status.Conditions.True("NodeReady")
	if o.APIVersion == machineGroup+"/v1beta1" {
		healthy = status.Phase == "Running" && status.Conditions.True("NodeHealthy")
	}
	switch m.Ready = m.HasNode && healthy && !m.Deleting; {
	case m.Deleting:
		stage := cmp.Or(o.message("True", "Deleting"), o.unmet("DrainingSucceeded", "VolumeDetachSucceeded", "PreTerminateDeleteHookSucceeded"))
		m.Pending = joinReasons(": ", m.label()+" is being deleted", stage)
	case !m.HasNode:
		m.Pending = joinReasons(": ", m.label()+" has registered but has no node yet", o.unmet("Reconciled", "PlanApplied"))
	case !m.Ready:
		m.Pending = joinReasons(": ", "the node of "+m.label()+" is not Ready", o.unmet("NodeReady", "NodeHealthy", "Reconciled", "PlanApplied"))
	}
	return m
}

func (o *machineObject) condition(name string) kube.Condition {
	return cmp.Or(o.Status.Conditions.Get(name), o.Status.Deprecated.V1Beta1.Conditions.Get(name))
}

// message explains the named condition if it has that status.
func (o *machineObject) message(status, name string) string {
	if condition := o.condition(name); condition.Status == status {
		return cmp.Or(condition.Message, condition.Reason)
	}
	return ""
}

// unmet explains the first of the conditions that is not True.
func (o *machineObject) unmet(names ...string) string {
	for _, name := range names {
		if message := cmp.Or(o.message("False", name), o.message("Unknown", name)); message != "" {
			return message
		}
	}
	return ""
}

func (o *machineObject) failure() string {
	if plan := o.condition("PlanApplied"); plan.Status == "False" && plan.Reason == "Error" {
		return cmp.Or(plan.Message, "the agent could not apply its plan")
	}
	message := cmp.Or(o.Status.FailureMessage, o.Status.Deprecated.V1Beta1.FailureMessage)
	if message == "" && o.Status.Phase == "Failed" {
		return "the machine is in the phase Failed"
	}
	return message
}
