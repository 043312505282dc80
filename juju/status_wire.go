package juju

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

type wireStatus struct {
	Model struct {
		Name     string        `json:"name"`
		Type     ModelType     `json:"type"`
		CloudTag string        `json:"cloud-tag"`
		Region   string        `json:"region"`
		Version  string        `json:"version"`
		Status   wireCondition `json:"model-status"`
	} `json:"model"`
	Applications map[string]wireApplication `json:"applications"`
	Machines     map[string]wireMachine     `json:"machines"`
	Relations    []wireRelation             `json:"relations"`
}

type wireCondition struct {
	State   State        `json:"status"`
	Message string       `json:"info"`
	Since   time.Time    `json:"since"`
	Life    Life         `json:"life"`
	Error   *remoteError `json:"err"`
}

type wireApplication struct {
	Charm            string                  `json:"charm"`
	Channel          string                  `json:"charm-channel"`
	Revision         int                     `json:"charm-rev"`
	Base             wireBase                `json:"base"`
	WorkloadVersion  string                  `json:"workload-version"`
	Life             Life                    `json:"life"`
	Status           wireCondition           `json:"status"`
	Error            *remoteError            `json:"err"`
	Scale            int                     `json:"int"` // sic
	Exposed          bool                    `json:"exposed"`
	ExposedEndpoints map[string]wireExposure `json:"exposed-endpoints"`
	Address          string                  `json:"public-address"`
	Bindings         map[string]string       `json:"endpoint-bindings"`
	SubordinateTo    []string                `json:"subordinate-to"`
	Units            map[string]wireUnit     `json:"units"`
}

type wireUnit struct {
	Agent           wireCondition       `json:"agent-status"`
	Workload        wireCondition       `json:"workload-status"`
	WorkloadVersion string              `json:"workload-version"`
	Leader          bool                `json:"leader"`
	Machine         string              `json:"machine"`
	PublicAddress   string              `json:"public-address"`
	PodAddress      string              `json:"address"`
	OpenedPorts     []string            `json:"opened-ports"`
	Subordinates    map[string]wireUnit `json:"subordinates"`
}

type wireMachine struct {
	Agent       wireCondition          `json:"agent-status"`
	Instance    wireCondition          `json:"instance-status"`
	InstanceID  string                 `json:"instance-id"`
	Hostname    string                 `json:"hostname"`
	Addresses   []string               `json:"ip-addresses"`
	Base        wireBase               `json:"base"`
	Constraints string                 `json:"constraints"`
	Hardware    string                 `json:"hardware"`
	Containers  map[string]wireMachine `json:"containers"`
}

type wireRelation struct {
	ID        int           `json:"id"`
	Interface string        `json:"interface"`
	Scope     string        `json:"scope"`
	Status    wireCondition `json:"status"`
	Endpoints []struct {
		Application string `json:"application"`
		Name        string `json:"name"`
		Role        string `json:"role"`
	} `json:"endpoints"`
}

// failure keeps an empty response from passing for a model in which all is gone.
func (w wireStatus) failure() error {
	if w.Model.Name == "" {
		return unreadable("the reply describes no model")
	}
	return nil
}

func (w wireStatus) status() Status {
	m := w.Model
	status := Status{
		Model:        ModelStatus{m.Name, m.Type, strings.TrimPrefix(m.CloudTag, "cloud-"), m.Region, m.Version, m.Status.condition()},
		Applications: make(map[string]Application, len(w.Applications)),
		Machines:     make(map[string]Machine, len(w.Machines)),
	}
	units := map[string][]Unit{}
	for _, application := range w.Applications {
		collectUnits(units, application.Units, Unit{})
	}
	for name, application := range w.Applications {
		status.Applications[name] = application.application(name, units[name])
	}
	collectMachines(status.Machines, w.Machines)
	for _, r := range w.Relations {
		relation := Relation{ID: r.ID, Interface: r.Interface, Scope: r.Scope, Life: cmp.Or(r.Status.Life, LifeAlive), Status: r.Status.condition()}
		for _, endpoint := range r.Endpoints {
			relation.Endpoints = append(relation.Endpoints, Endpoint(endpoint))
		}
		status.Relations = append(status.Relations, relation)
	}
	slices.SortFunc(status.Relations, func(a, b Relation) int { return cmp.Compare(a.ID, b.ID) })
	return status
}

// condition turns the controller's failure to read a status into an unknown one.
func (w wireCondition) condition() Condition {
	if w.Error != nil {
		return Condition{State: StateUnknown, Message: w.Error.Message}
	}
	return Condition{State: w.State, Message: w.Message, Since: w.Since}
}

func (w wireApplication) application(name string, units []Unit) Application {
	slices.SortFunc(units, func(a, b Unit) int { return compareNumbered(a.Name, b.Name) })
	w.Status.Error = cmp.Or(w.Error, w.Status.Error)
	a := Application{
		Name: name, Charm: w.Charm, Channel: w.Channel, Revision: w.Revision, Base: w.Base.String(),
		WorkloadVersion: w.WorkloadVersion, Life: cmp.Or(w.Life, LifeAlive), Status: w.Status.condition(),
		Scale: w.Scale, Exposed: w.Exposed, Address: w.Address, Bindings: w.Bindings, SubordinateTo: w.SubordinateTo, Units: units,
	}
	if a.Revision == 0 { // before 3.6 it is only in the URL
		a.Revision, _ = strconv.Atoi(w.Charm[strings.LastIndex(w.Charm, "-")+1:])
	}
	if len(w.ExposedEndpoints) > 0 {
		a.ExposedEndpoints = map[string]Exposure{}
	}
	for endpoint, exposure := range w.ExposedEndpoints {
		a.ExposedEndpoints[endpoint] = Exposure{CIDRs: parseEach(exposure.CIDRs, netip.ParsePrefix), Spaces: exposure.Spaces}
	}
	return a
}

func collectUnits(byApplication map[string][]Unit, units map[string]wireUnit, principal Unit) {
	for name, w := range units {
		unit := Unit{
			Name: name, Life: cmp.Or(w.Agent.Life, w.Workload.Life, LifeAlive), Agent: w.Agent.condition(), Workload: w.Workload.condition(),
			WorkloadVersion: w.WorkloadVersion, Leader: w.Leader, Machine: cmp.Or(w.Machine, principal.Machine),
			Address: cmp.Or(w.PublicAddress, w.PodAddress), OpenedPorts: w.OpenedPorts, Principal: principal.Name,
		}
		application, _, _ := strings.Cut(name, "/")
		byApplication[application] = append(byApplication[application], unit)
		collectUnits(byApplication, w.Subordinates, unit)
	}
}

func collectMachines(byID map[string]Machine, machines map[string]wireMachine) {
	for id, w := range machines {
		byID[id] = Machine{
			ID: id, Life: cmp.Or(w.Agent.Life, LifeAlive), Agent: w.Agent.condition(), Instance: w.Instance.condition(),
			InstanceID: w.InstanceID, Hostname: w.Hostname, Addresses: parseEach(w.Addresses, netip.ParseAddr),
			Base: w.Base.String(), Constraints: w.Constraints, Hardware: w.Hardware,
		}
		collectMachines(byID, w.Containers)
	}
}

// parseEach leaves out what does not parse, such as a name among IP addresses.
func parseEach[T any](texts []string, parse func(string) (T, error)) (values []T) {
	for _, text := range texts {
		if value, err := parse(text); err == nil {
			values = append(values, value)
		}
	}
	return values
}
