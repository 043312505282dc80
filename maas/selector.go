package maas

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// Selector picks machines. A machine must meet every field that is set.
type Selector struct {
	// Any allows a selector with no other field, which every machine meets.
	Any bool

	SystemID string
	// Hostname may have its domain.
	Hostname string
	// MAC is that of any interface, in any usual spelling.
	MAC string

	// Tags must all be on the machine, and NotTags must not.
	Tags    []string
	NotTags []string

	MinCores     int
	MinMemoryMiB int
	// MinDiskGB is the least size of the root disk, in billions of bytes.
	MinDiskGB int

	Zone string
	Pool string
	// Architecture is like "amd64" or "amd64/generic".
	Architecture string
}

// Validate reports all that is wrong with the selector, without I/O.
func (s Selector) Validate() error {
	var problems input.Problems
	clean := s.clean()
	if clean.criteria() == nil && !s.Any {
		problems.Addf("", "the selector is empty; name a machine, set a constraint, or set Any to take whichever is free")
	}
	for _, f := range [][3]string{
		{"SystemID", s.SystemID, clean.SystemID}, {"Hostname", s.Hostname, clean.Hostname},
		{"Zone", s.Zone, clean.Zone}, {"Pool", s.Pool, clean.Pool}, {"Architecture", s.Architecture, clean.Architecture},
	} {
		if f[1] != "" && f[2] == "" {
			problems.Addf(f[0], "is blank")
		}
	}
	if name, _ := splitFQDN(clean.Hostname); clean.Hostname != "" && (name == "" || strings.ContainsAny(clean.Hostname, " ,*:/")) {
		problems.Addf("Hostname", "%q is not one hostname; lists and wildcards are not matched", s.Hostname)
	}
	if s.MAC != "" {
		_, err := ParseMAC(s.MAC)
		problems.Add("MAC", err)
	}
	checkTags(&problems, "Tags", clean.Tags...)
	checkTags(&problems, "NotTags", clean.NotTags...)
	for _, tag := range clean.Tags {
		if slices.Contains(clean.NotTags, tag) {
			problems.Addf("NotTags", "%q is also in Tags, so nothing can match", tag)
		}
	}
	checkNotNegative(&problems, "MinCores", s.MinCores)
	checkNotNegative(&problems, "MinMemoryMiB", s.MinMemoryMiB)
	checkNotNegative(&problems, "MinDiskGB", s.MinDiskGB)
	return problems.Err(system, "check selector")
}

// clean gives selectors that mean the same the same fields.
func (s Selector) clean() Selector {
	for _, field := range []*string{&s.SystemID, &s.Hostname, &s.Zone, &s.Pool, &s.Architecture} {
		*field = input.Value(*field)
	}
	if mac, err := ParseMAC(s.MAC); err == nil {
		s.MAC = mac
	}
	for _, tags := range []*[]string{&s.Tags, &s.NotTags} {
		cleaned := make([]string, len(*tags))
		for i, tag := range *tags {
			cleaned[i] = input.Value(tag)
		}
		slices.Sort(cleaned)
		*tags = slices.Compact(cleaned)
	}
	return s
}

// String describes the selector, such as "tags=nvme,rke2 cores>=8".
func (s Selector) String() string {
	var parts []string
	for _, c := range s.clean().criteria() {
		parts = append(parts, c.prefix+c.want)
	}
	if parts == nil && s.Any {
		return "any machine"
	} else if parts == nil {
		return "empty selector"
	}
	return strings.Join(parts, " ")
}

// Difference is one way in which a machine fails to meet a selector.
type Difference struct {
	// Field is the name of the Selector's field.
	Field string
	// Have is what the machine has, and Want is that field's value.
	Have, Want string
}

// String gives the difference as `MinCores: want 8, got 4`.
func (m Difference) String() string {
	return fmt.Sprintf("%s: want %s, got %s", m.Field, m.Want, m.Have)
}

// Compare lists how the machine fails to meet the selector, without I/O.
// It looks at neither status nor owner.
func (s Selector) Compare(machine Machine) []Difference {
	var mismatches []Difference
	for _, c := range s.clean().criteria() {
		if got, ok := c.check(machine); !ok {
			mismatches = append(mismatches, Difference{Field: c.field, Have: got, Want: c.want})
		}
	}
	return mismatches
}

// criterion is one field of a selector that is set.
type criterion struct {
	field, prefix, want string
	check               func(Machine) (got string, ok bool)
}

func (s Selector) criteria() []criterion {
	var set []criterion
	add := func(field, prefix, want string, check func(Machine) (string, bool)) {
		if want != "" {
			set = append(set, criterion{field, prefix, want, check})
		}
	}
	atLeast := func(field, prefix string, want int, got func(Machine) int) {
		if want != 0 {
			add(field, prefix, strconv.Itoa(want), func(m Machine) (string, bool) { return strconv.Itoa(got(m)), got(m) >= want })
		}
	}
	add("SystemID", "system_id=", s.SystemID, func(m Machine) (string, bool) { return m.SystemID, m.SystemID == s.SystemID })
	add("Hostname", "hostname=", s.Hostname, s.checkHostname)
	add("MAC", "mac=", s.MAC, s.checkMAC)
	add("Tags", "tags=", strings.Join(s.Tags, ","), func(m Machine) (string, bool) {
		return joinOrNone(m.Tags), !slices.ContainsFunc(s.Tags, func(tag string) bool { return !slices.Contains(m.Tags, tag) })
	})
	add("NotTags", "not_tags=", strings.Join(s.NotTags, ","), func(m Machine) (string, bool) {
		return joinOrNone(m.Tags), !slices.ContainsFunc(s.NotTags, func(tag string) bool { return slices.Contains(m.Tags, tag) })
	})
	atLeast("MinCores", "cores>=", s.MinCores, func(m Machine) int { return m.Cores })
	atLeast("MinMemoryMiB", "memory_mib>=", s.MinMemoryMiB, func(m Machine) int { return m.MemoryMiB })
	atLeast("MinDiskGB", "disk_gb>=", s.MinDiskGB, func(m Machine) int { return int(m.rootDiskBytes() / bytesPerGB) })
	add("Zone", "zone=", s.Zone, func(m Machine) (string, bool) { return m.Zone.Name, m.Zone.Name == s.Zone })
	add("Pool", "pool=", s.Pool, func(m Machine) (string, bool) { return m.Pool.Name, m.Pool.Name == s.Pool })
	add("Architecture", "arch=", s.Architecture, func(m Machine) (string, bool) {
		return m.Architecture, isArchitecture(m.Architecture, s.Architecture)
	})
	return set
}

func (s Selector) checkHostname(m Machine) (string, bool) {
	name, domain := splitFQDN(s.Hostname)
	named := slices.Contains(spellings(name), m.Hostname)
	if domain == "" {
		return m.Hostname, named
	}
	return m.FQDN, named && domain == m.Domain.Name
}

func (s Selector) checkMAC(m Machine) (string, bool) {
	var macs []string
	for _, nic := range m.Interfaces {
		if !slices.Contains(macs, nic.MAC) {
			macs = append(macs, nic.MAC)
		}
	}
	return joinOrNone(macs), slices.Contains(macs, s.MAC)
}

func isArchitecture(full, wanted string) bool {
	return full == wanted || strings.HasPrefix(full, wanted+"/")
}

func joinOrNone(values []string) string {
	if len(values) == 0 {
		return "none"
	}
	return strings.Join(values, ",")
}

// constraints returns the parameters that listing and allocating have in common.
func (s Selector) constraints() params {
	p := params{}.text("tags", s.Tags...).text("not_tags", s.NotTags...).number("cpu_count", s.MinCores).number("mem", s.MinMemoryMiB).
		text("zone", s.Zone).text("pool", s.Pool).text("arch", s.Architecture)
	if s.MinDiskGB > 0 {
		p.text("storage", "root:"+strconv.Itoa(s.MinDiskGB))
	}
	return p
}

// identity adds the list filters that name one machine.
func (s Selector) identity(p params) params {
	name, domain := splitFQDN(s.Hostname)
	return p.text("id", s.SystemID).text("hostname", spellings(name)...).text("domain", domain).text("mac_address", s.MAC)
}
