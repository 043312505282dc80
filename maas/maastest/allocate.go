package maastest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright/maas"
)

type wireAllocation struct {
	wireMachine
	Constraints struct {
		Storage map[string][]int `json:"storage,omitempty"`
	} `json:"constraints_by_type"`
}

func (r *region) allocate(c *call) (any, error) {
	if slices.Contains(c.form["name"], "") || slices.Contains(c.form["system_id"], "") {
		return nil, refuse(http.StatusInternalServerError, "reduce() of empty iterable with no initial value")
	}
	machines, err := r.matching(c.user, c.form, allocateConstraints)
	if err != nil {
		return nil, err
	}
	machines = slices.DeleteFunc(machines, func(m *machine) bool { return m.status != maas.StatusReady })
	var m *machine
	if len(machines) > 0 {
		m = slices.MinFunc(machines, func(a, b *machine) int { return cmp.Compare(a.cores*1024+a.memoryMiB, b.cores*1024+b.memoryMiB) })
	} else if c.form.Has("system_id") {
		return nil, conflict("No machine with system ID %s available.", c.form.Get("system_id"))
	} else if m = r.composeOnDemand(c.form); m == nil {
		return nil, conflict("No available machine matches constraints: %s", describe(c.form))
	}
	if !isTrue(c.form.Get("dry_run")) {
		r.acquire(m, c.user, c.form.Get("agent_name"))
	}
	reply := wireAllocation{wireMachine: r.record(m)}
	if label, _, labelled := strings.Cut(c.form.Get("storage"), ":"); labelled && len(m.disks) > 0 {
		reply.Constraints.Storage = map[string][]int{label: {m.disks[0].id}}
	}
	return reply, nil
}

func describe(form url.Values) string {
	return strings.Join(mapSlice(slices.Sorted(maps.Keys(form)), func(name string) string {
		return fmt.Sprintf("%s=%s", name, strings.Join(form[name], ","))
	}), " ")
}

func isTrue(text string) bool { return oneOf(strings.ToLower(text), "true", "1", "yes", "on") }

func (r *region) acquire(m *machine, user, agent string) {
	m.owner = user
	r.setAgent(m, agent)
	r.log(m, "DEBUG", "User acquiring node", "("+user+")")
	r.move(m, maas.StatusAllocated)
}

// composeOnDemand makes a VM for an allocation that matched nothing. Like MAAS
// it ignores the name and the pool, and does this for a dry run too.
func (r *region) composeOnDemand(form url.Values) *machine {
	if r.config.VMHostsRemoved || slices.Contains(form["not_pod_type"], "lxd") {
		return nil
	}
	size := vmSize(form, "cpu_count", "mem")
	allows := func(name, value string) bool { return !form.Has(name) || slices.Contains(form[name], value) }
	host := find(r.vmHosts, func(h *vmHost) bool {
		return allows("pod", h.Name) && !slices.Contains(form["not_pod"], h.Name) && allows("zone", h.Zone) &&
			containsAll(h.Tags, form["tags"]) && h.shortage(size) == ""
	})
	if host == nil {
		return nil
	}
	m := r.addVM(host, size)
	m.dynamic, m.commissioned = true, true
	r.move(m, maas.StatusReady)
	return m
}

// vmSize reads a size, with MAAS's defaults for what is missing.
func vmSize(form url.Values, coresField, memoryField string) MachineSpec {
	cores, _ := strconv.Atoi(form.Get(coresField))
	memory, _ := strconv.Atoi(form.Get(memoryField))
	disks, _ := parseStorage(cmp.Or(form.Get("storage"), "8"))
	return MachineSpec{Cores: cmp.Or(cores, 1), MemoryMiB: cmp.Or(memory, 2048), DisksGB: disks}
}
