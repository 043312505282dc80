package workflow

import (
	"context"
	"errors"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/input"
)

// Machine is a host booted with user data.
type Machine struct {
	// Name identifies the machine among ours. A VM or an instance takes it as
	// its host name; a MAAS machine keeps its own.
	Name string
	// Scope keeps apart the machines of teams or tools that share a platform and
	// might pick the same Name. It is optional.
	Scope    string
	Host     Host
	UserData cloudinit.UserData

	// identityOnly is set by ParseMachineID.
	identityOnly bool
}

// MachineResult is what a call found or left.
type MachineResult struct {
	// ID is "name" or "scope/name". See [ParseMachineID].
	ID string
	// Health is empty after a failure or a dry run.
	Health      Health
	Host        HostInfo
	Differences []Difference
	Steps       []Step
}

// ParseMachineID returns the machine that an ID names, for [ReadMachine] and
// [ReleaseMachine]. The host needs only its client. A read of it compares no
// user data.
func ParseMachineID(id string, host Host) (Machine, error) {
	machine := Machine{Name: input.Value(id), Host: host, identityOnly: true}
	if scope, name, scoped := strings.Cut(machine.Name, "/"); scoped {
		machine.Scope, machine.Name = scope, name
	}
	return machine, machine.validateLookup()
}

// ID returns the ID that the machine's results have.
func (m Machine) ID() string { return machineID(m.Scope, m.Name) }

// Validate reports all that is wrong with the machine, without I/O.
func (m Machine) Validate() error {
	problems := m.checkIdentity()
	checkHost(problems, "Host", m.Host)
	if m.Host != nil && m.Host.driver().alreadyUp {
		problems.Addf("Host", "a RunningHost is already up and runs no user data; use it with DeployRKE2Node")
	}
	problems.Add("UserData", m.UserData.Validate())
	return problems.Err("", "")
}

func (m Machine) validateLookup() error {
	problems := m.checkIdentity()
	checkHostForLookup(problems, "Host", m.Host)
	return problems.Err("", "")
}

func (m Machine) checkIdentity() *input.Problems {
	var problems input.Problems
	checkName(&problems, "Name", m.Name)
	if m.Scope != "" {
		checkName(&problems, "Scope", m.Scope)
	}
	return &problems
}

func machineID(scope, name string) string { return strings.TrimPrefix(scope+"/"+name, "/") }

func (m Machine) hosting() (*hosting, error) {
	h := &hosting{driver: m.Host.driver(), request: BootRequest{
		Owner:    machineOwner(m.Scope, m.Name),
		UserData: func(string) (cloudinit.UserData, error) { return m.UserData, nil },
	}}
	if m.identityOnly && m.UserData.IsZero() {
		return h, nil
	}
	sum, err := newDigest(h.request.Owner, m.UserData, "")
	h.request.Digest = string(sum)
	return h, err
}

// DeployMachine takes or makes a host and boots it with the user data. It ends
// when the platform says that the host runs, which is before the user data has
// run; [ReadMachine] reports a later failure where the platform learns of it.
func DeployMachine(ctx context.Context, machine Machine, options Options) (MachineResult, error) {
	result := MachineResult{ID: machine.ID()}
	var err error
	result.Steps, err = Execute(ctx, "deploy machine "+result.ID, options, func(ctx context.Context, run *Run) error {
		var h *hosting
		machine.identityOnly = false
		err := run.Check(ctx, stepCheck, func(ctx context.Context) (err error) {
			if err = machine.Validate(); err != nil {
				return err
			}
			if h, err = machine.hosting(); err != nil {
				return err
			}
			if err = h.inspect(ctx, run); err != nil {
				return err
			}
			if err = h.lookForUnmarked(ctx, run); err != nil {
				return err
			}
			result.Host, result.Differences = h.request.Existing, h.differences()
			return errors.Join(run.Accept(h.differences()), h.checkPlatform(ctx, run))
		})
		if err != nil {
			return err
		}
		if result.Host, err = h.boot(ctx, run); err != nil || options.DryRun {
			return err
		}
		if err := run.Check(ctx, "check user data", func(ctx context.Context) error {
			return h.driver.userDataFailure(ctx, result.Host)
		}); err != nil {
			return err
		}
		result.Health, result.Differences = Healthy, nil
		return nil
	})
	return result, err
}

// ReadMachine finds the machine and compares it with the request. A machine
// whose user data is known to have failed is [Incomplete].
func ReadMachine(ctx context.Context, machine Machine) (MachineResult, error) {
	result := MachineResult{ID: machine.ID()}
	if err := machine.validateLookup(); err != nil {
		return result, err
	}
	h, err := machine.hosting()
	if err != nil {
		return result, err
	}
	if err := h.read(ctx); err != nil {
		return result, err
	}
	result.Host, result.Differences = h.request.Existing, h.differences()
	if !h.exists() {
		result.Health = Gone
		return result, nil
	}
	complete := result.Host.Health == Healthy
	if complete {
		if err := h.driver.userDataFailure(ctx, result.Host); errors.Is(err, rackwright.ErrFailed) {
			complete, result.Host.Status = false, err.Error()
		} else if err != nil {
			return result, err
		}
	}
	result.Health = healthOf(complete, result.Differences)
	return result, nil
}

// ReleaseMachine undoes [DeployMachine]: it releases a MAAS machine, and
// deletes a VM, instance or server that the workflow made. It succeeds if there
// is none.
func ReleaseMachine(ctx context.Context, machine Machine, options Options) (MachineResult, error) {
	result := MachineResult{ID: machine.ID()}
	var err error
	result.Steps, err = Execute(ctx, "release machine "+result.ID, options, func(ctx context.Context, run *Run) error {
		h := &hosting{request: BootRequest{Owner: machineOwner(machine.Scope, machine.Name)}}
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
			if err := machine.validateLookup(); err != nil {
				return err
			}
			h.driver = machine.Host.driver()
			if err := h.inspect(ctx, run); err != nil {
				return err
			}
			return h.checkRemove(ctx)
		}); err != nil {
			return err
		}
		err := h.remove(ctx, run)
		if result.Host = h.request.Existing; err == nil && !options.DryRun {
			result.Health = Gone
		}
		return err
	})
	return result, err
}
