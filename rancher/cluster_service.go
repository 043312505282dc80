package rancher

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// ClusterService manages the clusters of the client's workspace.
type ClusterService struct {
	client        *Client
	resource      kube.Resource[clusterObject]
	objects       *sharedRead[string, clusterObject]
	registrations *sharedRead[string, registrationStage]
	// creations has a *creation for each name that is being created.
	creations sync.Map
}

// ClusterFilter narrows a list. The zero value matches all.
type ClusterFilter struct {
	// Labels must all be on the cluster.
	Labels Labels
}

// DeleteClusterOptions tunes [ClusterService.Delete].
type DeleteClusterOptions struct {
	// UID, if set, spares a cluster that has the name but not this UID: the
	// error is then [rackwright.ErrConflict].
	UID string
}

func newClusterService(c *Client) *ClusterService {
	s := &ClusterService{client: c, resource: kube.Resource[clusterObject]{
		Client: c.pipeline, APIVersion: provisioningAPI, Namespace: c.workspace, Plural: "clusters", Noun: "cluster",
	}}
	s.objects = newSharedRead(c, "get cluster", s.fetch)
	s.registrations = newSharedRead(c, "get registration", s.fetchRegistration)
	return s
}

// Get returns the cluster of that name.
//
// Rancher forbids a user who is no administrator to read a cluster that does
// not exist. Get then asks whether the name is taken, by a dry-run create that
// stores nothing. So [rackwright.ErrNotFound] always means that there is no
// such cluster, and [rackwright.ErrForbidden] that there is or may be one.
func (s *ClusterService) Get(ctx context.Context, name string) (Cluster, error) {
	return clusterOf(s.objects.read(ctx, name))
}

// Find returns the visible cluster with that name or ID, in any letter case.
func (s *ClusterService) Find(ctx context.Context, nameOrID string) (Cluster, error) {
	wanted := strings.ToLower(input.Value(nameOrID))
	var names []string
	for cluster, err := range s.List(ctx, ClusterFilter{}) {
		if err != nil || wanted != "" && (cluster.Name == wanted || cluster.ID == wanted) {
			return cluster, err
		}
		names = append(names, cluster.Name)
	}
	return Cluster{}, failure(rackwright.ErrNotFound, "find cluster "+wanted, "this token sees no cluster with that name or ID%s", input.DidYouMean(wanted, names))
}

// List yields the matching clusters that the token may see.
func (s *ClusterService) List(ctx context.Context, filter ClusterFilter) iter.Seq2[Cluster, error] {
	return listOf(func() ([]clusterObject, error) {
		if err := filter.Labels.Validate(); err != nil {
			return nil, err
		}
		resource := s.resource
		resource.Shared = true
		objects, _, err := listVisible(ctx, s.client, resource, filter.Labels, func(o clusterObject) Labels { return o.Metadata.Labels })
		return objects, err
	}, clusterObject.cluster)
}

// Resolve makes every check of Create, and only reads. It returns the spec with
// its distribution, version and CNI filled in. A version that Rancher does not
// offer, or a Config key that the version lacks, is [rackwright.ErrInvalid].
func (s *ClusterService) Resolve(ctx context.Context, spec ClusterSpec) (ClusterSpec, error) {
	if err := spec.Validate(); err != nil {
		return ClusterSpec{}, err
	}
	version, err := s.checkAgainstRelease(ctx, spec, sortedKeys(spec.Config))
	if err != nil {
		return ClusterSpec{}, err
	}
	spec.KubernetesVersion, spec.Distribution = version, distributionOf(version)
	spec.CNI = spec.CNI.orDefault(spec.Distribution)
	return spec, nil
}

func (s *ClusterService) checkAgainstRelease(ctx context.Context, spec ClusterSpec, configKeys []string) (string, error) {
	var version Version
	var err error
	if spec.KubernetesVersion == "" {
		version, err = s.client.Versions.Default(ctx, spec.Distribution)
	} else {
		version, err = s.client.Versions.Get(ctx, spec.KubernetesVersion)
	}
	var problems input.Problems
	if detail, ok := errors.AsType[*rackwright.Error](err); ok && errors.Is(err, rackwright.ErrNotFound) && detail.StatusCode == 0 {
		problems.Addf("KubernetesVersion", "%s", detail.Message)
	} else if err != nil {
		return "", err
	}
	version.checkConfig(configKeys, &problems)
	return version.Name, problems.Err(system, "check cluster "+spec.Name)
}

// Delete starts the removal of a cluster and all its machines; see WaitGone.
// The hosts are not wiped.
func (s *ClusterService) Delete(ctx context.Context, name string, options DeleteClusterOptions) error {
	object, err := s.objects.read(ctx, name)
	switch {
	case err != nil:
		return err
	case options.UID != "" && options.UID != object.Metadata.UID:
		return failure(rackwright.ErrConflict, "delete cluster "+name, "the name now belongs to another cluster, with UID %s", object.Metadata.UID)
	case object.Metadata.Deleting():
		return nil
	}
	err = s.resource.Delete(ctx, name, kube.DeleteOptions{UID: object.Metadata.UID})
	if errors.Is(err, rackwright.ErrForbidden) {
		// The owner's rights go with the cluster, so this may answer a resent request.
		if _, again := s.objects.read(ctx, name); errors.Is(again, rackwright.ErrNotFound) {
			return nil
		}
	}
	if kube.IsMissing(err) {
		return nil
	}
	return err
}

// Kubeconfig returns a kubeconfig for the cluster. Each call mints a token that
// lasts 30 days by default, so keep the result and never poll with this.
func (s *ClusterService) Kubeconfig(ctx context.Context, name string) (rackwright.Secret, error) {
	id, err := s.id(ctx, name)
	if err != nil {
		return rackwright.Secret{}, err
	}
	request := pipeline.Request{
		Op: "generate a kubeconfig for cluster " + name, Method: http.MethodPost,
		Path: pipeline.Path("v3", "clusters", id), Query: url.Values{"action": {"generateKubeconfig"}},
	}
	var reply struct {
		Config string `json:"config"`
	}
	if err := s.client.call(ctx, request, nil, &reply); err != nil {
		return rackwright.Secret{}, err
	}
	if reply.Config == "" {
		return rackwright.Secret{}, s.client.pipeline.Unreadable(request, "the reply holds no kubeconfig")
	}
	return rackwright.NewSecret(reply.Config), nil
}

func (s *ClusterService) id(ctx context.Context, name string) (string, error) {
	object, err := s.objects.read(ctx, name)
	if err == nil && object.Status.ClusterName == "" {
		err = failure(rackwright.ErrUnavailable, "get cluster "+name, "Rancher has not given the cluster an ID yet")
	}
	return object.Status.ClusterName, err
}

func clusterOf(object clusterObject, err error) (Cluster, error) {
	if err != nil {
		return Cluster{}, err
	}
	return object.cluster(), nil
}
