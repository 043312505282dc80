package incus_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
)

func Example() {
	server := incustest.NewServer(incustest.Config{InMemory: true})
	defer server.Close()
	server.AddBridge("br0", map[string]string{"ipv4.address": "10.10.0.1/24"})
	client, err := incus.New(server.ClientConfig()) // or incus.ConfigFromEnv
	if err != nil {
		log.Print(err)
		return
	}

	ctx := context.Background()
	instance, err := client.WithMember("m2").Instances.Create(ctx, incus.InstanceSpec{
		Name:     "web1",
		Image:    incus.ImageSource{Alias: "busybox"},
		Devices:  map[string]incus.Device{"eth0": {"type": "nic", "network": "br0"}},
		UserData: rackwright.NewSecret("#cloud-config\npackages: [nginx]\n"),
		Start:    true,
	}, incus.WaitOptions{})
	if err != nil {
		log.Print(err)
		return
	}
	addresses, err := client.Instances.WaitAddresses(ctx, instance.Name, incus.WaitOptions{})
	fmt.Println(instance.Name, instance.Member, addresses, err)
	// Output: web1 m2 [10.10.0.2] <nil>
}

func ExampleRedeemTrustToken() {
	server := incustest.NewServer(incustest.Config{})
	defer server.Close()
	admin, err := incus.New(server.ClientConfig())
	if err != nil {
		log.Print(err)
		return
	}
	ctx := context.Background()
	issued, err := admin.Certificates.CreateToken(ctx, incus.TrustTokenSpec{Name: "ci"})
	if err != nil {
		log.Print(err)
		return
	}

	// The token says where the server is and which certificate it has.
	config, err := incus.RedeemTrustToken(ctx, issued.Token, incus.Config{})
	fmt.Println(config.URL == server.URL, config.ClientKey, err)
	// Output: true [redacted] <nil>
}
