package maastest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/rackwright/rackwright/maas"
)

const gigabyte = 1_000_000_000

type vmHost struct {
	VMHostSpec
	id                                      int
	usedCores, usedMemoryMiB, usedStorageGB int
}

// account adds a VM's size to the host's use, or with sign -1 takes it off.
func (h *vmHost) account(m *machine, sign int) {
	h.usedCores += sign * m.cores
	h.usedMemoryMiB += sign * m.memoryMiB
	for _, d := range m.disks {
		h.usedStorageGB += sign * d.sizeGB
	}
}

func (h *vmHost) shortage(size MachineSpec) string {
	var message string
	check := func(what string, total int, ratio float64, used, wanted int) {
		if float64(used+wanted) > float64(total)*ratio {
			message += fmt.Sprintf("%s overcommit ratio is %.1f and there are %d available resources; %d requested.", what, ratio, total-used, wanted)
		}
	}
	check("CPU", h.Cores, h.CPUOverCommit, h.usedCores, size.Cores)
	check("Memory", h.MemoryMiB, h.MemoryOverCommit, h.usedMemoryMiB, size.MemoryMiB)
	free := h.StorageGB - h.usedStorageGB
	for _, sizeGB := range size.DisksGB {
		if free -= sizeGB; free < 0 {
			return message + "Not enough storage space on the VM host."
		}
	}
	return message
}

func (r *region) addVM(host *vmHost, spec MachineSpec) *machine {
	spec.PowerType, spec.Tags = maas.PowerTypeLXD, host.Tags
	m := r.addMachine(spec)
	m.host = host
	host.account(m, 1)
	return m
}

func (r *region) vmHost(id string) (*vmHost, error) {
	if host := find(r.vmHosts, func(h *vmHost) bool { return strconv.Itoa(h.id) == id }); host != nil {
		return host, nil
	}
	return nil, refuse(http.StatusNotFound, "Not Found")
}

func (r *region) listVMHosts(*call) (any, error) { return mapSlice(r.vmHosts, r.wireVMHost), nil }

func (r *region) readVMHost(c *call) (any, error) {
	host, err := r.vmHost(c.ids[0])
	if err != nil {
		return nil, err
	}
	return r.wireVMHost(host), nil
}

func (r *region) compose(c *call) (any, error) {
	if c.user != Admin {
		return nil, refuse(http.StatusForbidden, "This method is reserved for admin users.")
	}
	host, err := r.vmHost(c.ids[0])
	if err != nil {
		return nil, err
	}
	spec, problems := r.readComposeForm(host, c)
	if len(problems) > 0 {
		return nil, problems
	}
	if shortage := host.shortage(spec); shortage != "" {
		return nil, refuse(http.StatusServiceUnavailable, "Unable to compose KVM instance in '%s'. %s", host.Name, shortage)
	}
	m := r.addVM(host, spec)
	if skip := c.form.Get("skip_commissioning"); oneOf(skip, "", "false", "False") { // even "0" is true here
		r.startCommissioning(m, c.user)
	} else {
		r.move(m, maas.StatusReady)
	}
	return struct {
		SystemID string `json:"system_id"`
		URI      string `json:"resource_uri"`
	}{m.id, uri("machines/%s/", m.id)}, nil
}

func (r *region) readComposeForm(host *vmHost, c *call) (MachineSpec, fieldErrors) {
	problems := fieldErrors{}
	spec := vmSize(c.form, "cores", "memory")
	if spec.Hostname = c.form.Get("hostname"); r.byHostname[spec.Hostname] != nil {
		problems.add("hostname", "Node with hostname %q already exists", spec.Hostname)
	}
	bound := func(field string, value, least, most int) {
		if value < least {
			problems.add(field, "Ensure this value is greater than or equal to %d.", least)
		} else if value > most {
			problems.add(field, "Ensure this value is less than or equal to %d.", most)
		}
	}
	bound("cores", spec.Cores, 1, host.Cores)
	bound("memory", spec.MemoryMiB, 1024, host.MemoryMiB)
	if len(spec.DisksGB) == 0 {
		problems.add("storage", "Malformed storage constraint, %q.", c.form.Get("storage"))
	}
	if architecture := c.form.Get("architecture"); !oneOf(architecture, "", "amd64/generic") {
		problems.badChoice("architecture", architecture)
	}
	group := func(field string, groups *names, fallback string) string {
		name, ok := groups.byID(c.form.Get(field))
		if !c.form.Has(field) {
			return fallback
		} else if !ok {
			problems.add(field, "Select a valid choice. That choice is not one of the available choices.")
		}
		return name
	}
	spec.Zone, spec.Pool = group("zone", r.zones, "default"), group("pool", r.pools, host.Pool)
	return spec, problems
}

type wireResources struct {
	Cores   int   `json:"cores"`
	Memory  int   `json:"memory"`
	Storage int64 `json:"local_storage"`
}

type wireStoragePool struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Type      string `json:"type"`
	Path      string `json:"path"`
	Total     int64  `json:"total"`
	Used      int64  `json:"used"`
	Available int64  `json:"available"`
	Default   bool   `json:"default"`
}

type wireVMHost struct {
	ID            int               `json:"id"`
	Name          string            `json:"name"`
	Type          string            `json:"type"`
	Version       string            `json:"version"`
	Architectures []string          `json:"architectures"`
	Capabilities  []string          `json:"capabilities"`
	Tags          []string          `json:"tags"`
	Zone          wireGroup         `json:"zone"`
	Pool          wireGroup         `json:"pool"`
	Total         wireResources     `json:"total"`
	Used          wireResources     `json:"used"`
	Available     wireResources     `json:"available"`
	CPURatio      float64           `json:"cpu_over_commit_ratio"`
	MemoryRatio   float64           `json:"memory_over_commit_ratio"`
	StoragePools  []wireStoragePool `json:"storage_pools"`
	MacvlanMode   null              `json:"default_macvlan_mode"`
	URI           string            `json:"resource_uri"`
	Host          struct {
		SystemID   null `json:"system_id"`
		Incomplete bool `json:"__incomplete__"`
	} `json:"host"`
}

func (r *region) wireVMHost(h *vmHost) wireVMHost {
	total, used := int64(h.StorageGB)*gigabyte, int64(h.usedStorageGB)*gigabyte
	wire := wireVMHost{
		ID: h.id, Name: h.Name, Type: "lxd", Version: "5.0.2", Architectures: []string{"amd64/generic"},
		Capabilities: []string{"composable", "dynamic_local_storage", "over_commit", "storage_pools"},
		Tags:         slices.Clone(h.Tags), Zone: r.wireZone(h.Zone), Pool: r.wirePool(h.Pool),
		Total: wireResources{h.Cores, h.MemoryMiB, total}, Used: wireResources{h.usedCores, h.usedMemoryMiB, used},
		// As in MAAS, this ignores the ratios and can be negative.
		Available: wireResources{h.Cores - h.usedCores, h.MemoryMiB - h.usedMemoryMiB, total - used},
		CPURatio:  h.CPUOverCommit, MemoryRatio: h.MemoryOverCommit, URI: uri("vm-hosts/%d/", h.id),
		StoragePools: []wireStoragePool{{"default", "default", "dir", "/var/lib/pool", total, used, total - used, true}},
	}
	wire.Host.Incomplete = true
	return wire
}
