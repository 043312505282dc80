package rancher

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rackwright/rackwright/internal/input"
)

const (
	oldestRancherMinor     = 9
	oldestKubernetesMinor  = 27
	oldestCertManagerMinor = 15 // the first whose chart has crds.enabled
	// Rancher 2.9's chart takes Kubernetes up to 1.30, and each release one more.
	kubernetesMinorLead = 30 - oldestRancherMinor
)

var (
	rancherRelease     = regexp.MustCompile(`^2\.(\d{1,3})\.\d+$`)
	kubernetesRelease  = regexp.MustCompile(`^1\.(\d{1,3})\.\d+\+(?:rke2r|k3s)\d+$`)
	certManagerRelease = regexp.MustCompile(`^1\.(\d{1,3})\.\d+$`)
	installHostname    = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)
	installEmail       = regexp.MustCompile(`^\w[\w.+-]*@[\w-]+(\.[\w-]+)+$`)
)

// releaseMinor returns the minor version, or 0 if the version has another form.
func releaseMinor(form *regexp.Regexp, version string) int {
	match := form.FindStringSubmatch(version)
	if match == nil {
		return 0
	}
	minor, _ := strconv.Atoi(match[1])
	return minor
}

// check takes a tidy spec.
func (s InstallSpec) check() error {
	var problems input.Problems
	if releaseMinor(rancherRelease, s.Version) < oldestRancherMinor {
		problems.Addf("Version", `%q is not an exact Rancher release from 2.9.0 on, such as "2.13.1"`, s.Version)
	}
	switch s.Method {
	case InstallDocker:
		s.checkDocker(&problems)
	case InstallRKE2, InstallK3s:
		s.checkKubernetes(&problems)
		s.checkCharts(&problems)
	default:
		problems.Addf("Method", "%q is not docker, rke2 or k3s%s", s.Method, input.DidYouMean(string(s.Method), []string{"docker", "rke2", "k3s"}))
	}
	s.checkHostname(&problems)
	s.checkPassword(&problems)
	if s.LetsEncryptEmail != "" && !installEmail.MatchString(s.LetsEncryptEmail) {
		problems.Addf("LetsEncryptEmail", "must be a plain address, such as ops@example.com")
	}
	if s.hasCertificate() {
		s.checkCertificate(&problems)
	}
	if s.Timeout < time.Minute {
		problems.Addf("Timeout", "%v is under a minute; an installation takes several", s.Timeout)
	}
	return problems.Err(system, "check install spec")
}

func (s InstallSpec) checkDocker(problems *input.Problems) {
	for _, field := range [][2]string{
		{"KubernetesVersion", s.KubernetesVersion}, {"CertManagerVersion", s.CertManagerVersion}, {"ChartRepository", s.ChartRepository},
	} {
		if field[1] != "" {
			problems.Addf(field[0], "has no effect with Docker; leave it empty, or use the method rke2 or k3s")
		}
	}
}

func (s InstallSpec) checkKubernetes(problems *input.Problems) {
	const field = "KubernetesVersion"
	rancherMinor, minor := releaseMinor(rancherRelease, s.Version), releaseMinor(kubernetesRelease, s.KubernetesVersion)
	switch newest := rancherMinor + kubernetesMinorLead; {
	case minor == 0:
		problems.Addf(field, `must be an exact release, such as "v1.34.3+rke2r1" or "v1.34.3+k3s1"`)
	case InstallMethod(distributionOf(s.KubernetesVersion)) != s.Method:
		problems.Addf(field, "v%s is not a release of %s; change it or Method", s.KubernetesVersion, s.Method)
	case minor < oldestKubernetesMinor:
		problems.Addf(field, "Kubernetes 1.%d is too old; use 1.%d or later", minor, oldestKubernetesMinor)
	case rancherMinor >= oldestRancherMinor && minor > newest:
		problems.Addf(field, "Rancher 2.%d runs on Kubernetes up to 1.%d; use that, or Rancher 2.%d for Kubernetes 1.%d",
			rancherMinor, newest, minor-kubernetesMinorLead, minor)
	}
}

func (s InstallSpec) checkCharts(problems *input.Problems) {
	if s.CertManagerVersion != "" && s.hasCertificate() {
		problems.Addf("CertManagerVersion", "has no effect with Certificate, which needs no cert-manager; leave it empty")
	} else if s.CertManagerVersion != "" && releaseMinor(certManagerRelease, s.CertManagerVersion) < oldestCertManagerMinor {
		problems.Addf("CertManagerVersion", `must be an exact release from 1.15.0 on, such as "v1.19.1"`)
	}
	if s.ChartRepository == "" {
		return
	}
	// The URL ends up in the arguments and log of Helm's job.
	u, err := url.Parse(s.ChartRepository)
	if err != nil || !slices.Contains([]string{"https", "http"}, u.Scheme) || u.Host == "" || u.User != nil ||
		strings.ContainsAny(s.ChartRepository, " ?#") {
		problems.Addf("ChartRepository", "must be a URL such as %s, without credentials or a query", defaultChartRepository)
	}
}

func (s InstallSpec) checkHostname(problems *input.Problems) {
	const field = "Hostname"
	needsName := s.Method != InstallDocker || s.LetsEncryptEmail != ""
	address, err := netip.ParseAddr(s.Hostname)
	switch isAddress := err == nil; {
	case s.Hostname == "" && needsName:
		problems.Addf(field, "is required: the DNS name that users and nodes will dial")
	case isAddress && needsName && address.Is4():
		problems.Addf(field, "must be a DNS name, not an IP address; for a trial, %s.sslip.io resolves to it", address)
	case isAddress && needsName:
		problems.Addf(field, "must be a DNS name, not an IP address")
	case s.Hostname != "" && !isAddress && (len(s.Hostname) > 253 || !installHostname.MatchString(s.Hostname)):
		problems.Addf(field, "must be a DNS name such as rancher.example.com, with no scheme, port or path")
	}
}

func (s InstallSpec) checkPassword(problems *input.Problems) {
	const field = "BootstrapPassword"
	switch password := s.BootstrapPassword.Reveal(); {
	case !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl):
		problems.Addf(field, "must be one line of UTF-8 text; if it came from a file, trim the final newline")
	case len(password) < 12 || len(password) > 72: // bcrypt takes no more
		problems.Addf(field, "must be 12 to 72 bytes long")
	}
}

func (s InstallSpec) checkCertificate(problems *input.Problems) {
	c := s.Certificate
	if s.LetsEncryptEmail != "" {
		problems.Addf("Certificate", "cannot be combined with LetsEncryptEmail; choose one")
	}
	if strings.Contains(c.ChainPEM+c.CAPEM, "PRIVATE KEY") {
		problems.Addf("Certificate", "ChainPEM or CAPEM holds a private key, which Rancher would publish; keep it to KeyPEM")
	}
	pair, err := tls.X509KeyPair([]byte(c.ChainPEM), []byte(c.KeyPEM.Reveal()))
	if err != nil {
		problems.Addf("Certificate", "ChainPEM must start with the server's certificate, and KeyPEM must be its unencrypted key")
		return
	}
	if s.Hostname != "" && pair.Leaf.VerifyHostname(s.Hostname) != nil {
		problems.Addf("Certificate.ChainPEM", "is not valid for Hostname; its DNS names are %q", pair.Leaf.DNSNames)
	}
	if c.CAPEM == "" {
		return
	}
	// Checked as of a time when the certificate is valid, so that the verdict
	// does not depend on the clock.
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM([]byte(c.CAPEM))
	options.Intermediates.AppendCertsFromPEM([]byte(c.ChainPEM))
	signedAt := func(moment time.Time) bool {
		options.CurrentTime = moment
		_, err := pair.Leaf.Verify(options)
		return err == nil
	}
	if start := pair.Leaf.NotBefore; !slices.ContainsFunc([]time.Time{start, start.Add(24 * time.Hour), pair.Leaf.NotAfter}, signedAt) {
		problems.Addf("Certificate.CAPEM", "did not sign the certificate, or ChainPEM lacks an intermediate; no node could join")
	}
}
