package jujutest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

type machine struct {
	id string
	// serial is unique in the model, containers included.
	serial      int
	base        base
	constraints constraints
	directive   string
	host        *machine
	containers  map[string]*machine
	units       map[*unit]bool
	started     bool
	dying       bool
	failure     string
}

func (m *machine) isUp() bool {
	return m.started && m.failure == "" && (m.host == nil || m.host.isUp())
}

type placement struct {
	Scope     string `json:"scope"`
	Directive string `json:"directive"`
}

func (c *call) checkPlacement(p placement) *Error {
	switch {
	case c.model.kubernetes:
		return errorf("not supported", "placement on a container-based model not supported")
	case p.Scope == c.model.uuid || p.Scope == "lxd" && p.Directive == "":
	case p.Scope != "#" && p.Scope != "lxd":
		return errorf("", "invalid model id %q", p.Scope)
	case c.model.machines[p.Directive] == nil:
		return notFound("machine %s", p.Directive)
	}
	return nil
}

// place returns the machine for a placement that is empty or has been checked.
func (c *call) place(p placement, b base, cons constraints) *machine {
	m := &machine{base: b, constraints: cons, containers: map[string]*machine{}, units: map[*unit]bool{}}
	switch p.Scope {
	case "#":
		return c.model.machines[p.Directive]
	case "lxd":
		if m.host = c.model.machines[p.Directive]; m.host == nil {
			m.host = c.place(placement{}, b, nil)
		}
		m.id = m.host.id + "/lxd/" + strconv.Itoa(c.model.next("container "+m.host.id))
		m.host.containers[m.id] = m
	default:
		m.id, m.directive = strconv.Itoa(c.model.next("machine")), p.Directive
	}
	m.serial, c.model.machines[m.id] = c.model.next("instance"), m
	c.later(func() { m.started = true })
	return m
}

type machineParams struct {
	Jobs        []string    `json:"jobs"`
	Base        *base       `json:"base"`
	Constraints constraints `json:"constraints"`
	Placement   *placement  `json:"placement"`
}

type addedMachine struct {
	Machine string `json:"machine"`
	Error   *Error `json:"error,omitempty"`
}

func (c *call) addMachines(params struct {
	Params []machineParams `json:"params"`
}) (map[string][]addedMachine, *Error) {
	added, _ := each(params.Params, func(p machineParams) addedMachine {
		where := *cmp.Or(p.Placement, &placement{Scope: c.model.uuid})
		if !slices.Contains(p.Jobs, "JobHostUnits") || where.Scope == "#" {
			return addedMachine{Error: errorf("", "cannot add a new machine: invalid jobs or placement")}
		}
		if err := c.checkPlacement(where); err != nil {
			return addedMachine{Error: err}
		}
		return addedMachine{Machine: c.place(where, resolveBase(p.Base), p.Constraints).id}
	})
	return map[string][]addedMachine{"machines": added.Results}, nil
}

func (c *call) destroyMachines(params struct {
	Tags   []string `json:"machine-tags"`
	Force  bool     `json:"force"`
	DryRun bool     `json:"dry-run"`
}) (errorResults, *Error) {
	return eachError(params.Tags, func(tag string) *Error {
		id := strings.ReplaceAll(strings.TrimPrefix(tag, "machine-"), "-", "/")
		switch m := c.model.machines[id]; {
		case m == nil:
			return notFound("machine %s", id)
		case len(m.units) > 0 && !params.Force:
			return errorf("machine has assigned units", "machine %s has %d unit(s) assigned", id, len(m.units))
		case len(m.containers) > 0 && !params.Force:
			return errorf("machine is hosting containers", "machine %s is hosting containers", id)
		case !params.DryRun:
			m.dying = true
			c.later(func() { c.model.deleteMachine(m) })
		}
		return nil
	})
}

func (m *model) deleteMachine(target *machine) {
	if delete(m.machines, target.id); target.host != nil {
		delete(target.host.containers, target.id)
	}
	for _, container := range target.containers {
		m.deleteMachine(container)
	}
	for u := range target.units {
		u.dying = true
		m.finishUnit(u, true)
	}
}
