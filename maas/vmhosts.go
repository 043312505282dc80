package maas

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

const (
	bytesPerGB = 1_000_000_000
	// vmHostTimeout outlasts the two minutes that MAAS gives a VM host to answer.
	vmHostTimeout = 3 * time.Minute
)

// VMHostService composes VMs on LXD and libvirt hosts. On a MAAS that has
// dropped VM hosts, its calls fail with [rackwright.ErrUnsupported].
type VMHostService struct{ client *Client }

// VMHost is a hypervisor that MAAS manages, which it also calls a pod.
type VMHost struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	// Type is "lxd" or "virsh".
	Type          string      `json:"type"`
	Version       string      `json:"version"`
	Architectures []string    `json:"architectures"`
	Tags          []string    `json:"tags"`
	Zone          Zone        `json:"zone"`
	Pool          Pool        `json:"pool"`
	Total         VMResources `json:"total"`
	Used          VMResources `json:"used"`
	// CPUOverCommit and MemoryOverCommit multiply what can be handed out.
	CPUOverCommit    float64       `json:"cpu_over_commit_ratio"`
	MemoryOverCommit float64       `json:"memory_over_commit_ratio"`
	StoragePools     []StoragePool `json:"storage_pools"`
}

// VMResources is an amount of a VM host's resources.
type VMResources struct {
	Cores        int   `json:"cores"`
	MemoryMiB    int   `json:"memory"`
	StorageBytes int64 `json:"local_storage"`
}

// StoragePool is where a VM host keeps disks.
type StoragePool struct {
	Name       string `json:"name"`
	Type       string `json:"type"`
	Path       string `json:"path"`
	TotalBytes int64  `json:"total"`
	UsedBytes  int64  `json:"used"`
	Default    bool   `json:"default"`
}

// Free returns what is left for new VMs, counting the over-commit ratios.
func (h VMHost) Free() VMResources {
	return VMResources{
		Cores:        max(0, int(float64(h.Total.Cores)*h.CPUOverCommit)-h.Used.Cores),
		MemoryMiB:    max(0, int(float64(h.Total.MemoryMiB)*h.MemoryOverCommit)-h.Used.MemoryMiB),
		StorageBytes: max(0, h.Total.StorageBytes-h.Used.StorageBytes),
	}
}

// CheckFit returns [rackwright.ErrConflict], saying what is short, unless all
// the VMs fit on the host together. It does no I/O.
func (h VMHost) CheckFit(specs ...VMSpec) error {
	var need VMResources
	var short []string
	byPool := map[string]int64{}
	for _, spec := range specs {
		need.Cores, need.MemoryMiB = need.Cores+spec.Cores, need.MemoryMiB+spec.MemoryMiB
		for _, disk := range spec.Disks {
			need.StorageBytes += int64(disk.SizeGB) * bytesPerGB
			byPool[disk.StoragePool] += int64(disk.SizeGB) * bytesPerGB
		}
		short = append(short, h.cannotRun(spec)...)
	}
	lacks := func(what string, need, free int64) {
		if need > free {
			short = append(short, fmt.Sprintf("%d %s needed, %d free", need, what, free))
		}
	}
	free := h.Free()
	lacks("cores", int64(need.Cores), int64(free.Cores))
	lacks("MiB of memory", int64(need.MemoryMiB), int64(free.MemoryMiB))
	lacks("GB of storage", need.StorageBytes/bytesPerGB, free.StorageBytes/bytesPerGB)
	for _, pool := range h.StoragePools {
		if pool.Default {
			byPool[pool.Name] += byPool[""]
		}
		lacks("GB in storage pool "+pool.Name, byPool[pool.Name]/bytesPerGB, max(0, pool.TotalBytes-pool.UsedBytes)/bytesPerGB)
	}
	if len(short) == 0 {
		return nil
	}
	slices.Sort(short)
	return failure(rackwright.ErrConflict, "fit VMs on host "+h.Name, "%s", strings.Join(slices.Compact(short), "; "))
}

// cannotRun lists what rules out the VM even on an empty host.
func (h VMHost) cannotRun(spec VMSpec) []string {
	var reasons []string
	if spec.Cores > h.Total.Cores || spec.MemoryMiB > h.Total.MemoryMiB {
		reasons = append(reasons, fmt.Sprintf("one VM cannot be larger than the host's %d cores and %d MiB", h.Total.Cores, h.Total.MemoryMiB))
	}
	if spec.Architecture != "" && !slices.ContainsFunc(h.Architectures, func(a string) bool { return isArchitecture(a, spec.Architecture) }) {
		reasons = append(reasons, fmt.Sprintf("the host runs %s, not %s", joinOrNone(h.Architectures), spec.Architecture))
	}
	for _, disk := range spec.Disks {
		if disk.StoragePool != "" && !slices.ContainsFunc(h.StoragePools, func(p StoragePool) bool { return p.Name == disk.StoragePool }) {
			reasons = append(reasons, fmt.Sprintf("the host has no storage pool %q", disk.StoragePool))
		}
	}
	return reasons
}

// List yields all VM hosts.
func (s *VMHostService) List(ctx context.Context) iter.Seq2[VMHost, error] {
	return list[VMHost](ctx, s.client, get("list VM hosts", "vm-hosts"))
}

// Get returns the VM host that has the given name or id.
func (s *VMHostService) Get(ctx context.Context, nameOrID string) (VMHost, error) {
	return lookUp(s.List(ctx), "VM host", nameOrID, func(h VMHost) (int, string) { return h.ID, h.Name })
}

// VMSpec describes a VM. Its size is required, so that a slip cannot yield
// MAAS's default of one core.
type VMSpec struct {
	// Hostname has no domain. If it is empty, MAAS makes one up, and a VM whose
	// reply was lost cannot be found again.
	Hostname  string
	Cores     int
	MemoryMiB int
	// Disks starts with the root disk.
	Disks []VMDisk
	// Architecture is like "amd64" or "amd64/generic". The default is the host's first.
	Architecture string
	// Zone and Pool are names.
	Zone string
	Pool string
	// SkipCommissioning makes the VM Ready at once; a later release leaves it New.
	SkipCommissioning bool
}

// VMDisk is one disk of a VM.
type VMDisk struct {
	// SizeGB is in billions of bytes.
	SizeGB int
	// StoragePool names one of the host's pools. The default is the host's.
	StoragePool string
}

// Anything else would change the meaning of MAAS's storage syntax.
var storagePoolName = regexp.MustCompile(`^[^\s,:()]*$`)

// Validate reports all that is wrong with the spec, without I/O.
func (s VMSpec) Validate() error {
	var problems input.Problems
	checkHostname(&problems, s.Hostname)
	if s.Cores < 1 {
		problems.Addf("Cores", "must be at least 1")
	}
	if s.MemoryMiB < 1024 {
		problems.Addf("MemoryMiB", "is %d, and must be at least 1024; it counts MiB, not GiB", s.MemoryMiB)
	}
	if len(s.Disks) == 0 {
		problems.Addf("Disks", "is empty; give at least the root disk")
	}
	for i, disk := range s.Disks {
		if disk.SizeGB < 1 || disk.SizeGB > 1_000_000 {
			problems.Addf(fmt.Sprintf("Disks[%d].SizeGB", i), "is %d, and must be from 1 to a million; it counts GB", disk.SizeGB)
		}
		if !storagePoolName.MatchString(disk.StoragePool) {
			problems.Addf(fmt.Sprintf("Disks[%d].StoragePool", i), "%q cannot hold spaces, commas, colons or brackets", disk.StoragePool)
		}
	}
	return problems.Err(system, "check VM")
}

func (s VMSpec) params() params {
	disks := make([]string, len(s.Disks))
	for i, disk := range s.Disks {
		label := "root"
		if i > 0 {
			label = "data" + strconv.Itoa(i)
		}
		disks[i] = strings.TrimSuffix(fmt.Sprintf("%s:%d(%s)", label, disk.SizeGB, disk.StoragePool), "()")
	}
	if s.Architecture != "" && !strings.Contains(s.Architecture, "/") {
		s.Architecture += "/generic"
	}
	return params{}.text("hostname", s.Hostname).number("cores", s.Cores).number("memory", s.MemoryMiB).
		text("storage", strings.Join(disks, ",")).text("architecture", s.Architecture).flag("skip_commissioning", s.SkipCommissioning)
}

// Compose creates a VM and returns its system id. It needs an admin key. A host
// without room, or a hostname in use, is [rackwright.ErrConflict].
//
// The VM is not reserved: call [MachineService.WaitReady], then allocate it by
// system id. See [ReservedHostnamePrefix] to keep this package's other callers off it.
func (s *VMHostService) Compose(ctx context.Context, hostID int, spec VMSpec) (systemID string, err error) {
	if err := spec.Validate(); err != nil {
		return "", err
	}
	p := spec.params()
	if spec.Zone != "" {
		zone, err := s.client.Zones.Get(ctx, spec.Zone)
		if err != nil {
			return "", err
		}
		p.text("zone", strconv.Itoa(zone.ID))
	}
	if spec.Pool != "" {
		pool, err := s.client.Pools.Get(ctx, spec.Pool)
		if err != nil {
			return "", err
		}
		p.text("pool", strconv.Itoa(pool.ID)) // the default pool's id is 0
	}
	call := post(fmt.Sprintf("compose a VM on host %d", hostID), "vm-hosts", strconv.Itoa(hostID)).op("compose").with(p)
	call.timeout = vmHostTimeout
	machine, err := fetch[Machine](ctx, s.client, call)
	return machine.SystemID, err
}
