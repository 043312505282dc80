package maas

import (
	"context"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// DeployOptions are the optional arguments of [MachineService.Deploy].
type DeployOptions struct {
	// UserData is for cloud-init, as text or gzip, not in base64. The machine's
	// owner, MAAS admins and root on the machine can read it back.
	UserData rackwright.Secret
	// Series is like "noble" or "ubuntu/noble". The default is the site's.
	Series string
	// Kernel is like "hwe-24.04".
	Kernel string
	// Ephemeral runs the system from memory and leaves the disks alone.
	Ephemeral bool
	// HardwareSync has the machine report hardware changes to MAAS.
	HardwareSync bool
	// AgentName is stored only if the machine was Ready, not yet Allocated.
	AgentName string
	Comment   string
}

// Deploy starts installing a machine that is Allocated or Ready, which
// overwrites its disks. Follow it with [MachineService.WaitDeployed]; the
// record returned here has no automatic addresses yet.
func (s *MachineService) Deploy(ctx context.Context, systemID string, options DeployOptions) (Machine, error) {
	var problems input.Problems
	checkAgentName(&problems, options.AgentName)
	p := params{}.text("distro_series", input.Value(options.Series)).text("hwe_kernel", options.Kernel).
		flag("ephemeral_deploy", options.Ephemeral).flag("enable_hw_sync", options.HardwareSync).
		text("agent_name", options.AgentName).text("comment", options.Comment)
	call := action("deploy", systemID, "deploy").with(p).withUserData(&problems, options.UserData)
	if err := problems.Err(system, call.what); err != nil {
		return Machine{}, err
	}
	return s.record(ctx, call)
}

// How "#cloud-config", "#!/", a MIME header and gzip begin in base64.
var encodedUserData = regexp.MustCompile(`^\s*(I2Nsb3VkLWNvbmZp|IyEv|Q29udGVudC1UeXBl|H4sI)`)

func (c call) withUserData(problems *input.Problems, userData rackwright.Secret) call {
	if userData.IsZero() {
		return c
	}
	text := userData.Reveal()
	if encodedUserData.MatchString(text) {
		problems.Addf("UserData", "is already in base64, and would reach the machine that way; pass it decoded")
	}
	c.hidden = []string{text}
	return c.withSecrets(map[string]rackwright.Secret{"user_data": rackwright.NewSecret(base64.StdEncoding.EncodeToString([]byte(text)))})
}

// ReleaseOptions are the optional arguments of [MachineService.Release].
type ReleaseOptions struct {
	// Erase overwrites the disks. A site can force this on every release.
	Erase bool
	// SecureErase tries the drives' own erase command first. It needs Erase.
	SecureErase bool
	// QuickErase wipes only both ends of each disk; with SecureErase, only where
	// that fails. It needs Erase.
	QuickErase bool
	// Force releases a machine that is a VM host, and deletes its VMs.
	Force   bool
	Comment string
}

// Validate reports what is wrong with the options, without I/O.
func (o ReleaseOptions) Validate() error {
	if (o.SecureErase || o.QuickErase) && !o.Erase {
		return invalid("check release options", "SecureErase and QuickErase need Erase; without it, some MAAS releases erase and others do not")
	}
	return nil
}

// Release gives a machine back and switches it off. It clears the agent name,
// after any erasing. It makes a Broken machine Ready, and deletes a VM that MAAS composed
// during an allocation. Follow it with [MachineService.WaitReleased].
func (s *MachineService) Release(ctx context.Context, systemID string, options ReleaseOptions) (Machine, error) {
	if err := options.Validate(); err != nil {
		return Machine{}, err
	}
	p := params{}.flag("erase", options.Erase).flag("force", options.Force).text("comment", options.Comment)
	if options.Erase { // when these are absent, the site's defaults apply
		p.text("secure_erase", strconv.FormatBool(options.SecureErase)).text("quick_erase", strconv.FormatBool(options.QuickErase))
	}
	return s.record(ctx, action("release", systemID, "release").with(p))
}

// Abort stops commissioning, testing, deploying or erasing. An aborted
// deployment leaves the machine Allocated. The comment may be empty.
func (s *MachineService) Abort(ctx context.Context, systemID, comment string) error {
	return s.client.send(ctx, action("abort the work on", systemID, "abort").with(params{}.text("comment", comment)))
}

// MarkBroken releases a machine and keeps it from being allocated until
// [MachineService.MarkFixed]. Only the machine's owner may call it, even among admins.
// A machine that was switched on keeps its annotations, even for its next owner.
func (s *MachineService) MarkBroken(ctx context.Context, systemID, reason string) (Machine, error) {
	return s.comment(ctx, "mark as broken", systemID, "mark_broken", reason)
}

// MarkFixed returns a Broken machine to service. It needs an admin key.
func (s *MachineService) MarkFixed(ctx context.Context, systemID, comment string) (Machine, error) {
	return s.comment(ctx, "mark as fixed", systemID, "mark_fixed", comment)
}

// Lock makes MAAS refuse changes to a Deployed machine, its release included.
func (s *MachineService) Lock(ctx context.Context, systemID, comment string) (Machine, error) {
	return s.comment(ctx, "lock", systemID, "lock", comment)
}

// Unlock undoes [MachineService.Lock].
func (s *MachineService) Unlock(ctx context.Context, systemID, comment string) (Machine, error) {
	return s.comment(ctx, "unlock", systemID, "unlock", comment)
}

func (s *MachineService) comment(ctx context.Context, verb, systemID, op, comment string) (Machine, error) {
	return s.record(ctx, action(verb, systemID, op).with(params{}.text("comment", comment)))
}

// SetAnnotations merges annotations into those of a machine that the caller
// owns. An empty value deletes its key. Releasing the machine clears them all.
func (s *MachineService) SetAnnotations(ctx context.Context, systemID string, annotations map[string]string) (Machine, error) {
	var problems input.Problems
	p := params{}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if !isName(key, "_.-") {
			problems.Addf("annotations", `%q is not a valid key; use letters, digits, "_", "." and "-"`, key)
		} else if key == "op" || strings.HasPrefix(key, "oauth_") {
			problems.Addf("annotations", "the key %q is reserved by the API; choose another", key)
		}
		p[key] = []string{annotations[key]}
	}
	call := action("annotate", systemID, "set_workload_annotations").with(p).repeatable()
	if err := problems.Err(system, call.what); err != nil {
		return Machine{}, err
	}
	return s.record(ctx, call)
}
