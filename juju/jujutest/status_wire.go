package jujutest

import "time"

type detailedStatus struct {
	Status  string     `json:"status"`
	Info    string     `json:"info"`
	Data    none       `json:"data"`
	Since   *time.Time `json:"since"`
	Kind    string     `json:"kind"`
	Version string     `json:"version"`
	Life    string     `json:"life"`
}

type meterStatus struct {
	Color   string `json:"color"`
	Message string `json:"message"`
}

type modelStatus struct {
	Name             string         `json:"name"`
	Type             string         `json:"type"`
	CloudTag         string         `json:"cloud-tag"`
	Region           string         `json:"region"`
	Version          string         `json:"version"`
	AvailableVersion string         `json:"available-version"`
	Status           detailedStatus `json:"model-status"`
	// Juju 4 dropped these two.
	Meter *meterStatus `json:"meter-status,omitempty"`
	SLA   string       `json:"sla,omitempty"`
}

type fullStatus struct {
	Model              modelStatus                  `json:"model"`
	Machines           map[string]machineStatus     `json:"machines"`
	Applications       map[string]applicationStatus `json:"applications"`
	Relations          []relationStatus             `json:"relations"`
	RemoteApplications none                         `json:"remote-applications"`
	Offers             none                         `json:"offers"`
	Branches           none                         `json:"branches"`
	Timestamp          time.Time                    `json:"controller-timestamp"`
	Storage            []storageStatus              `json:"storage,omitempty"`
}

const filesystemKind = 2

type storageStatus struct {
	Tag        string `json:"storage-tag"`
	Owner      string `json:"owner-tag"`
	Kind       int    `json:"kind"`
	Persistent bool   `json:"persistent"`
	Status     struct {
		Status string    `json:"status"`
		Info   string    `json:"info"`
		Since  time.Time `json:"since"`
	} `json:"status"`
}

type machineStatus struct {
	ID           string                   `json:"id"`
	Agent        detailedStatus           `json:"agent-status"`
	Instance     detailedStatus           `json:"instance-status"`
	Modification detailedStatus           `json:"modification-status"`
	Hostname     string                   `json:"hostname,omitempty"`
	DNSName      string                   `json:"dns-name"`
	Addresses    []string                 `json:"ip-addresses,omitempty"`
	InstanceID   string                   `json:"instance-id"`
	DisplayName  string                   `json:"display-name"`
	Base         base                     `json:"base"`
	Containers   map[string]machineStatus `json:"containers"`
	Constraints  string                   `json:"constraints"`
	Hardware     string                   `json:"hardware"`
	Jobs         []string                 `json:"jobs"`
	HasVote      bool                     `json:"has-vote"`
	WantsVote    bool                     `json:"wants-vote"`
}

type applicationStatus struct {
	Charm            string                `json:"charm"`
	CharmVersion     string                `json:"charm-version"`
	CharmProfile     string                `json:"charm-profile"`
	Channel          string                `json:"charm-channel"`
	Revision         int                   `json:"charm-rev"`
	Base             base                  `json:"base"`
	Exposed          bool                  `json:"exposed"`
	ExposedEndpoints map[string]exposure   `json:"exposed-endpoints,omitempty"`
	Life             string                `json:"life"`
	Relations        map[string][]string   `json:"relations"`
	CanUpgradeTo     string                `json:"can-upgrade-to"`
	SubordinateTo    []string              `json:"subordinate-to"`
	Units            map[string]unitStatus `json:"units"`
	Meters           *none                 `json:"meter-statuses,omitempty"`
	Status           detailedStatus        `json:"status"`
	WorkloadVersion  string                `json:"workload-version"`
	Bindings         map[string]string     `json:"endpoint-bindings"`
	Scale            int                   `json:"int,omitempty"`
	Address          string                `json:"public-address"`
}

type unitStatus struct {
	Agent           detailedStatus        `json:"agent-status"`
	Workload        detailedStatus        `json:"workload-status"`
	WorkloadVersion string                `json:"workload-version"`
	Machine         string                `json:"machine"`
	OpenedPorts     []string              `json:"opened-ports"`
	PublicAddress   string                `json:"public-address"`
	PodAddress      string                `json:"address,omitempty"`
	Charm           string                `json:"charm"`
	Subordinates    map[string]unitStatus `json:"subordinates"`
	Leader          bool                  `json:"leader,omitempty"`
}

type relationStatus struct {
	ID        int              `json:"id"`
	Key       string           `json:"key"`
	Interface string           `json:"interface"`
	Scope     string           `json:"scope"`
	Endpoints []endpointStatus `json:"endpoints"`
	Status    detailedStatus   `json:"status"`
}

type endpointStatus struct {
	Application string `json:"application"`
	Name        string `json:"name"`
	Role        string `json:"role"`
	Subordinate bool   `json:"subordinate"`
}
