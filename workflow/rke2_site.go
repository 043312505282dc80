package workflow

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// site is the Rancher cluster that a call's nodes belong to.
type site struct {
	client *rancher.Client
	name   string
	// spec is the caller's, with its name filled in, or nil.
	spec      *rancher.ClusterSpec
	serverURL string
	// roster is from before the hosts were read, so a node in it whose host is
	// then missing is truly stale. It is nil if there was no cluster.
	roster *rancher.Roster
	// absent says that Rancher was read and has no such cluster.
	absent bool
	// cluster has only its Spec until the cluster exists.
	cluster      rancher.Cluster
	registration rancher.Registration
	// liveNode reads a Kubernetes node for the first check.
	liveNode func(ctx context.Context, name string) (rancher.Node, error)
}

func newSite(client *rancher.Client, name string, spec *rancher.ClusterSpec) (*site, error) {
	if client == nil {
		return nil, errorf(rackwright.ErrInvalid, "the Rancher client is nil; make one with rancher.New")
	}
	s := &site{client: client, name: name}
	s.liveNode = s.readNode
	if spec != nil {
		s.spec = new(*spec)
		s.spec.Name = name
	}
	return s, nil
}

func (s *site) readNode(ctx context.Context, name string) (rancher.Node, error) {
	return s.client.Nodes.Get(ctx, s.name, name)
}

func (s *site) owner() Owner { return clusterOwner(s.serverURL, s.name) }

func (s *site) resource() Resource { return Resource{Kind: "rancher cluster", ID: s.name} }

func (s *site) exists() bool { return s.roster != nil }

func (s *site) ours() bool { return s.exists() && s.cluster.Spec.Labels[labelOwner] == s.owner().Mark }

// read learns who we are and what the cluster holds. Unlike preflight, it works
// on a server that no host could join.
func (s *site) read(ctx context.Context) error {
	info, err := s.client.Preflight(ctx)
	if s.serverURL = info.ServerURL; errors.Is(err, rackwright.ErrInvalid) {
		var setting rancher.Setting
		setting, err = s.client.Settings.Get(ctx, "server-url")
		s.serverURL = setting.Value
	}
	if errors.Is(err, rackwright.ErrNotFound) {
		return errorf(rackwright.ErrUnsupported, "%s has no server-url setting; check that the address is Rancher's", s.client.URL())
	} else if err != nil {
		return err
	}
	if s.serverURL == "" {
		return errorf(rackwright.ErrInvalid, "Rancher's server-url setting is empty, so ownership marks cannot be worked out; set it under Global Settings")
	}
	return s.readRoster(ctx)
}

func (s *site) readRoster(ctx context.Context) error {
	roster, err := s.client.Machines.Roster(ctx, s.name)
	if s.absent = errors.Is(err, rackwright.ErrNotFound); s.absent {
		s.roster = nil
		return nil
	} else if err != nil {
		return err
	}
	s.roster, s.cluster = roster, roster.Cluster()
	return nil
}

// preflight is read, and every check that the cluster can take new nodes. After
// an error the site is still fit for the checks of its hosts.
func (s *site) preflight(ctx context.Context) error {
	info, err := s.client.Preflight(ctx)
	s.serverURL, s.registration.ServerInfo = cmp.Or(info.ServerURL, s.client.URL()), info
	if err != nil && !errors.Is(err, rackwright.ErrInvalid) {
		return err
	}
	if err := s.readRoster(ctx); err != nil {
		return err
	}
	return errors.Join(err, s.checkJoinable(ctx))
}

func (s *site) checkJoinable(ctx context.Context) (err error) {
	switch {
	case !s.exists() && s.spec == nil:
		return errorf(rackwright.ErrNotFound, "Rancher has no cluster named %q; check the name, or give its spec to have it created", s.name)
	case !s.exists():
		s.cluster.Spec, err = s.client.Clusters.Resolve(ctx, *s.spec)
		return err
	case s.cluster.Deleting:
		return errorf(rackwright.ErrConflict, "cluster %s is being deleted; wait until it is gone", s.name)
	case !s.cluster.Custom:
		return errorf(rackwright.ErrConflict, "cluster %s is imported or has machine pools, and hosts can only join a custom cluster", s.name)
	}
	return nil
}

// differences compares the cluster with the caller's spec.
func (s *site) differences(field string) []Difference {
	if !s.exists() || s.spec == nil {
		return nil
	}
	var differences []Difference
	for _, d := range s.spec.Compare(s.cluster) {
		change := InPlace
		if d.NeedsReplacement {
			change = NeedsReplacement
		}
		differences = append(differences, Difference{Field: field + "." + d.Field, Have: d.Have, Want: d.Want, Change: change})
	}
	return differences
}

func (s *site) missingRoles() rancher.Roles {
	if !s.exists() {
		return rancher.AllRoles
	}
	return s.roster.MissingRoles()
}

// create makes the cluster, with our mark, unless it exists.
func (s *site) create(ctx context.Context, run *Run) error {
	if s.exists() {
		return nil
	}
	spec := s.cluster.Spec
	spec.Labels = withEntries(spec.Labels, rancher.Labels{labelOwner: s.owner().Mark})
	return run.Write(ctx, "create cluster "+s.name, func(ctx context.Context) error {
		cluster, err := s.client.Clusters.Create(ctx, spec)
		if err == nil {
			s.cluster, s.absent = cluster, false
			run.Made(s.resource(), s.deleteIfEmpty)
			return nil
		}
		// Another node's call may have won the race, or the reply was lost.
		if !errors.Is(err, rackwright.ErrConflict) && !errors.Is(err, rackwright.ErrOutcomeUnknown) || s.readRoster(ctx) != nil || !s.exists() {
			return err
		}
		if s.ours() && errors.Is(err, rackwright.ErrOutcomeUnknown) {
			run.Found(s.resource())
		}
		if differences := s.differences("cluster"); len(differences) > 0 {
			return &DifferenceError{Differences: differences}
		}
		return s.checkJoinable(ctx)
	})
}

func (s *site) deleteIfEmpty(ctx context.Context) error {
	roster, err := s.client.Machines.Roster(ctx, s.name)
	if err != nil {
		return err
	}
	if roster.Len() > 0 {
		return errorf(rackwright.ErrConflict, "cluster %s has nodes by now, so it stays", s.name)
	}
	if err := s.client.Clusters.Delete(ctx, s.name, rancher.DeleteClusterOptions{UID: s.cluster.UID}); err != nil {
		return err
	}
	return s.client.Clusters.WaitGone(ctx, s.name, rancher.WaitOptions{})
}

// fetchRegistration gets the token afresh for each call, because Rancher rotates it.
func (s *site) fetchRegistration(ctx context.Context, run *Run) error {
	return run.Wait(ctx, "get the registration token", func(ctx context.Context, progress func(string)) (err error) {
		s.registration, err = s.client.Clusters.WaitRegistration(ctx, s.name, rancher.WaitOptions{Progress: progress})
		return err
	})
}

// registrationSoFar lets a host's Check and a dry run, which have no token yet,
// render user data of about the right size.
func (s *site) registrationSoFar() rancher.Registration {
	if !s.registration.Token.IsZero() {
		return s.registration
	}
	info := s.registration.ServerInfo
	info.ServerURL = cmp.Or(info.ServerURL, "https://rancher.invalid")
	return rancher.Registration{ServerInfo: info, Token: rackwright.NewSecret("placeholder")}
}

func withEntries[M ~map[string]string](base, more M) M {
	merged := make(M, len(base)+len(more))
	maps.Copy(merged, base)
	maps.Copy(merged, more)
	return merged
}
