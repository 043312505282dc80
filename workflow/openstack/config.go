package openstack

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/endpoint"
	"github.com/rackwright/rackwright/internal/input"
)

// Config says how to reach a cloud and log in to one of its projects. Set one
// of Password, ApplicationCredentialSecret and Token. Wherever both an id and a
// name are set, the id is used.
type Config struct {
	// URL is Keystone's address, with or without "/v3".
	URL string

	// Username or UserID names the user, for a password or for an application
	// credential that is given by name.
	Username string
	UserID   string
	Password rackwright.Secret
	// UserDomainName or UserDomainID names the domain that holds Username. The
	// default is the domain with the id "default".
	UserDomainName string
	UserDomainID   string

	// An application credential belongs to a project, so it needs no project field.
	ApplicationCredentialID     string
	ApplicationCredentialName   string
	ApplicationCredentialSecret rackwright.Secret

	// Token is a Keystone token. It cannot be renewed once it has expired.
	Token rackwright.Secret

	// ProjectName or ProjectID names the project to work in.
	ProjectName string
	ProjectID   string
	// ProjectDomainName or ProjectDomainID names the domain that holds
	// ProjectName. The default is the user's domain.
	ProjectDomainName string
	ProjectDomainID   string

	// Region may be empty if the cloud has only one.
	Region string
	// Interface picks the catalog's "public" (the default), "internal" or "admin" endpoints.
	Interface string

	// ClientCert and ClientKey are PEM text, for a cloud that demands a client certificate.
	ClientCert string
	ClientKey  rackwright.Secret
	// TLS and Transport apply to every service of the cloud.
	TLS       rackwright.TLS
	Transport rackwright.Transport
	// PollInterval is the pause between two looks during a wait. The default is 2 s.
	PollInterval time.Duration
	// Logger gets one debug record for each request. Nil is silent.
	Logger *slog.Logger
}

const howToLogIn = `download an RC file or clouds.yaml from Horizon, under "API Access" or "Identity > Application Credentials"`

var keystoneAddress = endpoint.Rules{
	Example:  "https://keystone.example.com:5000/v3",
	Schemes:  []string{"https", "http"},
	BasePath: func(path string) string { return endpoint.CutAt(path, "/v3") + "/v3" },
}

// cleaned strips what pasting leaves around a value. A password stays as it is.
func (c Config) cleaned() Config {
	for _, field := range []*string{
		&c.Username, &c.UserID, &c.UserDomainName, &c.UserDomainID, &c.ApplicationCredentialID, &c.ApplicationCredentialName,
		&c.ProjectName, &c.ProjectID, &c.ProjectDomainName, &c.ProjectDomainID, &c.Region, &c.Interface,
	} {
		*field = input.Value(*field)
	}
	c.Token = rackwright.NewSecret(input.Value(c.Token.Reveal()))
	c.Interface = cmp.Or(strings.TrimSuffix(strings.ToLower(c.Interface), "url"), "public")
	return c
}

func (c Config) keystoneURL(problems *input.Problems) *url.URL {
	base, err := endpoint.Parse(c.URL, keystoneAddress)
	problems.Add("URL", err)
	if err == nil && strings.HasSuffix(base.Path, "/v2.0/v3") {
		problems.Addf("URL", `names identity API 2.0, which OpenStack has removed; replace "/v2.0" with "/v3"`)
	}
	return base
}

func (c Config) checkLogin(problems *input.Problems) {
	secrets := slices.DeleteFunc([]rackwright.Secret{c.Password, c.ApplicationCredentialSecret, c.Token}, rackwright.Secret.IsZero)
	hasUser := c.Username != "" || c.UserID != ""
	switch {
	case len(secrets) > 1:
		problems.Addf("Password", "set only one of Password, ApplicationCredentialSecret and Token")
	case !c.Token.IsZero():
		if strings.ContainsFunc(c.Token.Reveal(), func(r rune) bool { return r <= ' ' || r > '~' }) {
			problems.Addf("Token", "holds a space or a control character; copy it again")
		}
	case c.usesApplicationCredential():
		if c.ApplicationCredentialSecret.IsZero() {
			problems.Addf("ApplicationCredentialSecret", "is empty (OS_APPLICATION_CREDENTIAL_SECRET); it is shown only when the credential is created")
		}
		if c.ApplicationCredentialID == "" && (c.ApplicationCredentialName == "" || !hasUser) {
			problems.Addf("ApplicationCredentialID", "is empty (OS_APPLICATION_CREDENTIAL_ID); set it, or the credential's name together with its user")
		}
	default:
		if !hasUser {
			problems.Addf("Username", "is empty (OS_USERNAME); %s", howToLogIn)
		}
		if c.Password.IsZero() {
			problems.Addf("Password", "is empty; Horizon's files never hold it, so set OS_PASSWORD or use an application credential")
		}
		if c.ProjectName == "" && c.ProjectID == "" {
			problems.Addf("ProjectName", "is empty (OS_PROJECT_NAME); set it or ProjectID (OS_PROJECT_ID)")
		}
	}
}

func (c Config) usesApplicationCredential() bool {
	return c.Password.IsZero() && c.Token.IsZero() &&
		(!c.ApplicationCredentialSecret.IsZero() || c.ApplicationCredentialID != "" || c.ApplicationCredentialName != "")
}

// clientCertificate returns what adds the certificate to a transport, or nil.
func (c Config) clientCertificate(problems *input.Problems) func(*http.Transport) {
	if c.ClientCert == "" && c.ClientKey.IsZero() {
		return nil
	}
	pair, err := tls.X509KeyPair([]byte(input.PEM(c.ClientCert)), []byte(input.PEM(c.ClientKey.Reveal())))
	if err != nil {
		problems.Addf("ClientCert", "needs the PEM text of a certificate, and its unencrypted key in ClientKey: %v", err)
	}
	return func(t *http.Transport) { t.TLSClientConfig.Certificates = []tls.Certificate{pair} }
}

// authOptions sets exactly the fields that Keystone needs. gophercloud refuses
// an id beside a name, which is what Horizon's files hold.
func (c Config) authOptions() *gophercloud.AuthOptions {
	options := &gophercloud.AuthOptions{Scope: &gophercloud.AuthScope{}}
	userDomainID, userDomainName := idOrName(c.UserDomainID, c.UserDomainName)
	if userDomainID == "" && userDomainName == "" {
		userDomainID = "default"
	}
	if !c.Token.IsZero() {
		options.TokenID = c.Token.Reveal()
	} else if options.UserID, options.Username = idOrName(c.UserID, c.Username); options.Username != "" {
		options.DomainID, options.DomainName = userDomainID, userDomainName
	}
	if c.usesApplicationCredential() {
		options.ApplicationCredentialID, options.ApplicationCredentialName = idOrName(c.ApplicationCredentialID, c.ApplicationCredentialName)
		options.ApplicationCredentialSecret = c.ApplicationCredentialSecret.Reveal()
		return options
	}
	options.Password = c.Password.Reveal()
	scope := options.Scope
	if scope.ProjectID, scope.ProjectName = idOrName(c.ProjectID, c.ProjectName); scope.ProjectName != "" {
		scope.DomainID, scope.DomainName = idOrName(c.ProjectDomainID, c.ProjectDomainName)
		if scope.DomainID == "" && scope.DomainName == "" {
			scope.DomainID, scope.DomainName = userDomainID, userDomainName
		}
	}
	return options
}

func idOrName(id, name string) (string, string) {
	if id != "" {
		return id, ""
	}
	return "", name
}
