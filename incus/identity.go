package incus

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/tlsconf"
	"github.com/rackwright/rackwright/internal/yamldoc"
)

// LoadClientCert sets ClientCert and ClientKey from PEM files.
func (c *Config) LoadClientCert(certFile, keyFile string) error {
	var problems input.Problems
	cert, err := readText(certFile)
	problems.Add("ClientCert", err)
	key, err := readText(keyFile)
	problems.Add("ClientKey", err)
	loaded := Config{ClientCert: cert, ClientKey: rackwright.NewSecret(key)}
	if cert != "" && key != "" {
		_, err := loaded.clientCertificates()
		problems.Add("", err)
	}
	if err := problems.Err(system, "load client certificate"); err != nil {
		return err
	}
	c.ClientCert, c.ClientKey = loaded.ClientCert, loaded.ClientKey
	return nil
}

func readText(path string) (string, error) {
	if strings.Contains(path, "-----") {
		return "", errors.New("a file name is needed here, not PEM text")
	}
	data, err := yamldoc.ReadFile(path)
	if err == nil && len(data) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return string(input.Text(data)), err
}

// GenerateClientCert sets ClientCert and ClientKey to a new self-signed pair
// that is valid for ten years. The name is for people to read.
func (c *Config) GenerateClientCert(name string) error {
	cert, key, err := generateCertificate(name)
	if err != nil {
		return &rackwright.Error{Kind: rackwright.ErrInvalid, System: system, Op: "generate client certificate", Err: err}
	}
	c.ClientCert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))
	c.ClientKey = rackwright.NewSecret(string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key})))
	return nil
}

func generateCertificate(name string) (certDER, keyDER []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-24 * time.Hour), // the server's clock may be behind
		NotAfter:  time.Now().AddDate(10, 0, 0),
		KeyUsage:  x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if certDER, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key); err != nil {
		return nil, nil, err
	}
	keyDER, err = x509.MarshalECPrivateKey(key)
	return certDER, keyDER, err
}

func (c *Config) clientCertificates() ([]tls.Certificate, error) {
	if c.ClientCert == "" && c.ClientKey.IsZero() {
		return nil, nil
	}
	var problems input.Problems
	_, err := parseCertificate(c.ClientCert)
	problems.Add("ClientCert", err)
	key := input.PEM(c.ClientKey.Reveal())
	pair, pairErr := tls.X509KeyPair([]byte(input.PEM(c.ClientCert)), []byte(key))
	switch {
	case strings.Contains(key, "ENCRYPTED") || strings.Contains(key, "OPENSSH PRIVATE KEY"):
		problems.Addf("ClientKey", "is encrypted or in OpenSSH's format; give it as plain PEM")
	case !strings.Contains(key, "PRIVATE KEY-----"):
		problems.Addf("ClientKey", "holds no private key; give its PEM text, or name its file to LoadClientCert")
	case err == nil && pairErr != nil:
		problems.Addf("ClientKey", "is damaged, or is not the key of ClientCert")
	}
	return []tls.Certificate{pair}, problems.Err("", "")
}

// pinnedTLS turns ServerCert into a fingerprint.
func (c *Config) pinnedTLS() (rackwright.TLS, error) {
	if c.ServerCert == "" {
		return c.TLS, nil
	}
	cert, err := parseCertificate(c.ServerCert)
	if err != nil {
		return c.TLS, err
	}
	options := c.TLS
	options.Fingerprint = tlsconf.Fingerprint(cert.Raw)
	if given, _ := tlsconf.ParseFingerprint(c.TLS.Fingerprint); c.TLS.Fingerprint != "" && given != options.Fingerprint {
		return c.TLS, errors.New("is not the certificate that TLS.Fingerprint pins; set only one of them")
	}
	return options, nil
}

func parseCertificate(text string) (*x509.Certificate, error) {
	block, rest := pem.Decode([]byte(input.PEM(text)))
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, errors.New(`holds no certificate; give the PEM text that starts with "-----BEGIN CERTIFICATE-----", not a file name`)
	}
	return x509.ParseCertificate(block.Bytes)
}
