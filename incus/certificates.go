package incus

import (
	"context"
	"encoding/base64"
	"iter"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// CertificateService manages which clients the server trusts.
type CertificateService struct{ client *Client }

// Certificate is an entry of the server's trust store.
type Certificate struct {
	Name string `json:"name"`
	// Type is "client", "server" or "metrics".
	Type        string `json:"type"`
	Fingerprint string `json:"fingerprint"`
	PEM         string `json:"certificate"`
	// Restricted limits the client to Projects.
	Restricted bool     `json:"restricted"`
	Projects   []string `json:"projects"`
}

// TrustTokenSpec describes the client that a token will admit.
type TrustTokenSpec struct {
	Name string
	// Projects limits the client to these. Without any, it may do everything.
	Projects []string
}

// Validate checks the spec without I/O.
func (s TrustTokenSpec) Validate() error {
	var problems input.Problems
	if s.Name == "" {
		problems.Addf("Name", "is required; it names the client in the trust store")
	}
	return problems.Err(system, "check trust token")
}

// List returns the trust store.
func (s *CertificateService) List(ctx context.Context) iter.Seq2[Certificate, error] {
	return list[Certificate](ctx, s.client, s.client.listing("list certificates", "certificates"))
}

// Delete stops trusting a certificate.
func (s *CertificateService) Delete(ctx context.Context, fingerprint string) error {
	return s.client.write(ctx, s.client.request(http.MethodDelete, "delete certificate "+fingerprint, "certificates", fingerprint), nil)
}

// IssuedToken is a new trust token.
type IssuedToken struct {
	// Token is for [RedeemTrustToken] or "incus remote add". It works once.
	Token rackwright.Secret
	// OperationID revokes the token, through [OperationService.Cancel].
	OperationID string
}

// CreateToken issues a trust token.
func (s *CertificateService) CreateToken(ctx context.Context, spec TrustTokenSpec) (IssuedToken, error) {
	if err := spec.Validate(); err != nil {
		return IssuedToken{}, err
	}
	c := s.client.conn.client("", "")
	request := c.request(http.MethodPost, "create trust token "+spec.Name, "certificates")
	reply, err := c.send(ctx, request, wireTrustRequest{Name: spec.Name, Type: "client", Token: true, Restricted: len(spec.Projects) > 0, Projects: spec.Projects})
	if err != nil {
		return IssuedToken{}, err
	}
	// The operation runs until the token is used, so it is not waited for.
	var operation struct {
		ID       string `json:"id"`
		Metadata struct {
			wireToken
			ExpiresAt string `json:"expiresAt"`
		} `json:"metadata"`
	}
	if err := c.decode(request, reply.Metadata, &operation); err != nil {
		return IssuedToken{}, err
	}
	token := operation.Metadata.wireToken
	token.ClientName = spec.Name
	_ = token.Expiry.UnmarshalText([]byte(operation.Metadata.ExpiresAt)) // absent if it never expires
	encoded, err := json.Marshal(token)
	if err != nil || token.Secret == "" {
		return IssuedToken{}, c.conn.pipe.Unreadable(request, "the reply holds no token")
	}
	return IssuedToken{Token: rackwright.NewSecret(base64.StdEncoding.EncodeToString(encoded)), OperationID: operation.ID}, nil
}

type wireTrustRequest struct {
	Name       string   `json:"name,omitempty"`
	Type       string   `json:"type"`
	Token      bool     `json:"token,omitzero"`
	TrustToken string   `json:"trust_token,omitempty"`
	Restricted bool     `json:"restricted,omitzero"`
	Projects   []string `json:"projects,omitempty"`
}
