package rackwright

import (
	"net/http"
	"time"
)

// TLS says how a server's certificate is verified. The zero value verifies it
// against the system's roots.
type TLS struct {
	// CACert is the PEM text of the only certificate authorities to trust.
	CACert string
	// ServerName is the name to expect in the certificate, if it is not the
	// host that is dialled.
	ServerName string
	// Fingerprint pins the server's own certificate by the SHA-256 of its DER
	// form, in hex, with or without colons. Alone, it replaces the checks of
	// chain and name. With CACert, all are checked.
	Fingerprint string
	// InsecureSkipVerify accepts any certificate, so anyone on the path can
	// read the credentials. It cannot be combined with CACert or Fingerprint.
	InsecureSkipVerify bool
}

// Transport tunes how a client speaks HTTP. The zero value is ready to use.
type Transport struct {
	// HTTPClient sends the requests, and is never modified. Its redirect policy
	// is not used, because no redirect is followed. When nil and no TLS option
	// is set, requests go through [http.DefaultTransport].
	HTTPClient *http.Client
	// Retry bounds the retries of one request.
	Retry Retry
	// RequestTimeout bounds one attempt; for a streamed list it bounds each
	// silence. The default is one minute. Calls that are known to block for
	// longer get longer.
	RequestTimeout time.Duration
	// MaxReplyBytes bounds one reply, or one record of a streamed list. The
	// default is 64 MiB, and 256 MiB for Juju, whose status is one reply.
	MaxReplyBytes int64
	// UserAgent is put before the SDK's own product name.
	UserAgent string
}

// Retry bounds how often a request is sent again. Reads are retried on passing
// faults; a write only when it provably had no effect.
type Retry struct {
	// Attempts counts the first one too, so 1 turns retries off. The default is 5.
	Attempts int
	// MinWait is the first pause, which then doubles, with jitter. The default is 250 ms.
	MinWait time.Duration
	// MaxWait caps each pause, a server's Retry-After included. The default is 30 s.
	MaxWait time.Duration
}
