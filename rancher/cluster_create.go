package rancher

import (
	"context"
	"errors"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/share"
)

// creation is a create in flight.
type creation struct {
	done chan struct{}
	// taken says that the name proved to be, or now is, in use.
	taken bool
}

// Create makes a custom cluster, which stays empty until hosts join it. A name
// that is taken is [rackwright.ErrConflict]. Of concurrent calls for one name,
// as each node of a new cluster may make, only one reaches the server.
func (s *ClusterService) Create(ctx context.Context, spec ClusterSpec) (Cluster, error) {
	op, mine := "create cluster "+spec.Name, &creation{done: make(chan struct{})}
	for {
		stored, busy := s.creations.LoadOrStore(spec.Name, mine)
		if !busy {
			break
		}
		other := stored.(*creation)
		select {
		case <-other.done:
		case <-ctx.Done():
			return Cluster{}, share.WithKind(system, op, ctx.Err())
		}
		if other.taken {
			return Cluster{}, failure(rackwright.ErrConflict, op, "a cluster of that name exists")
		}
	}
	defer close(mine.done)
	defer s.creations.Delete(spec.Name)
	resolved, err := s.Resolve(ctx, spec)
	if err != nil {
		return Cluster{}, err
	}
	cluster, err := clusterOf(s.resource.Create(ctx, spec.Name, resolved.object(), kube.WriteOptions{Secrets: resolved.secrets()}))
	mine.taken = err == nil || errors.Is(err, rackwright.ErrConflict)
	return cluster, err
}
