package maas

import (
	"net/netip"
	"slices"
)

// Machine is MAAS's record of a physical or virtual machine. Its JSON names
// are MAAS's. The agent name is absent because MAAS never returns it: filter
// on it instead.
type Machine struct {
	SystemID    string `json:"system_id"`
	Hostname    string `json:"hostname"`
	FQDN        string `json:"fqdn"`
	Description string `json:"description"`

	Status Status `json:"status"`
	// StatusMessage is the latest event's text. It may date from an earlier owner.
	StatusMessage string `json:"status_message"`
	// ErrorDescription says why the machine failed or is broken. Not all releases send it.
	ErrorDescription string `json:"error_description"`
	// CommissioningStatus and TestingStatus are results such as "Passed".
	CommissioningStatus string `json:"commissioning_status_name"`
	TestingStatus       string `json:"testing_status_name"`

	// Owner is the user that the machine is allocated to, or empty.
	Owner       string            `json:"owner"`
	Locked      bool              `json:"locked"`
	Annotations map[string]string `json:"workload_annotations"`
	Tags        []string          `json:"tag_names"`
	Zone        Zone              `json:"zone"`
	Pool        Pool              `json:"pool"`
	Domain      Domain            `json:"domain"`
	// VMHost is nil unless the machine is a VM on a host that MAAS manages.
	VMHost *VMHostRef `json:"pod"`

	PowerType  PowerType  `json:"power_type"`
	PowerState PowerState `json:"power_state"`

	// Architecture is like "amd64/generic".
	Architecture string `json:"architecture"`
	Cores        int    `json:"cpu_count"`
	CPUSpeedMHz  int    `json:"cpu_speed"`
	MemoryMiB    int    `json:"memory"`
	// StorageMB is the size of all physical disks, in millions of bytes.
	StorageMB    float64    `json:"storage"`
	Hardware     Hardware   `json:"hardware_info"`
	HardwareUUID string     `json:"hardware_uuid"`
	NUMANodes    []NUMANode `json:"numanode_set"`
	// BootMethod is the firmware's, such as "uefi" or "pxe".
	BootMethod string `json:"bios_boot_method"`

	// OS, Series and Kernel say what is deployed, such as "ubuntu", "noble" and "ga-24.04".
	OS        string `json:"osystem"`
	Series    string `json:"distro_series"`
	Kernel    string `json:"hwe_kernel"`
	MinKernel string `json:"min_hwe_kernel"`
	// Ephemeral is true if the system runs from memory.
	Ephemeral bool `json:"ephemeral_deploy"`

	// Addresses lacks automatic addresses until deployment is under way.
	Addresses  []netip.Addr `json:"ip_addresses"`
	Interfaces []Interface  `json:"interface_set"`
	// BootInterface is nil if the machine has no interface.
	BootInterface *Interface `json:"boot_interface"`
	// Disks holds physical disks and virtual ones, such as logical volumes.
	Disks []Disk `json:"blockdevice_set"`
	// BootDisk is nil if none has been chosen.
	BootDisk *Disk `json:"boot_disk"`
}

// Interface returns the interface that has the given name or MAC address.
// Bonds, bridges and VLANs share a MAC with a physical interface, which wins.
func (m Machine) Interface(nameOrMAC string) (Interface, bool) {
	mac, _ := ParseMAC(nameOrMAC)
	for _, matches := range []func(Interface) bool{
		func(i Interface) bool { return i.Name == nameOrMAC },
		func(i Interface) bool { return mac != "" && i.MAC == mac && i.Type == InterfacePhysical },
		func(i Interface) bool { return mac != "" && i.MAC == mac },
	} {
		if i := slices.IndexFunc(m.Interfaces, matches); i >= 0 {
			return m.Interfaces[i], true
		}
	}
	return Interface{}, false
}

// rootDiskBytes is the size of the disk that holds "/". A logical volume counts
// as at least the boot disk, so that a new layout does not look like new hardware.
func (m Machine) rootDiskBytes() int64 {
	var bootBytes int64
	if m.BootDisk != nil {
		bootBytes = m.BootDisk.SizeBytes
	} else if len(m.Disks) > 0 {
		bootBytes = m.Disks[0].SizeBytes
	}
	switch i := slices.IndexFunc(m.Disks, Disk.holdsRoot); {
	case i < 0:
		return bootBytes
	case m.Disks[i].Type == "virtual":
		return max(bootBytes, m.Disks[i].SizeBytes)
	default:
		return m.Disks[i].SizeBytes
	}
}

// Domain is a DNS domain.
type Domain struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

// VMHostRef names the host of a VM.
type VMHostRef struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

// Hardware is what commissioning read from the firmware. MAAS writes "Unknown"
// where it read nothing.
type Hardware struct {
	SystemVendor     string `json:"system_vendor"`
	SystemProduct    string `json:"system_product"`
	SystemFamily     string `json:"system_family"`
	SystemVersion    string `json:"system_version"`
	SystemSKU        string `json:"system_sku"`
	SystemSerial     string `json:"system_serial"`
	CPUModel         string `json:"cpu_model"`
	MainboardVendor  string `json:"mainboard_vendor"`
	MainboardProduct string `json:"mainboard_product"`
	MainboardSerial  string `json:"mainboard_serial"`
	MainboardVersion string `json:"mainboard_version"`
	FirmwareVendor   string `json:"mainboard_firmware_vendor"`
	FirmwareDate     string `json:"mainboard_firmware_date"`
	FirmwareVersion  string `json:"mainboard_firmware_version"`
	ChassisVendor    string `json:"chassis_vendor"`
	ChassisType      string `json:"chassis_type"`
	ChassisSerial    string `json:"chassis_serial"`
	ChassisVersion   string `json:"chassis_version"`
}

// NUMANode is a group of cores with their own memory.
type NUMANode struct {
	Index     int         `json:"index"`
	MemoryMiB int         `json:"memory"`
	Cores     []int       `json:"cores"`
	HugePages []HugePages `json:"hugepages_set"`
}

// HugePages is the memory set aside for one page size.
type HugePages struct {
	PageSizeBytes int64 `json:"page_size"`
	TotalBytes    int64 `json:"total"`
}
