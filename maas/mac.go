package maas

import (
	"encoding/hex"
	"net"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// ParseMAC returns a MAC address in lower case with colons, the only form that
// MAAS matches. It reads any letter case, with colons, hyphens, dots, spaces or
// nothing between the digits. All calls of this package that take a MAC use it.
func ParseMAC(text string) (string, error) {
	groups := strings.FieldsFunc(input.Value(text), func(r rune) bool { return strings.ContainsRune(":-. ", r) })
	for i, group := range groups {
		if len(groups) == 6 && len(group) == 1 { // BSD tools drop leading zeros
			groups[i] = "0" + group
		}
	}
	address, err := hex.DecodeString(strings.Join(groups, ""))
	even := err == nil && len(address) == 6
	for _, group := range groups {
		even = even && len(group) == len(groups[0]) && len(group)%2 == 0
	}
	if !even {
		return "", invalid("parse MAC address", `%q is not a MAC address; write one like "52:54:00:ab:cd:03"`, text)
	}
	return net.HardwareAddr(address).String(), nil
}

func (p params) macs(name string, problems *input.Problems, field string, macs ...string) params {
	for _, text := range macs {
		mac, err := ParseMAC(text)
		problems.Add(field, err)
		p.text(name, mac)
	}
	return p
}
