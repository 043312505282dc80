package rancher

import (
	"cmp"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/input"
)

// InstallMethod is a way to run Rancher on one host.
type InstallMethod string

// The install methods.
const (
	// InstallDocker runs one privileged container. It is for trials only.
	InstallDocker InstallMethod = "docker"
	// InstallRKE2 installs Rancher's Helm chart on a one-node RKE2 cluster.
	InstallRKE2 InstallMethod = "rke2"
	// InstallK3s installs Rancher's Helm chart on a one-node K3s cluster.
	InstallK3s InstallMethod = "k3s"
)

// InstallSpec describes a Rancher server for a new host to install as it boots.
//
// The server makes its own CA, unless LetsEncryptEmail or Certificate is set.
type InstallSpec struct {
	// Method may be left empty: it is then the distribution that
	// KubernetesVersion names, or Docker if that is empty too.
	Method InstallMethod
	// Version is an exact Rancher release from 2.9.0 on, such as "2.13.1".
	Version string
	// KubernetesVersion is an exact release such as "v1.34.3+rke2r1" or
	// "v1.34.3+k3s1". Helm installs need it.
	KubernetesVersion string
	// Hostname is the DNS name that users and nodes will dial. Docker with
	// Rancher's own CA needs none, and also takes an IP address.
	Hostname string
	// BootstrapPassword is the admin's password until the first login changes
	// it: 12 to 72 bytes. The platform keeps a copy in the user data.
	BootstrapPassword rackwright.Secret

	// LetsEncryptEmail asks for a certificate from Let's Encrypt, which must be
	// able to reach Hostname on port 80. Only Helm installs pass on the address.
	LetsEncryptEmail string
	// Certificate is a certificate of the caller's own.
	Certificate InstallCertificate

	// CertManagerVersion is an exact release from 1.15.0 on, for Helm installs.
	// The default is a fixed release for each Kubernetes minor version.
	CertManagerVersion string
	// ChartRepository is the URL of a Helm repository that has Rancher's chart.
	// The default is Rancher's "latest" repository, which has every release.
	ChartRepository string
	// Timeout bounds the whole installation on the host. The default is 30 minutes.
	Timeout time.Duration
}

// InstallCertificate is a certificate for a Rancher server to present.
type InstallCertificate struct {
	// ChainPEM is the server's certificate, then any intermediates.
	ChainPEM string
	KeyPEM   rackwright.Secret
	// CAPEM is the private CA that nodes are to trust. Leave it empty for a
	// certificate from a public CA.
	CAPEM string
}

const (
	defaultInstallTimeout  = 30 * time.Minute
	defaultChartRepository = "https://releases.rancher.com/server-charts/latest"
	// installDir holds all that is secret, so that the script holds nothing.
	installDir = "/etc/rancher-install"
)

// Validate reports all that is wrong with the spec. It does not look up whether
// the releases exist.
func (s InstallSpec) Validate() error { return s.tidy().check() }

// UserData returns the cloud-init user data that installs the server. The
// password and key go in files that only root can read, and never into a
// command line or a log. The script fails, with the step's name, at the timeout.
func (s InstallSpec) UserData() (cloudinit.UserData, error) {
	s = s.tidy()
	if err := s.check(); err != nil {
		return cloudinit.UserData{}, err
	}
	files, script := s.dockerFiles, s.dockerScript
	if s.Method != InstallDocker {
		files, script = s.helmFiles, s.helmScript
	}
	return cloudinit.New(cloudinit.Config{Files: files()}, cloudinit.Script("rancher-install.sh", script())), nil
}

// tidy returns the spec with each field in one spelling, and the method settled.
func (s InstallSpec) tidy() InstallSpec {
	word := func(text string) string { return strings.ToLower(input.Value(text)) }
	s.Version = strings.TrimPrefix(word(s.Version), "v")
	s.KubernetesVersion = strings.TrimPrefix(word(s.KubernetesVersion), "v")
	s.CertManagerVersion = strings.TrimPrefix(word(s.CertManagerVersion), "v")
	s.Hostname = strings.TrimSuffix(word(s.Hostname), ".")
	s.LetsEncryptEmail = input.Value(s.LetsEncryptEmail)
	s.ChartRepository = input.Value(s.ChartRepository)
	s.Certificate = InstallCertificate{
		ChainPEM: input.PEM(s.Certificate.ChainPEM),
		KeyPEM:   rackwright.NewSecret(input.PEM(s.Certificate.KeyPEM.Reveal())),
		CAPEM:    input.PEM(s.Certificate.CAPEM),
	}
	s.Timeout = cmp.Or(s.Timeout, defaultInstallTimeout)

	implied := InstallDocker
	if s.KubernetesVersion != "" {
		implied = InstallMethod(distributionOf(s.KubernetesVersion))
	}
	s.Method = cmp.Or(InstallMethod(word(string(s.Method))), implied)
	return s
}

func (s InstallSpec) hasCertificate() bool { return s.Certificate != InstallCertificate{} }

// publiclyTrusted reports whether Rancher will have no CA to give its agents.
// They must then be told to use the system's, or no node can ever join.
func (s InstallSpec) publiclyTrusted() bool {
	return s.LetsEncryptEmail != "" || s.hasCertificate() && s.Certificate.CAPEM == ""
}

func installFile(name, content string) cloudinit.File {
	return cloudinit.File{Path: installDir + "/" + name, Content: rackwright.NewSecret(content), Mode: 0o600}
}
