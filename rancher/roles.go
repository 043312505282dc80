package rancher

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/rackwright/rackwright/internal/input"
)

// Roles is a set of node roles. Combine them with |.
type Roles uint8

// The roles of a node. Rancher installs nothing on any node until the cluster
// has each of them on some node.
const (
	Etcd Roles = 1 << iota
	ControlPlane
	Worker

	AllRoles = Etcd | ControlPlane | Worker
)

// roleNames are the installer's flags, in the order of the bits.
var roleNames = [...]string{"etcd", "controlplane", "worker"}

// ParseRoles reads a list such as "etcd,controlplane" or "all". Commas, plus
// signs or spaces separate the names; letter case and hyphens do not matter.
func ParseRoles(text string) (Roles, error) {
	var roles Roles
	isSeparator := func(r rune) bool { return r == ',' || r == '+' || unicode.IsSpace(r) }
	spelling := strings.NewReplacer("control plane", "controlplane", "-", "", "_", "")
	for word := range strings.FieldsFuncSeq(spelling.Replace(strings.ToLower(input.Value(text))), isSeparator) {
		switch input.Value(word) {
		case "etcd":
			roles |= Etcd
		case "controlplane":
			roles |= ControlPlane
		case "worker":
			roles |= Worker
		case "all", "allroles":
			roles |= AllRoles
		default:
			return 0, invalid("parse roles", "%q is not etcd, controlplane, worker or all%s", word, input.DidYouMean(word, roleNames[:]))
		}
	}
	return roles, roles.Validate()
}

// Has reports whether the set holds every one of the given roles.
func (r Roles) Has(roles Roles) bool { return r&roles == roles }

// Validate refuses the empty set and unknown bits.
func (r Roles) Validate() error {
	if r == 0 || r&^AllRoles != 0 {
		return invalid("check roles", "a node needs one or more of the roles etcd, controlplane and worker")
	}
	return nil
}

// String gives the form that [ParseRoles] reads, such as "etcd,controlplane".
// It is empty for the empty set.
func (r Roles) String() string {
	names := r.names()
	if unknown := r &^ AllRoles; unknown != 0 {
		names = append(names, fmt.Sprintf("%#x", uint8(unknown)))
	}
	return strings.Join(names, ",")
}

func (r Roles) names() []string {
	var names []string
	for i, name := range roleNames {
		if r.Has(1 << i) {
			names = append(names, name)
		}
	}
	return names
}

// MarshalText returns the same text as String.
func (r Roles) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is [ParseRoles], except that empty text gives the empty set.
func (r *Roles) UnmarshalText(text []byte) (err error) {
	if *r = 0; len(text) > 0 {
		*r, err = ParseRoles(string(text))
	}
	return err
}
