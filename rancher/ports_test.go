package rancher_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

func ExampleRequiredPorts() {
	ports, err := rancher.RequiredPorts(rancher.AllRoles, rancher.PortOptions{CNI: rancher.Cilium})
	if err != nil {
		fmt.Println(err)
	}
	for _, port := range ports {
		fmt.Println(port)
	}
	// Output:
	// tcp 6443 from nodes (Kubernetes API)
	// tcp 9345 from nodes (RKE2 supervisor)
	// tcp 2379-2381 from servers (etcd clients, peers and metrics)
	// tcp 10250 from nodes (kubelet)
	// udp 8472 from nodes (Cilium VXLAN)
	// tcp 4240 from nodes (Cilium health checks)
	// icmp from nodes (Cilium health checks)
	// tcp 80 from clients (HTTP ingress)
	// tcp 443 from clients (HTTPS ingress)
	// tcp 30000-32767 from clients (NodePort services)
}

func ExampleServerPorts() {
	for _, port := range rancher.ServerPorts() {
		fmt.Println(port.Protocol, port.First, port.From)
	}
	// Output:
	// tcp 80 clients
	// tcp 443 clients
}

func TestRequiredPorts(t *testing.T) {
	type options = rancher.PortOptions
	for _, c := range []struct {
		roles          rancher.Roles
		options        options
		nodes, servers string
	}{
		{rancher.Worker, options{}, "tcp 10250,udp 4789,tcp 5473,tcp 9098-9099", ""},
		{rancher.Worker, options{BGP: true}, "tcp 10250,udp 4789,tcp 5473,tcp 9098-9099,tcp 179", ""},
		{rancher.Worker, options{CNI: rancher.Canal, WireGuard: true}, "tcp 10250,udp 8472,tcp 9099,udp 51820-51821", ""},
		{rancher.Worker, options{CNI: rancher.Cilium, WireGuard: true}, "tcp 10250,udp 8472,tcp 4240,icmp,udp 51871", ""},
		{rancher.Worker, options{CNI: rancher.Flannel}, "tcp 10250,udp 4789", ""},
		{rancher.ControlPlane, options{CNI: rancher.NoCNI}, "tcp 6443,tcp 9345,tcp 10250", ""},
		{rancher.Etcd, options{CNI: rancher.NoCNI}, "tcp 6443,tcp 9345,tcp 10250", "tcp 2379-2381"},
		{rancher.Worker, options{Distribution: rancher.K3s, WireGuard: true}, "tcp 10250,udp 8472,udp 51820-51821", ""},
		{rancher.Worker, options{Distribution: rancher.K3s, EmbeddedRegistry: true}, "tcp 6443,tcp 5001,tcp 10250,udp 8472", ""},
		{rancher.AllRoles, options{Distribution: rancher.K3s, EmbeddedRegistry: true}, "tcp 6443,tcp 5001,tcp 10250,udp 8472", "tcp 2379-2380"},
	} {
		ports, err := rancher.RequiredPorts(c.roles, c.options)
		if err != nil {
			t.Fatal(err)
		}
		bySource := map[rancher.PortSource][]string{}
		for _, port := range ports {
			numbers, _, _ := strings.Cut(port.String(), " from")
			bySource[port.From] = append(bySource[port.From], numbers)
		}
		for source, want := range map[rancher.PortSource]string{
			rancher.FromNodes: c.nodes, rancher.FromServers: c.servers, rancher.FromClients: "tcp 80,tcp 443,tcp 30000-32767",
		} {
			if got := strings.Join(bySource[source], ","); got != want {
				t.Errorf("%s with %+v, from %s: got %s, want %s", c.roles, c.options, source, got, want)
			}
		}
	}
}

func TestRequiredPortsReportsEveryProblem(t *testing.T) {
	_, err := rancher.RequiredPorts(0, rancher.PortOptions{Distribution: "rke", CNI: "calicko", BGP: true, EmbeddedRegistry: true})
	_, wireGuard := rancher.RequiredPorts(rancher.Worker, rancher.PortOptions{CNI: rancher.NoCNI, WireGuard: true})
	err = errors.Join(err, wireGuard)
	for _, want := range []string{"Roles: ", `did you mean "rke2"`, `did you mean "calico"`, "BGP: ", "EmbeddedRegistry: ", "WireGuard: "} {
		if !errors.Is(err, rackwright.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
