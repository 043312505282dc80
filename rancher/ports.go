package rancher

import (
	"fmt"

	"github.com/rackwright/rackwright/internal/input"
)

// Protocol is an IP protocol.
type Protocol string

// The protocols that a cluster uses.
const (
	TCP Protocol = "tcp"
	UDP Protocol = "udp"
	// ICMP stands for echo requests, and has no port numbers.
	ICMP Protocol = "icmp"
)

// PortSource says who must be able to reach a port.
type PortSource string

// The sources, narrowest first. Only FromClients may be opened beyond the cluster.
const (
	// FromServers is the cluster's nodes that have the etcd or control plane role.
	FromServers PortSource = "servers"
	// FromNodes is all the cluster's nodes.
	FromNodes PortSource = "nodes"
	// FromClients is the service's users, and all nodes too.
	FromClients PortSource = "clients"
)

// Port is a range of inbound ports that a firewall must allow.
type Port struct {
	Protocol Protocol
	// First and Last are inclusive: equal for one port, and zero for ICMP.
	First, Last int
	From        PortSource
	// Purpose is a few words, fit for a rule's description.
	Purpose string
}

// String gives a form such as "tcp 2379-2380 from servers (etcd)".
func (p Port) String() string {
	numbers := ""
	if p.Last > p.First {
		numbers = fmt.Sprintf(" %d-%d", p.First, p.Last)
	} else if p.First != 0 {
		numbers = fmt.Sprintf(" %d", p.First)
	}
	return fmt.Sprintf("%s%s from %s (%s)", p.Protocol, numbers, p.From, p.Purpose)
}

// PortOptions describes the cluster for [RequiredPorts].
type PortOptions struct {
	Distribution Distribution
	CNI          CNI
	// WireGuard adds the ports for the network plugin's encryption.
	WireGuard bool
	// BGP adds the port for Calico's BGP routing.
	BGP bool
	// EmbeddedRegistry adds the ports for K3s's registry mirror.
	EmbeddedRegistry bool
}

// Validate reports all that is wrong with the options.
func (o PortOptions) Validate() error {
	var problems input.Problems
	problems.Add("Distribution", o.Distribution.Validate())
	problems.Add("CNI", o.CNI.Validate())
	cni := o.CNI.orDefault(o.Distribution)
	if o.WireGuard && (cni == NoCNI || cni == Flannel && o.Distribution != K3s) {
		problems.Addf("WireGuard", "needs Calico, Canal, Cilium, or Flannel on K3s")
	}
	if o.BGP && cni != Calico {
		problems.Addf("BGP", "needs Calico")
	}
	if o.EmbeddedRegistry && o.Distribution != K3s {
		problems.Addf("EmbeddedRegistry", "needs K3s")
	}
	return problems.Err(system, "check port options")
}

// ServerPorts returns the inbound ports of a Rancher server on one host. Nodes
// dial Rancher; Rancher never dials a custom node.
func ServerPorts() []Port {
	return []Port{
		{TCP, 80, 80, FromClients, "redirect to HTTPS and Let's Encrypt challenges"},
		{TCP, 443, 443, FromClients, "Rancher UI, API and agents"},
	}
}

// RequiredPorts returns the inbound ports of a node with the given roles, each
// once and in a fixed order. SSH is not among them: Rancher does not use it.
func RequiredPorts(roles Roles, options PortOptions) ([]Port, error) {
	var problems input.Problems
	problems.Add("Roles", roles.Validate())
	problems.Add("", options.Validate())
	if err := problems.Err(system, "list required ports"); err != nil {
		return nil, err
	}
	ports := append(options.rolePorts(roles), Port{TCP, 10250, 10250, FromNodes, "kubelet"})
	ports = append(ports, options.networkPorts()...)
	return append(ports,
		Port{TCP, 80, 80, FromClients, "HTTP ingress"},
		Port{TCP, 443, 443, FromClients, "HTTPS ingress"},
		Port{TCP, 30000, 32767, FromClients, "NodePort services"},
	), nil
}

func (o PortOptions) rolePorts(roles Roles) []Port {
	var ports []Port
	server := roles&(Etcd|ControlPlane) != 0
	if server {
		ports = append(ports, Port{TCP, 6443, 6443, FromNodes, "Kubernetes API"})
	} else if o.EmbeddedRegistry {
		ports = append(ports, Port{TCP, 6443, 6443, FromNodes, "embedded registry"})
	}
	if o.EmbeddedRegistry {
		ports = append(ports, Port{TCP, 5001, 5001, FromNodes, "embedded registry discovery"})
	}
	if server && o.Distribution == K3s {
		return append(ports, Port{TCP, 2379, 2380, FromServers, "etcd clients and peers"})
	}
	if server {
		ports = append(ports, Port{TCP, 9345, 9345, FromNodes, "RKE2 supervisor"})
	}
	if roles.Has(Etcd) {
		ports = append(ports, Port{TCP, 2379, 2381, FromServers, "etcd clients, peers and metrics"})
	}
	return ports
}

func (o PortOptions) networkPorts() []Port {
	between := func(protocol Protocol, first, last int, purpose string) Port {
		return Port{protocol, first, last, FromNodes, purpose}
	}
	wireGuard := between(UDP, 51820, 51821, "WireGuard")
	var ports []Port
	switch cni := o.CNI.orDefault(o.Distribution); {
	case cni == Calico:
		ports = []Port{
			between(UDP, 4789, 4789, "Calico VXLAN"),
			between(TCP, 5473, 5473, "Calico Typha"),
			between(TCP, 9098, 9099, "Calico health checks"),
		}
	case cni == Canal:
		ports = []Port{between(UDP, 8472, 8472, "Canal VXLAN"), between(TCP, 9099, 9099, "Canal health checks")}
	case cni == Cilium:
		ports = []Port{
			between(UDP, 8472, 8472, "Cilium VXLAN"),
			between(TCP, 4240, 4240, "Cilium health checks"),
			between(ICMP, 0, 0, "Cilium health checks"),
		}
		wireGuard = between(UDP, 51871, 51871, "WireGuard")
	case cni == Flannel && o.Distribution == K3s:
		ports = []Port{between(UDP, 8472, 8472, "Flannel VXLAN")}
	case cni == Flannel:
		ports = []Port{between(UDP, 4789, 4789, "Flannel VXLAN")}
	}
	if o.BGP {
		ports = append(ports, between(TCP, 179, 179, "Calico BGP"))
	}
	if o.WireGuard {
		ports = append(ports, wireGuard)
	}
	return ports
}
