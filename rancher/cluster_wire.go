package rancher

import (
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/kube"
)

const (
	provisioningAPI = "provisioning.cattle.io/v1"
	flannelBackend  = "flannel-backend"
)

// typedConfigKeys maps the config.yaml keys that have a field to its name.
var typedConfigKeys = map[string]string{
	"cni": "CNI", "cluster-cidr": "ClusterCIDRs", "service-cidr": "ServiceCIDRs", "tls-san": "TLSSANs", "disable": "Disable",
}

type clusterObject struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Metadata   kube.Meta `json:"metadata"`
	Spec       struct {
		KubernetesVersion string      `json:"kubernetesVersion,omitempty"`
		AgentEnvVars      []envObject `json:"agentEnvVars,omitempty"`
		// RKEConfig must be present, even empty: without it the cluster is an imported one for good.
		RKEConfig *rkeConfig `json:"rkeConfig,omitempty"`
	} `json:"spec"`
	Status struct {
		ClusterName        string          `json:"clusterName"`
		Ready              bool            `json:"ready"`
		ObservedGeneration int64           `json:"observedGeneration"`
		Conditions         kube.Conditions `json:"conditions"`
	} `json:"status,omitzero"`
}

type envObject struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type rkeConfig struct {
	MachineGlobalConfig map[string]any `json:"machineGlobalConfig,omitempty"`
	ChartValues         map[string]any `json:"chartValues,omitempty"`
	AdditionalManifest  string         `json:"additionalManifest,omitempty"`
	MachinePools        []struct{}     `json:"machinePools,omitempty"`
	Registries          struct {
		Mirrors map[string]mirrorObject   `json:"mirrors,omitempty"`
		Configs map[string]registryObject `json:"configs,omitempty"`
	} `json:"registries,omitzero"`
	Etcd struct {
		Schedule  string `json:"snapshotScheduleCron,omitempty"`
		Retention int    `json:"snapshotRetention,omitempty"`
	} `json:"etcd,omitzero"`
	UpgradeStrategy struct {
		ControlPlane string `json:"controlPlaneConcurrency,omitempty"`
		Worker       string `json:"workerConcurrency,omitempty"`
	} `json:"upgradeStrategy,omitzero"`
	DataDirectories struct {
		SystemAgent string `json:"systemAgent,omitempty"`
	} `json:"dataDirectories,omitzero"`
}

type mirrorObject struct {
	Endpoints []string          `json:"endpoint,omitempty"`
	Rewrites  map[string]string `json:"rewrite,omitempty"`
}

type registryObject struct {
	AuthSecretName     string `json:"authConfigSecretName,omitempty"`
	TLSSecretName      string `json:"tlsSecretName,omitempty"`
	CABundle           []byte `json:"caBundle,omitempty"`
	InsecureSkipVerify bool   `json:"insecureSkipVerify,omitempty"`
}

// object returns the spec in Rancher's form.
func (s ClusterSpec) object() clusterObject {
	config := &rkeConfig{MachineGlobalConfig: s.globalConfig(), ChartValues: s.ChartValues, AdditionalManifest: s.AdditionalManifest.Reveal()}
	config.Etcd.Schedule, config.Etcd.Retention = s.SnapshotSchedule, s.SnapshotRetention
	config.UpgradeStrategy.ControlPlane, config.UpgradeStrategy.Worker = s.ControlPlaneConcurrency, s.WorkerConcurrency
	config.Registries.Mirrors = mapValues(s.Mirrors, func(m Mirror) mirrorObject { return mirrorObject(m) })
	config.Registries.Configs = mapValues(s.Registries, func(r Registry) registryObject {
		return registryObject{r.AuthSecretName, r.TLSSecretName, []byte(input.PEM(r.CACert)), r.InsecureSkipVerify}
	})
	object := clusterObject{APIVersion: provisioningAPI, Kind: "Cluster", Metadata: kube.Meta{Name: s.Name, Labels: s.Labels, Annotations: s.Annotations}}
	object.Spec.KubernetesVersion, object.Spec.RKEConfig = s.KubernetesVersion, config
	for _, variable := range s.AgentEnv {
		object.Spec.AgentEnvVars = append(object.Spec.AgentEnvVars, envObject{variable.Name, variable.Value.Reveal()})
	}
	return object
}

func (s ClusterSpec) globalConfig() map[string]any {
	config := map[string]any{}
	maps.Copy(config, s.Config)
	// RKE2 always gets a CNI: given none, it installs Canal while Rancher waits for Calico.
	switch cni := string(s.CNI.orDefault(RKE2)); {
	case s.distribution() == RKE2 && s.Multus:
		config["cni"] = "multus," + cni
	case s.distribution() == RKE2:
		config["cni"] = cni
	case s.CNI == NoCNI:
		config[flannelBackend] = "none"
	}
	for key, prefixes := range map[string][]netip.Prefix{"cluster-cidr": s.ClusterCIDRs, "service-cidr": s.ServiceCIDRs} {
		if len(prefixes) > 0 {
			config[key] = joinPrefixes(prefixes)
		}
	}
	for key, words := range map[string][]string{"tls-san": s.TLSSANs, "disable": s.Disable} {
		if len(words) > 0 {
			config[key] = words
		}
	}
	return config
}

// secrets lists what a server must not echo into an error.
func (s ClusterSpec) secrets() []string {
	secrets := []string{s.AdditionalManifest.Reveal()}
	for _, variable := range s.AgentEnv {
		secrets = append(secrets, variable.Value.Reveal())
	}
	return secrets
}

// spec returns a copy that shares no memory with the object.
func (o clusterObject) spec() ClusterSpec {
	s := ClusterSpec{
		Name: o.Metadata.Name, Labels: maps.Clone(o.Metadata.Labels), Annotations: maps.Clone(o.Metadata.Annotations),
		KubernetesVersion: o.Spec.KubernetesVersion,
	}
	for _, variable := range o.Spec.AgentEnvVars {
		s.AgentEnv = append(s.AgentEnv, EnvVar{variable.Name, rackwright.NewSecret(variable.Value)})
	}
	config := o.Spec.RKEConfig
	if config == nil {
		return s
	}
	s.Distribution = distributionOf(s.KubernetesVersion)
	s.readGlobalConfig(config.MachineGlobalConfig)
	s.ChartValues, s.AdditionalManifest = mapValues(config.ChartValues, cloneValue), rackwright.NewSecret(config.AdditionalManifest)
	s.SnapshotSchedule, s.SnapshotRetention = config.Etcd.Schedule, config.Etcd.Retention
	s.ControlPlaneConcurrency, s.WorkerConcurrency = config.UpgradeStrategy.ControlPlane, config.UpgradeStrategy.Worker
	s.Mirrors = mapValues(config.Registries.Mirrors, func(m mirrorObject) Mirror { return Mirror{slices.Clone(m.Endpoints), maps.Clone(m.Rewrites)} })
	s.Registries = mapValues(config.Registries.Configs, func(r registryObject) Registry {
		return Registry{r.AuthSecretName, r.TLSSecretName, string(r.CABundle), r.InsecureSkipVerify}
	})
	return s
}

func (s *ClusterSpec) readGlobalConfig(config map[string]any) {
	s.ClusterCIDRs, s.ServiceCIDRs = readPrefixes(config["cluster-cidr"]), readPrefixes(config["service-cidr"])
	s.TLSSANs, s.Disable = readWords(config["tls-san"]), readWords(config["disable"])
	others := maps.Clone(config)
	maps.DeleteFunc(others, func(key string, _ any) bool { return typedConfigKeys[key] != "" })
	switch plugins := readWords(config["cni"]); {
	case s.Distribution == RKE2:
		s.Multus = slices.Contains(plugins, "multus")
		s.CNI = CNI(strings.Join(slices.DeleteFunc(plugins, func(name string) bool { return name == "multus" }), ","))
	case config[flannelBackend] == "none":
		s.CNI = NoCNI
		delete(others, flannelBackend)
	default:
		s.CNI = Flannel
	}
	s.Config = mapValues(others, cloneValue)
}

// readWords accepts both of config.yaml's forms of a list: a sequence, and text with commas.
func readWords(value any) []string {
	var words []string
	switch value := value.(type) {
	case string:
		words = strings.Fields(strings.ReplaceAll(value, ",", " "))
	case []any:
		for _, element := range value {
			words = append(words, readWords(element)...)
		}
	}
	if len(words) == 0 {
		return nil
	}
	return words
}

func readPrefixes(value any) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, word := range readWords(value) {
		if prefix, err := netip.ParsePrefix(word); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func joinPrefixes(prefixes []netip.Prefix) string {
	words := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		words[i] = prefix.String()
	}
	return strings.Join(words, ",")
}

// mapValues converts each value. It returns nil for an empty map.
func mapValues[V, W any](m map[string]V, convert func(V) W) map[string]W {
	if len(m) == 0 {
		return nil
	}
	converted := make(map[string]W, len(m))
	for key, value := range m {
		converted[key] = convert(value)
	}
	return converted
}

// cloneValue returns value as decoded JSON, or nil if it cannot be JSON.
func cloneValue(value any) any {
	var clone any
	if data, err := json.Marshal(value); err == nil {
		_ = json.Unmarshal(data, &clone) // just encoded
	}
	return clone
}
