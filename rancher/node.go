package rancher

import (
	"context"
	"iter"
	"maps"
	"net/netip"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/internal/share"
)

// NodeService reads and edits the Kubernetes nodes of clusters, which its
// methods take by name. It goes through Rancher's proxy with the client's own
// token. A cluster that is not up yet is [rackwright.ErrUnavailable].
type NodeService struct {
	client *Client
	lists  *sharedRead[string, []nodeObject]
	crowd  *crowd
	gets   share.Batch[nodeKey, outcome[*nodeObject]]
}

// Node is a Kubernetes node as it is now.
type Node struct {
	Name        string
	UID         string
	Labels      Labels
	Annotations map[string]string
	// Taints include those that Rancher and Kubernetes add.
	Taints            []Taint
	InternalAddresses []netip.Addr
	ExternalAddresses []netip.Addr
	KubernetesVersion string
	Ready             bool
	// Cordoned says that no new pods are scheduled on the node.
	Cordoned bool
}

type nodeKey struct{ cluster, name string }

type nodeObject struct {
	Metadata kube.Meta `json:"metadata"`
	Spec     struct {
		Taints        []taintObject `json:"taints"`
		Unschedulable bool          `json:"unschedulable"`
	} `json:"spec"`
	Status struct {
		Addresses  addressList     `json:"addresses"`
		Conditions kube.Conditions `json:"conditions"`
		NodeInfo   struct {
			KubeletVersion string `json:"kubeletVersion"`
		} `json:"nodeInfo"`
	} `json:"status"`
}

type taintObject struct {
	Key       string      `json:"key"`
	Value     string      `json:"value,omitempty"`
	Effect    TaintEffect `json:"effect"`
	TimeAdded string      `json:"timeAdded,omitempty"`
}

func (o nodeObject) node() Node {
	node := Node{
		Name: o.Metadata.Name, UID: o.Metadata.UID, Labels: maps.Clone(o.Metadata.Labels), Annotations: maps.Clone(o.Metadata.Annotations),
		InternalAddresses: o.Status.Addresses.ofType("InternalIP"), ExternalAddresses: o.Status.Addresses.ofType("ExternalIP"),
		KubernetesVersion: o.Status.NodeInfo.KubeletVersion, Ready: o.Status.Conditions.True("Ready"), Cordoned: o.Spec.Unschedulable,
	}
	for _, taint := range o.Spec.Taints {
		node.Taints = append(node.Taints, Taint{taint.Key, taint.Value, taint.Effect})
	}
	return node
}

func newNodeService(c *Client) *NodeService {
	s := &NodeService{client: c, crowd: newCrowd(c)}
	s.lists = newSharedRead(c, "list nodes", s.fetchAll)
	return s
}

// List yields the cluster's nodes. Concurrent callers share one read.
func (s *NodeService) List(ctx context.Context, cluster string) iter.Seq2[Node, error] {
	return listOf(func() ([]nodeObject, error) { return s.lists.read(ctx, cluster) }, nodeObject.node)
}

// Get returns one node. Concurrent calls for a cluster's nodes become one list.
func (s *NodeService) Get(ctx context.Context, cluster, name string) (Node, error) {
	object, err := s.get(ctx, nodeKey{cluster, name})
	if err != nil {
		return Node{}, err
	}
	return object.node(), nil
}

func (s *NodeService) get(ctx context.Context, key nodeKey) (*nodeObject, error) {
	op := "get node " + key.name
	if !kube.IsDNSSubdomain(key.name) {
		return nil, invalid(op, `%q cannot name a node; names are lower-case letters, digits, "-" and "."`, key.name)
	}
	defer s.crowd.enter()()
	found, err := s.gets.Get(ctx, key, s.fetchBatch)
	switch {
	case err != nil:
		return nil, share.WithKind(system, op, err)
	case found.err == nil && found.value == nil:
		return nil, failure(rackwright.ErrNotFound, op, "cluster %s has no such node", key.cluster)
	}
	return found.value, found.err
}

func (s *NodeService) fetchBatch(ctx context.Context, keys []nodeKey) (map[nodeKey]outcome[*nodeObject], error) {
	s.crowd.gather(ctx)
	names := map[string][]string{}
	for _, key := range keys {
		names[key.cluster] = append(names[key.cluster], key.name)
	}
	lists := readEach(slices.Collect(maps.Keys(names)), func(cluster string) ([]nodeObject, error) {
		if len(names[cluster]) > 1 {
			return s.lists.read(ctx, cluster)
		}
		resource, err := s.resource(ctx, cluster)
		if err != nil {
			return nil, err
		}
		object, err := resource.Get(ctx, names[cluster][0])
		return []nodeObject{object}, err
	})
	found := map[nodeKey]outcome[*nodeObject]{}
	for cluster, list := range lists {
		for i := range list.value {
			found[nodeKey{cluster, list.value[i].Metadata.Name}] = outcome[*nodeObject]{value: &list.value[i]}
		}
	}
	for _, key := range keys {
		if err := lists[key.cluster].err; err != nil {
			found[key] = outcome[*nodeObject]{err: err}
		}
	}
	return found, nil
}

func (s *NodeService) fetchAll(ctx context.Context, cluster string) ([]nodeObject, error) {
	resource, err := s.resource(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return records.Collect(resource.List(ctx, kube.ListOptions{PageSize: listPageSize}))
}

func (s *NodeService) resource(ctx context.Context, cluster string) (kube.Resource[nodeObject], error) {
	id, err := s.client.Clusters.id(ctx, cluster)
	return kube.Resource[nodeObject]{
		Client: s.client.pipeline, Prefix: pipeline.Path("k8s", "clusters", id), APIVersion: "v1", Plural: "nodes", Noun: "node",
	}, err
}
