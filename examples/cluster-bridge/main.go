// Command cluster-bridge creates a bridge on every member of an Incus cluster,
// and prints its name and address.
//
//	cluster-bridge -name br0 [-ipv4 10.10.0.1/24] [-set dns.domain=lab] [-set m1:bridge.external_interfaces=eno2]
//
// It finds the server through INCUS_SOCKET, or the incus command's remotes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/workflow"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "cluster-bridge:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	bridge := workflow.ClusterBridge{Config: map[string]string{}, MemberConfig: map[string]map[string]string{}}
	options := workflow.Options{Progress: func(e workflow.Event) { fmt.Fprintln(stderr, e) }}
	flags := flag.NewFlagSet("cluster-bridge", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&bridge.Name, "name", "", "the bridge's name")
	flags.StringVar(&bridge.Description, "description", "", "the bridge's description")
	flags.Func("ipv4", "the bridge's address as `CIDR`, such as 10.10.0.1/24 (default: a free /24)", func(s string) error { return set(&bridge, "ipv4.address="+s) })
	flags.TextVar(&bridge.IPv4Range, "range", netip.Prefix{}, "the `CIDR` to pick a free /24 from (default 172.16.0.0/12)")
	flags.Func("set", "a config key as `[MEMBER:]KEY=VALUE`; repeatable", func(s string) error { return set(&bridge, s) })
	flags.BoolVar(&options.DryRun, "dry-run", false, "check and show the steps, but change nothing")
	flags.BoolVar(&options.Update, "update", false, "apply differences to the existing bridge")
	flags.BoolVar(&options.Adopt, "adopt", false, "treat an existing bridge that has no ownership mark as ours")
	flags.BoolVar(&options.DeletePending, "pending", false, "with -destroy, remove a bridge that is only Pending, whoever defined it")
	project := flags.String("project", "", "the project to work through")
	destroy := flags.Bool("destroy", false, "remove the bridge, if we made it")
	demo := flags.Bool("demo", false, "use a fake cluster")
	timeout := flags.Duration("timeout", 5*time.Minute, "give up after this long")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *demo && bridge.Name == "" {
		bridge.Name = "demo0"
	}
	if bridge.Name == "" || flags.NArg() > 0 {
		return errors.New("give the bridge's name as -name NAME, and nothing but flags; see -help")
	}

	load := incus.ConfigFromEnv
	if *demo {
		fmt.Fprintln(stderr, "demo: using a fake cluster with members m1, m2 and m3; nothing real is touched")
		server := incustest.NewServer(incustest.Config{InMemory: true})
		defer server.Close()
		load = func() (incus.Config, error) { return server.ClientConfig(), nil }
	}
	config, err := load()
	if err != nil {
		return err
	}
	if *project != "" {
		config.Project = *project
	}
	client, err := incus.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	if *demo && *project != "" && *project != incus.DefaultProject {
		if _, err := client.Projects.Create(ctx, incus.ProjectSpec{Name: *project}); err != nil {
			return err
		}
	}

	apply := workflow.CreateClusterBridge
	if *destroy {
		apply = workflow.DeleteClusterBridge
	}
	result, err := apply(ctx, client, bridge, options)
	if err == nil {
		report(stdout, result, options.DryRun)
	}
	return err
}

func set(bridge *workflow.ClusterBridge, setting string) error {
	key, value, found := strings.Cut(setting, "=")
	if !found {
		return errors.New("write it as KEY=VALUE or MEMBER:KEY=VALUE")
	}
	config := bridge.Config
	if member, memberKey, found := strings.Cut(key, ":"); found {
		if bridge.MemberConfig[member] == nil {
			bridge.MemberConfig[member] = map[string]string{}
		}
		config, key = bridge.MemberConfig[member], memberKey
	}
	if earlier, twice := config[key]; twice && earlier != value {
		return fmt.Errorf("%s is given twice", key)
	}
	config[key] = value
	return nil
}

func report(stdout io.Writer, result workflow.ClusterBridgeResult, dryRun bool) {
	address := result.Config["ipv4.address"]
	switch {
	case dryRun:
		for _, step := range result.Steps {
			fmt.Fprintln(stdout, "would", step)
		}
		fmt.Fprintf(stdout, "dry run of %s: %d steps, nothing changed\n", strings.TrimSpace(result.ID+" "+address), len(result.Steps))
	case result.Health == workflow.Gone:
		fmt.Fprintln(stdout, result.ID, "is gone")
	default:
		var members []string
		for _, member := range result.Members {
			members = append(members, member.Name)
		}
		fmt.Fprintf(stdout, "%s %s on %s\n", result.ID, address, strings.Join(members, ", "))
		if result.Note != "" {
			fmt.Fprintln(stdout, "note:", result.Note)
		}
	}
}
