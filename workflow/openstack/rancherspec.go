package openstack

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

// RancherServer is Rancher on one server, behind a security group and a floating IP.
type RancherServer struct {
	// Name identifies the deployment in the project, and names its server and group.
	Name   string
	Server ServerSpec
	// ExternalNetwork is where the floating IP comes from. It may be empty if
	// the cloud has only one such network.
	ExternalNetwork string
	// FloatingIP is one that the project already has, such as one with a DNS
	// record. It is attached but never released. If unset, one is allocated.
	FloatingIP netip.Addr
	// AllowFrom may reach ports 80 and 443. The default is all of IPv4. It must
	// hold this program's address and those of all future nodes.
	AllowFrom []netip.Prefix
	// Rules opens further ports, such as SSH.
	Rules []Rule

	// Install says which Rancher to run, and how. In its Hostname, "{ip}" stands
	// for the floating IP, as in "{ip}.sslip.io"; an empty one, which only Docker
	// allows, is that address itself. Its BootstrapPassword is best left empty: one
	// is then derived from AdminPassword, which so stays out of the user data.
	Install rancher.InstallSpec
	// UserData runs before the installation.
	UserData cloudinit.UserData

	// AdminPassword is the password that "admin" is to have, of 12 characters or more.
	AdminPassword rackwright.Secret
	// Client configures the first login and the client that is returned, and may
	// be left empty. Set its Token and TLS.CACert to an earlier result's, and a
	// rerun mints no token and trusts no new CA. Its URL is dialled in place of
	// the server's own, as through a tunnel.
	Client rancher.Config
	// TokenTTL is the life of a new API token. The default is the longest allowed.
	TokenTTL time.Duration
	// NoWait ends the call once the server runs and has its address. A later
	// call without it does the first login.
	NoWait bool
}

// ParseRancherServerID returns the deployment that an ID names, for
// [ReadRancherServer] and [RemoveRancherServer].
func ParseRancherServerID(id string) (RancherServer, error) {
	server := RancherServer{Name: input.Value(id)}
	return server, validateName(server.Name)
}

const addressPlaceholder = "{ip}"

// sampleAddress stands in for the floating IP in checks that precede it.
var sampleAddress = netip.MustParseAddr("203.0.113.255")

// ID returns the ID that the server's results have.
func (s RancherServer) ID() string { return s.Name }

// Validate reports all that is wrong with the deployment, without I/O.
func (s RancherServer) Validate() error {
	var problems input.Problems
	checkName("Name", s.Name, &problems)
	problems.Add("Server", s.Server.Validate())
	if s.FloatingIP.IsValid() && !s.FloatingIP.Is4() {
		problems.Addf("FloatingIP", "%v is not IPv4, as all floating IPs are", s.FloatingIP)
	}
	s.checkRules(&problems)
	problems.Add("Install", s.standInInstall().Validate())
	problems.Add("UserData", s.UserData.Validate())
	s.checkLogin(&problems)
	return problems.Err(system, "validate Rancher server")
}

func (s RancherServer) checkRules(problems *input.Problems) {
	checkSources("AllowFrom", s.AllowFrom, problems)
	if strings.EqualFold(s.Name, "default") {
		problems.Addf("Name", "%q is reserved for the project's own security group; choose another", s.Name)
	}
	for i, rule := range s.Rules {
		problems.Add(fmt.Sprintf("Rules[%d]", i), rule.Validate())
	}
	admitsChallenge := func(p permit) bool {
		return p == permit{protocol: p.protocol, ports: p.ports} && (p.protocol == protocolAny ||
			p.protocolName() == string(TCP) && (p.ports == portRange{} || p.ports.first <= 80 && p.ports.last >= 80))
	}
	if s.Install.LetsEncryptEmail != "" && !slices.ContainsFunc(s.group().permits(strings.Clone), admitsChallenge) {
		problems.Addf("AllowFrom", `keeps Let's Encrypt out; add {Ports: "80", From: Anywhere()} to Rules`)
	}
}

func (s RancherServer) checkLogin(problems *input.Problems) {
	if (rancher.FirstLoginOptions{Password: s.AdminPassword}).Validate() != nil || hasControl(s.AdminPassword.Reveal()) || len(s.AdminPassword.Reveal()) > 72 {
		problems.Addf("AdminPassword", "must be one line of at least 12 characters and at most 72 bytes")
	}
	if s.TokenTTL != 0 && (rancher.TokenSpec{TTL: s.TokenTTL}).Validate() != nil {
		problems.Addf("TokenTTL", "%v is not a token's life; leave it at zero for the longest allowed", s.TokenTTL)
	}
	config := s.Client
	config.URL, config.Token = cmp.Or(config.URL, "https://"+sampleAddress.String()), cmp.Or(config.Token, rackwright.NewSecret("token-later:minted"))
	_, err := rancher.New(config)
	problems.Add("Client", err)
}

func (s RancherServer) group() SecurityGroup {
	group := SecurityGroup{Name: s.Name}
	for _, port := range rancher.ServerPorts() {
		rule := ruleFor(port)
		if rule.From = s.AllowFrom; len(rule.From) == 0 {
			rule.From = Anywhere()[:1]
		}
		group.Rules = append(group.Rules, rule)
	}
	group.Rules = append(group.Rules, s.Rules...)
	return group
}

// hostnameTemplate may hold addressPlaceholder.
func (s RancherServer) hostnameTemplate() string {
	return cmp.Or(strings.TrimSuffix(strings.ToLower(input.Value(s.Install.Hostname)), "."), addressPlaceholder)
}

func fillHostname(template string, address netip.Addr) string {
	return strings.ReplaceAll(template, addressPlaceholder, address.String())
}

func (s RancherServer) install(address netip.Addr) rancher.InstallSpec {
	install := s.Install
	install.Hostname = fillHostname(s.hostnameTemplate(), address)
	return install
}

// standInInstall fills in what is not known before the first write.
func (s RancherServer) standInInstall() rancher.InstallSpec {
	install := s.install(cmp.Or(s.FloatingIP, sampleAddress))
	if s.Install.Hostname == "" {
		install.Hostname = "" // so that a method which needs a name says so
	}
	install.BootstrapPassword = cmp.Or(install.BootstrapPassword, rackwright.NewSecret(strings.Repeat("x", 32)))
	return install
}

// bootstrapRounds makes guessing the admin password from the user data slow.
// It is part of the stored format, since a later call must derive the same text.
const bootstrapRounds = 600_000

// bootstrapPassword can be derived again by a call that resumes, with no state
// kept. Anyone on the server can read its user data, so that must not hold the
// lasting password.
func (s RancherServer) bootstrapPassword(bootID string) (rackwright.Secret, error) {
	if !s.Install.BootstrapPassword.IsZero() || bootID == "" { // an adopted server has no boot id
		return s.Install.BootstrapPassword, nil
	}
	key, err := pbkdf2.Key(sha256.New, s.AdminPassword.Reveal(), []byte("rackwright bootstrap "+bootID), bootstrapRounds, 16)
	if err != nil {
		return rackwright.Secret{}, invalid("derive the bootstrap password", "%v; set Install.BootstrapPassword", err)
	}
	return rackwright.NewSecret(hex.EncodeToString(key)), nil
}

func (s RancherServer) bootData(address netip.Addr, bootID string) (bootData, error) {
	install := s.install(address)
	var err error
	if !address.IsValid() { // a check, which needs only the size, so skips the slow derivation
		install = s.standInInstall()
	} else if install.BootstrapPassword, err = s.bootstrapPassword(bootID); err != nil {
		return bootData{}, err
	}
	userData, err := install.UserData()
	metadata := s.record()
	metadata[metaBootID] = bootID
	if strings.Contains(s.hostnameTemplate(), addressPlaceholder) {
		metadata[metaAddress] = address.String()
	}
	return bootData{s.UserData.With(userData), metadata, []string{install.BootstrapPassword.Reveal()}}, err
}

// record describes the request and not the script made of it, so that a new
// release of this package does not call for a new server.
func (s RancherServer) record() map[string]string {
	version := func(text string) string { return strings.TrimPrefix(strings.ToLower(input.Value(text)), "v") }
	in := s.Install
	userData, _ := s.UserData.Render(cloudinit.RenderOptions{}) // Validate reports the error
	return map[string]string{
		metaHostname: s.hostnameTemplate(),
		metaInstall:  version(in.Version) + " on " + cmp.Or(version(in.KubernetesVersion), string(rancher.InstallDocker)),
		metaDigest: digest(strings.Join([]string{
			s.Name, input.Value(in.LetsEncryptEmail), input.PEM(in.Certificate.ChainPEM), input.PEM(in.Certificate.CAPEM),
			version(in.CertManagerVersion), input.Value(in.ChartRepository), userData.Reveal(),
		}, "\x00")),
	}
}

// differences compares the request with what a server recorded when it booted.
func (s RancherServer) differences(metadata map[string]string) []workflow.Difference {
	if s.Install.Version == "" {
		return nil
	}
	var all []workflow.Difference
	want := s.record()
	for _, key := range [][2]string{
		{metaInstall, "Install.Version"}, {metaHostname, "Install.Hostname"}, {metaDigest, "digest of UserData and the rest of Install"},
	} {
		if have := metadata[key[0]]; have != "" && have != want[key[0]] {
			all = append(all, workflow.Difference{Field: key[1], Have: have, Want: want[key[0]], Change: workflow.NeedsReplacement})
		}
	}
	return all
}
