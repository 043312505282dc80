package rancher

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/rackwright/rackwright/cloudinit"
)

const (
	rancherNamespace = "cattle-system"
	// The password is not a chart value, because a HelmChart is not a Secret and
	// more people can read it.
	passwordSecret = "rancher-install"
)

// manifest is a Namespace, a Secret or a HelmChart.
type manifest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace,omitempty"`
	} `json:"metadata"`
	Type string            `json:"type,omitempty"`
	Data map[string][]byte `json:"data,omitempty"`
	Spec helmChartSpec     `json:"spec,omitzero"`
}

type helmChartSpec struct {
	Repo            string `json:"repo"`
	Chart           string `json:"chart"`
	Version         string `json:"version"`
	TargetNamespace string `json:"targetNamespace"`
	CreateNamespace bool   `json:"createNamespace"`
	ValuesContent   string `json:"valuesContent"`
}

type rancherValues struct {
	Hostname     string `json:"hostname"`
	Replicas     int    `json:"replicas"`
	AgentTLSMode string `json:"agentTLSMode,omitempty"`
	PrivateCA    bool   `json:"privateCA"`
	Ingress      struct {
		TLS struct {
			Source string `json:"source"`
		} `json:"tls"`
	} `json:"ingress"`
	LetsEncrypt struct {
		Email   string `json:"email"`
		Ingress struct {
			Class string `json:"class"`
		} `json:"ingress"`
	} `json:"letsEncrypt,omitzero"`
	ExtraEnv json.RawMessage `json:"extraEnv"`
}

func (s InstallSpec) helmFiles() []cloudinit.File {
	objects := []manifest{
		newManifest("v1", "Namespace", "", rancherNamespace),
		secretManifest(passwordSecret, "Opaque", map[string][]byte{"password": []byte(s.BootstrapPassword.Reveal())}),
	}
	if c := s.Certificate; s.hasCertificate() {
		objects = append(objects, secretManifest("tls-rancher-ingress", "kubernetes.io/tls",
			map[string][]byte{"tls.crt": []byte(c.ChainPEM), "tls.key": []byte(c.KeyPEM.Reveal())}))
	}
	if ca := s.Certificate.CAPEM; ca != "" {
		objects = append(objects, secretManifest("tls-ca", "Opaque", map[string][]byte{"cacerts.pem": []byte(ca)}))
	}
	repository := cmp.Or(s.ChartRepository, defaultChartRepository)
	objects = append(objects, chartManifest(repository, "rancher", s.Version, rancherNamespace, s.chartValues()))

	files := []cloudinit.File{manifestFile("rancher.yaml", objects...)}
	if !s.hasCertificate() {
		files = append(files, manifestFile("cert-manager.yaml",
			chartManifest("https://charts.jetstack.io", "cert-manager", "v"+s.certManagerVersion(), "cert-manager", `{"crds":{"enabled":true}}`)))
	}
	return files
}

// certManagerVersion defaults to the newest release that supports the Kubernetes version.
func (s InstallSpec) certManagerVersion() string {
	switch minor := releaseMinor(kubernetesRelease, s.KubernetesVersion); {
	case s.CertManagerVersion != "":
		return s.CertManagerVersion
	case minor >= 33:
		return "1.21.1"
	case minor == 32:
		return "1.20.3"
	case minor == 31:
		return "1.19.6"
	case minor >= 29:
		return "1.18.6"
	default:
		return "1.16.5"
	}
}

func (s InstallSpec) chartValues() string {
	values := rancherValues{
		Hostname:  s.Hostname,
		Replicas:  1,
		PrivateCA: s.Certificate.CAPEM != "",
		ExtraEnv: json.RawMessage(`[{"name": "CATTLE_BOOTSTRAP_PASSWORD",
			"valueFrom": {"secretKeyRef": {"name": "` + passwordSecret + `", "key": "password"}}}]`),
	}
	if s.publiclyTrusted() {
		values.AgentTLSMode = "system-store"
	}
	switch {
	case s.hasCertificate():
		values.Ingress.TLS.Source = "secret"
	case s.LetsEncryptEmail != "":
		values.Ingress.TLS.Source = "letsEncrypt"
		values.LetsEncrypt.Email = s.LetsEncryptEmail
		values.LetsEncrypt.Ingress.Class = s.ingressClass()
	default:
		values.Ingress.TLS.Source = "rancher"
	}
	text, _ := json.Marshal(values) // plain fields always encode
	return string(text)
}

// ingressClass names the distribution's own ingress. RKE2 changed its in 1.36.
func (s InstallSpec) ingressClass() string {
	if s.Method == InstallRKE2 && releaseMinor(kubernetesRelease, s.KubernetesVersion) < 36 {
		return "nginx"
	}
	return "traefik"
}

func newManifest(apiVersion, kind, namespace, name string) manifest {
	m := manifest{APIVersion: apiVersion, Kind: kind}
	m.Metadata.Namespace, m.Metadata.Name = namespace, name
	return m
}

func secretManifest(name, typ string, data map[string][]byte) manifest {
	m := newManifest("v1", "Secret", rancherNamespace, name)
	m.Type, m.Data = typ, data
	return m
}

func chartManifest(repository, chart, version, namespace, values string) manifest {
	m := newManifest("helm.cattle.io/v1", "HelmChart", "kube-system", chart)
	m.Spec = helmChartSpec{
		Repo: repository, Chart: chart, Version: version,
		TargetNamespace: namespace, CreateNamespace: true, ValuesContent: values,
	}
	return m
}

// manifestFile writes each object as JSON, which is YAML in which text stays text.
func manifestFile(name string, objects ...manifest) cloudinit.File {
	documents := make([]string, len(objects))
	for i, object := range objects {
		text, _ := json.MarshalIndent(object, "", "  ") // plain fields always encode
		documents[i] = string(text) + "\n"
	}
	return installFile(name, strings.Join(documents, "---\n"))
}
