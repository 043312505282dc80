package workflow

import (
	"cmp"
	"context"
	"errors"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/rancher"
)

// Runner runs scripts on hosts that are already up. [SSH] is one.
type Runner interface {
	// Run runs a POSIX shell script as root on the host at address, and returns
	// its standard output. A script that exits non-zero is an error. The script
	// may hold a token, so it must not become an argument or reach a log.
	Run(ctx context.Context, address string, script rackwright.Secret) (stdout []byte, err error)
}

// RunningHost is a [Host] that is already up. The join script is run on it as it
// is. Removal uninstalls Rancher's agent and RKE2, and leaves the host running;
// nothing is ever reinstalled or released.
type RunningHost struct {
	Runner Runner
	// Address is given to the runner. Set it or Locate.
	Address string
	// Locate returns the address for a node's name, so that a pool can use one
	// template. See [AddressInMAAS].
	Locate func(ctx context.Context, name string) (string, error)
}

// AddressInMAAS returns a [RunningHost.Locate] that takes the address from the
// record of a Deployed machine: its boot interface's, if that has one. The
// machine is a system id, hostname or MAC; if empty, it is the node's name.
func AddressInMAAS(client *maas.Client, machine string) func(ctx context.Context, name string) (string, error) {
	return func(ctx context.Context, name string) (string, error) {
		if client == nil {
			return "", errorf(rackwright.ErrInvalid, "the MAAS client is nil; make one with maas.New")
		}
		if machine != "" {
			name = machine
		}
		record, err := client.Machines.Find(ctx, name)
		if err != nil {
			return "", err
		}
		if record.Status != maas.StatusDeployed {
			return "", errorf(rackwright.ErrConflict, "%v is %v, not Deployed; use a MAASMachine host to deploy it", maasResource(record), record.Status)
		}
		if record.BootInterface != nil {
			for _, link := range record.BootInterface.Links {
				if link.Address.IsValid() {
					return link.Address.String(), nil
				}
			}
		}
		if len(record.Addresses) == 0 {
			return "", errorf(rackwright.ErrConflict, "MAAS knows no address of %v; give it in RunningHost.Address", maasResource(record))
		}
		return record.Addresses[0].String(), nil
	}
}

// Validate reports all that is wrong with the host, without I/O.
func (h RunningHost) Validate() error {
	var problems input.Problems
	if h.Runner == nil {
		problems.Addf("Runner", "is nil; use workflow.SSH{}")
	} else if runner, ok := h.Runner.(interface{ Validate() error }); ok {
		problems.Add("Runner", runner.Validate())
	}
	if (input.Value(h.Address) == "") == (h.Locate == nil) {
		problems.Addf("Address", "set either it or Locate")
	}
	return problems.Err("", "")
}

func (h RunningHost) driver() driver {
	return driver{
		CustomHost: CustomHost{
			Validate: h.Validate, Read: h.read, Check: h.check, Boot: h.boot, Remove: h.remove,
			FindUnmarked: h.findUnmarked, Adopt: h.adopt, CheckCapacity: h.checkCapacity,
		},
		alreadyUp: true, validateLookup: h.Validate,
	}
}

func (h RunningHost) read(ctx context.Context, owner Owner) (HostInfo, error) {
	state, err := h.state(ctx, owner)
	if err != nil || state.mark != owner.Mark {
		return HostInfo{Health: Gone}, err
	}
	return state.info(), nil
}

func (h RunningHost) check(ctx context.Context, _ *Run, request BootRequest) error {
	state, err := h.state(ctx, request.Owner)
	if err != nil {
		return err
	}
	return errors.Join(state.free(request.Owner), state.equipped())
}

func (h RunningHost) checkCapacity(_ context.Context, count int) error {
	if count > 1 && h.Locate == nil {
		return errorf(rackwright.ErrInvalid, "one Address cannot serve %d nodes; set Locate, or make a pool for each host", count)
	}
	return nil
}

func (h RunningHost) boot(ctx context.Context, run *Run, request BootRequest) (HostInfo, error) {
	info, owner := request.Existing, request.Owner
	if info.Health == Gone {
		address, err := h.locate(ctx, owner)
		if err != nil {
			return info, err
		}
		if err := run.Write(ctx, "claim host "+address, func(ctx context.Context) error {
			state, err := h.call(ctx, address, "claim", owner.Mark, run.ID(), request.Digest, owner.Description)
			if err != nil || state.mark != owner.Mark {
				return cmp.Or(err, state.free(owner), errorf(rackwright.ErrFailed, "the mark could not be written on %s", address))
			}
			info = state.info()
			if run.Found(info.Resource); state.bootID == run.ID() {
				run.Made(info.Resource, func(ctx context.Context) error { return h.remove(ctx, run, owner, info) })
			}
			return nil
		}); err != nil {
			return info, err
		}
		info.ID = address
	}
	if info.Health == Healthy {
		return info, nil
	}
	// Not a write slot: the installer takes minutes, on the host's own time.
	err := run.writeAndWait(ctx, "run the join script on "+info.ID, func(ctx context.Context) error {
		script, err := request.joinScript(info.BootID)
		if err != nil {
			return err
		}
		state, err := h.callWithJob(ctx, info.ID, script.Reveal(), "join", owner.Mark, info.BootID)
		if err != nil {
			return err
		}
		if state.mark != owner.Mark || state.bootID != info.BootID {
			return errorf(rackwright.ErrConflict, "another call removed the node from %s before it could join; deploy it again", info.ID)
		}
		info = state.info()
		return nil
	})
	return info, err
}

func (h RunningHost) remove(ctx context.Context, run *Run, owner Owner, existing HostInfo) error {
	if existing.Health == Gone {
		return nil
	}
	return run.writeAndWait(ctx, "uninstall the agent and Kubernetes from "+existing.ID, func(ctx context.Context) error {
		state, err := h.callWithJob(ctx, existing.ID, rancher.UninstallScript(), "leave", owner.Mark, existing.BootID)
		if err == nil && state.mark == owner.Mark {
			return errorf(rackwright.ErrConflict, "another call has deployed the node on %s again; repeat the removal if that one should go too", existing.ID)
		}
		return err
	})
}

func (h RunningHost) findUnmarked(ctx context.Context, owner Owner) (HostInfo, error) {
	state, err := h.state(ctx, owner)
	if err != nil || state.mark != "" || !state.installed {
		return HostInfo{Health: Gone}, err
	}
	state.joined = true
	return state.info(), nil
}

func (h RunningHost) adopt(ctx context.Context, owner Owner, host HostInfo) error {
	state, err := h.call(ctx, host.ID, "adopt", owner.Mark, "", "", owner.Description)
	return cmp.Or(err, state.free(owner))
}
