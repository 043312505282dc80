package maas_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

func Example() {
	server := maastest.NewServer(maastest.Config{})
	defer server.Close()
	server.AddMachine(maastest.MachineSpec{Hostname: "small"})
	server.AddMachine(maastest.MachineSpec{Hostname: "large", Cores: 32})

	ctx := context.Background()
	client, err := maas.New(server.ClientConfig()) // for a real MAAS: maas.ConfigFromEnv
	if err != nil {
		log.Panic(err)
	}
	machine, err := client.Machines.Allocate(ctx, maas.Selector{MinCores: 16}, maas.AllocateOptions{AgentName: "build-42"})
	if err != nil {
		log.Panic(err)
	}
	userData := rackwright.NewSecret("#cloud-config\npackages: [git]\n")
	if _, err := client.Machines.Deploy(ctx, machine.SystemID, maas.DeployOptions{Series: "noble", UserData: userData}); err != nil {
		log.Panic(err)
	}
	if machine, err = client.Machines.WaitDeployed(ctx, machine.SystemID, maas.WaitOptions{}); err != nil {
		log.Panic(err)
	}
	fmt.Println(machine.FQDN, machine.Status, machine.Addresses)
	// Output: large.maas Deployed [10.20.0.2]
}

func ExampleNew_mistypedURL() {
	_, err := maas.New(maas.Config{URL: "http//maas.example:5240/MAAS", APIKey: rackwright.NewSecret("a:b:c")})
	fmt.Println(errors.Is(err, rackwright.ErrInvalid))
	fmt.Println(err)
	// Output:
	// true
	// maas: configure client: invalid input: URL: "http//maas.example:5240/MAAS" does not start with http:// or https://; did you mean "http://maas.example:5240/MAAS"?
}

func ExampleMachineService_List() {
	server := maastest.NewServer(maastest.Config{})
	defer server.Close()
	server.AddMachine(maastest.MachineSpec{Hostname: "gpu1", Tags: []string{"gpu"}})
	server.AddMachine(maastest.MachineSpec{Hostname: "web1"})
	client, err := maas.New(server.ClientConfig())
	if err != nil {
		log.Panic(err)
	}

	for machine, err := range client.Machines.List(context.Background(), maas.MachineFilter{Tags: []string{"gpu"}}) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(machine.Hostname, machine.Status)
	}
	// Output: gpu1 Ready
}

func ExampleVMHostService_Compose() {
	server := maastest.NewServer(maastest.Config{})
	defer server.Close()
	server.AddVMHost(maastest.VMHostSpec{Name: "lxd1"})
	client, err := maas.New(server.ClientConfig())
	if err != nil {
		log.Panic(err)
	}

	ctx := context.Background()
	host, err := client.VMHosts.Get(ctx, "lxd1")
	if err != nil {
		log.Panic(err)
	}
	systemID, err := client.VMHosts.Compose(ctx, host.ID, maas.VMSpec{Hostname: "db1", Cores: 4, MemoryMiB: 16384, Disks: []maas.VMDisk{{SizeGB: 40}}})
	if err != nil {
		log.Panic(err)
	}
	vm, err := client.Machines.WaitReady(ctx, systemID, maas.WaitOptions{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(vm.Hostname, vm.Status, vm.Cores, vm.VMHost.Name)
	// Output: db1 Ready 4 lxd1
}

func ExampleSelector_Compare() {
	selector := maas.Selector{MinCores: 8, Tags: []string{"nvme"}}
	for _, mismatch := range selector.Compare(maas.Machine{Cores: 4}) {
		fmt.Println(mismatch)
	}
	// Output:
	// Tags: want nvme, got none
	// MinCores: want 8, got 4
}
