package jujutest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
)

// edit runs work on the current state.
func (s *Server) edit(work func(*world)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.world.catchUp()
	work(s.world)
}

// editModel finds a model by UUID, "owner/name", or the admin user's "name".
func (s *Server) editModel(reference string, work func(*world, *model) *Error) (err error) {
	s.edit(func(w *world) {
		m := cmp.Or(w.models[reference], w.modelNames[reference], w.modelNames[w.admin.name+"/"+reference])
		if m == nil {
			err = notFound("model %q", reference)
		} else if failure := work(w, m); failure != nil {
			err = failure
		}
	})
	return err
}

// AddUser adds a user who is not a superuser.
func (s *Server) AddUser(name string, password rackwright.Secret) {
	s.edit(func(w *world) { w.users[name] = &user{name: name, password: password} })
}

// AddCharm publishes a charm, in place of any of that name.
func (s *Server) AddCharm(charm Charm) {
	s.edit(func(w *world) { w.charms[charm.Name] = charm })
}

// AddModel adds a model of the admin user's, unless it exists, and returns its
// UUID. A Kubernetes model goes on a cloud called "k8s".
func (s *Server) AddModel(name string, modelType juju.ModelType) (uuid string) {
	s.edit(func(w *world) {
		cloudName := homeCloud
		if modelType == juju.ModelKubernetes {
			cloudName = "k8s"
			w.clouds[cloudName] = cmp.Or(w.clouds[cloudName], newCloud("kubernetes", "oauth2"))
		}
		m := w.modelNames[w.admin.name+"/"+name]
		if m == nil {
			m = w.addModel(w.admin.name, name, cloudName)
		}
		uuid = m.uuid
	})
	return uuid
}

// SetUnitStatus overrides a unit's workload status, until it is given the state
// "". A unit in [juju.StateError] holds up its own removal, unless that is forced.
func (s *Server) SetUnitStatus(modelName, unitName string, state juju.State, message string) error {
	return s.editModel(modelName, func(w *world, m *model) *Error {
		u := m.unit(unitName)
		if u == nil {
			return notFound("unit %q", unitName)
		}
		if u.state, u.message = string(state), message; u.dying {
			w.later(func() { m.finishUnit(u, false) })
		}
		return nil
	})
}

// FailMachine puts a machine in "provisioning error", so that its units never start.
func (s *Server) FailMachine(modelName, id, message string) error {
	return s.editModel(modelName, func(_ *world, m *model) *Error {
		if m.machines[id] == nil {
			return notFound("machine %s", id)
		}
		m.machines[id].failure = cmp.Or(message, "no matching machine")
		return nil
	})
}

// MigrateModel has logins to a model redirected to another controller's host.
func (s *Server) MigrateModel(modelName, host string) error {
	return s.editModel(modelName, func(_ *world, m *model) *Error {
		m.migratedTo = &hostPort{host, "hostname", "public", 17070}
		return nil
	})
}

// InvalidateCredential marks one of the admin user's credentials as rejected by
// its cloud, until it is updated.
func (s *Server) InvalidateCredential(cloudName, name string) (err error) {
	s.edit(func(w *world) {
		if found := w.credentials[credentialKey{cloudName, w.admin.name, name}]; found != nil {
			found.invalid = true
		} else {
			err = notFound("credential %q", name)
		}
	})
	return err
}

// State describes all that the fake holds, a sorted line for each thing, so that
// two fakes can be compared. It has no UUIDs or times; a credential's secrets
// appear as a digest.
func (s *Server) State() (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	s.edit(func(w *world) {
		for name, c := range w.clouds {
			add("cloud %s %+v", name, c.wireCloud)
		}
		for key, c := range w.credentials {
			add("credential %s/%s/%s %s %s", key.cloud, key.owner, key.name, c.AuthType, digest(c.Attributes))
		}
		for name, m := range w.modelNames {
			add("model %s %s on %s/%s with %q config %s", name, lifeOf(m.dying, "alive"), m.cloud, m.region, m.credential.name, digest(m.config))
			for _, a := range m.applications {
				add("application %s/%s %s charm %s exposed %v config %s", name, a.name, lifeOf(a.dying, "alive"), a.charm.Name, len(a.exposed) > 0, digest(a.config))
				for _, u := range a.units {
					add("unit %s/%s %s on %q", name, u.name, lifeOf(u.dying, "alive"), u.machineID())
				}
			}
			for id, machine := range m.machines {
				add("machine %s/%s %s placed %q", name, id, lifeOf(machine.dying, "alive"), machine.directive)
			}
			for key, r := range m.relations {
				add("relation %s/%s %s", name, key, lifeOf(r.dying, "alive"))
			}
		}
	})
	slices.Sort(lines)
	return lines
}
