package rancher

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/kube"
)

const machineGroup = "cluster.x-k8s.io"

// MachineService reads, awaits and removes the machines of clusters, which its
// methods take by name. Every read goes through a shared [Roster].
type MachineService struct {
	client  *Client
	rosters *sharedRead[string, *Roster]
	// apiVersion is the served version of Cluster API, once known.
	apiVersion atomic.Pointer[string]
	// etcdTurns has an *etcdTurn for each cluster name.
	etcdTurns sync.Map
}

func newMachineService(c *Client) *MachineService {
	s := &MachineService{client: c}
	s.rosters = newSharedRead(c, "list machines", s.fetch)
	return s
}

// Roster returns a snapshot that is no older than the call. The error is
// [rackwright.ErrNotFound] only if the cluster does not exist.
func (s *MachineService) Roster(ctx context.Context, cluster string) (*Roster, error) {
	return s.rosters.read(ctx, cluster)
}

// List yields the cluster's matching machines, in order of name.
func (s *MachineService) List(ctx context.Context, cluster string, filter MachineFilter) iter.Seq2[Machine, error] {
	return listOf(func() ([]Machine, error) {
		roster, err := s.Roster(ctx, cluster)
		if err != nil {
			return nil, err
		}
		return roster.exportAll(roster.match(filter)), nil
	}, func(m Machine) Machine { return m })
}

// Get returns the machine that Rancher calls name.
func (s *MachineService) Get(ctx context.Context, cluster, name string) (Machine, error) {
	return s.Find(ctx, cluster, MachineFilter{Name: name})
}

// Find returns the one machine that matches. Several are [rackwright.ErrConflict].
func (s *MachineService) Find(ctx context.Context, cluster string, filter MachineFilter) (Machine, error) {
	op := "find a machine in cluster " + cluster
	if err := filter.requireNarrow(op); err != nil {
		return Machine{}, err
	}
	roster, err := s.Roster(ctx, cluster)
	if err != nil {
		return Machine{}, err
	}
	switch matches := roster.match(filter); len(matches) {
	case 0:
		return Machine{}, failure(rackwright.ErrNotFound, op, "no machine has %s", filter.describe())
	case 1:
		return roster.export(matches[0]), nil
	default:
		return Machine{}, ambiguous(op, filter, matches)
	}
}

func (f MachineFilter) requireNarrow(op string) error {
	if f.describe() == "" {
		return invalid(op, "give a machine name, a node name or a label")
	}
	return f.Labels.Validate()
}

func ambiguous(op string, filter MachineFilter, matches []*Machine) error {
	return failure(rackwright.ErrConflict, op, "%d machines have %s: %s; remove the stale ones, or pick by a unique label", len(matches), filter.describe(), nameSome(matches))
}

func nameSome(machines []*Machine) string {
	var names []string
	for _, m := range machines[:min(len(machines), 5)] {
		names = append(names, m.label())
	}
	if len(names) < len(machines) {
		names = append(names, "and more")
	}
	return strings.Join(names, ", ")
}

func (s *MachineService) fetch(ctx context.Context, name string) (*Roster, error) {
	for attempt := 1; ; attempt++ {
		roster, err := s.fetchOnce(ctx, name)
		if !errors.Is(err, errNotOwner) || !s.client.Clusters.awaitRights(ctx, attempt) {
			return roster, err
		}
	}
}

func (s *MachineService) fetchOnce(ctx context.Context, name string) (*Roster, error) {
	cluster, err := s.client.Clusters.objects.read(ctx, name)
	if err != nil {
		return nil, err
	}
	objects, filtered, err := s.list(ctx, name)
	if s.forgetRetiredVersion(err) {
		objects, filtered, err = s.list(ctx, name)
	}
	if err == nil && filtered && len(objects) == 0 && !cluster.Metadata.Deleting() {
		err = s.client.Clusters.requireOwner(ctx, name)
	}
	if errors.Is(err, rackwright.ErrNotFound) {
		// The cluster exists, so this must not read as its being gone.
		err = failure(rackwright.ErrUnsupported, "list the machines of cluster "+name, "the server does not serve %s", machineGroup)
	}
	if err != nil {
		return nil, err
	}
	return newRoster(cluster, objects), nil
}

func (s *MachineService) list(ctx context.Context, cluster string) (objects []machineObject, filtered bool, err error) {
	resource, err := s.resource(ctx)
	if err != nil {
		return nil, false, err
	}
	return listVisible(ctx, s.client, resource, Labels{clusterNameLabel: cluster}, func(o machineObject) Labels { return o.Metadata.Labels })
}

func (s *MachineService) resource(ctx context.Context) (kube.Resource[machineObject], error) {
	version := s.apiVersion.Load()
	if version == nil {
		found, err := s.discover(ctx)
		if err != nil {
			return kube.Resource[machineObject]{}, err
		}
		version = &found
		s.apiVersion.Store(version)
	}
	return kube.Resource[machineObject]{
		Client: s.client.pipeline, APIVersion: *version, Namespace: s.client.workspace, Plural: "machines", Noun: "machine",
	}, nil
}

// forgetRetiredVersion reports whether err is the bare 404 of a version that an
// upgrade of Rancher took away. If so, the next call discovers it again.
func (s *MachineService) forgetRetiredVersion(err error) bool {
	retired := statusOf(err) == http.StatusNotFound && !kube.IsMissing(err)
	if retired {
		s.apiVersion.Store(nil)
	}
	return retired
}

func (s *MachineService) discover(ctx context.Context) (string, error) {
	type version struct {
		GroupVersion string `json:"groupVersion"`
	}
	var group struct {
		Versions []version `json:"versions"`
	}
	request := get("find the version of Cluster API", nil, "apis", machineGroup)
	if err := s.client.call(ctx, request, nil, &group); err != nil {
		return "", err
	}
	for _, known := range []string{machineGroup + "/v1beta2", machineGroup + "/v1beta1"} {
		if slices.Contains(group.Versions, version{known}) {
			return known, nil
		}
	}
	return "", failure(rackwright.ErrUnsupported, request.Op, "the server has neither v1beta2 nor v1beta1 of %s", machineGroup)
}
