// Package kube is the little of Kubernetes' REST conventions that the SDK
// needs, on top of the shared pipeline.
package kube

import "time"

// Meta is an object's metadata.
type Meta struct {
	Name              string            `json:"name,omitempty"`
	Namespace         string            `json:"namespace,omitempty"`
	UID               string            `json:"uid,omitempty"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	Generation        int64             `json:"generation,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	OwnerReferences   []OwnerReference  `json:"ownerReferences,omitempty"`
	Finalizers        []string          `json:"finalizers,omitempty"`
	CreationTimestamp time.Time         `json:"creationTimestamp,omitzero"`
	DeletionTimestamp time.Time         `json:"deletionTimestamp,omitzero"`
}

// Deleting reports whether the object only awaits its finalizers.
func (m Meta) Deleting() bool { return !m.DeletionTimestamp.IsZero() }

// OwnerReference ties an object's life to another's.
type OwnerReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// Condition is one entry of status.conditions.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Conditions is an object's status.conditions.
type Conditions []Condition

// Get returns the condition of that type, or the zero Condition.
func (c Conditions) Get(conditionType string) Condition {
	for _, condition := range c {
		if condition.Type == conditionType {
			return condition
		}
	}
	return Condition{}
}

// True reports whether the condition of that type is present and True.
func (c Conditions) True(conditionType string) bool { return c.Get(conditionType).Status == "True" }
