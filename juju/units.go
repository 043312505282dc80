package juju

import (
	"context"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
)

// UnitService manages a model's units. [Application.Units] lists them.
type UnitService struct{ model *ModelClient }

// AddUnitsOptions tunes [UnitService.Add].
type AddUnitsOptions struct {
	// Placement is as in [ApplicationSpec].
	Placement []string
}

// Get returns one unit.
func (s *UnitService) Get(ctx context.Context, name string) (Unit, error) {
	op := "get unit " + name
	if err := check(op, checkUnit(name)); err != nil {
		return Unit{}, err
	}
	status, err := s.model.sharedStatus(ctx)
	if err != nil {
		return Unit{}, err
	}
	unit, found := status.unit(name)
	if !found {
		return Unit{}, errorf(rackwright.ErrNotFound, op, "model %s has no such unit", status.Model.Name)
	}
	return unit.clone(), nil
}

func (s Status) unit(name string) (Unit, bool) {
	application, _, _ := strings.Cut(name, "/")
	units := s.Applications[application].Units
	i, found := slices.BinarySearchFunc(units, name, func(u Unit, name string) int { return compareNumbered(u.Name, name) })
	if !found {
		return Unit{}, false
	}
	return units[i], true
}

// Leader returns the name of an application's leading unit.
func (s *UnitService) Leader(ctx context.Context, application string) (string, error) {
	return leader(ctx, s.model.api, application)
}

func leader(ctx context.Context, api *channel, application string) (string, error) {
	c := call{op: "get the leader of " + application, facade: "Application", method: "Leader", params: entity{"application-" + application}}
	if err := check(c.op, checkApplication(application)); err != nil {
		return "", err
	}
	response, err := fetch[item[string]](ctx, api, c)
	return response.Result, err
}

// Add adds units to an application on machines, and returns their names. It is
// never resent. Even when it fails, some of several units may have been added.
func (s *UnitService) Add(ctx context.Context, application string, count int, options AddUnitsOptions) ([]string, error) {
	c := call{op: "add units to " + application, facade: "Application", method: "AddUnits", effect: additive, slow: true}
	if err := check(c.op, checkApplication(application), checkCount(count, 1), checkPlacements(options.Placement, count)); err != nil {
		return nil, err
	}
	c.params = struct {
		Application string      `json:"application"`
		Count       int         `json:"num-units"`
		Placement   []placement `json:"placement,omitempty"`
	}{application, count, placements(options.Placement, s.model.uuid)}
	response, err := fetch[struct {
		Units []string `json:"units"`
	}](ctx, s.model.api, c)
	return response.Units, err
}

// Delete starts to remove a unit from its machine, and Juju gives the machine
// back if nothing else is on it. In Kubernetes, use [ApplicationService.Scale].
func (s *UnitService) Delete(ctx context.Context, name string, options DeleteOptions) error {
	c := call{op: "remove unit " + name, facade: "Application", method: "DestroyUnit", effect: named}
	if err := check(c.op, checkUnit(name), checkMaxWait(options.Force, options.MaxWait)); err != nil {
		return err
	}
	c.params = under("units", wireRemoval{
		UnitTag: pathTag("unit", name), DestroyStorage: options.DestroyStorage, Force: options.Force, MaxWait: options.MaxWait,
	})
	return execOne(ctx, s.model.api, c)
}

// WaitGone waits until the unit no longer exists.
func (s *UnitService) WaitGone(ctx context.Context, name string, options WaitOptions) error {
	if err := check("wait for unit", checkUnit(name)); err != nil {
		return err
	}
	return s.model.waitUntil(ctx, "unit "+name+" to be gone", options, func(status Status) ([]string, error) {
		if unit, found := status.unit(name); found {
			return []string{describeUnit(unit)}, nil
		}
		return nil, nil
	})
}
