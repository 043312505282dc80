package rancher

import (
	"context"

	"github.com/rackwright/rackwright/internal/kube"
)

// SetLabels merges labels into those of a machine that was read from the server.
// It does not touch the node's; see [NodeService.Update] for those.
func (s *MachineService) SetLabels(ctx context.Context, machine Machine, labels Labels) error {
	if err := labels.Validate(); err != nil {
		return err
	}
	if machine.Name == "" || machine.UID == "" {
		return invalid("label a machine", "the machine has no name or UID; give one that Get or Find returned")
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
