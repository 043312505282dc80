package jujutest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type unit struct {
	name         string
	number       int
	application  *application
	machine      *machine // nil for a pod or a subordinate
	principal    *unit
	subordinates map[*application]*unit
	started      bool
	dying        bool
	// state and message override the workload's status.
	state, message string
}

func (u *unit) machineID() string {
	if u.machine == nil {
		return ""
	}
	return u.machine.id
}

func (u *unit) isUp() bool {
	return u.started && (u.machine == nil || u.machine.isUp()) && (u.principal == nil || u.principal.isUp())
}

func (m *model) unit(name string) *unit {
	applicationName, _, _ := strings.Cut(name, "/")
	if a := m.applications[applicationName]; a != nil {
		return a.units[name]
	}
	return nil
}

func unitFromTag(tag string) string {
	name := strings.TrimPrefix(tag, "unit-")
	cut := max(strings.LastIndex(name, "-"), 0)
	return name[:cut] + "/" + strings.TrimPrefix(name[cut:], "-")
}

func (c *call) newUnit(a *application) *unit {
	u := &unit{application: a, subordinates: map[*application]*unit{}}
	if c.model.kubernetes { // pods are numbered without gaps
		u.number = len(a.units)
	} else {
		u.number = c.model.next("unit " + a.name)
	}
	u.name = fmt.Sprintf("%s/%d", a.name, u.number)
	a.units[u.name] = u
	c.later(func() { u.started = true })
	return u
}

func (c *call) addUnitsTo(a *application, count int, placements []placement) (names []string) {
	for i := range count {
		u := c.newUnit(a)
		names = append(names, u.name)
		if c.model.kubernetes {
			continue
		}
		var p placement
		if i < len(placements) {
			p = placements[i]
		}
		u.machine = c.place(p, a.base, a.constraints)
		u.machine.units[u] = true
		for r := range a.relations {
			if subordinate, principal := r.nesting(); principal == a && !r.dying {
				c.addSubordinate(subordinate, u)
			}
		}
	}
	return names
}

func (c *call) addSubordinate(a *application, principal *unit) {
	if principal.subordinates[a] == nil {
		u := c.newUnit(a)
		u.principal, principal.subordinates[a] = principal, u
	}
}

func (c *call) addUnits(params struct {
	Application string      `json:"application"`
	Count       int         `json:"num-units"`
	Placement   []placement `json:"placement"`
}) (map[string][]string, *Error) {
	var names []string
	err := c.withApplication(params.Application, func(a *application) *Error {
		switch {
		case c.model.kubernetes:
			return errorf("not supported", "adding units to a container-based model not supported")
		case params.Count < 1 || a.charm.Subordinate || a.dying:
			return errorf("", "cannot add %d units to application %q", params.Count, a.name)
		}
		for _, p := range params.Placement {
			if err := c.checkPlacement(p); err != nil {
				return err
			}
		}
		names = c.addUnitsTo(a, params.Count, params.Placement)
		return nil
	})
	return map[string][]string{"units": names}, err
}

func (c *call) destroyUnits(params struct {
	Units []removal `json:"units"`
}) (errorResults, *Error) {
	if c.model.kubernetes {
		return errorResults{}, errorf("not supported", "removing units on a non-container model not supported")
	}
	return eachError(params.Units, func(r removal) *Error {
		name := unitFromTag(r.UnitTag)
		switch u := c.model.unit(name); {
		case u == nil:
			return errorf("", "unit %q does not exist", name)
		case u.principal != nil:
			return errorf("", "unit %q is a subordinate", name)
		case !r.DryRun:
			c.removeUnit(u, r.Force)
		}
		return nil
	})
}

func (c *call) removeUnit(u *unit, force bool) {
	u.dying = true
	c.later(func() { c.model.finishUnit(u, force) })
}

// finishUnit removes a dying unit, and what existed only for it.
func (m *model) finishUnit(u *unit, force bool) {
	if u.state == "error" && !force || u.application.units[u.name] != u || !u.dying {
		return
	}
	delete(u.application.units, u.name)
	for _, subordinate := range u.subordinates {
		subordinate.dying = true
		m.finishUnit(subordinate, true)
	}
	if u.principal != nil {
		delete(u.principal.subordinates, u.application)
	}
	if host := u.machine; host != nil {
		if delete(host.units, u); len(host.units) == 0 && len(host.containers) == 0 {
			m.deleteMachine(host)
		}
	}
	m.finishApplication(u.application)
}

type scaling struct {
	Tag    string `json:"application-tag"`
	Scale  int    `json:"scale"`
	Change int    `json:"scale-change"`
}

func (c *call) scale(params struct {
	Applications []scaling `json:"applications"`
}) (errorResults, *Error) {
	if !c.model.kubernetes {
		return errorResults{}, errorf("not supported", "scaling applications on a non-container model not supported")
	}
	return eachError(params.Applications, func(s scaling) *Error {
		name := strings.TrimPrefix(s.Tag, "application-")
		a := c.model.applications[name]
		switch {
		case a == nil:
			return errorf("", "application %q does not exist", name)
		case s.Scale < 0 || s.Scale != 0 && s.Change != 0:
			return errorf("not valid", "requesting both scale and scale-change, or a scale < 0, not valid")
		case s.Change != 0:
			s.Scale = max(a.scale+s.Change, 0)
		}
		a.scale = s.Scale
		c.later(func() { c.resize(a) }) // the units follow only when the pods do
		return nil
	})
}

func (c *call) resize(a *application) {
	maps.DeleteFunc(a.units, func(_ string, u *unit) bool { return u.number >= a.scale })
	if !a.dying {
		c.addUnitsTo(a, a.scale-len(a.units), nil)
	}
	c.model.finishApplication(a)
}

func (a *application) leader() *unit {
	if len(a.units) == 0 {
		return nil
	}
	return slices.MinFunc(slices.Collect(maps.Values(a.units)), func(a, b *unit) int { return cmp.Compare(a.number, b.number) })
}

type stringResult struct {
	Result string `json:"result"`
	Error  *Error `json:"error,omitempty"`
}

func (c *call) leader(params entity) (stringResult, *Error) {
	name := strings.TrimPrefix(params.Tag, "application-")
	if a := c.model.applications[name]; a != nil && len(a.units) > 0 {
		return stringResult{Result: a.leader().name}, nil
	}
	return stringResult{Error: notFound("leader for %s", name)}, nil
}
