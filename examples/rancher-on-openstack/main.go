// Command rancher-on-openstack stands up Rancher in an OpenStack project, with
// its security group, floating IP and first login, and prints its URL.
//
//	export OS_PASSWORD=... RANCHER_ADMIN_PASSWORD=...
//	rancher-on-openstack -rc project-openrc.sh -image ubuntu-24.04 -flavor m1.large -save rancher.env
//
// Without -rc, credentials come from the OS_* variables or clouds.yaml.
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

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	if stop(); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "rancher-on-openstack:", err)
		os.Exit(1)
	}
}

type arguments struct {
	server   openstack.RancherServer
	options  workflow.Options
	rc, save string
	destroy  bool
	timeout  time.Duration
}

func parse(args []string, stderr io.Writer) (*arguments, error) {
	a := &arguments{options: workflow.Options{Progress: func(e workflow.Event) { fmt.Fprintln(stderr, e) }}}
	s := &a.server
	flags := flag.NewFlagSet("rancher-on-openstack", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&a.rc, "rc", "", "RC `file` from Horizon (default: OS_* or clouds.yaml)")
	flags.StringVar(&s.Name, "name", "rancher", "name of the server and its security group")
	flags.StringVar(&s.Server.Image, "image", "", "image name or id (required)")
	flags.StringVar(&s.Server.Flavor, "flavor", "", "flavor name or id (required)")
	flags.Func("network", "network name or id, repeatable (default: the project's only one)", func(name string) error {
		s.Server.Networks = append(s.Server.Networks, name)
		return nil
	})
	flags.StringVar(&s.ExternalNetwork, "external-network", "", "network of the floating IP (default: the cloud's only one)")
	flags.StringVar(&s.Server.KeyPair, "key-pair", "", "SSH key pair to install")
	flags.Func("allow-from", "`CIDR` that may reach Rancher, repeatable (default: anywhere)", func(text string) error {
		prefix, err := netip.ParsePrefix(text)
		s.AllowFrom = append(s.AllowFrom, prefix)
		return err
	})
	flags.StringVar(&s.Install.Version, "version", "2.13.1", "Rancher release")
	flags.StringVar(&s.Install.KubernetesVersion, "kubernetes", "", "RKE2 or K3s release to run Rancher on (default: Docker, for trials)")
	flags.StringVar(&s.Install.Hostname, "hostname", "", "Rancher's DNS name, where {ip} is the floating IP (default: that address)")
	flags.StringVar(&s.Client.URL, "via", "", "`URL` to dial for the first login, such as a tunnel's")
	flags.StringVar(&a.save, "save", "", "write Rancher's URL, API token and CA to this `file`, for a shell to source")
	flags.BoolVar(&s.NoWait, "no-wait", false, "stop once the server runs; run again for the first login")
	flags.BoolVar(&a.options.Update, "update", false, "apply differences that need no new server")
	flags.BoolVar(&a.options.DryRun, "dry-run", false, "print the steps and change nothing")
	flags.BoolVar(&a.destroy, "destroy", false, "remove all that was made under -name, with Rancher's data")
	flags.DurationVar(&a.timeout, "timeout", 30*time.Minute, "give up after this long")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	s.AdminPassword = rackwright.NewSecret(strings.TrimRight(os.Getenv("RANCHER_ADMIN_PASSWORD"), "\r\n"))
	return a, nil
}

func (a *arguments) missing() (err error) {
	if !a.destroy && a.server.AdminPassword.IsZero() {
		err = errors.New("set RANCHER_ADMIN_PASSWORD to the password that Rancher's admin is to have")
	}
	if !a.destroy && (a.server.Server.Image == "" || a.server.Server.Flavor == "") {
		err = errors.Join(err, errors.New("give -image and -flavor"))
	}
	return err
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	a, err := parse(args, stderr)
	if err != nil {
		return err
	}
	cloud, err := connect(a.rc)
	if err := errors.Join(err, a.missing()); err != nil {
		return err
	}
	defer cloud.Close()
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()

	action := openstack.DeployRancherServer
	if a.destroy {
		action = openstack.RemoveRancherServer
	} else if err := reuseLogin(ctx, cloud, &a.server); err != nil {
		return err
	}
	result, err := action(ctx, cloud, a.server, a.options)
	switch {
	case err != nil:
		return err
	case a.options.DryRun:
		for _, step := range result.Steps {
			fmt.Fprintln(stdout, "would", step)
		}
	case a.destroy:
		fmt.Fprintln(stdout, result.ID, "is gone")
	default:
		fmt.Fprintln(stdout, result.URL)
	}
	return saveLogin(a.save, result)
}

func connect(rc string) (*openstack.Cloud, error) {
	load := openstack.ConfigFromEnv
	if rc != "" {
		load = func() (openstack.Config, error) { return openstack.ConfigFromRCFile(rc) }
	}
	config, err := load()
	if err != nil {
		return nil, err
	}
	return openstack.New(config)
}

// reuseLogin takes the token and CA of a sourced -save file, if they are this server's.
func reuseLogin(ctx context.Context, cloud *openstack.Cloud, server *openstack.RancherServer) error {
	saved, unset := rancher.ConfigFromEnv()
	if unset != nil {
		return nil
	}
	found, err := openstack.ReadRancherServer(ctx, cloud, openstack.RancherServer{Name: server.Name})
	if found.URL == saved.URL {
		server.Client.Token, server.Client.TLS = saved.Token, saved.TLS
	}
	return err
}

func saveLogin(path string, result openstack.RancherServerResult) error {
	if result.Client == nil {
		return nil
	}
	if err := result.Client.Close(); err != nil || path == "" {
		return err
	}
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	return os.WriteFile(path, fmt.Appendf(nil, "export RANCHER_URL=%s\nexport RANCHER_TOKEN_KEY=%s\nexport RANCHER_CA_CERTS=%s\n",
		quote(result.URL), quote(result.Token.Reveal()), quote(result.CACert)), 0o600)
}
