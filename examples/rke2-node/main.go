// Command rke2-node takes a MAAS machine to a Ready node of a Rancher cluster.
// It reads MAAS_API_URL, MAAS_API_KEY, RANCHER_URL and RANCHER_TOKEN_KEY.
//
//	rke2-node -demo
//	rke2-node -cluster prod -name worker3 -mac 52:54:00:ab:cd:03
//	rke2-node -cluster prod -name worker4 -vm-host lxd1 -cores 4 -memory 8192 -disk 80
//	rke2-node -cluster prod -hostname worker5 -ssh ubuntu@
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "rke2-node:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s, err := parseFlags(args, stderr)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()

	maasConfig, maasErr := maas.ConfigFromEnv()
	rancherConfig, rancherErr := rancher.ConfigFromEnv()
	if s.demo {
		fmt.Fprintln(stderr, "demo: MAAS and Rancher are fakes; nothing real is touched")
		fmt.Fprintln(stderr, "demo: free are worker1, worker2 (tags gpu, nvme), worker3 and the VM host lxd1; legacy is deployed")
		metal, server := demoServers(s)
		defer server.Close()
		defer metal.Close()
		maasConfig, rancherConfig, maasErr, rancherErr = metal.ClientConfig(), server.ClientConfig(), nil, nil
	}
	var maasClient *maas.Client
	var rancherClient *rancher.Client
	if maasErr == nil {
		maasClient, maasErr = maas.New(maasConfig)
	}
	if rancherErr == nil {
		rancherClient, rancherErr = rancher.New(rancherConfig)
	}
	if !s.needsMAAS() {
		maasErr = nil
	}
	if err := errors.Join(maasErr, rancherErr); err != nil {
		return err
	}

	node := s.node
	node.Host = s.host(maasClient)
	s.options.Progress = func(event workflow.Event) { fmt.Fprintln(stderr, event) }
	apply := workflow.DeployRKE2Node
	if s.destroy {
		apply = workflow.RemoveRKE2Node
	}
	if s.destroy && s.demo { // so that there is something to remove
		if _, err := workflow.DeployRKE2Node(ctx, rancherClient, node, workflow.Options{}); err != nil {
			return err
		}
	}
	result, err := apply(ctx, rancherClient, node, s.options)
	if err == nil {
		report(stdout, result, s.options.DryRun)
	}
	return err
}

func report(stdout io.Writer, result workflow.RKE2NodeResult, dryRun bool) {
	switch {
	case dryRun:
		for _, step := range result.Steps {
			fmt.Fprintln(stdout, "would", step)
		}
		fmt.Fprintf(stdout, "dry run of %s: %d steps, nothing changed\n", result.ID, len(result.Steps))
	case result.Health == workflow.Gone && result.Host.ManualPower:
		fmt.Fprintf(stdout, "%s is gone; %s is still running until someone switches it off\n", result.ID, result.Host.Name)
	case result.Health == workflow.Gone:
		fmt.Fprintln(stdout, result.ID, "is gone")
	case result.Machine.Ready:
		fmt.Fprintln(stdout, result.ID, "is Ready on", result.Host.Resource, result.Host.Addresses)
	default:
		fmt.Fprintln(stdout, result.ID, "is registered on", result.Host.Resource, result.Host.Addresses)
	}
}
