// Command maas-inventory lists the machines of a MAAS, as a table or as one
// JSON record a line. It reads MAAS_API_URL and MAAS_API_KEY.
//
//	go run ./examples/maas-inventory -demo
//	go run ./examples/maas-inventory -mac 52-54-00-AB-CD-03 -json
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"text/tabwriter"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "maas-inventory:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	var filter maas.MachineFilter
	flags := flag.NewFlagSet("maas-inventory", flag.ContinueOnError)
	flags.SetOutput(stderr)
	demo := flags.Bool("demo", false, "use a fake MAAS")
	asJSON := flags.Bool("json", false, "print each machine's record as one line of JSON")
	flags.Func("hostname", "list only the machine with this `name` or FQDN", func(name string) error {
		hostname, domain, _ := strings.Cut(strings.TrimSpace(name), ".")
		filter.Hostnames, filter.Domain = []string{hostname, strings.ToLower(hostname)}, strings.ToLower(domain)
		return nil
	})
	flags.Func("mac", "list only the machine with this `address`, in any usual spelling", func(mac string) error {
		filter.MACs = []string{mac}
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; to pick a machine, use -hostname or -mac", flags.Arg(0))
	}

	config, err := maas.ConfigFromEnv()
	if *demo {
		fmt.Fprintln(stderr, "demo: this is a fake MAAS")
		server := demoServer()
		defer server.Close()
		config, err = server.ClientConfig(), nil
	}
	if err != nil {
		return err
	}
	client, err := maas.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	return list(ctx, client, filter, *asJSON, stdout)
}

func list(ctx context.Context, client *maas.Client, filter maas.MachineFilter, asJSON bool, stdout io.Writer) error {
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	if !asJSON {
		fmt.Fprintln(table, "SYSTEM ID\tHOSTNAME\tSTATUS\tOWNER\tCORES\tMEMORY MiB\tSTORAGE GB\tPOWER\tMAC\tADDRESSES")
	}
	found := false
	for m, err := range client.Machines.List(ctx, filter) {
		if err != nil {
			return err
		}
		if found = true; !asJSON {
			printRow(table, m)
		} else if err := json.NewEncoder(stdout).Encode(m); err != nil {
			return err
		}
	}
	if !found && (filter.Hostnames != nil || filter.MACs != nil) {
		return errors.New("no machine that this key can see has that hostname or MAC address")
	}
	return table.Flush()
}

func printRow(table io.Writer, m maas.Machine) {
	mac := "-"
	if m.BootInterface != nil {
		mac = m.BootInterface.MAC
	}
	fmt.Fprintf(table, "%s\t%s\t%v\t%s\t%d\t%d\t%.0f\t%s\t%s\t%s\n", m.SystemID, m.Hostname, m.Status, cmp.Or(m.Owner, "-"),
		m.Cores, m.MemoryMiB, m.StorageMB/1000, m.PowerType, mac, cmp.Or(strings.Trim(fmt.Sprint(m.Addresses), "[]"), "-"))
}

func demoServer() *maastest.Server {
	server := maastest.NewServer(maastest.Config{})
	server.AddMachine(maastest.MachineSpec{Hostname: "worker1", MACs: []string{"52:54:00:ab:cd:01"}})
	server.AddMachine(maastest.MachineSpec{Hostname: "worker2", MACs: []string{"52:54:00:ab:cd:02"}, Cores: 32, MemoryMiB: 131072})
	server.AddMachine(maastest.MachineSpec{
		Hostname: "worker3", MACs: []string{"52:54:00:ab:cd:03"}, Status: maas.StatusDeployed, PowerType: maas.PowerTypeManual,
	})
	return server
}
