package rancher

import (
	"context"
	"errors"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/tlsconf"
)

// reach succeeds once Rancher answers over a verified connection.
func (r *loginRun) reach(ctx context.Context) error {
	if r.fetchCA {
		if err := r.adoptCA(ctx); err != nil {
			return err
		}
	}
	if err := ping(ctx, r.anonymous); err != nil {
		return err
	}
	r.fetchCA = false // once a CA has worked, no other may replace it
	return nil
}

func (r *loginRun) adoptCA(ctx context.Context) error {
	unverified, err := r.clientWith(rackwright.Secret{}, rackwright.TLS{InsecureSkipVerify: true, ServerName: r.config.TLS.ServerName})
	if err != nil {
		return err
	}
	defer unverified.Close()
	if err := ping(ctx, unverified); err != nil {
		return err
	}
	var body []byte
	if err := unverified.Do(ctx, Request{Path: "/cacerts"}, &body); err != nil {
		return err
	}
	const op = "fetch Rancher's CA"
	ca := string(body)
	if strings.TrimSpace(ca) == "" {
		ca = "" // it has a public certificate, or has not made its CA yet
	}
	switch want, _ := tlsconf.ParseFingerprint(r.options.CAChecksum); {
	case ca == "" && want != "":
		return startingError{invalid(op, "the server has no CA; if its certificate is a public one, give no CAChecksum")}
	case ca != "" && !isCertificate(ca):
		return failure(rackwright.ErrUnsupported, op, "/cacerts holds no certificate; check that the address is Rancher's")
	case want != "" && caChecksum(ca) != want:
		return invalid(op, "the server's CA has the checksum %s, not the expected %s; no password was sent", caChecksum(ca), want)
	}
	_ = r.anonymous.Close()
	r.config.TLS.CACert = ca
	verified, err := r.clientWith(rackwright.Secret{}, r.config.TLS)
	if err == nil {
		r.anonymous = verified
	}
	return err
}

// ping takes any other answer for that of an ingress with no Rancher behind it yet.
func ping(ctx context.Context, client *Client) error {
	var body []byte
	err := client.Do(ctx, Request{Path: "/ping"}, &body)
	switch {
	case err == nil && strings.TrimSpace(string(body)) == "pong":
		return nil
	case err != nil && (statusOf(err) == 0 || errors.Is(err, rackwright.ErrUnavailable)):
		return err
	}
	return failure(rackwright.ErrUnavailable, "GET /ping", "something answers at this address, but not Rancher")
}
