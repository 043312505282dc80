// Package tlsconf turns the SDK's TLS options into a crypto/tls configuration.
package tlsconf

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// New validates options and returns a configuration that the caller owns.
func New(options rackwright.TLS) (*tls.Config, error) {
	var problems input.Problems
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: input.Value(options.ServerName)}
	if options.CACert != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(input.PEM(options.CACert))) {
			problems.Addf("CACert", `holds no certificate; give the PEM text that starts with "-----BEGIN CERTIFICATE-----", not a file name`)
		}
	}
	if options.Fingerprint != "" {
		want, err := ParseFingerprint(options.Fingerprint)
		problems.Add("Fingerprint", err)
		config.InsecureSkipVerify = options.CACert == "" // the pin below takes the place of the chain
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if got := Fingerprint(state.PeerCertificates[0].Raw); got != want {
				return &tls.CertificateVerificationError{
					UnverifiedCertificates: state.PeerCertificates,
					Err:                    fmt.Errorf("the server's certificate has fingerprint %s, not the pinned %s", got, want),
				}
			}
			return nil
		}
	}
	if options.InsecureSkipVerify {
		if options.CACert != "" || options.Fingerprint != "" {
			problems.Addf("InsecureSkipVerify", "contradicts CACert and Fingerprint; set only one side")
		}
		config.InsecureSkipVerify = true
	}
	if err := problems.Err("", ""); err != nil {
		return nil, err
	}
	return config, nil
}

// Fingerprint returns the lower-case hex SHA-256 of a certificate's DER form.
func Fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

// ParseFingerprint returns a fingerprint in the form that Fingerprint gives.
// It accepts colons, upper case and the prefixes that common tools print.
func ParseFingerprint(text string) (string, error) {
	text = strings.ToLower(input.Value(text))
	text = strings.TrimPrefix(strings.TrimPrefix(text, "sha256 fingerprint="), "sha256:")
	text = strings.NewReplacer(":", "", " ", "").Replace(text)
	if sum, err := hex.DecodeString(text); err != nil || len(sum) != sha256.Size {
		return "", errors.New("must be the certificate's whole SHA-256, 64 hex digits")
	}
	return text, nil
}

// IsCertificateError reports whether err is a refusal of the server's
// certificate, which no retry will cure.
func IsCertificateError(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}
