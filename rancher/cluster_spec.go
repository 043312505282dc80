package rancher

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/kube"
)

// ClusterSpec describes a custom cluster: one whose hosts join by a script.
// Only Name is required. A zero field leaves the choice to Rancher.
type ClusterSpec struct {
	Name        string
	Labels      Labels
	Annotations map[string]string

	// Distribution is needed only to get K3s without naming a version.
	Distribution Distribution
	// KubernetesVersion is like "v1.34.3+rke2r1". Empty means Rancher's default.
	KubernetesVersion string
	CNI               CNI
	// Multus runs Multus in front of the CNI, on RKE2.
	Multus bool
	// ClusterCIDRs and ServiceCIDRs hold one prefix, or one of each IP family.
	ClusterCIDRs []netip.Prefix
	ServiceCIDRs []netip.Prefix
	// TLSSANs are further names and addresses for the API server's certificate.
	TLSSANs []string
	// Disable lists packaged components to leave out, such as "rke2-ingress-nginx".
	Disable []string
	// Config holds any other keys of RKE2's or K3s' config.yaml, for all nodes.
	Config map[string]any
	// ChartValues holds Helm values for packaged charts, by chart name.
	ChartValues map[string]any
	// AdditionalManifest is YAML that the cluster applies when it starts.
	AdditionalManifest rackwright.Secret

	// Mirrors redirects image pulls, by registry host or "*".
	Mirrors map[string]Mirror
	// Registries says how to reach each registry or mirror, by host.
	Registries map[string]Registry

	// SnapshotSchedule is a cron expression for etcd snapshots.
	SnapshotSchedule string
	// SnapshotRetention is the number of snapshots to keep.
	SnapshotRetention int
	// ControlPlaneConcurrency and WorkerConcurrency bound how many nodes
	// upgrade at once, as a count such as "1" or a share such as "10%".
	ControlPlaneConcurrency string
	WorkerConcurrency       string

	// AgentEnv is set for Rancher's agents and their installer, as for a proxy.
	AgentEnv []EnvVar
}

// Mirror is where the images of one registry are pulled from.
type Mirror struct {
	Endpoints []string
	// Rewrites maps regular expressions on the image name to replacements.
	Rewrites map[string]string
}

// Registry is how nodes reach one registry. Credentials are kept in Kubernetes
// secrets in the cluster's workspace.
type Registry struct {
	AuthSecretName     string
	TLSSecretName      string
	CACert             string
	InsecureSkipVerify bool
}

// EnvVar is an environment variable. Its value is secret because a proxy's
// address often holds a password.
type EnvVar struct {
	Name  string
	Value rackwright.Secret
}

var (
	reservedClusterName = regexp.MustCompile(`^(local|c-[a-z0-9]{5})$`)
	concurrencyPattern  = regexp.MustCompile(`^(\d+|([1-9]\d?|100)%)$`)
	envNamePattern      = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// Validate reports every problem that can be seen without the server.
func (s ClusterSpec) Validate() error {
	var problems input.Problems
	if len(s.Name) < 2 || !kube.IsDNSLabel(s.Name) {
		problems.Addf("Name", `%q must be 2 to 63 lower-case letters, digits or "-", with a letter or digit at each end`, s.Name)
	} else if reservedClusterName.MatchString(s.Name) {
		problems.Addf("Name", `%q is reserved: Rancher keeps "local" and "c-" with five more characters`, s.Name)
	}
	problems.Add("Labels", s.Labels.Validate())
	checkKeys("Annotations", sortedKeys(s.Annotations), &problems)
	s.checkVersion(&problems)
	s.checkNetwork(&problems)
	s.checkValues(&problems)
	s.checkRegistries(&problems)
	s.checkOperations(&problems)
	checkEnv("AgentEnv", s.AgentEnv, &problems)
	return problems.Err(system, "check cluster "+s.Name)
}

func (s ClusterSpec) distribution() Distribution {
	if s.KubernetesVersion != "" {
		return distributionOf(s.KubernetesVersion)
	}
	return cmp.Or(s.Distribution, RKE2)
}

func (s ClusterSpec) checkVersion(problems *input.Problems) {
	problems.Add("Distribution", s.Distribution.Validate())
	switch version := s.KubernetesVersion; {
	case version == "":
	case versionPattern.MatchString("v" + version):
		problems.Addf("KubernetesVersion", "%q lacks its leading v; did you mean %q?", version, "v"+version)
	case !versionPattern.MatchString(version):
		problems.Addf("KubernetesVersion", `%q is not a full version like "v1.34.3+rke2r1" or "v1.34.3+k3s1"; leave it empty for Rancher's default`, version)
	case s.Distribution != "" && s.Distribution != s.distribution():
		problems.Addf("KubernetesVersion", "%q is not a version of %s", version, s.Distribution)
	}
}

func (s ClusterSpec) checkNetwork(problems *input.Problems) {
	problems.Add("CNI", s.CNI.Validate())
	if cni := s.CNI.orDefault(K3s); s.distribution() == K3s && (s.Multus || cni != Flannel && cni != NoCNI) {
		problems.Addf("CNI", "K3s has only Flannel built in; choose NoCNI and install another yourself")
	}
	problems.Add("ClusterCIDRs", checkCIDRs(s.ClusterCIDRs))
	problems.Add("ServiceCIDRs", checkCIDRs(s.ServiceCIDRs))
	for _, pods := range s.ClusterCIDRs {
		for _, services := range s.ServiceCIDRs {
			if pods.Overlaps(services) {
				problems.Addf("ServiceCIDRs", "%s overlaps the pods' %s; choose separate ranges", services, pods)
			}
		}
	}
	checkWords("TLSSANs", s.TLSSANs, problems)
	checkWords("Disable", s.Disable, problems)
}

func checkCIDRs(prefixes []netip.Prefix) error {
	for _, prefix := range prefixes {
		if !prefix.IsValid() {
			return errors.New("holds a zero or invalid prefix")
		} else if prefix != prefix.Masked() {
			return fmt.Errorf("%s has host bits set; did you mean %s?", prefix, prefix.Masked())
		}
	}
	if len(prefixes) > 2 || len(prefixes) == 2 && prefixes[0].Addr().Is4() == prefixes[1].Addr().Is4() {
		return errors.New("takes one prefix, or one for IPv4 and one for IPv6")
	}
	return nil
}

func checkWords(field string, words []string, problems *input.Problems) {
	for _, word := range words {
		if word == "" || strings.ContainsAny(word, ", \t\r\n") {
			problems.Addf(field, "%q is not one name; give each as an element of its own", word)
		}
	}
}

func checkKeys(field string, keys []string, problems *input.Problems) {
	for _, key := range keys {
		if err := kube.CheckKey(key); err != nil {
			problems.Addf(field, "key %q: %v", key, err)
		}
	}
}

func (s ClusterSpec) checkValues(problems *input.Problems) {
	for _, key := range sortedKeys(s.Config) {
		if field, typed := typedConfigKeys[key]; typed {
			problems.Addf("Config", "set %q through the field %s", key, field)
		}
	}
	if _, set := s.Config[flannelBackend]; set && s.CNI == NoCNI {
		problems.Addf("Config", "%q contradicts NoCNI", flannelBackend)
	}
	if _, err := json.Marshal(s.Config); err != nil {
		problems.Addf("Config", "cannot be written as JSON: %v", err)
	}
	if _, err := json.Marshal(s.ChartValues); err != nil {
		problems.Addf("ChartValues", "cannot be written as JSON: %v", err)
	}
}

func (s ClusterSpec) checkRegistries(problems *input.Problems) {
	for _, host := range sortedKeys(s.Mirrors) {
		if host == "" || strings.ContainsAny(host, "/ ") {
			problems.Addf("Mirrors", `key %q must be a host like "docker.io", with no scheme or path`, host)
		}
	}
	for _, host := range sortedKeys(s.Registries) {
		if host == "" || strings.ContainsAny(host, "/ ") {
			problems.Addf("Registries", `key %q must be a host like "registry.example.com:5000", with no scheme or path`, host)
		}
		if ca := s.Registries[host].CACert; ca != "" && !isCertificate(input.PEM(ca)) {
			problems.Addf("Registries", "the CACert of %q holds no certificate; give the PEM text, not a file name or base64", host)
		}
	}
}

func (s ClusterSpec) checkOperations(problems *input.Problems) {
	if cron := s.SnapshotSchedule; cron != "" && !strings.HasPrefix(cron, "@") && len(strings.Fields(cron)) != 5 {
		problems.Addf("SnapshotSchedule", `%q is not a cron expression of five fields, like "0 */5 * * *"`, cron)
	}
	if s.SnapshotRetention < 0 {
		problems.Addf("SnapshotRetention", "cannot be negative")
	}
	for _, f := range [][2]string{{"ControlPlaneConcurrency", s.ControlPlaneConcurrency}, {"WorkerConcurrency", s.WorkerConcurrency}} {
		if f[1] != "" && !concurrencyPattern.MatchString(f[1]) {
			problems.Addf(f[0], `%q is not a count like "1" or a share like "10%%"`, f[1])
		}
	}
}

func checkEnv(field string, variables []EnvVar, problems *input.Problems) {
	for i, variable := range variables {
		switch value := variable.Value.Reveal(); {
		case !envNamePattern.MatchString(variable.Name):
			// Not shown: "NAME=value" given as the name would give the value away.
			problems.Addf(field, `the name of variable %d must be letters, digits and "_" alone`, i)
		case strings.ContainsRune(value, 0):
			problems.Addf(field, "the value of %s holds a NUL byte", variable.Name)
		case strings.EqualFold(variable.Name, "NO_PROXY") && strings.Contains(value, " "):
			problems.Addf(field, "the value of %s holds a space, which Rancher refuses; separate its entries by commas alone", variable.Name)
		}
	}
}
