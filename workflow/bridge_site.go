package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
)

// bridgeSite is what reading tells of a cluster and of the bridge on it.
type bridgeSite struct {
	server  incus.Server
	members []*bridgeMember
	// network is the view without a member. It is not Managed if there is none.
	network incus.Network
}

// bridgeMember is a cluster member, or the one server that is not clustered.
type bridgeMember struct {
	incus.Member
	// target is "" without a cluster.
	target string
	// down is why the member cannot be used.
	down error
	view incus.Network
	// link is the interface of the bridge's name, whoever made it.
	link *incus.Interface
}

func (s *bridgeSite) exists() bool { return s.network.Managed }

func (m *bridgeMember) defined() bool { return m.view.Managed && m.view.Status != incus.Undefined }

func (m *bridgeMember) built() bool { return m.view.Managed && m.view.Status == incus.Created }

// bridgeStored returns all of a network's config, secrets included.
func bridgeStored(network incus.Network) map[string]string {
	return bridgeRevealed(network.Config, network.SecretConfig)
}

func bridgeRevealed(plain map[string]string, secrets map[string]rackwright.Secret) map[string]string {
	config := map[string]string{}
	maps.Copy(config, plain)
	for key, value := range secrets {
		config[key] = value.Reveal()
	}
	return config
}

// split returns the keys of one level: a member's, or the shared ones.
func (s *bridgeSite) split(config map[string]string, memberLevel bool) map[string]string {
	part := map[string]string{}
	for key, value := range config {
		if s.server.IsMemberNetworkKey(key) == memberLevel && value != "" {
			part[key] = value
		}
	}
	return part
}

// survey reads the cluster and the bridge afresh.
func (j *bridgeJob) survey(ctx context.Context) error {
	server, err := j.client.Server(ctx)
	if err != nil {
		return err
	}
	if err := j.checkProject(ctx); err != nil {
		return err
	}
	site := &bridgeSite{server: server, members: []*bridgeMember{{Member: incus.Member{Name: server.Name}}}}
	if server.Clustered {
		site.members = nil
		for member, err := range j.client.Members.List(ctx) {
			if err != nil {
				return err
			}
			site.members = append(site.members, &bridgeMember{Member: member, target: member.Name})
		}
		slices.SortFunc(site.members, func(a, b *bridgeMember) int { return strings.Compare(a.Name, b.Name) })
	}
	return j.look(ctx, site)
}

// checkProject also keeps a project that hides bridges from making one look gone.
func (j *bridgeJob) checkProject(ctx context.Context) error {
	name := j.client.Project()
	if name == incus.DefaultProject {
		return nil
	}
	if _, err := j.client.Projects.Get(ctx, incus.DefaultProject); errors.Is(err, rackwright.ErrForbidden) {
		// The server would let it make the bridge, and then show it an empty config.
		return errorf(rackwright.ErrForbidden, "this client has no access to the default project, which holds every bridge, "+
			"so Incus hides bridges' config and marks from it; add that project to its certificate")
	} else if err != nil {
		return err
	}
	project, err := j.client.Projects.Get(ctx, name)
	allowed := strings.Split(strings.ReplaceAll(project.Config["restricted.networks.access"], " ", ""), ",")
	switch restricted := bridgeSwitch(project.Config["restricted"]) == "true"; {
	case errors.Is(err, rackwright.ErrNotFound):
		return errorf(rackwright.ErrInvalid, "there is no project %q; create it, or use the default project, which holds every bridge", name)
	case err != nil:
		return err
	case project.HasFeature("networks"):
		return errorf(rackwright.ErrInvalid, "project %q has features.networks on, so it holds only OVN networks; use the default project, or one with that feature off", name)
	case restricted && project.Config["restricted.devices.nic"] == "block":
		return errorf(rackwright.ErrForbidden, "project %q blocks all NICs by restricted.devices.nic, so it cannot see a bridge; use another project", name)
	case restricted && allowed[0] != "" && !slices.Contains(allowed, j.spec.Name):
		return errorf(rackwright.ErrForbidden, "project %q may use only the networks %q; add %q to its restricted.networks.access", name, allowed, j.spec.Name)
	}
	return nil
}

// look reads the bridge on the members of an earlier survey.
func (j *bridgeJob) look(ctx context.Context, earlier *bridgeSite) error {
	network, err := bridgeGet(ctx, j.client, j.spec.Name)
	for tries := 3; err == nil; tries-- {
		site := &bridgeSite{server: earlier.server, network: network}
		for _, m := range earlier.members {
			site.members = append(site.members, &bridgeMember{Member: m.Member, target: m.target, view: network})
		}
		if err = site.eachMember(func(m *bridgeMember) error { return j.lookAt(ctx, m) }); err != nil {
			break
		}
		// A build that began meanwhile would make its links look like the hosts' own.
		if network.Status != incus.Created && slices.ContainsFunc(site.members, func(m *bridgeMember) bool { return m.link != nil }) {
			network, err = bridgeGet(ctx, j.client, j.spec.Name)
		}
		if err == nil && (network.Status == site.network.Status || tries == 0) {
			j.site = site
			return incusCheckMark(j.spec.resource(), site.network.Config)
		}
	}
	return err
}

func (j *bridgeJob) lookAt(ctx context.Context, m *bridgeMember) (err error) {
	if m.Status == incus.MemberOffline || m.Status == incus.MemberBlocked {
		m.down = fmt.Errorf("it is %s: %s", m.Status, m.Message)
		return nil
	}
	// A member is listed as Online for 20 s after it stops, but this read fails at once.
	if m.link, err = j.linkOn(ctx, m, j.spec.Name); err == nil && m.view.Managed && m.target != "" {
		m.view, err = bridgeGet(ctx, j.client.WithMember(m.target), j.spec.Name)
	}
	if detail, ok := errors.AsType[*rackwright.Error](err); ok && m.target != "" && detail.StatusCode != 0 && errors.Is(err, rackwright.ErrUnavailable) && ctx.Err() == nil {
		m.down = errors.New(detail.Message)
		return nil
	}
	return err
}

// bridgeGet returns the zero network if Incus manages none of that name.
func bridgeGet(ctx context.Context, client *incus.Client, name string) (incus.Network, error) {
	network, err := client.Networks.Get(ctx, name)
	// Without Open vSwitch, the server fails to describe some host interfaces.
	hostInterface := errors.Is(err, rackwright.ErrUnsupported) && strings.Contains(err.Error(), "OVS")
	if errors.Is(err, rackwright.ErrNotFound) || hostInterface || err == nil && !network.Managed {
		return incus.Network{}, nil
	}
	return network, err
}

// hostView looks through the default project, since a restricted one hides the
// host's interfaces.
func (j *bridgeJob) hostView(m *bridgeMember) *incus.Client {
	return j.client.WithProject(incus.DefaultProject).WithMember(m.target)
}

// linkOn returns nil if the member has no such interface.
func (j *bridgeJob) linkOn(ctx context.Context, m *bridgeMember, name string) (*incus.Interface, error) {
	link, err := j.hostView(m).Networks.State(ctx, name)
	if errors.Is(err, rackwright.ErrNotFound) {
		return nil, nil
	}
	return &link, err
}

// eachMember visits the members that are up, several at a time, and returns the first error.
func (s *bridgeSite) eachMember(visit func(*bridgeMember) error) error {
	errs, slots := make([]error, len(s.members)), make(chan struct{}, 8)
	var wg sync.WaitGroup
	for i, m := range s.members {
		if m.down == nil {
			slots <- struct{}{}
			wg.Go(func() {
				defer func() { <-slots }()
				errs[i] = visit(m)
			})
		}
	}
	wg.Wait()
	return cmp.Or(errs...)
}

func (s *bridgeSite) checkMembers() error {
	var fields []rackwright.FieldError
	for _, m := range s.members {
		if m.down != nil {
			fields = append(fields, rackwright.FieldError{
				Message: fmt.Sprintf("member %s is down (%v), and Incus needs every member; call again when it is back, or remove it from the cluster", m.Name, m.down),
			})
		}
	}
	return incusProblems(rackwright.ErrUnavailable, fields)
}

// checkComplete says what keeps the bridge from working on every member.
func (s *bridgeSite) checkComplete() error {
	if s.network.Status != incus.Created || s.network.Config[incusKeyUnfinished] != "" {
		return errorf(rackwright.ErrFailed, "the bridge is unfinished (%s)", cmp.Or(s.network.Status, "missing"))
	}
	var fields []rackwright.FieldError
	addf := func(format string, args ...any) {
		fields = append(fields, rackwright.FieldError{Message: fmt.Sprintf(format, args...)})
	}
	for _, m := range s.members {
		if m.link == nil {
			if m.Status != incus.MemberEvacuated { // evacuation stops networks until the member is restored
				addf("Incus lists the bridge as Created, but %s has no such link; restart Incus there to bring it back", m.Name)
			}
			continue
		}
		external, _ := bridgeParseExternal(m.view.Config["bridge.external_interfaces"])
		for _, nic := range external {
			if m.link.IsBridge && !slices.Contains(m.link.Ports, nic.name) {
				addf("%s is not attached to the bridge on %s; check that it exists and has no address, then restart Incus there", nic.name, m.Name)
			}
		}
	}
	return incusProblems(rackwright.ErrFailed, fields)
}

func incusProblems(kind error, fields []rackwright.FieldError) error {
	if len(fields) == 0 {
		return nil
	}
	return &rackwright.Error{Kind: kind, Fields: fields}
}

// incusJoin is errors.Join on one line.
func incusJoin(errs ...error) (joined error) {
	for _, err := range errs {
		if joined == nil {
			joined = err
		} else if err != nil {
			joined = fmt.Errorf("%w; %w", joined, err)
		}
	}
	return joined
}
