package maastest

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright/maas"
)

// statusLabels is in the order of the status numbers.
var statusLabels = strings.Fields(`new commissioning failed_commissioning missing ready reserved deployed retired broken
	deploying allocated failed_deployment releasing failed_releasing disk_erasing failed_disk_erasing rescue_mode
	entering_rescue_mode failed_entering_rescue_mode exiting_rescue_mode failed_exiting_rescue_mode testing failed_testing`)

func statusLabel(status maas.Status) string {
	if status < 0 || int(status) >= len(statusLabels) {
		return ""
	}
	return statusLabels[status]
}

// constraint reports whether a machine meets the values given for one parameter.
type constraint func(m *machine, values []string) bool

func equals(field func(*machine) string) constraint {
	return func(m *machine, values []string) bool { return slices.Contains(values, field(m)) }
}

func not(c constraint) constraint {
	return func(m *machine, values []string) bool { return !c(m, values) }
}

func atLeast(field func(*machine) int) constraint {
	return func(m *machine, values []string) bool {
		least, _ := strconv.ParseFloat(values[0], 64)
		return float64(field(m)) >= least
	}
}

// indexed stands for a parameter that narrow has already applied.
func indexed(*machine, []string) bool { return true }

var (
	inZone    = equals(func(m *machine) string { return m.zone })
	inPool    = equals(func(m *machine) string { return m.pool })
	hasStatus = equals(func(m *machine) string { return statusLabel(m.status) })
	hasID     = equals(func(m *machine) string { return m.id })
	hasName   = equals(func(m *machine) string { return m.hostname })
	hasAgent  = equals(func(m *machine) string { return m.agent })
	hasDriver = equals(func(m *machine) string { return m.powerType })

	sharedConstraints = map[string]constraint{
		"zone": inZone, "not_in_zone": not(inZone), "pool": inPool, "not_in_pool": not(inPool),
		"arch": hasArchitecture, "not_arch": not(hasArchitecture),
		"tags": hasAllTags, "not_tags": not(hasAnyTag),
		"pod": onHost, "not_pod": not(onHost), "pod_type": hasDriver, "not_pod_type": not(hasDriver),
		"cpu_count": atLeast(func(m *machine) int { return m.cores }),
		"mem":       atLeast(func(m *machine) int { return m.memoryMiB }),
		"owner":     equals(func(m *machine) string { return m.owner }),
		"storage":   hasStorage, "system_id": hasID,
	}
	listConstraints = map[string]constraint{
		"id": indexed, "hostname": hasName, "mac_address": hasMAC, "agent_name": hasAgent,
		"status": hasStatus, "not_status": not(hasStatus), "domain": equals(func(*machine) string { return domain }),
	}
	allocateConstraints = map[string]constraint{
		"name": hasEveryName, "agent_name": indexed, "comment": indexed, "dry_run": indexed, "verbose": indexed,
	}
)

const domain = "maas"

func hasArchitecture(m *machine, values []string) bool {
	family, _, _ := strings.Cut(m.architecture, "/")
	return slices.Contains(values, m.architecture) || slices.Contains(values, family)
}

func hasAllTags(m *machine, tags []string) bool { return containsAll(m.tags, tags) }

func containsAll(have, want []string) bool {
	return !slices.ContainsFunc(want, func(value string) bool { return !slices.Contains(have, value) })
}

func hasAnyTag(m *machine, tags []string) bool {
	return slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(m.tags, tag) })
}

func onHost(m *machine, hosts []string) bool {
	return m.host != nil && slices.Contains(hosts, m.host.Name)
}

func hasMAC(m *machine, macs []string) bool {
	return slices.ContainsFunc(m.nics, func(n *nic) bool { return slices.Contains(macs, n.mac) })
}

// hasEveryName is unlike the other lists: MAAS demands all of the names.
func hasEveryName(m *machine, values []string) bool {
	return containsAll([]string{m.hostname, m.hostname + "." + domain}, values)
}

// hasStorage wants the first size of the disk that holds "/", which a machine
// has only after commissioning, and the others of the disks after it.
func hasStorage(m *machine, values []string) bool {
	sizes, _ := parseStorage(values[0])
	for i, size := range sizes {
		if i >= len(m.disks) || m.disks[i].sizeGB < size {
			return false
		}
	}
	return m.commissioned && m.layout != "blank"
}

var storageEntry = regexp.MustCompile(`^(?:[\w-]+:)?(\d+)(?:\([^()]*\))?(?:,|$)`)

func parseStorage(text string) (sizesGB []int, ok bool) {
	for text != "" {
		match := storageEntry.FindStringSubmatch(text)
		if match == nil {
			return nil, false
		}
		size, _ := strconv.Atoi(match[1])
		sizesGB, text = append(sizesGB, size), text[len(match[0]):]
	}
	return sizesGB, true
}

// matching returns the machines that the user can see and that meet all parameters.
func (r *region) matching(user string, values url.Values, own map[string]constraint) ([]*machine, error) {
	problems := r.checkConstraints(values)
	rules := map[string]constraint{}
	for name := range values {
		if rules[name] = own[name]; rules[name] == nil {
			rules[name] = sharedConstraints[name]
		}
		if rules[name] == nil || r.config.VMHostsRemoved && strings.Contains(name, "pod") {
			problems[name] = []string{"No such constraint."}
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return slices.DeleteFunc(r.narrow(values, own["id"] != nil), func(m *machine) bool {
		for name, meets := range rules {
			if !meets(m, values[name]) {
				return true
			}
		}
		return !m.visibleTo(user)
	}), nil
}

// narrow uses an index, where the parameters allow one.
func (r *region) narrow(values url.Values, byAgent bool) []*machine {
	var found []*machine
	for _, by := range []struct {
		name  string
		index map[string]*machine
	}{{"id", r.byID}, {"system_id", r.byID}, {"hostname", r.byHostname}, {"mac_address", r.byMAC}} {
		if values.Has(by.name) {
			return inOrder(without(mapSlice(values[by.name], func(key string) *machine { return by.index[key] }), nil))
		}
	}
	if agents := values["agent_name"]; byAgent && len(agents) > 0 && !slices.Contains(agents, "") {
		for _, agent := range agents {
			found = slices.AppendSeq(found, maps.Keys(r.byAgent[agent]))
		}
		return inOrder(found)
	}
	return r.all()
}

func (r *region) checkConstraints(values url.Values) fieldErrors {
	problems := fieldErrors{}
	check := func(name string, valid func(string) bool, message string) {
		for _, value := range values[name] {
			if !valid(value) {
				problems[name] = append(problems[name], strings.ReplaceAll(message, "%s", value))
			}
		}
	}
	isNumber := func(text string) bool { _, err := strconv.ParseFloat(text, 64); return err == nil }
	isStatus := func(label string) bool { return slices.Contains(statusLabels, label) }
	check("tags", func(name string) bool { return r.tag(name) != nil }, "No such tag(s): '%s'.")
	check("zone", r.zones.has, "No such zone(s): %s.")
	check("pool", r.pools.has, "No such pool(s): %s.")
	check("arch", isKnownArchitecture, "Architecture not recognised.")
	check("cpu_count", isNumber, "Invalid CPU count: number required.")
	check("mem", isNumber, "Invalid memory: number of MiB required.")
	check("storage", func(text string) bool { _, ok := parseStorage(text); return ok }, `Malformed storage constraint, "%s".`)
	check("status", isStatus, notAChoice)
	check("not_status", isStatus, notAChoice)
	return problems
}

func isKnownArchitecture(name string) bool {
	return slices.Contains(architectures, strings.TrimSuffix(name, "/generic"))
}
