package rancher

import (
	"context"

	"github.com/rackwright/rackwright/internal/kube"
)

// SetLabels merges labels into those of the machine that Rancher calls name. It
// does not touch the node's; see [NodeService.Update] for those.
func (s *MachineService) SetLabels(ctx context.Context, cluster, name string, labels Labels) error {
	if err := labels.Validate(); err != nil {
		return err
	}
	machine, err := s.Get(ctx, cluster, name)
	if err != nil {
		return err
	}
	resource, err := s.resource(ctx)
	if err != nil {
		return err
	}
	// The UID makes the patch fail on a newer machine of the same name.
	patch := map[string]kube.Meta{"metadata": {UID: machine.UID, Labels: labels}}
	_, err = resource.Patch(ctx, machine.Name, patch, kube.WriteOptions{Repeatable: true})
	return err
}
