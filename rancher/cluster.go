package rancher

import (
	"cmp"
	"time"
)

// Cluster is a cluster as Rancher reports it.
type Cluster struct {
	Name string
	// ID is like "c-m-abcd1234". It is empty for a moment after the creation.
	ID string
	// UID tells the cluster from an earlier or later one of the same name.
	UID string
	// Spec is the configuration, labels and annotations included.
	Spec ClusterSpec
	// Custom says that hosts join by a script. It is false for an imported
	// cluster and for one whose machines Rancher creates.
	Custom bool
	// Ready says that the cluster is up, connected and has applied its spec.
	// Unlike Rancher's own status.ready, it becomes false again.
	Ready    bool
	Deleting bool
	// Pending says why the cluster is not ready.
	Pending   string
	CreatedAt time.Time
}

func (o clusterObject) cluster() Cluster {
	pending := o.pending()
	return Cluster{
		Name: o.Metadata.Name, ID: o.Status.ClusterName, UID: o.Metadata.UID, Spec: o.spec(), Custom: o.custom(),
		Ready: pending == "", Deleting: o.Metadata.Deleting(), Pending: pending, CreatedAt: o.Metadata.CreationTimestamp,
	}
}

func (o clusterObject) custom() bool {
	return o.Spec.RKEConfig != nil && len(o.Spec.RKEConfig.MachinePools) == 0
}

// pending is empty exactly when the cluster is ready.
func (o clusterObject) pending() string {
	conditions := o.Status.Conditions
	if o.Metadata.Deleting() {
		return joinReasons(": ", "the cluster is being deleted", conditions.Get("Removed").Message)
	}
	var unexplained string
	for _, name := range []string{"Provisioned", "Updated", "Ready", "Connected"} {
		if condition := conditions.Get(name); condition.Status != "" && condition.Status != "True" {
			if condition.Message != "" {
				return condition.Message
			}
			unexplained = cmp.Or(unexplained, "the cluster's condition "+name+" is "+condition.Status)
		}
	}
	switch {
	case unexplained != "":
		return unexplained
	case !o.Status.Ready || !conditions.True("Ready"):
		return "Rancher has not provisioned the cluster yet"
	case o.Status.ObservedGeneration != 0 && o.Status.ObservedGeneration < o.Metadata.Generation:
		return "Rancher has not acted on the cluster's latest change yet"
	}
	return ""
}

// joinReasons joins those that are not empty.
func joinReasons(separator string, reasons ...string) string {
	var joined string
	for _, reason := range reasons {
		if joined != "" && reason != "" {
			joined += separator
		}
		joined += reason
	}
	return joined
}
