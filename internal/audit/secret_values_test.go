package audit

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/juju/kube"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

const canary = "canary-0123456789"

// exposure gathers live values and the secrets that went into them.
type exposure struct {
	t       *testing.T
	values  []any
	secrets []string
}

func kept[T any](value T, err error) func(*exposure) T {
	return func(e *exposure) T {
		e.t.Helper()
		if err != nil {
			e.t.Fatal(err)
		}
		e.values = append(e.values, value)
		return value
	}
}

func (e *exposure) hide(secret rackwright.Secret) {
	text := secret.Reveal()
	if text = text[strings.LastIndex(text, ":")+1:]; len(text) < 8 {
		e.t.Fatalf("the secret %q is too short to look for", text)
	}
	e.secrets = append(e.secrets, text)
}

// The types' fields are checked by name elsewhere. This prints real values, to
// catch a secret that a client or a result has copied into plain text.
func TestLiveValuesPrintNoSecret(t *testing.T) {
	e := &exposure{t: t, secrets: []string{canary}}
	userData := cloudinit.New(cloudinit.Config{RunCommands: []cloudinit.Command{cloudinit.Shell("echo " + canary)}}, cloudinit.Script("", "#!/bin/sh\n# "+canary))
	e.values = append(e.values, userData, userData.Documents())
	e.deployNodes(userData)
	e.useJuju()
	config := kept(openstack.Config{
		URL: "https://keystone.invalid/v3", Username: "u", Password: rackwright.NewSecret(canary), UserDomainID: "d", ProjectID: "p",
	}, nil)(e)
	kept(openstack.New(config))(e)

	for _, value := range e.values {
		var out bytes.Buffer
		fmt.Fprintf(&out, "%v %+v %#v %s", value, value, value, value)
		_ = json.NewEncoder(&out).Encode(value) // some hold funcs, which JSON refuses
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		for _, secret := range e.secrets {
			asBytes := strings.Trim(fmt.Sprintf("%d", []byte(secret)), "[]")
			for _, form := range []string{secret, asBytes, hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret))} {
				if strings.Contains(out.String(), form) {
					t.Errorf("%T prints the secret %q", value, secret)
				}
			}
		}
	}
}

func (e *exposure) deployNodes(userData cloudinit.UserData) {
	ctx := e.t.Context()
	server := ranchertest.NewServer(ranchertest.Config{InMemory: true})
	defer server.Close()
	metal := maastest.NewServer(maastest.Config{InMemory: true, OnBoot: server.Boot})
	defer metal.Close()
	metal.AddMachine(maastest.MachineSpec{})
	containers := incustest.NewServer(incustest.Config{InMemory: true, OnBoot: server.Boot})
	defer containers.Close()
	containers.AddImage("base")
	containers.AddBridge("br0", map[string]string{"ipv4.address": "10.9.0.1/24"})
	e.hide(metal.ClientConfig().APIKey)
	e.hide(server.ClientConfig().Token)
	maasClient := kept(maas.New(kept(metal.ClientConfig(), nil)(e)))(e)
	rancherClient := kept(rancher.New(kept(server.ClientConfig(), nil)(e)))(e)
	incusClient := kept(incus.New(kept(containers.ClientConfig(), nil)(e)))(e)

	cluster := kept(workflow.RKE2Cluster{
		Name: "prod", Spec: &rancher.ClusterSpec{AgentEnv: []rancher.EnvVar{{Name: "PROXY", Value: rackwright.NewSecret(canary)}}},
		Pools: []workflow.NodePool{
			{Name: "metal", Count: 1, Roles: rancher.AllRoles, UserData: userData, Host: workflow.MAASMachine{Client: maasClient, Select: maas.Selector{Any: true}}},
			{Name: "incus", Count: 1, Roles: rancher.Worker, UserData: userData, Host: workflow.IncusInstance{Client: incusClient, Network: "br0", Image: incus.ImageSource{Alias: "base"}}},
		},
	}, nil)(e)
	kept(workflow.DeployRKE2Cluster(ctx, rancherClient, cluster, workflow.Options{}))(e)
	e.hide(server.RegistrationToken("prod"))
	kept(rancherClient.Clusters.WaitRegistration(ctx, "prod", rancher.WaitOptions{}))(e)
	kept(rancherClient.Machines.Roster(ctx, "prod"))(e)
	kept(rancherClient.Clusters.Get(ctx, "prod"))(e)
	kept(incusClient.Instances.Get(ctx, "prod-incus-1"))(e)
	e.hide(kept(rancherClient.Tokens.Create(ctx, rancher.TokenSpec{Description: "audit"}))(e).Secret)
	e.values = append(e.values, metal.Machines(), server.Machines("prod"), metal, server, containers, maasClient.Machines, rancherClient.Clusters)
}

func (e *exposure) useJuju() {
	server := jujutest.NewServer(jujutest.Config{})
	defer server.Close()
	cluster := jujutest.NewKubeServer(server, jujutest.KubeConfig{})
	defer cluster.Close()
	config := kept(cluster.ControllerConfig(), nil)(e)
	e.hide(config.Password)
	e.hide(cluster.ClientConfig().Token)
	kept(kube.New(kept(cluster.ClientConfig(), nil)(e)))(e)
	client := kept(juju.Dial(e.t.Context(), server.ClientConfig()))(e)
	defer client.Close()
	cloud := kept(workflow.MAASCloud{Name: "metal", Model: "apps", URL: "http://maas.invalid:5240/MAAS", APIKey: rackwright.NewSecret("a:b:" + canary)}, nil)(e)
	kept(workflow.AddMAASCloud(e.t.Context(), client, cloud, workflow.Options{}))(e)
	kept(client.Credentials.Get(e.t.Context(), "metal", "rackwright-v1-apps"))(e)
	e.values = append(e.values, server, cluster)
}
