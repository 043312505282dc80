package incus

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/tlsconf"
)

// TrustToken is the part of a trust token that is no secret.
type TrustToken struct {
	ClientName string
	// Fingerprint is that of the server's certificate.
	Fingerprint string
	// Addresses are where the server listens, as "host:port".
	Addresses []string
	// ExpiresAt is zero if the token never expires.
	ExpiresAt time.Time
}

type wireToken struct {
	ClientName  string    `json:"client_name"`
	Fingerprint string    `json:"fingerprint"`
	Addresses   []string  `json:"addresses"`
	Secret      string    `json:"secret"`
	Expiry      time.Time `json:"expires_at"`
}

const maxTokenBytes = 64 << 10

// ParseTrustToken reads a token from "incus config trust add". It may be quoted
// or broken across lines, and is at most 64 KiB.
func ParseTrustToken(token rackwright.Secret) (TrustToken, error) {
	wire, _, err := decodeToken(token)
	return TrustToken{ClientName: wire.ClientName, Fingerprint: wire.Fingerprint, Addresses: wire.Addresses, ExpiresAt: wire.Expiry}, err
}

// decodeToken also returns the token as the server wants it.
func decodeToken(token rackwright.Secret) (wire wireToken, canonical string, _ error) {
	const op = "read trust token"
	text := input.Value(token.Reveal())
	if _, rest, found := strings.Cut(text, "token:"); found { // the command's heading
		text = rest
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	if err != nil || len(text) > maxTokenBytes || json.Unmarshal(data, &wire) != nil || wire.Secret == "" {
		return wireToken{}, "", invalid(op, `it is not a whole trust token; copy all that "incus config trust add NAME" prints`)
	}
	if wire.ClientName == "" {
		return wireToken{}, "", invalid(op, `it names no client, so it may be a token for joining a cluster; make one with "incus config trust add NAME"`)
	}
	if wire.Fingerprint, err = tlsconf.ParseFingerprint(wire.Fingerprint); err != nil {
		return wireToken{}, "", invalid(op, "it holds no fingerprint of the server, so it cannot be sent safely")
	}
	return wire, base64.StdEncoding.EncodeToString(data), nil
}

// RedeemTrustToken makes a server trust this client, and returns config filled
// in for [New]. The server is pinned to the token's fingerprint before the
// token is sent. Without a URL, the token's addresses are tried in turn, and
// without a client certificate, one is generated.
//
// A token works once, so save the result's ClientCert and ClientKey, even if
// the error is [rackwright.ErrOutcomeUnknown]. Calling again with them succeeds
// without the token being used.
func RedeemTrustToken(ctx context.Context, token rackwright.Secret, config Config) (Config, error) {
	const op = "redeem trust token"
	wire, canonical, err := decodeToken(token)
	if err != nil {
		return config, err
	}
	if given, _ := tlsconf.ParseFingerprint(config.TLS.Fingerprint); config.TLS.Fingerprint != "" && given != wire.Fingerprint {
		return config, invalid(op, "the token is from another server than the one that TLS.Fingerprint pins")
	}
	config.TLS.Fingerprint = wire.Fingerprint
	if config.ClientCert == "" && config.ClientKey.IsZero() {
		if err := config.GenerateClientCert(wire.ClientName); err != nil {
			return config, err
		}
	}
	client, trusted, err := firstToAnswer(ctx, config, wire.Addresses)
	if err != nil {
		return config, err
	}
	defer client.Close()
	if config.URL = client.URL(); trusted {
		return config, nil
	}
	request := client.request(http.MethodPost, op, "certificates")
	request.Secrets = []string{canonical, wire.Secret}
	err = client.write(ctx, request, wireTrustRequest{Type: "client", TrustToken: canonical})
	switch {
	case errors.Is(err, rackwright.ErrOutcomeUnknown), errors.Is(err, rackwright.ErrConflict):
		if _, readErr := client.Server(ctx); readErr == nil {
			return config, nil
		}
	case errors.Is(err, rackwright.ErrForbidden), errors.Is(err, rackwright.ErrUnauthorized):
		err = newError(rackwright.ErrUnauthorized, op, `the token is used up, expired or revoked; make another with "incus config trust add"`)
	}
	return config, err
}

func firstToAnswer(ctx context.Context, config Config, addresses []string) (client *Client, trusted bool, err error) {
	urls := []string{config.URL}
	if config.URL == "" {
		urls, err = nil, invalid("redeem trust token", "the token holds no address; set URL")
		for _, address := range addresses {
			urls = append(urls, "https://"+address)
		}
	}
	if len(urls) > 1 {
		// Some are usually private to the server, and swallow packets.
		config.Transport.Retry.Attempts = 1
	}
	config.Project = ""
	for _, config.URL = range urls {
		if client, err = New(config); err != nil {
			continue
		}
		if trusted, err = client.probe(ctx, len(urls) > 1); err == nil {
			return client, trusted, nil
		}
		_ = client.Close()
	}
	return nil, false, err
}

func (c *Client) probe(ctx context.Context, hurry bool) (trusted bool, err error) {
	if hurry {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
	}
	if _, err = c.Server(ctx); errors.Is(err, rackwright.ErrUnauthorized) {
		return false, nil
	}
	return err == nil, err
}
