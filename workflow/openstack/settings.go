package openstack

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/yamldoc"
)

// ConfigFromEnv reads what the openstack command reads: the entry of
// clouds.yaml that OS_CLOUD names, or else the OS_* variables. With neither, it
// takes a clouds.yaml that has a single entry. Its error names all that is missing.
func ConfigFromEnv() (Config, error) {
	const op = "read credentials from the environment"
	env := settings{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env.setVariable(name, value)
	}
	hasVariables := env.get("auth_url", "username", "user_id", "application_credential_id", "token") != ""
	var config Config
	var err error
	switch {
	case env.get("cloud") != "", !hasVariables && findCloudsFile() != "":
		config, err = ConfigFromCloudsFile("", "")
	default:
		config, err = env.config(op, "")
	}
	if err != nil {
		return Config{}, err
	}
	var problems input.Problems
	if config.URL == "" {
		problems.Addf("URL", "is empty; set OS_AUTH_URL by sourcing an RC file, or OS_CLOUD to an entry of clouds.yaml")
	}
	config.checkLogin(&problems)
	if err := problems.Err(system, op); err != nil {
		return Config{}, err
	}
	return config, nil
}

// settings are a cloud's options under their clouds.yaml names, which are also
// the variables' names in lower case and without "OS_".
type settings map[string]string

func (s settings) setVariable(name, value string) {
	if key, ok := strings.CutPrefix(name, "OS_"); ok {
		s[strings.ToLower(key)] = value
	}
}

// get returns the first of the keys that has a value.
func (s settings) get(keys ...string) string {
	for _, key := range keys {
		if value := input.Value(s[key]); value != "" {
			return value
		}
	}
	return ""
}

// secret drops only a line end, which sourcing a CRLF file leaves behind.
func (s settings) secret(key string) rackwright.Secret {
	return rackwright.NewSecret(strings.TrimRight(s[key], "\r\n"))
}

// completeFromEnv supplies the secrets that a file leaves out.
func (s settings) completeFromEnv() {
	if s["password"] == "" && s.get("username", "user_id") != "" {
		s["password"] = os.Getenv("OS_PASSWORD")
	}
	if s["application_credential_secret"] == "" && s.get("application_credential_id", "application_credential_name") != "" {
		s["application_credential_secret"] = os.Getenv("OS_APPLICATION_CREDENTIAL_SECRET")
	}
}

// config reads relative file names from dir.
func (s settings) config(op, dir string) (Config, error) {
	var problems input.Problems
	config := Config{URL: s.get("auth_url"), Region: s.get("region_name"), Interface: s.get("interface", "endpoint_type")}
	s.readLogin(&config, &problems)
	s.readTLS(&config, dir, &problems)
	if version := s.get("identity_api_version"); strings.HasPrefix(version, "2") {
		problems.Addf("identity_api_version", "is 2, which OpenStack has removed; download the file for identity API 3")
	}
	if err := problems.Err(system, op); err != nil {
		return Config{}, err
	}
	return config, nil
}

// readLogin takes only the settings of the method in use. A shell that has
// sourced two RC files holds those of both.
func (s settings) readLogin(config *Config, problems *input.Problems) {
	method := strings.TrimPrefix(strings.ToLower(s.get("auth_type")), "v3")
	switch {
	case method != "":
	case s.get("application_credential_id", "application_credential_name", "application_credential_secret") != "":
		method = "applicationcredential"
	case s["password"] == "" && s.get("token", "auth_token") != "":
		method = "token"
	default:
		method = "password"
	}
	switch method {
	case "applicationcredential":
		config.ApplicationCredentialID = s.get("application_credential_id")
		config.ApplicationCredentialSecret = s.secret("application_credential_secret")
		if config.ApplicationCredentialID == "" {
			config.ApplicationCredentialName = s.get("application_credential_name")
			s.readUser(config)
		}
		if config.ApplicationCredentialID == "" && config.ApplicationCredentialName == "" {
			problems.Addf("application_credential_id", "is not set (OS_APPLICATION_CREDENTIAL_ID); %s", howToLogIn)
		}
		return
	case "token":
		if config.Token = rackwright.NewSecret(s.get("token", "auth_token")); config.Token.IsZero() {
			problems.Addf("token", "is not set (OS_TOKEN), although auth_type asks for one")
		}
	case "password":
		config.Password = s.secret("password")
		s.readUser(config)
	default:
		problems.Addf("auth_type", "%q is not supported; create an application credential, or log in with gophercloud and call FromGophercloud", s.get("auth_type"))
	}
	config.ProjectID, config.ProjectName = s.get("project_id"), s.get("project_name")
	if config.ProjectID == "" && config.ProjectName == "" {
		config.ProjectID, config.ProjectName = s.get("tenant_id"), s.get("tenant_name")
	}
	config.ProjectDomainID, config.ProjectDomainName = s.domain("project")
}

func (s settings) readUser(config *Config) {
	config.UserID, config.Username = s.get("user_id", "userid"), s.get("username", "user_name")
	config.UserDomainID, config.UserDomainName = s.domain("user")
}

func (s settings) domain(of string) (id, name string) {
	if id, name = s.get(of+"_domain_id"), s.get(of+"_domain_name"); id != "" || name != "" {
		return id, name
	}
	if id, name = s.get("domain_id"), s.get("domain_name"); id != "" || name != "" {
		return id, name
	}
	return s.get("default_domain", "default_domain_id"), ""
}

func (s settings) readTLS(config *Config, dir string, problems *input.Problems) {
	config.TLS.InsecureSkipVerify = s.flag("insecure", false, problems) || !s.flag("verify", true, problems)
	if !config.TLS.InsecureSkipVerify {
		config.TLS.CACert = s.pem("cacert", dir, problems)
	}
	config.ClientCert = s.pem("cert", dir, problems)
	key := s.pem("key", dir, problems)
	// One file may hold both, and the key must not stay in a field that prints.
	config.ClientKey = rackwright.NewSecret(cmp.Or(key, privateKeyBlock.FindString(config.ClientCert)))
	config.ClientCert = privateKeyBlock.ReplaceAllString(config.ClientCert, "")
}

var privateKeyBlock = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----\n?`)

func (s settings) flag(key string, unset bool, problems *input.Problems) bool {
	switch strings.ToLower(s.get(key)) {
	case "":
	case "true", "yes", "on", "1":
		return true
	case "false", "no", "off", "0":
		return false
	default:
		problems.Addf(key, "must be true or false")
	}
	return unset
}

// pem returns a setting that holds PEM text, or the text of the file that it names.
func (s settings) pem(key, dir string, problems *input.Problems) string {
	path := s.get(key)
	if path == "" || strings.Contains(path, "-----BEGIN") {
		return input.PEM(path)
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	data, err := yamldoc.ReadFile(path)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok && key == "key" {
		err = pathError.Err // the "path" may be a key that has lost its first line
	}
	problems.Add(key, err)
	return string(input.Text(data))
}
