package maastest

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// null and empty are fields that the fake always sends as null and as [].
type (
	null  *struct{}
	empty [0]struct{}
)

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

type wireMachine struct {
	SystemID        string            `json:"system_id"`
	Hostname        string            `json:"hostname"`
	FQDN            string            `json:"fqdn"`
	Description     string            `json:"description"`
	Status          int               `json:"status"`
	StatusName      string            `json:"status_name"`
	StatusMessage   *string           `json:"status_message"`
	StatusAction    string            `json:"status_action"`
	Owner           *string           `json:"owner"`
	OwnerData       map[string]string `json:"owner_data"`
	Annotations     map[string]string `json:"workload_annotations"`
	Locked          bool              `json:"locked"`
	Tags            []string          `json:"tag_names"`
	Zone            wireGroup         `json:"zone"`
	Pool            wireGroup         `json:"pool"`
	Domain          wireDomain        `json:"domain"`
	NodeType        int               `json:"node_type"`
	NodeTypeName    string            `json:"node_type_name"`
	PowerType       string            `json:"power_type"`
	PowerState      string            `json:"power_state"`
	Architecture    string            `json:"architecture"`
	Cores           int               `json:"cpu_count"`
	CPUSpeed        int               `json:"cpu_speed"`
	Memory          int               `json:"memory"`
	Storage         float64           `json:"storage"`
	Hardware        map[string]string `json:"hardware_info"`
	HardwareUUID    string            `json:"hardware_uuid"`
	BootMethod      string            `json:"bios_boot_method"`
	NUMANodes       []wireNUMANode    `json:"numanode_set"`
	OS              string            `json:"osystem"`
	Series          string            `json:"distro_series"`
	Kernel          *string           `json:"hwe_kernel"`
	MinKernel       string            `json:"min_hwe_kernel"`
	Ephemeral       bool              `json:"ephemeral_deploy"`
	Netboot         bool              `json:"netboot"`
	Addresses       []netip.Addr      `json:"ip_addresses"`
	Interfaces      []wireNIC         `json:"interface_set"`
	BootInterface   *wireNIC          `json:"boot_interface"`
	Gateways        wireGateways      `json:"default_gateways"`
	Disks           []wireDisk        `json:"blockdevice_set"`
	PhysicalDisks   []wireDisk        `json:"physicalblockdevice_set"`
	VirtualDisks    []wireDisk        `json:"virtualblockdevice_set"`
	BootDisk        *wireDisk         `json:"boot_disk"`
	Commissioning   int               `json:"commissioning_status"`
	CommissioningAs string            `json:"commissioning_status_name"`
	URI             string            `json:"resource_uri"`
	*wireVM
	wireUnmodelled
}

// wireVM is absent from a MAAS that has dropped VM hosts.
type wireVM struct {
	Host *wireHostRef `json:"pod"`
	ID   *int         `json:"virtualmachine_id"`
}

type wireHostRef struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	URI  string `json:"resource_uri"`
}

type wireDomain struct {
	ID            int    `json:"id"`
	Name          string `json:"name"`
	Authoritative bool   `json:"authoritative"`
	Default       bool   `json:"is_default"`
	TTL           null   `json:"ttl"`
	Records       int    `json:"resource_record_count"`
	URI           string `json:"resource_uri"`
}

type wireNUMANode struct {
	Index     int   `json:"index"`
	Memory    int   `json:"memory"`
	Cores     []int `json:"cores"`
	HugePages empty `json:"hugepages_set"`
}

type wireGateways struct {
	IPv4 wireGateway `json:"ipv4"`
	IPv6 wireGateway `json:"ipv6"`
}

type wireGateway struct {
	Address *netip.Addr `json:"gateway_ip"`
	LinkID  null        `json:"link_id"`
}

// wireUnmodelled holds the fields that never change here.
type wireUnmodelled struct {
	AddressTTL          null   `json:"address_ttl"`
	Bcaches             empty  `json:"bcaches"`
	CacheSets           empty  `json:"cache_sets"`
	RAIDs               empty  `json:"raids"`
	VolumeGroups        empty  `json:"volume_groups"`
	SpecialFilesystems  empty  `json:"special_filesystems"`
	SwapSize            null   `json:"swap_size"`
	Parent              null   `json:"parent"`
	DisableIPv4         bool   `json:"disable_ipv4"`
	HardwareSync        bool   `json:"enable_hw_sync"`
	LastSync            null   `json:"last_sync"`
	NextSync            null   `json:"next_sync"`
	SyncInterval        null   `json:"sync_interval"`
	CommissioningResult null   `json:"current_commissioning_result_id"`
	InstallationResult  null   `json:"current_installation_result_id"`
	TestingResult       null   `json:"current_testing_result_id"`
	Testing             int    `json:"testing_status"`
	TestingAs           string `json:"testing_status_name"`
	CPUTest             int    `json:"cpu_test_status"`
	CPUTestAs           string `json:"cpu_test_status_name"`
	MemoryTest          int    `json:"memory_test_status"`
	MemoryTestAs        string `json:"memory_test_status_name"`
	NetworkTest         int    `json:"network_test_status"`
	NetworkTestAs       string `json:"network_test_status_name"`
	InterfaceTest       int    `json:"interface_test_status"`
	InterfaceTestAs     string `json:"interface_test_status_name"`
	StorageTest         int    `json:"storage_test_status"`
	StorageTestAs       string `json:"storage_test_status_name"`
	OtherTest           int    `json:"other_test_status"`
	OtherTestAs         string `json:"other_test_status_name"`
}

const unknown = "Unknown"

var untested = wireUnmodelled{
	Testing: -1, CPUTest: -1, MemoryTest: -1, NetworkTest: -1, InterfaceTest: -1, StorageTest: -1, OtherTest: -1,
	TestingAs: unknown, CPUTestAs: unknown, MemoryTestAs: unknown, NetworkTestAs: unknown,
	InterfaceTestAs: unknown, StorageTestAs: unknown, OtherTestAs: unknown,
}

var unknownHardware = func() map[string]string {
	hardware := map[string]string{}
	for name := range strings.FieldsSeq(`system_vendor system_product system_family system_version system_sku system_serial
		cpu_model mainboard_vendor mainboard_product mainboard_serial mainboard_version mainboard_firmware_vendor
		mainboard_firmware_date mainboard_firmware_version chassis_vendor chassis_type chassis_serial chassis_version`) {
		hardware[name] = unknown
	}
	return hardware
}()

// record returns a machine as the API shows it, and counts it as returned.
func (r *region) record(m *machine) wireMachine {
	r.recordsReturned++
	annotations := maps.Clone(m.annotations)
	wire := wireMachine{
		SystemID: m.id, Hostname: m.hostname, FQDN: m.hostname + "." + domain, Description: m.description,
		Status: int(m.status), StatusName: m.status.String(), StatusMessage: orNull(m.statusMessage()),
		Owner: orNull(m.owner), OwnerData: annotations, Annotations: annotations, Locked: m.locked, Tags: slices.Clone(m.tags),
		Zone: r.wireZone(m.zone), Pool: r.wirePool(m.pool), NodeTypeName: "Machine",
		Domain:    wireDomain{Name: domain, Authoritative: true, Default: true, URI: uri("domains/0/")},
		PowerType: m.powerType, PowerState: m.powerState(), Architecture: m.architecture, Cores: m.cores, CPUSpeed: 2400, Memory: m.memoryMiB,
		Hardware: unknownHardware, HardwareUUID: fakeUUID(m.serial), BootMethod: "uefi", NUMANodes: m.wireNUMANodes(),
		Series: m.series, Kernel: orNull(m.kernel), MinKernel: m.minKernel, Ephemeral: m.ephemeral, Netboot: statusLabel(m.status) != "deployed",
		Commissioning: -1, CommissioningAs: unknown, URI: uri("machines/%s/", m.id), wireUnmodelled: untested,
	}
	if m.series != "" {
		wire.OS = "ubuntu"
	}
	if m.commissioned && !m.dynamic {
		wire.Commissioning, wire.CommissioningAs = 2, "Passed"
	}
	if !r.config.VMHostsRemoved {
		wire.wireVM = m.wireVM()
	}
	wire.addNetwork(m)
	wire.addStorage(m)
	return wire
}

func (m *machine) wireVM() *wireVM {
	if m.host == nil {
		return &wireVM{}
	}
	return &wireVM{&wireHostRef{m.host.id, m.host.Name, uri("pods/%d/", m.host.id)}, orNull(m.serial)}
}

func (m *machine) wireNUMANodes() []wireNUMANode {
	cores := make([]int, max(0, m.cores))
	for i := range cores {
		cores[i] = i
	}
	return []wireNUMANode{{Memory: m.memoryMiB, Cores: cores}}
}

func (w *wireMachine) addNetwork(m *machine) {
	if w.Addresses, w.Interfaces = m.addresses(), mapSlice(m.nics, m.wireNIC); len(w.Interfaces) > 0 {
		w.BootInterface = &w.Interfaces[0]
	}
	for _, l := range slices.Backward(m.links()) {
		if l.subnet != nil && l.subnet.gateway.Is4() {
			w.Gateways.IPv4.Address = orNull(l.subnet.gateway)
		} else if l.subnet != nil && l.subnet.gateway.Is6() {
			w.Gateways.IPv6.Address = orNull(l.subnet.gateway)
		}
	}
}

func (w *wireMachine) addStorage(m *machine) {
	w.PhysicalDisks, w.VirtualDisks = m.wireDisks()
	w.Disks = append(slices.Clone(w.PhysicalDisks), w.VirtualDisks...)
	for _, d := range m.disks {
		w.Storage += float64(d.sizeGB) * 1000
	}
	if len(w.Disks) > 0 {
		w.BootDisk = &w.Disks[0]
	}
}
