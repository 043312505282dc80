package juju

import (
	"maps"
	"net/netip"
	"slices"
	"time"
)

// Status is the state of everything in a model.
type Status struct {
	Model ModelStatus
	// Applications is keyed by name.
	Applications map[string]Application
	// Machines is keyed by id, and includes containers, such as "0/lxd/1".
	Machines  map[string]Machine
	Relations []Relation
}

// ModelStatus describes the model itself.
type ModelStatus struct {
	Name    string
	Type    ModelType
	Cloud   string
	Region  string
	Version string
	Status  Condition
}

// Application is a deployed charm.
type Application struct {
	Name string
	// Charm is the charm's URL, such as "ch:amd64/ubuntu-25".
	Charm    string
	Channel  string
	Revision int
	// Base is the operating system, such as "ubuntu@24.04".
	Base            string
	WorkloadVersion string
	Life            Life
	// Status can disagree with the units', which are what waits go by.
	Status Condition
	// Scale is the number of units that a Kubernetes application should have.
	Scale   int
	Exposed bool
	// ExposedEndpoints is keyed by endpoint; "" stands for all.
	ExposedEndpoints map[string]Exposure
	// Address is a Kubernetes application's Service: an IP address or a name.
	Address string
	// Bindings maps endpoints to spaces; "" is the default.
	Bindings map[string]string
	// SubordinateTo names a subordinate's principal applications.
	SubordinateTo []string
	// Units is in numerical order. A subordinate's units are listed here too,
	// although Juju reports them under their principals.
	Units []Unit
}

// Unit is one instance of an application.
type Unit struct {
	// Name is like "web/0".
	Name            string
	Life            Life
	Agent           Condition
	Workload        Condition
	WorkloadVersion string
	Leader          bool
	// Machine is its machine's id, and empty in Kubernetes.
	Machine string
	// Address is its machine's or its pod's: an IP address or a name.
	Address string
	// OpenedPorts are like "80/tcp".
	OpenedPorts []string
	// Principal is the unit that a subordinate unit runs beside.
	Principal string
}

// Machine is a machine or a container in a model.
type Machine struct {
	ID    string
	Life  Life
	Agent Condition
	// Instance is the cloud's view, where a failure to provision shows.
	Instance Condition
	// InstanceID is the cloud's own id, such as a MAAS system id.
	InstanceID string
	Hostname   string
	Addresses  []netip.Addr
	Base       string
	// Constraints and Hardware are as Juju prints them: "arch=amd64 mem=4096M".
	Constraints string
	Hardware    string
}

// Relation integrates two applications, or the units of one.
type Relation struct {
	ID        int
	Interface string
	// Scope is "global", or "container" for a subordinate's.
	Scope     string
	Life      Life
	Status    Condition
	Endpoints []Endpoint
}

// Endpoint is one side of a relation.
type Endpoint struct {
	Application string
	Name        string
	// Role is "provider", "requirer" or "peer".
	Role string
}

// String gives the endpoint as "application:name".
func (e Endpoint) String() string { return e.Application + ":" + e.Name }

// Life says how far removal has come.
type Life string

// The stages of life.
const (
	LifeAlive Life = "alive"
	LifeDying Life = "dying"
	LifeDead  Life = "dead"
)

// Condition is a state with its explanation.
type Condition struct {
	State   State
	Message string
	// Since is zero if the controller did not say.
	Since time.Time
}

// String gives the condition as in "blocked (needs a database)".
func (c Condition) String() string {
	if c.Message == "" {
		return string(c.State)
	}
	return string(c.State) + " (" + c.Message + ")"
}

// State is one of Juju's status words. Those not listed here are kept as they are.
type State string

// The states of a workload.
const (
	StateActive      State = "active"
	StateBlocked     State = "blocked"
	StateMaintenance State = "maintenance"
	StateWaiting     State = "waiting"
	StateUnknown     State = "unknown"
	StateTerminated  State = "terminated"
	StateError       State = "error"
)

// The states of a unit's agent, beside [StateError].
const (
	StateAllocating State = "allocating"
	StateExecuting  State = "executing"
	StateIdle       State = "idle"
	StateFailed     State = "failed"
	StateLost       State = "lost"
)

// The states of a machine's agent and instance.
const (
	StatePending           State = "pending"
	StateStarted           State = "started"
	StateDown              State = "down"
	StateRunning           State = "running"
	StateProvisioningError State = "provisioning error"
)

func (a Application) clone() Application {
	a.Bindings, a.SubordinateTo = maps.Clone(a.Bindings), slices.Clone(a.SubordinateTo)
	a.ExposedEndpoints, a.Units = maps.Clone(a.ExposedEndpoints), cloneEach(a.Units)
	for name, e := range a.ExposedEndpoints {
		a.ExposedEndpoints[name] = Exposure{CIDRs: slices.Clone(e.CIDRs), Spaces: slices.Clone(e.Spaces)}
	}
	return a
}

func (u Unit) clone() Unit {
	u.OpenedPorts = slices.Clone(u.OpenedPorts)
	return u
}

func (m Machine) clone() Machine {
	m.Addresses = slices.Clone(m.Addresses)
	return m
}

func (r Relation) clone() Relation {
	r.Endpoints = slices.Clone(r.Endpoints)
	return r
}

func cloneEach[T interface{ clone() T }](items []T) (clones []T) {
	for _, item := range items {
		clones = append(clones, item.clone())
	}
	return clones
}

// sortedValues returns a map's values in the order of its keys.
func sortedValues[V any](m map[string]V, compare func(a, b string) int) (values []V) {
	for _, key := range slices.SortedFunc(maps.Keys(m), compare) {
		values = append(values, m[key])
	}
	return values
}
