package rancher

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/endpoint"
	"github.com/rackwright/rackwright/internal/input"
)

// ServerInfo is what a host needs to know of Rancher in order to join.
type ServerInfo struct {
	// Version is Rancher's, such as "v2.15.0".
	Version string
	// ServerURL is the address that hosts dial, which may not be the client's.
	ServerURL string
	// CACert is the PEM text of the "cacerts" setting. It is empty if Rancher
	// has a public certificate.
	CACert string
	// CAChecksum is the checksum of CACert that the agent verifies, or empty.
	CAChecksum string
	// StrictTLS says that agents trust CACert alone, and not the host's roots.
	StrictTLS bool
}

// Preflight proves the token and checks the settings that would make every
// join fail: "server-url", "agent-tls-mode" and "cacerts". It only reads. Bad
// settings give [rackwright.ErrInvalid], with the fix for each in its fields.
func (c *Client) Preflight(ctx context.Context) (ServerInfo, error) {
	return c.preflight.read(ctx, struct{}{})
}

func (c *Client) fetchServerInfo(ctx context.Context, _ struct{}) (ServerInfo, error) {
	values := map[string]string{}
	// Unlike cacerts, server-url is not public, so reading it proves the token.
	for _, name := range []string{"server-url", "cacerts", "agent-tls-mode", "server-version"} {
		setting, err := c.Settings.Get(ctx, name)
		if err != nil && (name == "server-url" || !errors.Is(err, rackwright.ErrNotFound)) {
			return ServerInfo{}, err
		}
		values[name] = setting.Value
	}
	info := ServerInfo{
		Version:   values["server-version"],
		ServerURL: strings.TrimRight(strings.TrimSpace(values["server-url"]), "/"),
		CACert:    values["cacerts"], CAChecksum: caChecksum(values["cacerts"]),
		StrictTLS: values["agent-tls-mode"] == "strict",
	}
	if err := info.check(c.url); err != nil {
		return ServerInfo{}, err
	}
	return info, nil
}

func (info ServerInfo) check(clientURL string) error {
	var problems input.Problems
	if info.ServerURL == "" {
		problems.Addf("server-url", "is not set, so no host can register; set it under Global Settings to the address that hosts will dial, such as %q", clientURL)
	} else if _, err := parseServerURL(info.ServerURL); err != nil {
		problems.Addf("server-url", "%v; correct it under Global Settings", err)
	}
	switch {
	case info.CACert == "" && info.StrictTLS:
		problems.Addf("agent-tls-mode", `is "strict" while the cacerts setting is empty, so the installer aborts on every host; `+
			`with a public certificate set it to "system-store", otherwise give Rancher its CA`)
	case info.CACert != "" && !isCertificate(info.CACert):
		problems.Addf("cacerts", "holds no PEM certificate, so the installer aborts on every host; correct Rancher's tls-ca secret")
	}
	return problems.Err(system, "check the server's settings")
}

// parseServerURL checks an address for hosts, whose agents speak only HTTPS.
func parseServerURL(text string) (string, error) {
	rules := urlRules
	rules.Schemes = []string{"https"}
	base, err := endpoint.Parse(text, rules)
	if err != nil {
		return "", err
	}
	return base.String(), nil
}

func isCertificate(pem string) bool { return x509.NewCertPool().AppendCertsFromPEM([]byte(pem)) }

// caChecksum hashes the CA as Rancher serves it, with a final newline.
func caChecksum(pem string) string {
	if pem == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.TrimSuffix(pem, "\n") + "\n"))
	return hex.EncodeToString(sum[:])
}
