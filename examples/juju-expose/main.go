// Command juju-expose gives a Juju controller in Kubernetes an address outside
// its cluster, and prints it. It reads a kubeconfig as kubectl does. It is a
// module of its own, so that the SDK does not depend on client-go.
//
//	juju-expose -controller prod -source-range 203.0.113.0/24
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
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/juju/kube"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	if stop(); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "juju-expose:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("juju-expose", flag.ContinueOnError)
	flags.SetOutput(stderr)
	var controller kube.Controller
	var spec kube.LoadBalancerSpec
	options := kube.ExposeOptions{Progress: func(pending string) { fmt.Fprintln(stderr, "waiting:", pending) }}
	flags.StringVar(&controller.Name, "controller", "", "the controller's `name` at bootstrap")
	flags.Func("source-range", "let only this `CIDR` connect (repeatable)", func(text string) error {
		prefix, err := netip.ParsePrefix(text)
		spec.SourceRanges = append(spec.SourceRanges, prefix)
		return err
	})
	flags.BoolVar(&options.Update, "update", false, "change the source ranges of a load balancer made earlier")
	flags.BoolVar(&options.DryRun, "dry-run", false, "say what would change, and change nothing")
	destroy := flags.Bool("destroy", false, "delete the load balancer made earlier")
	kubeconfig := flags.String("kubeconfig", "", "the `file` to read (default: $KUBECONFIG, or ~/.kube/config)")
	kubeContext := flags.String("context", "", "the kubeconfig `context` to use (default: the current one)")
	timeout := flags.Duration("timeout", 10*time.Minute, "give up after this long")
	demo := flags.Bool("demo", false, "run against a fake cluster")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if controller.Name == "" && *demo {
		controller.Name = "demo"
	}
	if controller.Name == "" || flags.NArg() > 0 {
		return errors.New("name the controller with -controller")
	}
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()

	var config kube.Config
	var err error
	if *demo {
		fmt.Fprintln(stderr, "demo: using a fake Kubernetes cluster")
		server := jujutest.NewServer(jujutest.Config{InMemory: true})
		defer server.Close()
		cluster := jujutest.NewKubeServer(server, jujutest.KubeConfig{ControllerName: controller.Name, LoadBalancerHost: "192.0.2.80"})
		defer cluster.Close()
		config = cluster.ClientConfig()
	} else if config, err = fromKubeconfig(*kubeconfig, *kubeContext); err != nil {
		return err
	}
	client, err := kube.New(config)
	if err != nil {
		return err
	}

	var lb kube.LoadBalancer
	if *destroy {
		lb, err = client.UnexposeController(ctx, controller, kube.UnexposeOptions{DryRun: options.DryRun, Progress: options.Progress})
	} else {
		lb, err = client.ExposeController(ctx, controller, spec, options)
	}
	if err == nil {
		report(stdout, stderr, lb, options.DryRun)
	}
	return err
}

// fromKubeconfig leaves authentication to client-go, so that client certificates
// and exec plugins work too.
func fromKubeconfig(path, context string) (kube.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return kube.Config{}, errors.New("found no kubeconfig; set KUBECONFIG or pass -kubeconfig")
	} else if err != nil {
		return kube.Config{}, fmt.Errorf("read the kubeconfig: %w", err)
	}
	httpClient, err := rest.HTTPClientFor(config)
	return kube.Config{URL: config.Host, Transport: rackwright.Transport{HTTPClient: httpClient}}, err
}

func report(stdout, stderr io.Writer, lb kube.LoadBalancer, dryRun bool) {
	switch name := lb.Namespace + "/" + lb.Service; {
	case lb.Service == "":
		fmt.Fprintln(stderr, "there is no load balancer")
	case lb.Write == "":
		fmt.Fprintf(stderr, "Service %s is left as it is\n", name)
	case dryRun:
		fmt.Fprintf(stderr, "Service %s would be %s\n", name, lb.Write)
	default:
		fmt.Fprintf(stderr, "Service %s was %s\n", name, lb.Write)
	}
	if lb.Write != kube.Deleted {
		for _, address := range lb.Addresses {
			fmt.Fprintln(stdout, address)
		}
	}
}
