package juju

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// ApplicationService manages a model's applications.
type ApplicationService struct{ model *ModelClient }

// List yields the applications, by name.
func (s *ApplicationService) List(ctx context.Context) iter.Seq2[Application, error] {
	return stream(func() ([]Application, error) {
		status, err := s.model.sharedStatus(ctx)
		return cloneEach(sortedValues(status.Applications, strings.Compare)), err
	})
}

// Get returns one application, with its units.
func (s *ApplicationService) Get(ctx context.Context, name string) (Application, error) {
	if err := check("get application", checkApplication(name)); err != nil {
		return Application{}, err
	}
	status, err := s.model.sharedStatus(ctx)
	if err != nil {
		return Application{}, err
	}
	application, err := status.application(name)
	return application.clone(), err
}

func (s Status) application(name string) (Application, error) {
	application, found := s.Applications[name]
	if !found {
		return Application{}, errorf(rackwright.ErrNotFound, "get application "+name, "model %s has no such application%s",
			s.Model.Name, input.DidYouMean(name, slices.Sorted(maps.Keys(s.Applications))))
	}
	return application, nil
}

func (s *ApplicationService) call(verb, name, method string, effect effect, params any) call {
	return call{op: verb + " application " + name, facade: "Application", method: method, effect: effect, params: params}
}

type applicationSettings struct {
	Charm       wireSettings    `json:"config"`
	Juju        wireSettings    `json:"application-config"`
	Constraints wireConstraints `json:"constraints"`
}

func (s *ApplicationService) settings(ctx context.Context, name string) (applicationSettings, error) {
	c := s.call("get the settings of", name, "Get", reads, map[string]string{"application": name})
	if err := check(c.op, checkApplication(name)); err != nil {
		return applicationSettings{}, err
	}
	return fetch[applicationSettings](ctx, s.model.api, c)
}

// Config returns the charm's options, and Juju's own, such as "trust".
func (s *ApplicationService) Config(ctx context.Context, name string) (map[string]Setting, error) {
	settings, err := s.settings(ctx, name)
	if err != nil {
		return nil, err
	}
	return settings.Charm.addTo(settings.Juju.addTo(map[string]Setting{})), nil
}

// UpdateConfig changes an application's configuration.
func (s *ApplicationService) UpdateConfig(ctx context.Context, name string, change ConfigChange) error {
	type arg struct {
		Application string            `json:"application"`
		Config      map[string]string `json:"config,omitempty"`
		Unset       []string          `json:"options,omitempty"`
	}
	values, secrets := change.values()
	c := s.call("configure", name, "SetConfigs", absolute, under("Args", arg{Application: name, Config: values}))
	if err := check(c.op, checkApplication(name), change.Validate()); err != nil {
		return err
	}
	if c.secrets = secrets; len(values) > 0 {
		if err := execOne(ctx, s.model.api, c); err != nil {
			return err
		}
	}
	if len(change.Unset) == 0 {
		return nil
	}
	c.method, c.params = "UnsetApplicationsConfig", under("Args", arg{Application: name, Unset: change.Unset})
	return execOne(ctx, s.model.api, c)
}

// Constraints returns what the application asks of new machines.
func (s *ApplicationService) Constraints(ctx context.Context, name string) (Constraints, error) {
	settings, err := s.settings(ctx, name)
	return Constraints(settings.Constraints), err
}

// SetConstraints replaces what the application asks of new machines.
func (s *ApplicationService) SetConstraints(ctx context.Context, name string, constraints Constraints) error {
	c := s.call("constrain", name, "SetConstraints", absolute, struct {
		Application string          `json:"application"`
		Constraints wireConstraints `json:"constraints"`
	}{name, wireConstraints(constraints)})
	if err := check(c.op, checkApplication(name), constraints.Validate()); err != nil {
		return err
	}
	return exec(ctx, s.model.api, c)
}

// Scale sets the number of a Kubernetes application's units. On machines, use
// [UnitService.Add] and [UnitService.Delete].
func (s *ApplicationService) Scale(ctx context.Context, name string, units int) error {
	c := s.call("scale", name, "ScaleApplications", absolute, under("applications", struct {
		Tag   string `json:"application-tag"`
		Scale int    `json:"scale"`
	}{"application-" + name, units}))
	if err := check(c.op, checkApplication(name), checkCount(units, 0)); err != nil {
		return err
	}
	return execOne(ctx, s.model.api, c)
}

// Exposure says who may reach an endpoint's ports. The zero value is everyone.
type Exposure struct {
	CIDRs  []netip.Prefix
	Spaces []string
}

type wireExposure struct {
	CIDRs  []string `json:"expose-to-cidrs,omitempty"`
	Spaces []string `json:"expose-to-spaces,omitempty"`
}

// ExposeOptions tunes [ApplicationService.Expose].
type ExposeOptions struct {
	// Endpoints limits what is opened, and to whom; the key "" stands for all
	// endpoints. Without it, all are opened to everyone. What an earlier call
	// opened under another key stays open until [ApplicationService.Unexpose].
	Endpoints map[string]Exposure
}

// Expose opens the ports that the application's units have asked for.
func (s *ApplicationService) Expose(ctx context.Context, name string, options ExposeOptions) error {
	problems := []error{checkApplication(name)}
	endpoints := map[string]wireExposure{}
	for endpoint, exposure := range options.Endpoints {
		w := wireExposure{Spaces: exposure.Spaces}
		for _, cidr := range exposure.CIDRs {
			if w.CIDRs = append(w.CIDRs, cidr.Masked().String()); !cidr.IsValid() {
				problems = append(problems, fmt.Errorf("endpoint %q has a CIDR that is not set", endpoint))
			}
		}
		endpoints[endpoint] = w
	}
	c := s.call("expose", name, "Expose", absolute, struct {
		Application string                  `json:"application"`
		Endpoints   map[string]wireExposure `json:"exposed-endpoints,omitempty"`
	}{name, endpoints})
	if err := check(c.op, problems...); err != nil {
		return err
	}
	return exec(ctx, s.model.api, c)
}

// Unexpose closes the given endpoints again, or all if none is given.
func (s *ApplicationService) Unexpose(ctx context.Context, name string, endpoints ...string) error {
	c := s.call("unexpose", name, "Unexpose", absolute, struct {
		Application string   `json:"application"`
		Endpoints   []string `json:"exposed-endpoints,omitempty"`
	}{name, endpoints})
	if len(endpoints) > 0 {
		c.effect = named // an endpoint that is not exposed is an error
	}
	if err := check(c.op, checkApplication(name)); err != nil {
		return err
	}
	return exec(ctx, s.model.api, c)
}

// DeleteOptions tunes the removal of an application or a unit.
type DeleteOptions struct {
	// DestroyStorage destroys the units' storage, which is otherwise detached.
	// Storage that is tied to its machine, as a MAAS disk is, is lost either way.
	DestroyStorage bool
	// Force ignores errors, waiting at most MaxWait for each step. Without MaxWait,
	// Juju 3 waits a minute and Juju 4 not at all.
	Force   bool
	MaxWait time.Duration
}

type wireRemoval struct {
	ApplicationTag string        `json:"application-tag,omitempty"`
	UnitTag        string        `json:"unit-tag,omitempty"`
	DestroyStorage bool          `json:"destroy-storage,omitempty"`
	Force          bool          `json:"force,omitempty"`
	MaxWait        time.Duration `json:"max-wait,omitempty"`
}

func checkMaxWait(force bool, maxWait time.Duration) error {
	if maxWait < 0 || maxWait > 0 && !force {
		return errors.New("MaxWait applies only with Force, and cannot be negative")
	}
	return nil
}

func checkCount(units, least int) error {
	if units < least {
		return fmt.Errorf("the number of units must be at least %d, not %d", least, units)
	}
	return nil
}

// Delete starts to remove an application. Juju also gives back the machines
// that this leaves without units.
func (s *ApplicationService) Delete(ctx context.Context, name string, options DeleteOptions) error {
	c := s.call("remove", name, "DestroyApplication", named, under("applications", wireRemoval{
		ApplicationTag: "application-" + name, DestroyStorage: options.DestroyStorage, Force: options.Force, MaxWait: options.MaxWait,
	}))
	if err := check(c.op, checkApplication(name), checkMaxWait(options.Force, options.MaxWait)); err != nil {
		return err
	}
	return execOne(ctx, s.model.api, c)
}

// WaitReady waits until the application has all its units, each with an idle
// agent and an active workload. It ends with [rackwright.ErrFailed] when a hook
// fails or a machine cannot be provisioned. A blocked unit is waited for, since
// an integration may yet unblock it.
func (s *ApplicationService) WaitReady(ctx context.Context, name string, options WaitOptions) (application Application, err error) {
	if err := check("wait for application", checkApplication(name)); err != nil {
		return Application{}, err
	}
	err = s.model.waitUntil(ctx, "application "+name+" to be ready", options, func(status Status) (_ []string, err error) {
		if application, err = status.application(name); err != nil {
			return nil, err
		}
		return status.applicationHoldups(application, options)
	})
	return application.clone(), err
}

// WaitGone waits until the application no longer exists.
func (s *ApplicationService) WaitGone(ctx context.Context, name string, options WaitOptions) error {
	if err := check("wait for application", checkApplication(name)); err != nil {
		return err
	}
	return s.model.waitUntil(ctx, "application "+name+" to be gone", options, func(status Status) (reasons []string, _ error) {
		application, found := status.Applications[name]
		for _, unit := range application.Units {
			reasons = append(reasons, describeUnit(unit))
		}
		if found && len(reasons) == 0 {
			reasons = append(reasons, fmt.Sprintf("%s is %s", name, application.Life))
		}
		return reasons, nil
	})
}
