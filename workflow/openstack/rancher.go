package openstack

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

// RancherServerResult is what a call found or left.
type RancherServerResult struct {
	// ID is the deployment's name. See [ParseRancherServerID].
	ID string
	// Health is empty after a failure or a dry run.
	Health workflow.Health
	// Pending says why the deployment is Incomplete.
	Pending string
	// URL is the address for users and nodes. It is empty while that is unknown.
	URL        string
	FloatingIP netip.Addr
	// Host describes the server. Its ID is empty if there is none.
	Host   workflow.HostInfo
	Groups []GroupInfo

	// Client, Token and CACert are set once Rancher has accepted Token. CACert
	// is empty if the certificate is verified by other means. Store both.
	Client *rancher.Client
	Token  rackwright.Secret
	CACert string

	Differences []workflow.Difference
	Steps       []workflow.Step
}

// rancherDeployment is one call on a RancherServer.
type rancherDeployment struct {
	*instance
	request RancherServer
	result  RancherServerResult
}

func newRancherDeployment(cloud *Cloud, request RancherServer) *rancherDeployment {
	i := newInstance(cloud, owner{ownerRancher, request.Name}, request.Name, request.Server)
	i.wantsAddress, i.externalNetwork, i.givenAddress = true, input.Value(request.ExternalNetwork), request.FloatingIP
	i.groups.declared, i.joins = []SecurityGroup{request.group()}, []string{request.Name}
	return &rancherDeployment{instance: i, request: request, result: RancherServerResult{ID: request.Name}}
}

func (d *rancherDeployment) surveyAll(ctx context.Context, run *workflow.Run) error {
	if err := d.groups.survey(ctx, run); err != nil {
		return err
	}
	return d.survey(ctx, run)
}

func (d *rancherDeployment) allDifferences() []workflow.Difference {
	all := slices.Concat(d.differences(), d.request.differences(d.server.Metadata))
	if d.isLookup() {
		return all
	}
	return append(all, d.groups.differences()...)
}

// url is empty until the address that it needs is known.
func (d *rancherDeployment) url() string {
	template := cmp.Or(d.server.Metadata[metaHostname], d.request.hostnameTemplate())
	if !d.floatingIP().IsValid() && strings.Contains(template, addressPlaceholder) {
		return ""
	}
	return "https://" + fillHostname(template, d.floatingIP())
}

func (d *rancherDeployment) report(health workflow.Health) RancherServerResult {
	result := d.result
	if result.Health = health; health != workflow.Gone {
		result.URL, result.FloatingIP, result.Groups, result.Host = cmp.Or(result.URL, d.url()), d.floatingIP(), d.groups.infos(), d.info()
		result.Host.Health = healthOf(result.Host.ID != "", d.pending(), nil)
	}
	return result
}

// DeployRancherServer makes a security group, a floating IP and a server that
// installs Rancher, waits for Rancher and does the first login. The
// installation takes several minutes, so give ctx a deadline of 20 or more.
//
// If Rancher makes its own CA and server.Client names none, that CA is trusted
// on first use, as [rancher.FirstLoginOptions] describes, and a warning says so.
//
// With [workflow.Options.Adopt], an unmarked server and group of that name become
// ours. A floating IP on that server is used, and never released.
func DeployRancherServer(ctx context.Context, cloud *Cloud, server RancherServer, options workflow.Options) (RancherServerResult, error) {
	d := newRancherDeployment(cloud, server)
	d.mayAdopt = options.Adopt
	var err error
	d.result.Steps, err = cloud.execute(ctx, "deploy Rancher server", d.owner, options, server.Validate(), d.deploy)
	if err != nil || options.DryRun {
		return d.report(""), err
	}
	d.result.Differences = nil
	if server.NoWait {
		d.result.Pending = "Rancher may still be installing, and the first login was left out"
	}
	return d.report(healthOf(true, d.result.Pending, nil)), nil
}

func (d *rancherDeployment) deploy(ctx context.Context, run *workflow.Run) error {
	d.boot = func(address netip.Addr) (bootData, error) { return d.request.bootData(address, run.ID()) }
	if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
		if err := d.surveyAll(ctx, run); err != nil {
			return err
		}
		problem, err := d.resolve(ctx)
		if err != nil {
			return err
		}
		d.result.Differences = d.allDifferences()
		return together(problem, d.check(ctx), run.Accept(d.result.Differences))
	}); err != nil {
		return err
	}
	isNew := !d.hasServer()
	if err := d.groups.converge(ctx, run); err != nil {
		return err
	}
	if err := d.converge(ctx, run); err != nil {
		return err
	}
	if err := d.groups.reconfirm(ctx, run); err != nil || d.request.NoWait {
		return err
	}
	if isNew || d.request.Client.Token.IsZero() {
		return run.Write(ctx, "log in to Rancher and mint an API token", func(ctx context.Context) error { return d.logIn(ctx, run) })
	}
	return d.logIn(ctx, run)
}

// clientConfig also reports whether the CA has to be trusted on first use.
func (d *rancherDeployment) clientConfig() (config rancher.Config, firstUse bool) {
	config, install := d.request.Client, d.request.Install
	config.URL = cmp.Or(config.URL, d.url())
	if t := config.TLS; config.Transport.HTTPClient != nil || t.CACert != "" || t.Fingerprint != "" || t.InsecureSkipVerify {
		return config, false
	}
	config.TLS.CACert = install.Certificate.CAPEM
	return config, install.LetsEncryptEmail == "" && install.Certificate == rancher.InstallCertificate{}
}

func (d *rancherDeployment) logIn(ctx context.Context, run *workflow.Run) error {
	return run.Wait(ctx, "wait for Rancher", func(ctx context.Context, progress func(string)) error {
		config, firstUse := d.clientConfig()
		options := rancher.FirstLoginOptions{Password: d.request.AdminPassword, TrustOnFirstUse: firstUse, TokenTTL: d.request.TokenTTL, Progress: progress}
		if adopted := d.server.Metadata[metaHostname] == ""; !adopted {
			options.ServerURL = d.url()
		}
		var err error
		if options.BootstrapPassword, err = d.request.bootstrapPassword(d.server.Metadata[metaBootID]); err != nil {
			return err
		}
		login, err := rancher.FirstLogin(ctx, config, options)
		if err != nil {
			return err
		}
		if firstUse {
			run.Warn("Rancher's CA was trusted on first use; store it, and pass it in from now on")
		}
		if login.Minted && !config.Token.IsZero() {
			run.Warn("Rancher no longer accepts the earlier token, so a new one was minted")
		}
		d.result.URL, d.result.Client, d.result.Token, d.result.CACert = login.ServerURL, login.Client, login.Token, login.CACert
		return nil
	})
}

// ReadRancherServer finds the deployment, and compares it with the request
// unless that has only a Name. It asks Rancher itself only if Client.Token is
// set; without one, Healthy says that all is in place on the cloud's side.
func ReadRancherServer(ctx context.Context, cloud *Cloud, server RancherServer) (RancherServerResult, error) {
	d := newRancherDeployment(cloud, server)
	var problems input.Problems
	checkName("Name", server.Name, &problems)
	server.checkRules(&problems)
	exists := false
	if err := cloud.inspect(ctx, problems.Err(system, ""), func(ctx context.Context, run *workflow.Run) error {
		if err := d.surveyAll(ctx, run); err != nil {
			return err
		}
		if exists = len(d.resources())+len(d.groups.ours()) > 0; !exists {
			return nil
		}
		if _, err := d.resolve(ctx); err != nil {
			return err
		}
		d.result.Differences, d.result.Pending = d.allDifferences(), d.pending()
		if !d.isLookup() || len(d.groups.kept) == 0 {
			d.result.Pending = cmp.Or(d.result.Pending, d.groups.pending())
		}
		return d.askRancher(ctx)
	}); err != nil {
		return RancherServerResult{ID: server.Name}, err
	}
	return d.report(healthOf(exists, d.result.Pending, d.result.Differences)), nil
}

func (d *rancherDeployment) askRancher(ctx context.Context) error {
	config, _ := d.clientConfig()
	if d.result.Pending != "" || config.Token.IsZero() {
		return nil
	}
	client, err := rancher.New(config)
	if err != nil {
		return err
	}
	setting, err := client.Settings.Get(ctx, "server-url")
	if err == nil {
		d.result.URL, d.result.Client, d.result.Token, d.result.CACert = setting.Value, client, config.Token, config.TLS.CACert
		return nil
	}
	_ = client.Close()
	if ctx.Err() == nil && (errors.Is(err, rackwright.ErrUnavailable) || errors.Is(err, rackwright.ErrUnauthorized)) {
		d.result.Pending = err.Error()
		return nil
	}
	return err
}

// RemoveRancherServer deletes the server, with all of Rancher's data, and the
// floating IP and security group that have the deployment's mark. It needs only
// Name, and succeeds if there is nothing. It deletes nothing while someone else
// uses the address or the group.
func RemoveRancherServer(ctx context.Context, cloud *Cloud, server RancherServer, options workflow.Options) (RancherServerResult, error) {
	d := newRancherDeployment(cloud, RancherServer{Name: server.Name})
	d.groups.declared = nil // so that Options.Adopt finds nothing to take
	var err error
	d.result.Steps, err = cloud.execute(ctx, "remove Rancher server", d.owner, options, validateName(server.Name), func(ctx context.Context, run *workflow.Run) error {
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
			if err := d.surveyAll(ctx, run); err != nil {
				return err
			}
			return together(d.checkRemovable(), d.groups.checkRemovable(ctx, d.groups.ours(), d.serverIDs()))
		}); err != nil {
			return err
		}
		if err := d.remove(ctx, run); err != nil {
			return err
		}
		return d.groups.delete(ctx, run, d.groups.ours())
	})
	if err != nil || options.DryRun {
		return d.report(""), err
	}
	return d.report(workflow.Gone), nil
}
