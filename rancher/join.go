package rancher

import (
	"cmp"
	_ "embed" // for the scripts
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/shell"
)

var (
	//go:embed scripts/join.sh
	joinBody string
	//go:embed scripts/uninstall.sh
	uninstallBody string
)

// JoinOptions says what kind of node a host becomes. Only Roles is required.
type JoinOptions struct {
	// NodeName is the Kubernetes node's name. The default is the host's name.
	NodeName string
	Roles    Roles
	// Labels go on the machine and on the node.
	Labels Labels
	Taints []Taint
	// Address is the node's IP inside the cluster. The default is that of the
	// interface with the default route.
	Address netip.Addr
	// AddressSubnet, in place of Address, picks the address that the host finds
	// itself to have in this subnet.
	AddressSubnet netip.Prefix
	// ExternalAddress is the node's public IP. It needs one of the two above.
	ExternalAddress netip.Addr
	// MachineID is the identity that the host registers under. The default is
	// random, made once and kept on the host. Rancher answers a known ID with the
	// old machine, old roles and labels and all, so never use one for two installs.
	MachineID string
	// Timeout bounds the script, which ends once the agent runs and before
	// Kubernetes is installed. The default is 15 minutes.
	Timeout time.Duration
}

// Validate reports every problem at once. Rancher checks none of this itself:
// the host would register and never appear, or never become Ready.
func (o JoinOptions) Validate() error {
	var problems input.Problems
	o.check(&problems)
	return problems.Err(system, "check join options")
}

func (o JoinOptions) check(problems *input.Problems) {
	if o.NodeName != "" && (len(o.NodeName) > 63 || !kube.IsDNSSubdomain(o.NodeName)) {
		problems.Addf("NodeName", `%q must be at most 63 lower-case letters, digits, "-" or ".", with a letter or digit at each end`, o.NodeName)
	}
	problems.Add("Roles", o.Roles.Validate())
	problems.Add("Labels", o.Labels.Validate())
	for _, key := range sortedKeys(o.Labels) {
		if reason := reservedLabel(key); reason != "" {
			problems.Addf("Labels", "%q %s", key, reason)
		}
	}
	checkTaints("Taints", o.Taints, problems)
	o.checkAddresses(problems)
	if err := kube.CheckValue(o.MachineID); err != nil {
		problems.Addf("MachineID", "becomes a label, and %v", err)
	}
	if o.Timeout != 0 && o.Timeout < time.Second {
		problems.Addf("Timeout", "%v is under a second; leave it at zero for the default", o.Timeout)
	}
}

func (o JoinOptions) checkAddresses(problems *input.Problems) {
	usable := func(field string, address netip.Addr) {
		if address.IsUnspecified() || address.IsMulticast() || address.Zone() != "" {
			problems.Addf(field, "must be a unicast address with no zone")
		}
	}
	usable("Address", o.Address)
	usable("ExternalAddress", o.ExternalAddress)
	switch hasSubnet := o.AddressSubnet != (netip.Prefix{}); {
	case hasSubnet && !o.AddressSubnet.IsValid():
		problems.Addf("AddressSubnet", "is not a valid prefix")
	case hasSubnet && o.Address.IsValid():
		problems.Addf("AddressSubnet", "cannot be combined with Address; set one of them")
	case o.ExternalAddress.IsValid() && !hasSubnet && !o.Address.IsValid():
		problems.Addf("ExternalAddress", "is ignored by Rancher unless Address or AddressSubnet is set too")
	}
}

// kubeletLabels are those under kubernetes.io that a node may give itself.
var kubeletLabels = []string{
	"kubernetes.io/arch", "kubernetes.io/hostname", "kubernetes.io/os",
	"beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type", "beta.kubernetes.io/os",
	"topology.kubernetes.io/region", "topology.kubernetes.io/zone",
	"failure-domain.beta.kubernetes.io/region", "failure-domain.beta.kubernetes.io/zone",
}

func reservedLabel(key string) (reason string) {
	prefix, _, found := strings.Cut(key, "/")
	under := func(domain string) bool { return found && strings.HasSuffix("."+prefix, "."+domain) }
	switch {
	case under("rke.cattle.io") || under("cluster.x-k8s.io") || key == "cattle.io/os":
		return "is one of Rancher's own labels; choose another key"
	case under("node.kubernetes.io") || under("kubelet.kubernetes.io") || slices.Contains(kubeletLabels, key):
		return ""
	case under("kubernetes.io") || under("k8s.io"):
		return "is reserved by Kubernetes, and the kubelet would refuse to start; set it with Nodes.Update once the node has joined"
	}
	return ""
}

func (r Registration) check(problems *input.Problems) {
	if _, err := parseServerURL(r.ServerURL); err != nil {
		problems.Addf("Registration.ServerURL", "%v", err)
	}
	if token := r.Token.Reveal(); token == tokenPlaceholder || !isWord(token) {
		problems.Addf("Registration.Token", "is empty or is no token; get the registration from Clusters.WaitRegistration")
	}
	if r.CACert != "" && (!isCertificate(r.CACert) || strings.ContainsRune(r.CACert, 0)) {
		problems.Addf("Registration.CACert", "holds no PEM certificate")
	}
	checkEnv("Registration.AgentEnv", r.AgentEnv, problems)
}

func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// JoinScript returns a POSIX shell script that installs Rancher's agent and
// registers the host. Run it as root, as cloud-init user data or piped to
// "sh -s". It needs curl, timeout and systemd, and ip for an AddressSubnet.
//
// The script verifies Rancher's certificate, exits non-zero with a reason
// within the timeout, and passes the token only in the installer's environment.
// Running it again registers no second machine. It refuses a host that has
// joined in another way. Success means that the agent runs; to know that the
// node works, use [MachineService.WaitReady].
func JoinScript(registration Registration, options JoinOptions) (rackwright.Secret, error) {
	var problems input.Problems
	registration.check(&problems)
	options.check(&problems)
	if err := problems.Err(system, "write join script"); err != nil {
		return rackwright.Secret{}, err
	}
	server, _ := parseServerURL(registration.ServerURL) // checked above

	var script strings.Builder
	script.WriteString("#!/bin/sh\n# Joins this host to a Rancher cluster. It holds a token: keep it private.\nset +avx\nset -eu\n\n")
	for _, variable := range registration.AgentEnv {
		fmt.Fprintf(&script, "export %s=%s\n", variable.Name, shell.Quote(variable.Value.Reveal()))
	}
	var subnet string
	if options.AddressSubnet.IsValid() {
		subnet = options.AddressSubnet.Masked().String()
	}
	for _, v := range [][2]string{
		{"CATTLE_SERVER", server},
		{"CATTLE_TOKEN", registration.Token.Reveal()},
		{"CATTLE_CA_CHECKSUM", cmp.Or(registration.CAChecksum, caChecksum(registration.CACert))},
		{"CATTLE_ID", options.MachineID},
		{"join_identity", fmt.Sprintf("v1 cluster=%s node=%s roles=%s id=%s", registration.ClusterID, options.NodeName, options.Roles, options.MachineID)},
		{"join_ca", registration.CACert},
		{"join_strict", fmt.Sprint(registration.StrictTLS)},
		{"join_subnet", subnet},
		{"join_timeout", fmt.Sprint(int64(cmp.Or(options.Timeout, 15*time.Minute).Seconds()))},
	} {
		fmt.Fprintf(&script, "%s=%s\n", v[0], shell.Quote(v[1]))
	}
	fmt.Fprintf(&script, "set -- %s\n\n%s", shell.Join(options.arguments()...), joinBody)
	return rackwright.NewSecret(script.String()), nil
}

// arguments are the installer's, which takes each value as a word of its own.
func (o JoinOptions) arguments() []string {
	var arguments []string
	for _, role := range o.Roles.names() {
		arguments = append(arguments, "--"+role)
	}
	if o.NodeName != "" {
		arguments = append(arguments, "--node-name", o.NodeName)
	}
	if o.Address.IsValid() {
		arguments = append(arguments, "--internal-address", o.Address.Unmap().String())
	}
	if o.ExternalAddress.IsValid() {
		arguments = append(arguments, "--address", o.ExternalAddress.Unmap().String())
	}
	labels := Labels{"cattle.io/os": "linux"}
	maps.Copy(labels, o.Labels)
	for _, key := range sortedKeys(labels) {
		arguments = append(arguments, "--label", key+"="+labels[key])
	}
	for _, taint := range o.Taints {
		arguments = append(arguments, "--taints", taint.String())
	}
	return arguments
}

// UninstallScript returns a POSIX shell script that removes Rancher's agent
// from a host, and then RKE2 or K3s with all its data. Remove the machine in
// Rancher first. The script is run like [JoinScript]'s, and is safe to repeat.
func UninstallScript() string { return uninstallBody }
