package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

type settings struct {
	node          workflow.RKE2Node
	machine       workflow.MAASMachine
	vmHost, ssh   string
	options       workflow.Options
	timeout       time.Duration
	demo, destroy bool
}

func parseFlags(args []string, stderr io.Writer) (*settings, error) {
	s := &settings{}
	flags := flag.NewFlagSet("rke2-node", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.BoolVar(&s.demo, "demo", false, "use a fake MAAS and a fake Rancher")
	flags.BoolVar(&s.destroy, "destroy", false, "remove the node, and release its machine")
	flags.BoolVar(&s.options.DryRun, "dry-run", false, "check and show the steps, but change nothing")
	flags.BoolVar(&s.options.Update, "update", false, "apply changed labels and taints to the existing node")
	flags.BoolVar(&s.options.SkipDrain, "skip-drain", false, "with -destroy, do not evict pods first")
	flags.BoolVar(&s.options.AllowLastEtcd, "allow-last-etcd", false, "with -destroy, remove even the last etcd node")
	flags.DurationVar(&s.timeout, "timeout", time.Hour, "give up after this long; the same command resumes")
	create := flags.Bool("create-cluster", false, "create the cluster, with Rancher's defaults, if it does not exist")
	registered := flags.Bool("registered", false, "end once the node has registered, before it is Ready")
	s.addNodeFlags(flags)
	s.addHostFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	if *create {
		s.node.ClusterSpec = &rancher.ClusterSpec{}
	}
	if *registered {
		s.node.WaitFor = workflow.NodeRegistered
	}
	hostname, _, _ := strings.Cut(s.machine.Select.Hostname, ".")
	s.node.Name = cmp.Or(s.node.Name, strings.ToLower(hostname))
	if s.demo {
		s.useDemoDefaults()
	}
	s.node.Roles = cmp.Or(s.node.Roles, rancher.Worker)
	return s, s.checkCombination()
}

func (s *settings) addNodeFlags(flags *flag.FlagSet) {
	node := &s.node
	flags.StringVar(&node.Cluster, "cluster", "", "the cluster's `name` in Rancher")
	flags.StringVar(&node.Name, "name", "", "the node's `name` (default: -hostname)")
	flags.Func("roles", "a `list` of etcd, controlplane and worker, or all (default worker)", func(text string) (err error) {
		node.Roles, err = rancher.ParseRoles(text)
		return err
	})
	flags.Func("labels", "node labels, as `KEY=VALUE,...`", func(text string) (err error) {
		node.Labels, err = rancher.ParseLabels(text)
		return err
	})
	flags.Func("taint", "a taint, as `KEY=VALUE:EFFECT`; repeatable", func(text string) error {
		taint, err := rancher.ParseTaint(text)
		node.Taints = append(node.Taints, taint)
		return err
	})
	flags.TextVar(&node.AddressSubnet, "subnet", netip.Prefix{}, "give the node its address in this `CIDR`")
	flags.Func("user-data", "a cloud-init `file` to run before joining; repeatable", func(path string) error {
		file, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		part, err := cloudinit.Parse(file)
		node.UserData = node.UserData.With(part)
		return err
	})
}

func (s *settings) addHostFlags(flags *flag.FlagSet) {
	selector := &s.machine.Select
	flags.StringVar(&selector.Hostname, "hostname", "", "pick the machine with this `name`")
	flags.StringVar(&selector.MAC, "mac", "", "pick the machine with this `address`")
	flags.Func("tags", "pick a machine with all the tags in this `list`", func(text string) error {
		selector.Tags = append(selector.Tags, strings.Split(text, ",")...)
		return nil
	})
	flags.StringVar(&selector.Zone, "zone", "", "the MAAS zone")
	flags.StringVar(&selector.Pool, "pool", "", "the MAAS resource pool")
	flags.BoolVar(&selector.Any, "any", false, "pick any free machine")
	flags.IntVar(&selector.MinCores, "cores", 0, "the least cores of a machine, or those of a VM (default 2)")
	flags.IntVar(&selector.MinMemoryMiB, "memory", 0, "the least memory of a machine, or that of a VM (default 4096), in `MiB`")
	flags.IntVar(&selector.MinDiskGB, "disk", 0, "the least root disk of a machine, or that of a VM (default 40), in `GB`")
	flags.StringVar(&s.vmHost, "vm-host", "", "compose a VM on the VM host of this `name`, or on \"any\" that fits")
	flags.StringVar(&s.machine.Series, "series", "", "the OS series, such as noble (default: MAAS's)")
	flags.StringVar(&s.ssh, "ssh", "", "join the running host `[USER@]HOST` as it is; with only USER@, MAAS gives the address")
	flags.BoolVar(&s.machine.Reinstall, "reinstall", false, "wipe the named machine even if someone has deployed it")
	flags.BoolVar(&s.machine.Release.Erase, "erase", false, "with -destroy, erase the machine's disks")
}

func (s *settings) checkCombination() error {
	selector := s.machine.Select
	switch {
	case s.ssh != "" && (s.machine.Reinstall || s.machine.Release.Erase || s.vmHost != "" || s.demo):
		return errors.New("-ssh joins a real host as it is, so it excludes -reinstall, -erase, -vm-host and -demo")
	case s.vmHost != "" && (s.machine.Reinstall || s.machine.Release.Erase || selector.Hostname != "" || selector.MAC != "" || selector.Tags != nil):
		return errors.New("-vm-host makes a new VM, so it excludes -reinstall, -erase, -hostname, -mac and -tags; name the VM with -name")
	}
	return nil
}

func (s *settings) needsMAAS() bool { return s.ssh == "" || strings.HasSuffix(s.ssh, "@") }

func (s *settings) host(client *maas.Client) workflow.Host {
	selector := s.machine.Select
	switch {
	case !s.needsMAAS():
		return workflow.RunningHost{Runner: workflow.SSH{}, Address: s.ssh}
	case s.ssh != "":
		return workflow.RunningHost{
			Runner: workflow.SSH{User: strings.TrimSuffix(s.ssh, "@")},
			Locate: workflow.AddressInMAAS(client, cmp.Or(selector.MAC, selector.Hostname)),
		}
	case s.vmHost != "":
		vm := workflow.MAASVM{Client: client, Series: s.machine.Series, Spec: maas.VMSpec{
			Cores: cmp.Or(selector.MinCores, 2), MemoryMiB: cmp.Or(selector.MinMemoryMiB, 4096),
			Disks: []maas.VMDisk{{SizeGB: cmp.Or(selector.MinDiskGB, 40)}}, Zone: selector.Zone, Pool: selector.Pool,
		}}
		if s.vmHost != "any" {
			vm.VMHost = s.vmHost
		}
		return vm
	}
	machine := s.machine
	machine.Client = client
	return machine
}
