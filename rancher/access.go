package rancher

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/internal/wait"
)

// A user who is no administrator is granted clusters and machines by name
// only. Kubernetes then forbids every list, and every read of a missing name.
// This file finds out what is true all the same.

var (
	errHidden   = errors.New("the cluster exists, but this token may not read it; ask its owner for access")
	errNotOwner = errors.New("this token sees no machine and does not own the cluster, so there may be hidden ones; use an owner's token")
)

// listPageSize keeps a cluster of any likely size to one request.
const listPageSize = 2500

func (s *ClusterService) fetch(ctx context.Context, name string) (clusterObject, error) {
	op := "get cluster " + name
	if !kube.IsDNSSubdomain(name) {
		return clusterObject{}, invalid(op, `%q cannot name a cluster; names are lower-case letters, digits and "-"`, name)
	}
	for attempt := 1; ; attempt++ {
		object, err := s.resource.Get(ctx, name)
		if err == nil && object.Metadata.Name != name {
			return object, failure(rackwright.ErrUnsupported, op, "the reply is not a cluster; check that the address is Rancher's")
		}
		if errors.Is(err, rackwright.ErrForbidden) {
			err = s.explainForbidden(ctx, name, err)
		}
		if !errors.Is(err, errHidden) || !s.awaitRights(ctx, attempt) {
			return object, err
		}
	}
}

// awaitRights pauses and reports whether to look again: the creator's rights
// follow a new cluster by a moment.
func (s *ClusterService) awaitRights(ctx context.Context, attempt int) bool {
	return attempt < 8 && wait.Sleep(ctx, min(s.client.interval, time.Second)) == nil
}

var refusedUser = regexp.MustCompile(`User "([^"]+)" cannot`)

func (s *ClusterService) explainForbidden(ctx context.Context, name string, forbidden error) error {
	probe := clusterObject{APIVersion: provisioningAPI, Kind: "Cluster", Metadata: kube.Meta{Name: name}}
	if user := refusedUser.FindStringSubmatch(forbidden.Error()); user != nil {
		// Rancher's webhook demands this, and older ones do not add it on a dry run.
		probe.Metadata.Annotations = map[string]string{"field.cattle.io/creatorId": user[1]}
	}
	created, err := s.resource.Create(ctx, name, probe, kube.WriteOptions{DryRun: true})
	switch op := "get cluster " + name; {
	case err == nil && created.Metadata.Name == name:
		return failure(rackwright.ErrNotFound, op, "no cluster has that name")
	case statusOf(err) == http.StatusConflict:
		return &rackwright.Error{Kind: rackwright.ErrForbidden, System: system, Op: op, StatusCode: http.StatusForbidden, Err: errHidden}
	case errors.Is(err, rackwright.ErrUnavailable):
		return err
	}
	return forbidden
}

// listVisible lists through Kubernetes or, if that is forbidden, through the
// /v1 API, which leaves out what the user may not see; filtered tells which.
func listVisible[T any](ctx context.Context, c *Client, resource kube.Resource[T], selector Labels, labelsOf func(T) Labels) (objects []T, filtered bool, err error) {
	objects, err = records.Collect(resource.List(ctx, kube.ListOptions{LabelSelector: selector.String(), PageSize: listPageSize}))
	if !errors.Is(err, rackwright.ErrForbidden) {
		return objects, false, err
	}
	group, _, _ := strings.Cut(resource.APIVersion, "/")
	request := get("list "+resource.Plural, nil, "v1", group+"."+resource.Plural, resource.Namespace)
	objects, err = records.Collect(collection[T](ctx, c, request))
	if status := statusOf(err); status == http.StatusNotFound || status == http.StatusForbidden {
		return nil, true, nil // the type itself is hidden from a user who may see none of it
	}
	return slices.DeleteFunc(objects, func(o T) bool { return !labelsOf(o).contains(selector) }), true, err
}

// requireOwner tells an empty cluster from one whose machines are hidden.
// Whoever may change a cluster sees all its machines.
func (s *ClusterService) requireOwner(ctx context.Context, name string) error {
	var review struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Spec       struct {
			ResourceAttributes map[string]string `json:"resourceAttributes"`
		} `json:"spec"`
		Status struct {
			Allowed bool `json:"allowed"`
		} `json:"status,omitzero"`
	}
	review.APIVersion, review.Kind = "authorization.k8s.io/v1", "SelfSubjectAccessReview"
	review.Spec.ResourceAttributes = map[string]string{
		"verb": "update", "group": "provisioning.cattle.io", "resource": "clusters", "namespace": s.client.workspace, "name": name,
	}
	request := pipeline.Request{
		Op: "list the machines of cluster " + name, Method: http.MethodPost,
		Path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", Harmless: true,
	}
	if err := s.client.call(ctx, request, review, &review); err != nil || review.Status.Allowed {
		return err
	}
	return &rackwright.Error{Kind: rackwright.ErrForbidden, System: system, Op: request.Op, Err: errNotOwner}
}
