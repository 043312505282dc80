package incustest

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/tlsconf"
)

type wireCertificate struct {
	Name        string   `json:"name"`
	Type        string   `json:"type"`
	Fingerprint string   `json:"fingerprint"`
	Certificate string   `json:"certificate"`
	Restricted  bool     `json:"restricted"`
	Projects    []string `json:"projects"`
}

func (s *Server) trust(certificate *x509.Certificate, entry wireCertificate) string {
	entry.Type, entry.Fingerprint, entry.Certificate = "client", tlsconf.Fingerprint(certificate.Raw), encodePEM("CERTIFICATE", certificate.Raw)
	s.trusted[entry.Fingerprint] = &entry
	return entry.Fingerprint
}

// checkRestriction keeps a restricted client inside its projects.
func (c call) checkRestriction(project string) *reply {
	if c.client == nil || !c.client.Restricted {
		return nil
	}
	collection, _, _ := strings.Cut(strings.TrimPrefix(c.URL.Path, "/1.0/"), "/")
	switch collection {
	case "networks", "instances", "profiles", "images":
		inherited := project == "default" && collection != "instances" && c.Method == http.MethodGet && c.name() != ""
		if !slices.Contains(c.client.Projects, project) && !inherited {
			return fail(500, "User does not have permissions for project %q", project)
		}
	case "certificates", "projects", "storage-pools":
		if c.Method != http.MethodGet {
			return fail(403, "Certificate is restricted")
		}
		if collection == "projects" && c.name() != "" && !slices.Contains(c.client.Projects, c.name()) {
			return fail(403, "User does not have permission for project %q", c.name())
		}
	}
	return nil
}

func (s *Server) listCertificates(c call) *reply {
	return listOf(c, s.trusted, func(entry *wireCertificate) any { return entry })
}

func (s *Server) deleteCertificate(c call) *reply {
	if s.trusted[c.name()] == nil {
		return fail(404, "Certificate not found")
	}
	delete(s.trusted, c.name())
	return done()
}

func (s *Server) postCertificate(c call) *reply {
	var body struct {
		wireCertificate
		Token      bool
		TrustToken string `json:"trust_token"`
	}
	switch refusal := c.decode(&body); {
	case refusal != nil:
		return refusal
	case c.client == nil:
		return s.redeem(c, body.TrustToken)
	case !body.Token:
		return fail(400, "Client is already trusted")
	}
	op := s.newOperation(c, c.via, "token", "Executing operation")
	op.metadata = object{
		"addresses": []string{strings.TrimPrefix(c.via.url, "https://")}, "fingerprint": s.serverHash,
		"secret": hashOf(rand.Text()), "request": body.wireCertificate,
	}
	return op.accepted(false)
}

func (s *Server) redeem(c call, text string) *reply {
	var token struct {
		ClientName string `json:"client_name"`
		Secret     string
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(data, &token) != nil || len(c.TLS.PeerCertificates) == 0 {
		return fail(403, "not authorized")
	}
	for _, op := range s.operations {
		entry, isToken := op.metadata["request"].(wireCertificate)
		if isToken && op.status == "Running" && op.metadata["secret"] == token.Secret {
			s.end(op, "Cancelled")
			return created("/1.0/certificates/" + s.trust(c.TLS.PeerCertificates[0], entry))
		}
	}
	return fail(403, "No matching certificate add operation found")
}
