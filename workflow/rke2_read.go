package workflow

import (
	"context"

	"github.com/rackwright/rackwright/rancher"
)

// ReadRKE2Node finds the node and its host, and compares them with the request,
// ClusterSpec aside. The node is [Gone] only when both are. If only the host
// is, as after a release by hand, it is [Drifted] and needs replacement.
func ReadRKE2Node(ctx context.Context, client *rancher.Client, node RKE2Node) (RKE2NodeResult, error) {
	m, err := lookUpMember(ctx, client, node)
	if err != nil {
		return RKE2NodeResult{ID: node.ID(), Name: node.Name}, err
	}
	return m.observe(ctx)
}
