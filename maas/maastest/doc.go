// Package maastest is a fake MAAS region, for testing code that uses package maas.
//
// It keeps state, checks OAuth headers and permissions, and moves machines
// through their statuses as time passes. It also has the real server's traps:
// an allocation that matches nothing composes a VM, a MAC filter matches only
// in lower case, a long URL is refused, and a machine whose user data failed
// stays Deployed. It does not evaluate the XPath of a tag.
//
// A new server has the zone and pool "default", the subnet 10.20.0.0/16, Ubuntu
// images for amd64 and arm64, and no machines.
package maastest
