package incus

import (
	"maps"
	"regexp"

	"github.com/rackwright/rackwright"
)

const userDataKey = "cloud-init.user-data"

var secretKey = regexp.MustCompile(`(?i)^(cloud-init|user)\.(user|vendor)-data$|^systemd\.credential|[._-](password|passwd|secret|token|api_key)$`)

// IsSecretKey reports whether records keep a config key in SecretConfig: user
// data, vendor data, systemd credentials, and keys that end in password,
// passwd, secret, token or api_key.
func IsSecretKey(key string) bool { return secretKey.MatchString(key) }

// takeSecrets moves the secret keys out of config.
func takeSecrets(config map[string]string) map[string]rackwright.Secret {
	var secrets map[string]rackwright.Secret
	for key, value := range config {
		if !IsSecretKey(key) {
			continue
		}
		if secrets == nil {
			secrets = map[string]rackwright.Secret{}
		}
		secrets[key] = rackwright.NewSecret(value)
		delete(config, key)
	}
	return secrets
}

// wireConfig joins both halves of a config, and lists the values that no error may show.
func wireConfig(plain map[string]string, secret map[string]rackwright.Secret) (config map[string]string, hidden []string) {
	config = make(map[string]string, len(plain)+len(secret))
	maps.Copy(config, plain)
	for key, value := range secret {
		config[key] = value.Reveal()
	}
	for key, value := range config {
		if _, ok := secret[key]; ok || IsSecretKey(key) {
			hidden = append(hidden, value)
		}
	}
	return config, hidden
}
