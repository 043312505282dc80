package rancher_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/rancher"
)

const installPassword = ` hunter2 '"$(id)" #: \ ø`

func ExampleInstallSpec_UserData() {
	_, err := rancher.InstallSpec{
		Version:           "2.12.3",
		KubernetesVersion: "v1.34.3+rke2r1",
		Hostname:          "rancher.example.com",
		BootstrapPassword: rackwright.NewSecret("from-your-secret-store"),
	}.UserData()
	if detail, ok := errors.AsType[*rackwright.Error](err); ok {
		fmt.Println(detail.Fields[0].Message)
	}
	// Output:
	// Rancher 2.12 runs on Kubernetes up to 1.33; use that, or Rancher 2.13 for Kubernetes 1.34
}

func installSpec(method rancher.InstallMethod) rancher.InstallSpec {
	return rancher.InstallSpec{
		Method: method, Version: "2.13.1", Hostname: "rancher.example.com", BootstrapPassword: rackwright.NewSecret(installPassword),
		KubernetesVersion: map[rancher.InstallMethod]string{rancher.InstallRKE2: "v1.34.3+rke2r1", rancher.InstallK3s: "v1.34.3+k3s1"}[method],
	}
}

func installCertificate(name string) rancher.InstallCertificate {
	pair, ca := fake.NewCertificate(name)
	key, _ := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	return rancher.InstallCertificate{
		ChainPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		KeyPEM:   rackwright.NewSecret(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
		CAPEM:    ca,
	}
}

// installVariants has every method with every source of certificate.
func installVariants() map[string]rancher.InstallSpec {
	specs := map[string]rancher.InstallSpec{}
	for _, method := range []rancher.InstallMethod{rancher.InstallDocker, rancher.InstallRKE2, rancher.InstallK3s} {
		acme, private := installSpec(method), installSpec(method)
		acme.LetsEncryptEmail, private.Certificate = "ops@example.com", installCertificate(private.Hostname)
		public := private
		public.Certificate.CAPEM = ""
		name := string(method)
		specs[name], specs[name+" acme"], specs[name+" private"], specs[name+" public"] = installSpec(method), acme, private, public
	}
	return specs
}

func installUserData(t *testing.T, spec rancher.InstallSpec) cloudinit.UserData {
	t.Helper()
	data, err := spec.UserData()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestInstallSpecNamesTheProblem(t *testing.T) {
	type spec = rancher.InstallSpec
	good, other := installCertificate("rancher.example.com"), installCertificate("other.example.com")
	for want, spoil := range map[string]func(*spec){
		`Version: "latest" is not`:      func(s *spec) { s.Version = "latest" },
		`Version: "2.8.5" is not`:       func(s *spec) { s.Version = "2.8.5" },
		`did you mean "k3s"`:            func(s *spec) { s.Method = "k8s" },
		"KubernetesVersion: must be":    func(s *spec) { s.KubernetesVersion = "v1.34.3+rke2r1; reboot" },
		"not a release of k3s":          func(s *spec) { s.Method = rancher.InstallK3s },
		"has no effect with Docker":     func(s *spec) { s.Method = rancher.InstallDocker },
		"1.26 is too old":               func(s *spec) { s.KubernetesVersion = "v1.26.1+rke2r1" },
		"2.9 runs on Kubernetes up to":  func(s *spec) { s.Version, s.KubernetesVersion = "2.9.3", "v1.31.1+rke2r1" },
		"up to 1.36":                    func(s *spec) { s.Version, s.KubernetesVersion = "2.15.0", "v1.37.0+rke2r1" },
		"Hostname: is required":         func(s *spec) { s.Hostname = "" },
		"192.0.2.1.sslip.io":            func(s *spec) { s.Hostname = "192.0.2.1" },
		"not an IP address":             func(s *spec) { s.Hostname = "2001:db8::1" },
		"no scheme, port or path":       func(s *spec) { s.Hostname = "https://rancher.example.com" },
		"12 to 72 bytes":                func(s *spec) { s.BootstrapPassword = rackwright.NewSecret("hunter2") },
		"trim the final newline":        func(s *spec) { s.BootstrapPassword = rackwright.NewSecret(installPassword + "\n") },
		"LetsEncryptEmail: must be":     func(s *spec) { s.LetsEncryptEmail = "Ops <ops@example.com>" },
		"CertManagerVersion: must be":   func(s *spec) { s.CertManagerVersion = "v1.14.0" },
		"needs no cert-manager":         func(s *spec) { s.Certificate, s.CertManagerVersion = good, "v1.19.1" },
		"without credentials":           func(s *spec) { s.ChartRepository = "https://a:hunter2@charts.example.com" },
		"under a minute":                func(s *spec) { s.Timeout = 1800 },
		"choose one":                    func(s *spec) { s.Certificate, s.LetsEncryptEmail = good, "ops@example.com" },
		"is not valid for Hostname":     func(s *spec) { s.Certificate = other },
		"must be its unencrypted key":   func(s *spec) { s.Certificate = good; s.Certificate.KeyPEM = other.KeyPEM },
		"did not sign the certificate":  func(s *spec) { s.Certificate = good; s.Certificate.CAPEM = other.CAPEM },
		"which Rancher would publish; ": func(s *spec) { s.Certificate = good; s.Certificate.CAPEM += good.KeyPEM.Reveal() },
	} {
		s := installSpec(rancher.InstallRKE2)
		spoil(&s)
		_, fromUserData := s.UserData()
		for _, err := range []error{s.Validate(), fromUserData} {
			if !errors.Is(err, rackwright.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestInstallSpecTakesValuesAsPasted(t *testing.T) {
	clean := installSpec(rancher.InstallK3s)
	clean.Certificate = installCertificate(clean.Hostname)
	pasted := clean
	pasted.Method, pasted.Version, pasted.KubernetesVersion, pasted.Hostname = "", " V2.13.1\n", `"1.34.3+K3S1"`, "Rancher.Example.com."
	pasted.Certificate.CAPEM = strings.ReplaceAll(clean.Certificate.CAPEM, "\n", `\n`)
	if !installUserData(t, pasted).Equal(installUserData(t, clean)) {
		t.Error("the pasted spec gives other user data")
	}
}

func TestInstallFitsEveryPlatformUncompressed(t *testing.T) {
	for name, spec := range installVariants() {
		for _, platform := range []cloudinit.Platform{cloudinit.MAAS, cloudinit.Incus, cloudinit.OpenStack} {
			document, err := installUserData(t, spec).Render(cloudinit.RenderOptions{Platform: platform})
			if err != nil || !strings.HasPrefix(document.Reveal(), "Content-Type: multipart") {
				t.Errorf("%s on %s: %v", name, platform, err)
			}
		}
	}
}

func TestInstallPassesCloudInitAndShellcheck(t *testing.T) {
	checker, shellcheck := testenv.Lab(t, "cloudinit-check"), testenv.Program(t, "shellcheck")
	pipe := func(t *testing.T, stdin string, args ...string) []byte {
		command := exec.Command(args[0], args[1:]...)
		command.Stdin = strings.NewReader(stdin)
		out, err := command.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", args[0], err, out)
		}
		return out
	}
	for name, spec := range installVariants() {
		t.Run(name, func(t *testing.T) {
			document, err := installUserData(t, spec).Render(cloudinit.RenderOptions{Platform: cloudinit.OpenStack})
			if err != nil {
				t.Fatal(err)
			}
			var report struct {
				Scripts []struct{ Content string }
				Config  installConfig `json:"cloud_config"`
			}
			if err := json.Unmarshal(pipe(t, document.Reveal(), checker, "-"), &report); err != nil {
				t.Fatal(err)
			}
			config, script := installParts(t, spec)
			if len(report.Scripts) != 1 || report.Scripts[0].Content != script || fmt.Sprint(report.Config) != fmt.Sprint(config) {
				t.Fatalf("cloud-init read something else: %+v", report)
			}
			pipe(t, script, shellcheck, "-")
		})
	}
}
