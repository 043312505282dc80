package rancher

import (
	"context"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/records"
)

// TokenService manages the API tokens of the client's own user.
type TokenService struct{ client *Client }

// Token is an API token or a login session.
type Token struct {
	// Name is the part before the colon, like "token-abcde". It is not secret.
	Name        string
	Description string
	// Secret is the whole bearer token. Only Create returns it.
	Secret rackwright.Secret
	// ExpiresAt is zero if Rancher did not say, as it may not on Create.
	ExpiresAt time.Time
}

// TokenSpec describes a new API token, which has no cluster scope.
type TokenSpec struct {
	Description string
	// TTL is the token's life. Zero, like anything longer, means the server's
	// limit: 90 days by default.
	TTL time.Duration
}

// Validate reports every problem that can be seen without the server.
func (s TokenSpec) Validate() error {
	if s.TTL != 0 && s.TTL < time.Second {
		return invalid("check token", "the TTL of %v is under a second; give a time.Duration, or zero for the longest allowed", s.TTL)
	}
	return nil
}

type tokenObject struct {
	ID          string `json:"id"`
	Description string `json:"description"`
	Token       string `json:"token"`
	ExpiresAt   string `json:"expiresAt"`
}

func (o tokenObject) token() Token {
	token := Token{Name: o.ID, Description: o.Description, Secret: rackwright.NewSecret(o.Token)}
	if name, _, found := strings.Cut(o.Token, ":"); found {
		token.Name = name
	}
	token.ExpiresAt, _ = time.Parse(time.RFC3339, o.ExpiresAt) // empty for one that never expires
	return token
}

// List yields the user's tokens, sessions and expired ones included.
func (s *TokenService) List(ctx context.Context) iter.Seq2[Token, error] {
	return listOf(func() ([]tokenObject, error) {
		return records.Collect(collection[tokenObject](ctx, s.client, get("list tokens", nil, "v3", "tokens")))
	}, tokenObject.token)
}

// Create mints a token. After [rackwright.ErrOutcomeUnknown] one may exist that
// nobody holds: find it by its description and delete it.
func (s *TokenService) Create(ctx context.Context, spec TokenSpec) (Token, error) {
	if err := spec.Validate(); err != nil {
		return Token{}, err
	}
	body := struct {
		Type        string `json:"type"`
		Description string `json:"description"`
		TTLMillis   int64  `json:"ttl"`
	}{"token", spec.Description, spec.TTL.Milliseconds()}
	return s.mint(ctx, pipeline.Request{Op: "create token", Method: http.MethodPost, Path: "/v3/tokens"}, body)
}

func (s *TokenService) mint(ctx context.Context, request pipeline.Request, body any) (Token, error) {
	var object tokenObject
	if err := s.client.call(ctx, request, body, &object); err != nil {
		return Token{}, err
	}
	if object.Token == "" {
		return Token{}, s.client.pipeline.Unreadable(request, "the reply holds no token")
	}
	return object.token(), nil
}

// Delete revokes the token of that name.
func (s *TokenService) Delete(ctx context.Context, name string) error {
	if name == "" || strings.Contains(name, ":") {
		return invalid("delete token", `give the token's name, which is the part before the colon`)
	}
	request := pipeline.Request{Op: "delete token " + name, Method: http.MethodDelete, Path: pipeline.Path("v3", "tokens", name)}
	return s.client.call(ctx, request, nil, nil)
}
