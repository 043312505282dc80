package rancher_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright/internal/yamldoc"
	"github.com/rackwright/rackwright/rancher"
)

func TestInstallScriptForDocker(t *testing.T) {
	host := newInstallHost(t, installSpec(rancher.InstallDocker), "curl", "apt-get")
	host.expect(
		"apt-get -q -y install docker.io", "systemctl enable --now docker", "docker pull -q rancher/rancher:v2.13.1",
		"docker create --name=rancher --privileged --restart=unless-stopped --publish=80:80 --publish=443:443 "+
			"--volume=rancher:/var/lib/rancher --env-file=/etc/rancher-install/rancher.env rancher/rancher:v2.13.1\n",
		"docker start rancher", "/ping",
	)
	if got := host.read("/etc/rancher-install/rancher.env"); got != "CATTLE_BOOTSTRAP_PASSWORD="+installPassword+"\n" {
		t.Errorf("the environment file is %q", got)
	}
	if again := host.expect("docker start rancher"); strings.Contains(again, "create") || strings.Contains(again, "apt-get") {
		t.Errorf("a second run repeats work:\n%s", again)
	}

	withoutApt := newInstallHost(t, installSpec(rancher.InstallDocker), "curl")
	withoutApt.expect("https://get.docker.com", "installer", "docker start rancher")
}

func TestInstallScriptForDockerCertificates(t *testing.T) {
	specs := installVariants()
	for name, want := range map[string]string{
		"docker acme":    "rancher.env rancher/rancher:v2.13.1 --acme-domain rancher.example.com\n",
		"docker public":  "key.pem:/etc/rancher/ssl/key.pem:ro rancher/rancher:v2.13.1 --no-cacerts\n",
		"docker private": "cacerts.pem:/etc/rancher/ssl/cacerts.pem:ro rancher/rancher:v2.13.1\n",
	} {
		host := newInstallHost(t, specs[name], "curl", "docker")
		host.expect(want)
		systemStore := strings.Contains(host.read("/etc/rancher-install/rancher.env"), "\nCATTLE_AGENT_TLS_MODE=system-store\n")
		if systemStore == (name == "docker private") || host.read("/etc/rancher-install/key.pem") != specs[name].Certificate.KeyPEM.Reveal() {
			t.Errorf("%s: wrong key, or system store is %v", name, systemStore)
		}
	}
}

func TestInstallScriptForHelm(t *testing.T) {
	for method, service := range map[rancher.InstallMethod]string{rancher.InstallRKE2: "rke2-server", rancher.InstallK3s: "k3s"} {
		spec, name := installSpec(method), string(method)
		host := newInstallHost(t, spec, "curl", "kubectl")
		host.expect(
			"https://get."+name+".io", "installer "+spec.KubernetesVersion, "systemctl enable --now "+service+".service",
			"--namespace cert-manager rollout status deployment/cert-manager-webhook", "with /etc/rancher/"+name+"/"+name+".yaml",
			"--namespace cattle-system rollout status deployment/rancher",
		)
		for _, file := range []string{"cert-manager.yaml", "rancher.yaml"} {
			info, err := os.Stat(filepath.Join(host.root, "var/lib/rancher", name, "server/manifests", file))
			if err != nil || info.Mode() != 0o600 {
				t.Errorf("%s on %s: %v, %v", file, name, info, err)
			}
		}
	}
}

func TestInstallScriptRetriesThenFailsLoudly(t *testing.T) {
	for fail, step := range map[string]string{
		"curl":                             "download https://get.rke2.io",
		"installer":                        "install RKE2",
		"systemctl":                        "start RKE2",
		"kubectl --namespace cert-manager": "wait for cert-manager",
	} {
		spec := installSpec(rancher.InstallRKE2)
		if _, output, err := newInstallHost(t, spec, "curl", "kubectl").boot(fail, "2"); err != nil {
			t.Errorf("two failures of %s ended the script: %v\n%s", fail, err, output)
		}
		host := newInstallHost(t, spec, "curl", "kubectl")
		_, output, err := host.boot(fail, "99")
		if err == nil || !strings.Contains(output, "\nrancher-install: failed, out of time to "+step) {
			t.Errorf("%s always fails: got %v\n%s", fail, err, output)
		}
		if host.read("/var/lib/rancher/rke2/server/manifests/rancher.yaml") != "" {
			t.Errorf("Rancher was installed although %s failed", fail)
		}
	}
	if _, output, err := newInstallHost(t, installSpec(rancher.InstallK3s)).boot("", "0"); err == nil || !strings.Contains(output, "curl is missing") {
		t.Errorf("without curl: got %v\n%s", err, output)
	}
}

type installObject struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Data     map[string]string
	Spec     struct {
		Version string
		Values  string `yaml:"valuesContent"`
	}
}

// installObjects returns the manifests by kind, namespace and name.
func installObjects(t *testing.T, spec rancher.InstallSpec) map[string]installObject {
	t.Helper()
	objects := map[string]installObject{}
	config, _ := installParts(t, spec)
	for _, file := range config.Files {
		for text := range strings.SplitSeq(file.Content, "\n---\n") {
			var object installObject
			if err := yamldoc.Unmarshal([]byte(text), &object); err != nil {
				t.Fatal(err)
			}
			objects[object.Kind+" "+object.Metadata.Namespace+"/"+object.Metadata.Name] = object
		}
	}
	return objects
}

func TestInstallChartValues(t *testing.T) {
	const common = `hostname: rancher.example.com, replicas: 1,
		extraEnv: [{name: CATTLE_BOOTSTRAP_PASSWORD, valueFrom: {secretKeyRef: {name: rancher-install, key: password}}}]`
	const acme = `privateCA: false, agentTLSMode: system-store, ingress: {tls: {source: letsEncrypt}}, letsEncrypt: {email: ops@example.com, `
	specs := installVariants()
	newest := specs["rke2 acme"]
	newest.Version, newest.KubernetesVersion = "2.15.0", "v1.36.1+rke2r1"
	specs["rke2 1.36 acme"] = newest
	for name, values := range map[string]string{
		"rke2":           `privateCA: false, ingress: {tls: {source: rancher}}`,
		"rke2 acme":      acme + `ingress: {class: nginx}}`,
		"rke2 1.36 acme": acme + `ingress: {class: traefik}}`,
		"k3s acme":       acme + `ingress: {class: traefik}}`,
		"k3s private":    `privateCA: true, ingress: {tls: {source: secret}}`,
		"k3s public":     `privateCA: false, agentTLSMode: system-store, ingress: {tls: {source: secret}}`,
	} {
		chart := installObjects(t, specs[name])["HelmChart kube-system/rancher"].Spec
		var got, want map[string]any
		for text, into := range map[string]*map[string]any{chart.Values: &got, "{" + common + ", " + values + "}": &want} {
			if err := yamldoc.Unmarshal([]byte(text), into); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || chart.Version != specs[name].Version {
			t.Errorf("%s: version %s, values -want +got:\n%s", name, chart.Version, diff)
		}
	}
}

func TestInstallSecrets(t *testing.T) {
	spec := installVariants()["rke2 private"]
	objects := installObjects(t, spec)
	for _, c := range [][3]string{
		{"rancher-install", "password", installPassword},
		{"tls-rancher-ingress", "tls.crt", spec.Certificate.ChainPEM},
		{"tls-rancher-ingress", "tls.key", spec.Certificate.KeyPEM.Reveal()},
		{"tls-ca", "cacerts.pem", spec.Certificate.CAPEM},
	} {
		if objects["Secret cattle-system/"+c[0]].Data[c[1]] != base64.StdEncoding.EncodeToString([]byte(c[2])) {
			t.Errorf("the Secret %s has the wrong %s", c[0], c[1])
		}
	}
	if calls := newInstallHost(t, spec, "curl", "kubectl").expect("deployment/rancher"); strings.Contains(calls, "cert-manager") {
		t.Errorf("cert-manager is awaited for the caller's own certificate:\n%s", calls)
	}
}

func TestInstallPinsCertManager(t *testing.T) {
	for _, c := range [][3]string{
		{"v1.28.1+k3s1", "", "v1.16.5"}, {"v1.29.1+k3s1", "", "v1.18.6"}, {"v1.31.1+k3s1", "", "v1.19.6"}, {"v1.32.1+k3s1", "", "v1.20.3"},
		{"v1.33.1+k3s1", "", "v1.21.1"}, {"v1.36.1+k3s1", "", "v1.21.1"}, {"v1.34.1+k3s1", "1.20.0", "v1.20.0"},
	} {
		spec := installSpec(rancher.InstallK3s)
		spec.Version, spec.KubernetesVersion, spec.CertManagerVersion = "2.15.0", c[0], c[1]
		if got := installObjects(t, spec)["HelmChart kube-system/cert-manager"].Spec.Version; got != c[2] {
			t.Errorf("%q: got %s", c, got)
		}
	}
}
