package openstack_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"
	"os"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

func ExampleDeployRancherServer() {
	config, err := openstack.ConfigFromRCFile("project-openrc.sh")
	if err != nil {
		log.Fatal(err)
	}
	cloud, err := openstack.New(config)
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	result, err := openstack.DeployRancherServer(ctx, cloud, openstack.RancherServer{
		Name:          "rancher",
		Server:        openstack.ServerSpec{Image: "ubuntu-24.04", Flavor: "m1.large", Networks: []string{"private"}},
		Install:       rancher.InstallSpec{Version: "2.13.1"},
		AdminPassword: rackwright.NewSecret(os.Getenv("RANCHER_ADMIN_PASSWORD")),
	}, workflow.Options{Progress: func(e workflow.Event) { log.Print(e) }})
	fmt.Println(result.URL, err)
}

func ExampleFirewall_Validate() {
	firewall := openstack.Firewall{Name: "edge", Groups: []openstack.SecurityGroup{
		{Name: "web", Rules: []openstack.Rule{{Ports: "80, 443", From: openstack.Anywhere()}}},
		{Name: "etcd", Rules: []openstack.Rule{{Ports: "2379-2380", From: []netip.Prefix{netip.MustParsePrefix("10.1.2.3/0")}}}},
	}}
	fmt.Println(firewall.Validate())
	// Output:
	// openstack: validate firewall: invalid input: Groups[1].Rules[0].From: 10.1.2.3/0 has host bits set; write 0.0.0.0/0 for the network or 10.1.2.3/32 for the one host
}

func ExampleClusterSecurityGroups() {
	groups, err := openstack.ClusterSecurityGroups("prod", openstack.ClusterGroupOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, group := range groups[1:] {
		for _, rule := range group.Rules {
			fmt.Println(group.Name, rule.Protocol, rule.Ports, "from", rule.FromGroups)
		}
	}
	// Output:
	// prod-servers tcp 6443 from [prod-nodes]
	// prod-servers tcp 9345 from [prod-nodes]
	// prod-etcd tcp 2379-2381 from [prod-servers]
}
