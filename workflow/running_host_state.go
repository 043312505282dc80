package workflow

import (
	"context"
	_ "embed" // for the script
	"net/netip"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/shell"
)

//go:embed running_host.sh
var markScript string

// hostState is what markScript reports of a host.
type hostState struct {
	address string
	// mark, bootID, digest and description are the lines of the mark file.
	mark, bootID, digest, description string
	joined                            bool
	// installed says that Rancher's agent, RKE2 or K3s is on the host.
	installed bool
	addresses []netip.Addr
	// lacks lists the programs that joining needs and the host does not have.
	lacks []string
}

func (h RunningHost) locate(ctx context.Context, owner Owner) (string, error) {
	if h.Locate != nil {
		return h.Locate(ctx, owner.Name)
	}
	return input.Value(h.Address), nil
}

// call runs one verb of markScript, and returns the state that it leaves.
func (h RunningHost) call(ctx context.Context, address string, arguments ...string) (hostState, error) {
	return h.callWithJob(ctx, address, ":", arguments...)
}

// callWithJob is call for the verbs that run another script while the host is ours.
func (h RunningHost) callWithJob(ctx context.Context, address, job string, arguments ...string) (hostState, error) {
	// A job may hold a token, which a shell in verbose mode would echo as it reads.
	script := "set -- " + shell.Join(arguments...) + "\nset +avx\njob() (\n" + job + "\n)\n" + markScript
	output, err := h.Runner.Run(ctx, address, rackwright.NewSecret(script))
	if err != nil {
		return hostState{}, err
	}
	state, complete := hostState{address: address}, false
	texts := map[string]*string{"mark": &state.mark, "boot": &state.bootID, "digest": &state.digest, "owner": &state.description}
	flags := map[string]*bool{"joined": &state.joined, "installed": &state.installed, "end": &complete}
	for line := range strings.Lines(string(output)) {
		// The prefix sets our lines apart from what a login script prints.
		line, ours := strings.CutPrefix(strings.TrimSpace(line), "rackwright:")
		switch key, value, _ := strings.Cut(line, "="); {
		case !ours:
		case texts[key] != nil:
			*texts[key] = value
		case flags[key] != nil:
			*flags[key] = true
		case key == "lacks":
			state.lacks = append(state.lacks, value)
		case key == "address":
			if address, err := netip.ParseAddr(value); err == nil {
				state.addresses = append(state.addresses, address)
			}
		}
	}
	if !complete {
		return state, errorf(rackwright.ErrUnsupported, "the runner returned no report from %s; it must give the script to a POSIX shell and return its output", address)
	}
	return state, nil
}

func (h RunningHost) state(ctx context.Context, owner Owner) (hostState, error) {
	address, err := h.locate(ctx, owner)
	if err != nil {
		return hostState{}, err
	}
	return h.call(ctx, address, "report")
}

func (s hostState) info() HostInfo {
	info := HostInfo{
		Resource: Resource{Kind: "running host", ID: s.address}, Health: Incomplete, Status: "claimed",
		Addresses: s.addresses, BootID: s.bootID, Digest: s.digest,
	}
	if s.joined {
		info.Health, info.Status = Healthy, "joined"
	}
	return info
}

// free says why the owner cannot have the host, if it cannot.
func (s hostState) free(owner Owner) error {
	switch {
	case s.mark == owner.Mark:
	case s.mark != "":
		return errorf(rackwright.ErrConflict, "%s is in use as %s; remove that first", s.address, s.description)
	case s.installed:
		return errorf(rackwright.ErrConflict, "%s already has Rancher's agent, RKE2 or K3s; uninstall that, or set Options.Adopt if it is this node", s.address)
	}
	return nil
}

// equipped says which programs the host lacks, if any.
func (s hostState) equipped() error {
	if len(s.lacks) > 0 {
		return errorf(rackwright.ErrUnsupported, "%s cannot join without %s; install that on the host", s.address, strings.Join(s.lacks, ", "))
	}
	return nil
}
