package juju

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// MachineService manages a model's machines.
type MachineService struct{ model *ModelClient }

// MachineSpec describes a new machine or container.
type MachineSpec struct {
	// Base is like "ubuntu@24.04".
	Base        string
	Constraints Constraints
	// Placement is "lxd:3" for a container on machine 3, "lxd" for one on a new
	// machine, or a directive for the cloud: "zone=a", or a MAAS host name.
	Placement string
}

// DeleteMachineOptions tunes [MachineService.Delete].
type DeleteMachineOptions struct {
	// KeepInstance leaves the machine running in the cloud, until the model is
	// destroyed. Otherwise it is given back, which in MAAS releases it.
	KeepInstance bool
	// Force removes its units and containers too, waiting at most MaxWait for each step.
	Force   bool
	MaxWait time.Duration
}

// Validate reports all that is wrong with the spec. It does no I/O.
func (s MachineSpec) Validate() error {
	var problems input.Problems
	problems.Add("Base", ifSet(s.Base, checkBase))
	problems.Add("Constraints", s.Constraints.Validate())
	if s.Placement != "" {
		p, err := parsePlacement(s.Placement, "")
		if problems.Add("Placement", err); p.Scope == machineScope {
			problems.Addf("Placement", `%q is an existing machine; for a container on it, write "lxd:%s"`, p.Directive, p.Directive)
		}
	}
	return problems.Err(system, "add machine")
}

// List yields the machines and containers.
func (s *MachineService) List(ctx context.Context) iter.Seq2[Machine, error] {
	return stream(func() ([]Machine, error) {
		status, err := s.model.sharedStatus(ctx)
		return cloneEach(sortedValues(status.Machines, compareNumbered)), err
	})
}

// Get returns one machine or container.
func (s *MachineService) Get(ctx context.Context, id string) (Machine, error) {
	if err := check("get machine", checkMachine(id)); err != nil {
		return Machine{}, err
	}
	status, err := s.model.sharedStatus(ctx)
	if err != nil {
		return Machine{}, err
	}
	machine, err := status.machine(id)
	return machine.clone(), err
}

func (s Status) machine(id string) (Machine, error) {
	machine, found := s.Machines[id]
	if !found {
		return Machine{}, errorf(rackwright.ErrNotFound, "get machine "+id, "model %s has no such machine", s.Model.Name)
	}
	return machine, nil
}

type addedMachine struct {
	ID    string       `json:"machine"`
	Error *remoteError `json:"error"`
}

func (m addedMachine) failure() error { return m.Error.orNil() }

type addedMachines struct {
	Machines []addedMachine `json:"machines"`
}

func (m addedMachines) failure() error { return soleFailure(m.Machines) }

// Create asks the cloud for a machine, and returns its id. It is never resent.
func (s *MachineService) Create(ctx context.Context, spec MachineSpec) (id string, err error) {
	if err := spec.Validate(); err != nil {
		return "", err
	}
	params := struct {
		Jobs        []string        `json:"jobs"`
		Base        *wireBase       `json:"base,omitempty"`
		Constraints wireConstraints `json:"constraints"`
		Placement   *placement      `json:"placement,omitempty"`
	}{Jobs: []string{"JobHostUnits"}, Base: toWireBase(spec.Base), Constraints: wireConstraints(spec.Constraints)}
	if spec.Placement != "" {
		params.Placement = &placements([]string{spec.Placement}, s.model.uuid)[0]
	}
	c := call{op: "add machine", facade: "MachineManager", method: "AddMachines", effect: additive, slow: true, params: under("params", params)}
	response, err := fetch[addedMachines](ctx, s.model.api, c)
	if err != nil {
		return "", err
	}
	return response.Machines[0].ID, nil
}

// Delete starts to remove a machine. One that has units or containers is a conflict.
func (s *MachineService) Delete(ctx context.Context, id string, options DeleteMachineOptions) error {
	c := call{op: "remove machine " + id, facade: "MachineManager", method: "DestroyMachineWithParams", effect: named}
	if err := check(c.op, checkMachine(id), checkMaxWait(options.Force, options.MaxWait)); err != nil {
		return err
	}
	c.params = struct {
		Tags    []string      `json:"machine-tags"`
		Keep    bool          `json:"keep,omitempty"`
		Force   bool          `json:"force,omitempty"`
		MaxWait time.Duration `json:"max-wait,omitempty"`
	}{[]string{pathTag("machine", id)}, options.KeepInstance, options.Force, options.MaxWait}
	return execOne(ctx, s.model.api, c)
}

// WaitReady waits until the machine's agent has started, so that units can be
// placed on it. It ends with [rackwright.ErrFailed] if provisioning fails.
func (s *MachineService) WaitReady(ctx context.Context, id string, options WaitOptions) (machine Machine, err error) {
	op := "wait for machine " + id
	if err := check(op, checkMachine(id)); err != nil {
		return Machine{}, err
	}
	err = s.model.waitUntil(ctx, "machine "+id+" to start", options, func(status Status) (_ []string, err error) {
		if machine, err = status.machine(id); err != nil {
			return nil, err
		}
		switch reason, failed := status.machineHoldup(machine); {
		case failed:
			return nil, errorf(rackwright.ErrFailed, op, "%s", reason)
		case reason != "":
			return []string{reason}, nil
		}
		return nil, nil
	})
	return machine.clone(), err
}

// WaitGone waits until the machine no longer exists.
func (s *MachineService) WaitGone(ctx context.Context, id string, options WaitOptions) error {
	if err := check("wait for machine", checkMachine(id)); err != nil {
		return err
	}
	return s.model.waitUntil(ctx, "machine "+id+" to be gone", options, func(status Status) (reasons []string, _ error) {
		machine, found := status.Machines[id]
		if !found {
			return nil, nil
		}
		for _, application := range sortedValues(status.Applications, strings.Compare) {
			for _, unit := range application.Units {
				if unit.Machine == id {
					reasons = append(reasons, describeUnit(unit))
				}
			}
		}
		return append(reasons, fmt.Sprintf("machine %s is %s", id, machine.Life)), nil
	})
}
