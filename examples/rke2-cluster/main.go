// Command rke2-cluster takes free MAAS machines to a whole Rancher cluster.
// It reads MAAS_API_URL, MAAS_API_KEY, RANCHER_URL and RANCHER_TOKEN_KEY.
//
//	rke2-cluster -demo
//	rke2-cluster -cluster prod -servers 3 -workers 20 -tags k8s
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "rke2-cluster:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	cluster := workflow.RKE2Cluster{Spec: &rancher.ClusterSpec{}}
	var host workflow.MAASMachine
	var options workflow.Options
	flags := flag.NewFlagSet("rke2-cluster", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&cluster.Name, "cluster", "", "the cluster's `name`; it is created if need be")
	servers := flags.Int("servers", 3, "the number of etcd and control plane nodes")
	workers := flags.Int("workers", 2, "the number of workers; with none, the servers run the workloads")
	tags := flags.String("tags", "", "use only machines with all the tags in this `list` (default: any free machine)")
	flags.StringVar(&host.Select.Pool, "pool", "", "use only machines of this MAAS resource pool")
	flags.StringVar(&host.Series, "series", "", "the OS series, such as noble (default: MAAS's)")
	flags.IntVar(&cluster.MaxQuarantined, "quarantine", 0, "mark up to this many failing machines Broken, and take others")
	flags.BoolVar(&options.Shrink, "shrink", false, "remove the nodes beyond the given numbers")
	flags.BoolVar(&options.DryRun, "dry-run", false, "check and show the steps, but change nothing")
	flags.BoolVar(&options.AllowLastEtcd, "allow-last-etcd", false, "with -destroy, take the last etcd node from a cluster that stays")
	destroy := flags.Bool("destroy", false, "delete the cluster if we made it, and release its machines")
	demo := flags.Bool("demo", false, "use a fake MAAS and a fake Rancher")
	timeout := flags.Duration("timeout", 90*time.Minute, "give up after this long; the same command resumes")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if err := checkFlags(flags); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	host.Select.Any, host.Select.Tags = true, strings.FieldsFunc(*tags, func(r rune) bool { return r == ',' })

	maasConfig, maasErr := maas.ConfigFromEnv()
	rancherConfig, rancherErr := rancher.ConfigFromEnv()
	if *demo {
		fmt.Fprintln(stderr, "demo: MAAS and Rancher are fakes; nothing real is touched")
		metal, server := demoServers(*servers + *workers)
		defer server.Close()
		defer metal.Close()
		cluster.Name = cmp.Or(cluster.Name, "demo")
		maasConfig, rancherConfig = metal.ClientConfig(), server.ClientConfig()
	} else if err := errors.Join(maasErr, rancherErr); err != nil {
		return err
	}
	host.Client, maasErr = maas.New(maasConfig)
	client, rancherErr := rancher.New(rancherConfig)
	if err := errors.Join(maasErr, rancherErr); err != nil {
		return err
	}

	cluster.Pools = []workflow.NodePool{
		{Name: "server", Count: *servers, Roles: rancher.Etcd | rancher.ControlPlane, Host: host},
		{Name: "worker", Count: *workers, Roles: rancher.Worker, Host: host},
	}
	if *workers == 0 {
		cluster.Pools[0].Roles = rancher.AllRoles
	}
	options.Progress = progress(stderr, *servers+*workers)
	apply := workflow.DeployRKE2Cluster
	if *destroy {
		apply = workflow.RemoveRKE2Cluster
	}
	if *destroy && *demo { // so that there is something to remove
		if _, err := workflow.DeployRKE2Cluster(ctx, client, cluster, workflow.Options{}); err != nil {
			return err
		}
	}
	result, err := apply(ctx, client, cluster, options)
	if err == nil || len(result.Steps) > 0 {
		report(stdout, result, options.DryRun)
	}
	return err
}

// checkFlags keeps an unset shell variable from widening the choice to every free machine.
func checkFlags(flags *flag.FlagSet) (err error) {
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	flags.Visit(func(given *flag.Flag) {
		if (given.Name == "tags" || given.Name == "pool") && strings.Trim(given.Value.String(), ", ") == "" {
			err = fmt.Errorf("-%s is empty; leave it out to use any free machine", given.Name)
		}
	})
	return err
}
