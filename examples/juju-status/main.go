// Command juju-status prints a Juju model's units. It takes its settings from
// the JUJU_* variables or the Juju CLI's files, and tunnels to a controller in
// Kubernetes if it must.
//
//	juju-status -model prod -wait postgresql
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/workflow"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	if stop(); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "juju-status:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("juju-status", flag.ContinueOnError)
	flags.SetOutput(stderr)
	var controller workflow.JujuController
	flags.StringVar(&controller.Name, "controller", "", "the controller's `name` in the Juju CLI's files (default: the current one)")
	modelName := flags.String("model", "", "the model's `name` (default: JUJU_MODEL, or the current one)")
	application := flags.String("wait", "", "first wait until this `application` is ready")
	timeout := flags.Duration("timeout", 30*time.Minute, "give up after this long")
	demo := flags.Bool("demo", false, "run against a fake controller")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name a model with -model", flags.Arg(0))
	}
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	if *demo {
		fmt.Fprintln(stderr, "demo: using a fake Juju controller")
		config, stop, err := startDemo(ctx, *modelName, *application != "")
		defer stop()
		if controller.Config = &config; err != nil {
			return err
		}
	}

	connection, err := workflow.ConnectJujuController(ctx, controller, workflow.Options{})
	if err != nil {
		return err
	}
	defer connection.Client.Close()
	fmt.Fprintln(stderr, "connected by", connection.Route)
	model, err := connection.Client.Models.Open(ctx, *modelName)
	if err != nil {
		return err
	}
	if *application != "" {
		options := juju.WaitOptions{Progress: func(pending string) { fmt.Fprintln(stderr, "waiting:", pending) }}
		if _, err := model.Applications.WaitReady(ctx, *application, options); err != nil {
			return err
		}
	}
	status, err := model.Status(ctx)
	if err != nil {
		return err
	}
	return printStatus(stdout, status)
}

func printStatus(out io.Writer, status juju.Status) error {
	fmt.Fprintf(out, "model %s on %s, Juju %s\n", status.Model.Name, status.Model.Cloud, status.Model.Version)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "UNIT\tMACHINE\tADDRESS\tAGENT\tWORKLOAD")
	for _, name := range slices.Sorted(maps.Keys(status.Applications)) {
		application := status.Applications[name]
		if len(application.Units) == 0 {
			fmt.Fprintf(table, "%s\t\t\t\tno units\n", name)
		}
		for _, unit := range application.Units {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%v\n", unit.Name, unit.Machine, unit.Address, unit.Agent.State, unit.Workload)
		}
	}
	return table.Flush()
}
