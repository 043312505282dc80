package maas

import (
	"cmp"
	"strconv"

	"github.com/rackwright/rackwright"
)

// PowerType names a power driver. MAAS has more than those listed here.
type PowerType string

// The power types that have their own [Power] struct.
const (
	PowerTypeManual  PowerType = "manual"
	PowerTypeIPMI    PowerType = "ipmi"
	PowerTypeRedfish PowerType = "redfish"
	PowerTypeVMware  PowerType = "vmware"
	PowerTypeVirsh   PowerType = "virsh"
	PowerTypeLXD     PowerType = "lxd"
	PowerTypeProxmox PowerType = "proxmox"
	PowerTypeAMT     PowerType = "amt"
)

// Power says how MAAS switches a machine on and off. It is one of the structs
// of this package whose names end in Power.
type Power interface {
	settings() powerSettings
}

type (
	powerValues  = map[string]string
	powerSecrets = map[string]rackwright.Secret
)

type powerSettings struct {
	GenericPower
	// missing names the required fields that are empty. MAAS's own error does not.
	missing []string
}

func newPowerSettings(driver PowerType, values powerValues, secrets powerSecrets) powerSettings {
	return powerSettings{GenericPower: GenericPower{driver, values, secrets}}
}

func (s powerSettings) require(field, value string) powerSettings {
	if value == "" {
		s.missing = append(s.missing, field)
	}
	return s
}

// GenericPower gives any driver its parameters under MAAS's own names, such as
// "power_address".
type GenericPower struct {
	Type       PowerType
	Parameters map[string]string
	Secrets    map[string]rackwright.Secret
}

func (p GenericPower) settings() powerSettings { return powerSettings{GenericPower: p} }

// ManualPower means that a person switches the machine on and off.
type ManualPower struct{}

func (ManualPower) settings() powerSettings { return newPowerSettings(PowerTypeManual, nil, nil) }

// IPMIPower reaches a BMC over IPMI. Address is required.
type IPMIPower struct {
	Address  string
	User     string
	Password rackwright.Secret
	// Driver is "LAN_2_0", the default, or "LAN".
	Driver string
	// BootType is "auto", the default, "legacy" or "efi".
	BootType string
	// CipherSuite is an IPMI cipher suite id, such as "17".
	CipherSuite string
	// PrivilegeLevel is "USER", "OPERATOR", the default, or "ADMIN".
	PrivilegeLevel string
	// BMCKey is the K_g key.
	BMCKey rackwright.Secret
}

func (p IPMIPower) settings() powerSettings {
	return newPowerSettings(PowerTypeIPMI, powerValues{
		"power_address": p.Address, "power_user": p.User, "power_driver": p.Driver,
		"power_boot_type": p.BootType, "cipher_suite_id": p.CipherSuite, "privilege_level": p.PrivilegeLevel,
	}, powerSecrets{"power_pass": p.Password, "k_g": p.BMCKey}).require("Address", p.Address)
}

// RedfishPower reaches a BMC over Redfish. Only NodeID is optional.
type RedfishPower struct {
	Address  string
	User     string
	Password rackwright.Secret
	NodeID   string
}

func (p RedfishPower) settings() powerSettings {
	return newPowerSettings(PowerTypeRedfish,
		powerValues{"power_address": p.Address, "power_user": p.User, "node_id": p.NodeID}, powerSecrets{"power_pass": p.Password},
	).require("Address", p.Address).require("User", p.User).require("Password", p.Password.String())
}

// VMwarePower reaches a VM through vSphere. Address, User, Password and one of
// VMName and UUID are required.
type VMwarePower struct {
	Address  string
	User     string
	Password rackwright.Secret
	VMName   string
	UUID     string
	Port     int
	// Protocol is like "https", or "https+unverified" for an untrusted certificate.
	Protocol string
}

func (p VMwarePower) settings() powerSettings {
	values := powerValues{"power_address": p.Address, "power_user": p.User, "power_vm_name": p.VMName, "power_uuid": p.UUID, "power_protocol": p.Protocol}
	if p.Port != 0 {
		values["power_port"] = strconv.Itoa(p.Port)
	}
	return newPowerSettings(PowerTypeVMware, values, powerSecrets{"power_pass": p.Password}).
		require("Address", p.Address).require("User", p.User).require("Password", p.Password.String()).require("VMName", cmp.Or(p.VMName, p.UUID))
}

// VirshPower reaches a VM through libvirt. Only Password is optional.
type VirshPower struct {
	// Address is like "qemu+ssh://user@host/system".
	Address  string
	VMName   string
	Password rackwright.Secret
}

func (p VirshPower) settings() powerSettings {
	return newPowerSettings(PowerTypeVirsh,
		powerValues{"power_address": p.Address, "power_id": p.VMName}, powerSecrets{"power_pass": p.Password},
	).require("Address", p.Address).require("VMName", p.VMName)
}

// LXDPower reaches a VM through LXD. Address and VMName are required.
type LXDPower struct {
	Address  string
	VMName   string
	Project  string
	Password rackwright.Secret
	// Certificate and Key are PEM text. MAAS makes a pair if both are empty.
	Certificate string
	Key         rackwright.Secret
}

func (p LXDPower) settings() powerSettings {
	return newPowerSettings(PowerTypeLXD,
		powerValues{"power_address": p.Address, "instance_name": p.VMName, "project": p.Project, "certificate": p.Certificate},
		powerSecrets{"password": p.Password, "key": p.Key},
	).require("Address", p.Address).require("VMName", p.VMName)
}

// ProxmoxPower reaches a VM through Proxmox, with a password or a token.
// Address, User and VMName are required.
type ProxmoxPower struct {
	Address     string
	User        string
	VMName      string
	Password    rackwright.Secret
	TokenName   string
	TokenSecret rackwright.Secret
	// InsecureSkipVerify makes MAAS accept any certificate from Proxmox.
	InsecureSkipVerify bool
}

func (p ProxmoxPower) settings() powerSettings {
	values := powerValues{"power_address": p.Address, "power_user": p.User, "power_vm_name": p.VMName, "power_token_name": p.TokenName, "power_verify_ssl": "y"}
	if p.InsecureSkipVerify {
		values["power_verify_ssl"] = "n"
	}
	return newPowerSettings(PowerTypeProxmox, values, powerSecrets{"power_pass": p.Password, "power_token_secret": p.TokenSecret}).
		require("Address", p.Address).require("User", p.User).require("VMName", p.VMName)
}

// AMTPower reaches a machine through Intel AMT. Address is required.
type AMTPower struct {
	Address  string
	Password rackwright.Secret
}

func (p AMTPower) settings() powerSettings {
	return newPowerSettings(PowerTypeAMT, powerValues{"power_address": p.Address}, powerSecrets{"power_pass": p.Password}).require("Address", p.Address)
}
