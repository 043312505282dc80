package maas

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/dghubble/oauth1"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

const whereKeysAre = `copy the whole key from "API keys" in the web UI, or from "maas apikey --username NAME"`

type apiKey struct {
	consumer, token, secret rackwright.Secret
}

// parseAPIKey never repeats any part of the key in its errors.
func parseAPIKey(key rackwright.Secret) (apiKey, error) {
	text := input.Value(key.Reveal())
	parts := strings.Split(text, ":")
	var problem string
	switch {
	case text == "":
		problem = "is empty"
	case strings.Contains(text, "://"):
		problem = "holds an address, not a key"
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		problem = "holds a space, a quote, a line break or another stray character"
	case len(parts) != 3:
		problem = fmt.Sprintf("needs 3 parts, consumer_key:token_key:token_secret, and has %d", len(parts))
	case parts[0] == "" || parts[1] == "" || parts[2] == "":
		problem = "has an empty part in consumer_key:token_key:token_secret"
	default:
		return apiKey{rackwright.NewSecret(parts[0]), rackwright.NewSecret(parts[1]), rackwright.NewSecret(parts[2])}, nil
	}
	return apiKey{}, fmt.Errorf("%s; %s", problem, whereKeysAre)
}

// sign returns a transport that gives each attempt its own nonce.
func (k apiKey) sign(next http.RoundTripper) http.RoundTripper {
	config := oauth1.Config{
		ConsumerKey: k.consumer.Reveal(),
		Signer:      plaintextSigner{},
		Noncer:      oauth1.HexNoncer{}, // MAAS loses a nonce that spells "realm"
	}
	base := context.WithValue(context.Background(), oauth1.HTTPClient, &http.Client{Transport: next})
	return config.Client(base, oauth1.NewToken(k.token.Reveal(), k.secret.Reveal())).Transport
}

// plaintextSigner is the only method that MAAS verifies correctly on all requests.
type plaintextSigner struct{}

func (plaintextSigner) Name() string { return "PLAINTEXT" }

func (plaintextSigner) Sign(tokenSecret, _ string) (string, error) {
	return "&" + oauth1.PercentEncode(tokenSecret), nil
}
