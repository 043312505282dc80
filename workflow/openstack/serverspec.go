package openstack

import (
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// ServerSpec describes a virtual machine. Everything in it is given by name or id.
type ServerSpec struct {
	// Image must run cloud-init.
	Image  string
	Flavor string
	// Networks gets one port each, and a floating IP goes on the first. It may be
	// empty if the project can use only one network.
	Networks []string
	// KeyPair is the user's SSH key pair to install. It opens no port.
	KeyPair string
	// AvailabilityZone is left to the scheduler if empty.
	AvailabilityZone string
	// SecurityGroups lists existing groups to join besides the workflow's own.
	// They are never changed or deleted.
	SecurityGroups []string
	// RootVolumeGiB boots from a new volume of this size, which is deleted with
	// the server. Zero boots from the flavor's disk.
	RootVolumeGiB int
	// ConfigDrive hands the user data over on a disk, for a cloud that has no
	// metadata service.
	ConfigDrive bool
}

// Validate reports every problem that can be seen without the cloud.
func (s ServerSpec) Validate() error {
	var problems input.Problems
	s = s.cleaned()
	if s.Image == "" {
		problems.Addf("Image", `is empty; "openstack image list" shows the names`)
	}
	if s.Flavor == "" {
		problems.Addf("Flavor", `is empty; "openstack flavor list" shows the names`)
	}
	for i, network := range s.Networks {
		if network == "" || slices.Contains(s.Networks[:i], network) {
			problems.Addf("Networks", "%q is empty or repeated", network)
		}
	}
	if slices.Contains(s.SecurityGroups, "") {
		problems.Addf("SecurityGroups", "holds an empty name")
	}
	if strings.HasPrefix(s.KeyPair, "ssh-") && strings.Contains(s.KeyPair, " AAAA") || strings.Contains(s.KeyPair, "-----BEGIN") {
		problems.Addf("KeyPair", `holds a key; give the name that "openstack keypair list" shows`)
	}
	if s.RootVolumeGiB < 0 {
		problems.Addf("RootVolumeGiB", "cannot be negative")
	}
	if hasControl(s.Image+s.Flavor+s.AvailabilityZone) || len([]rune(s.Image)) > 255 {
		problems.Addf("", "a name holds a control character or is longer than 255 characters")
	}
	return problems.Err(system, "validate server")
}

func (s ServerSpec) cleaned() ServerSpec {
	s.Networks, s.SecurityGroups = cleanAll(s.Networks), cleanAll(s.SecurityGroups)
	for _, field := range []*string{&s.Image, &s.Flavor, &s.KeyPair, &s.AvailabilityZone} {
		*field = input.Value(*field)
	}
	return s
}

func cleanAll(values []string) []string {
	var clean []string
	for _, value := range values {
		clean = append(clean, input.Value(value))
	}
	return clean
}
