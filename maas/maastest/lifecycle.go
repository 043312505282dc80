package maastest

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

func (r *region) commission(c *call, m *machine) (any, error) {
	if !oneOf(m.status, maas.StatusNew, maas.StatusReady, maas.StatusBroken, maas.StatusFailedCommissioning, maas.StatusFailedTesting) {
		return nil, badField("__all__", "Commission is not available because of the current state of the node.")
	}
	r.startCommissioning(m, c.user)
	return r.record(m), nil
}

func (r *region) deploy(c *call, m *machine) (any, error) {
	if m.status != maas.StatusReady && m.status != maas.StatusAllocated {
		return nil, conflict("Can't deploy a machine that is in the '%v' state", m.status)
	}
	asked := c.form.Get("distro_series")
	series := cmp.Or(strings.TrimPrefix(asked, "ubuntu/"), r.defaultSeries())
	if !slices.Contains(r.config.Series, series) {
		valid := strings.Join(mapSlice(slices.Sorted(slices.Values(r.config.Series)), func(s string) string { return ", 'ubuntu/" + s + "'" }), "")
		return nil, badField("distro_series", "'%s' is not a valid distro_series.  It should be one of: ''%s.", asked, valid)
	}
	if m.layout == "blank" && !isTrue(c.form.Get("ephemeral_deploy")) {
		return nil, badField("storage", "Mount the root '/' filesystem to be able to deploy this node.")
	}
	if m.status == maas.StatusReady {
		r.acquire(m, c.user, c.form.Get("agent_name"))
	}
	m.series, m.kernel = series, cmp.Or(c.form.Get("hwe_kernel"), kernelOf(series))
	m.ephemeral = isTrue(c.form.Get("ephemeral_deploy")) || len(m.disks) == 0
	return r.install(c, m)
}

func (r *region) install(c *call, m *machine) (any, error) {
	if !m.addressesAvailable() {
		return nil, refuse(http.StatusServiceUnavailable, "%s: Unable to allocate static IP due to address exhaustion.", m.id)
	}
	m.userData = decodeUserData(c.form.Get("user_data"))
	r.startDeploying(m, c.user)
	reply := r.record(m) // MAAS assigns addresses after it has built the reply
	m.assignAddresses()
	return reply, nil
}

// decodeUserData passes on unchanged whatever is not standard, padded base64.
func decodeUserData(text string) rackwright.Secret {
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		return rackwright.NewSecret(string(decoded))
	}
	return rackwright.NewSecret(text)
}

func (r *region) abort(_ *call, m *machine) (any, error) {
	next, work := m.previous, "commissioning"
	switch m.status {
	case maas.StatusDeploying:
		next, work = maas.StatusAllocated, "deployment"
	case maas.StatusDiskErasing:
		next, work = maas.StatusFailedDiskErasing, "disk erasing"
	case maas.StatusCommissioning, maas.StatusTesting:
		m.owner = ""
	default:
		return nil, conflict("Cannot abort in current state: node %s is in state %v.", m.id, m.status)
	}
	r.log(m, "INFO", "Aborted "+work, "")
	reply := r.record(m) // stale, as MAAS's is
	m.poweredOn = false
	r.move(m, next)
	return reply, nil
}

func (r *region) release(c *call, m *machine) (any, error) {
	switch {
	case oneOf(m.status, maas.StatusReady, maas.StatusReleasing):
	case !oneOf(m.status, maas.StatusReserved, maas.StatusDeployed, maas.StatusBroken, maas.StatusDeploying,
		maas.StatusAllocated, maas.StatusFailedDeployment, maas.StatusFailedReleasing, maas.StatusFailedDiskErasing):
		return nil, conflict("Machine cannot be released in its current state ('%v').", m.status)
	case isTrue(c.form.Get("erase")) || r.config.EraseOnRelease:
		r.startErasing(m)
	case m.poweredOn && !m.manual():
		r.startReleasing(m)
		r.after(m, r.config.ReleaseTime, func() { r.finishReleasing(m) })
	default: // nothing to switch off, or no way to see it go off
		r.startReleasing(m)
		r.finishReleasing(m)
	}
	return r.record(m), nil
}

func (r *region) markBroken(c *call, m *machine) (any, error) {
	if m.owner != c.user {
		return nil, errForbidden
	}
	annotations, unfinished := maps.Clone(m.annotations), m.poweredOn && !m.manual()
	r.startReleasing(m)
	if r.disown(m); unfinished { // MAAS never ends this release, which is what would clear them
		maps.Copy(m.annotations, annotations)
	}
	r.move(m, maas.StatusBroken)
	r.log(m, "DEBUG", "User marking node broken", "("+c.user+") - "+c.form.Get("comment"))
	return r.record(m), nil
}

func (r *region) markFixed(_ *call, m *machine) (any, error) {
	if m.status != maas.StatusBroken {
		return nil, conflict("Can't mark a non-broken node as 'Ready'.")
	}
	r.move(m, maas.StatusReady)
	return r.record(m), nil
}

func (r *region) lock(_ *call, m *machine) (any, error) {
	if m.locked {
		return nil, conflict("Machine is already locked")
	}
	if !oneOf(m.status, maas.StatusDeployed, maas.StatusDeploying) {
		return nil, conflict("Can't lock, node is not deployed or deploying.")
	}
	m.locked = true
	return r.record(m), nil
}

func (r *region) unlock(_ *call, m *machine) (any, error) {
	if !m.locked {
		return nil, conflict("Machine is not locked")
	}
	m.locked = false
	return r.record(m), nil
}

var annotationKey = regexp.MustCompile(`^[\pL\pN_.-]+$`)

func (r *region) annotate(c *call, m *machine) (any, error) {
	if m.owner != c.user {
		return nil, conflict("Cannot set workload annotation: it hasn't been acquired.")
	}
	for key := range c.form {
		if !annotationKey.MatchString(key) {
			return nil, refuse(http.StatusInternalServerError, "Invalid character in key name")
		}
	}
	for key := range c.form {
		if m.annotations[key] = c.form.Get(key); c.form.Get(key) == "" || key == "op" {
			delete(m.annotations, key)
		}
	}
	return r.record(m), nil
}
