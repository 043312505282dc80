package maas

import (
	"context"
	"slices"
	"strconv"

	"github.com/rackwright/rackwright/internal/input"
)

// Disk is a block device.
type Disk struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	// Type is "physical" or "virtual".
	Type            string   `json:"type"`
	Path            string   `json:"path"`
	IDPath          string   `json:"id_path"`
	Model           string   `json:"model"`
	Serial          string   `json:"serial"`
	FirmwareVersion string   `json:"firmware_version"`
	Tags            []string `json:"tags"`
	NUMANode        int      `json:"numa_node"`
	SizeBytes       int64    `json:"size"`
	UsedBytes       int64    `json:"used_size"`
	AvailableBytes  int64    `json:"available_size"`
	BlockSizeBytes  int      `json:"block_size"`
	UsedFor         string   `json:"used_for"`
	// StoragePool is the VM host's pool that holds a VM's disk.
	StoragePool string `json:"storage_pool"`
	// PartitionTable is "GPT", "MBR" or empty.
	PartitionTable string      `json:"partition_table_type"`
	Partitions     []Partition `json:"partitions"`
	// Filesystem is nil unless the whole disk is formatted.
	Filesystem *Filesystem `json:"filesystem"`
}

func (d Disk) holdsRoot() bool {
	isRoot := func(f *Filesystem) bool { return f != nil && f.MountPoint == "/" }
	return isRoot(d.Filesystem) || slices.ContainsFunc(d.Partitions, func(p Partition) bool { return isRoot(p.Filesystem) })
}

// Partition is a part of a disk.
type Partition struct {
	ID        int      `json:"id"`
	UUID      string   `json:"uuid"`
	Path      string   `json:"path"`
	SizeBytes int64    `json:"size"`
	Bootable  bool     `json:"bootable"`
	Tags      []string `json:"tags"`
	UsedFor   string   `json:"used_for"`
	// Filesystem is nil if the partition is not formatted.
	Filesystem *Filesystem `json:"filesystem"`
}

// Filesystem is how a disk or a partition is formatted and mounted.
type Filesystem struct {
	Type         string `json:"fstype"`
	Label        string `json:"label"`
	UUID         string `json:"uuid"`
	MountPoint   string `json:"mount_point"`
	MountOptions string `json:"mount_options"`
}

// StorageLayout is one of MAAS's ways to partition a machine.
type StorageLayout string

// The storage layouts.
const (
	LayoutFlat   StorageLayout = "flat"
	LayoutLVM    StorageLayout = "lvm"
	LayoutBcache StorageLayout = "bcache"
	LayoutVMFS6  StorageLayout = "vmfs6"
	LayoutVMFS7  StorageLayout = "vmfs7"
	// LayoutCustom applies what a commissioning script of the site prescribed.
	LayoutCustom StorageLayout = "custom"
	// LayoutBlank removes all storage configuration.
	LayoutBlank StorageLayout = "blank"
)

// StorageSpec describes a layout. Zero values leave the choice to MAAS.
type StorageSpec struct {
	Layout StorageLayout
	// RootDiskID is the [Disk] to install on. The default is the boot disk.
	RootDiskID    int
	BootSizeBytes int64
	RootSizeBytes int64

	// These apply to LayoutLVM only.
	VolumeGroup            string
	LogicalVolume          string
	LogicalVolumeSizeBytes int64

	// These apply to LayoutBcache only. CacheMode is "writeback", "writethrough" or "writearound".
	CacheDiskID    int
	CacheMode      string
	CacheSizeBytes int64
}

// Validate reports all that is wrong with the spec, without I/O.
func (s StorageSpec) Validate() error {
	var problems input.Problems
	if s.Layout == "" {
		problems.Addf("Layout", "is empty; choose one such as LayoutFlat or LayoutLVM")
	}
	checkChoice(&problems, "Layout", s.Layout, LayoutFlat, LayoutLVM, LayoutBcache, LayoutVMFS6, LayoutVMFS7, LayoutCustom, LayoutBlank)
	checkChoice(&problems, "CacheMode", s.CacheMode, "writeback", "writethrough", "writearound")
	sizes := []int64{s.BootSizeBytes, s.RootSizeBytes, s.LogicalVolumeSizeBytes, s.CacheSizeBytes}
	if slices.ContainsFunc(sizes, func(size int64) bool { return size != 0 && size < 4<<20 }) {
		problems.Addf("", "sizes are in bytes and at least 4 MiB; leave one at zero for the default")
	}
	if s.Layout != LayoutLVM && (s.VolumeGroup != "" || s.LogicalVolume != "" || s.LogicalVolumeSizeBytes != 0) {
		problems.Addf("Layout", "must be LayoutLVM, or MAAS would ignore the volume settings")
	}
	if s.Layout != LayoutBcache && (s.CacheDiskID != 0 || s.CacheMode != "" || s.CacheSizeBytes != 0) {
		problems.Addf("Layout", "must be LayoutBcache, or MAAS would ignore the cache settings")
	}
	return problems.Err(system, "check storage layout")
}

// SetStorageLayout replaces a machine's storage configuration, which takes
// effect at its next deployment. It needs an admin key and a Ready machine:
// MAAS refuses it once the machine is Allocated. See [AllocateOptions.Storage].
func (s *MachineService) SetStorageLayout(ctx context.Context, systemID string, spec StorageSpec) (Machine, error) {
	if err := spec.Validate(); err != nil {
		return Machine{}, err
	}
	p := params{}.text("storage_layout", string(spec.Layout)).number("root_device", spec.RootDiskID).
		text("vg_name", spec.VolumeGroup).text("lv_name", spec.LogicalVolume).
		number("cache_device", spec.CacheDiskID).text("cache_mode", spec.CacheMode)
	for name, size := range map[string]int64{
		"boot_size": spec.BootSizeBytes, "root_size": spec.RootSizeBytes,
		"lv_size": spec.LogicalVolumeSizeBytes, "cache_size": spec.CacheSizeBytes,
	} {
		if size != 0 {
			p.text(name, strconv.FormatInt(size, 10))
		}
	}
	return s.record(ctx, action("set the storage layout of", systemID, "set_storage_layout").with(p).repeatable())
}
