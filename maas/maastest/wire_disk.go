package maastest

import "fmt"

type wireDisk struct {
	ID              int             `json:"id"`
	SystemID        string          `json:"system_id"`
	Name            string          `json:"name"`
	Type            string          `json:"type"`
	Path            string          `json:"path"`
	Model           string          `json:"model"`
	Serial          string          `json:"serial"`
	Size            int64           `json:"size"`
	Used            int64           `json:"used_size"`
	Available       int64           `json:"available_size"`
	BlockSize       int             `json:"block_size"`
	NUMANode        int             `json:"numa_node"`
	UsedFor         string          `json:"used_for"`
	Tags            empty           `json:"tags"`
	Table           *string         `json:"partition_table_type"`
	Partitions      []wirePartition `json:"partitions"`
	Filesystem      *wireFilesystem `json:"filesystem"`
	StoragePool     *string         `json:"storage_pool"`
	IDPath          null            `json:"id_path"`
	UUID            null            `json:"uuid"`
	FirmwareVersion null            `json:"firmware_version"`
	URI             string          `json:"resource_uri"`
}

type wirePartition struct {
	ID         int             `json:"id"`
	SystemID   string          `json:"system_id"`
	DeviceID   int             `json:"device_id"`
	UUID       string          `json:"uuid"`
	Type       string          `json:"type"`
	Path       string          `json:"path"`
	Size       int64           `json:"size"`
	Bootable   bool            `json:"bootable"`
	Tags       empty           `json:"tags"`
	UsedFor    string          `json:"used_for"`
	Filesystem *wireFilesystem `json:"filesystem"`
	URI        string          `json:"resource_uri"`
}

type wireFilesystem struct {
	Type         string  `json:"fstype"`
	Label        string  `json:"label"`
	UUID         string  `json:"uuid"`
	MountPoint   *string `json:"mount_point"`
	MountOptions null    `json:"mount_options"`
}

func fakeUUID(serial int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012x", serial) }

// wireDisks shows LVM and blank layouts as such, and all others as flat.
func (m *machine) wireDisks() (physical, virtual []wireDisk) {
	physical, virtual = make([]wireDisk, len(m.disks)), []wireDisk{}
	for i, d := range m.disks {
		physical[i] = m.wireDisk(d.id, fmt.Sprintf("sd%c", 'a'+i%26), "physical", int64(d.sizeGB)*gigabyte)
	}
	if len(physical) == 0 || !m.commissioned || m.layout == "blank" {
		return physical, virtual
	}
	const efiBytes = 512 << 20
	root := &physical[0]
	filesystem := &wireFilesystem{Type: "ext4", Label: "root", UUID: fakeUUID(root.ID), MountPoint: orNull("/")}
	if m.layout == "lvm" {
		volume := m.wireDisk(1_000_000+root.ID, "vgroot-lvroot", "virtual", root.Size-efiBytes)
		volume.Filesystem, volume.UsedFor, volume.Used, volume.Available = filesystem, "ext4 formatted filesystem mounted at /", volume.Size, 0
		virtual, filesystem = append(virtual, volume), &wireFilesystem{Type: "lvm-pv", UUID: fakeUUID(volume.ID)}
	}
	root.addPartition(efiBytes, &wireFilesystem{Type: "fat32", Label: "efi", UUID: fakeUUID(2_000_000 + root.ID), MountPoint: orNull("/boot/efi")})
	root.addPartition(root.Available, filesystem)
	return physical, virtual
}

func (m *machine) wireDisk(id int, name, kind string, size int64) wireDisk {
	wire := wireDisk{
		ID: id, SystemID: m.id, Name: name, Type: kind, Path: "/dev/disk/by-dname/" + name, Model: "EXAMPLE SSD", Serial: fmt.Sprint("S", id),
		Size: size, Available: size, BlockSize: 512, UsedFor: "Unused", Partitions: []wirePartition{}, URI: uri("nodes/%s/blockdevices/%d/", m.id, id),
	}
	if m.host != nil {
		wire.StoragePool = orNull("default")
	}
	return wire
}

func (d *wireDisk) addPartition(size int64, filesystem *wireFilesystem) {
	position := len(d.Partitions) + 1
	id := 2*d.ID + position
	d.Partitions = append(d.Partitions, wirePartition{
		ID: id, SystemID: d.SystemID, DeviceID: d.ID, UUID: fakeUUID(3_000_000 + id), Type: "partition",
		Path: fmt.Sprintf("%s-part%d", d.Path, position), Size: size, Bootable: position == 1,
		UsedFor: filesystem.Type + " formatted filesystem", Filesystem: filesystem, URI: fmt.Sprintf("%spartition/%d", d.URI, id),
	})
	d.Table, d.UsedFor = orNull("GPT"), fmt.Sprintf("GPT partitioned with %d partitions", position)
	d.Used, d.Available = d.Used+size, d.Available-size
}
