package workflow

// Options is the last argument of every workflow that writes. The zero value
// is the cautious choice throughout.
type Options struct {
	// DryRun makes every check, returns the steps that a real run would take,
	// and writes nothing.
	DryRun bool
	// Update applies the differences that can be changed in place. Without it,
	// any difference from the request is an error.
	Update bool
	// Adopt marks an existing resource that has no mark as ours, so that later
	// calls may change and remove it. It never takes one from another owner.
	Adopt bool
	// OnFailure says what becomes of a failed call's work.
	OnFailure FailurePolicy
	// Progress receives events, one at a time. It should return quickly.
	Progress func(Event)

	// Shrink lets [DeployRKE2Cluster] remove the nodes that its pools no longer list.
	Shrink bool
	// SkipDrain removes nodes without first evicting their pods.
	SkipDrain bool
	// AllowLastEtcd allows removing a cluster's last etcd node, which destroys
	// the cluster's data.
	AllowLastEtcd bool
	// DeletePending lets [DeleteClusterBridge] remove a bridge that is only
	// Pending. Such definitions cannot carry a mark, so they may be another's.
	DeletePending bool
}

// FailurePolicy says what becomes of a failed call's work.
type FailurePolicy string

const (
	// KeepIfResumable is the default. It keeps the work for the next call,
	// unless no call could resume it, as with a bridge that the server rejected.
	KeepIfResumable FailurePolicy = ""
	// Keep always keeps the work.
	Keep FailurePolicy = "keep"
	// Undo removes what this very call provably made. Resumed resources and
	// registered nodes stay, and so does everything after a deadline, a
	// cancellation or a write whose outcome is unknown.
	Undo FailurePolicy = "undo"
)
