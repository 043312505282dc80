package pipeline_test

import (
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/tlsconf"
)

func TestTLSOptions(t *testing.T) {
	certificate, ca := fake.NewCertificate("server.example")
	_, otherCA := fake.NewCertificate("server.example")
	pin := tlsconf.Fingerprint(certificate.Leaf.Raw)
	server := fake.NewServer(http.HandlerFunc(sayOK), nil)
	defer server.Close()
	base := server.Listen(&tls.Config{Certificates: []tls.Certificate{certificate}})

	for name, test := range map[string]struct {
		options rackwright.TLS
		want    error
	}{
		"system roots":       {want: rackwright.ErrInvalid},
		"CA and name":        {options: rackwright.TLS{CACert: ca, ServerName: "server.example"}},
		"escaped CA":         {options: rackwright.TLS{CACert: strings.ReplaceAll(ca, "\n", `\n`), ServerName: "server.example"}},
		"CA, wrong name":     {rackwright.TLS{CACert: ca}, rackwright.ErrInvalid},
		"pin":                {options: rackwright.TLS{Fingerprint: "SHA256:" + strings.ToUpper(pin)}},
		"wrong pin":          {rackwright.TLS{Fingerprint: strings.Repeat("0", 64)}, rackwright.ErrInvalid},
		"pin under wrong CA": {rackwright.TLS{Fingerprint: pin, CACert: otherCA, ServerName: "server.example"}, rackwright.ErrInvalid},
		"unverified":         {options: rackwright.TLS{InsecureSkipVerify: true}},
	} {
		client := newClient(t, base, pipeline.Config{TLS: test.options})
		if _, err := client.Do(t.Context(), pipeline.Request{Method: http.MethodPost, Path: "/x"}); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestSocketFaultsOnAWrite(t *testing.T) {
	server := fake.NewServer(http.HandlerFunc(sayOK), nil)
	base := server.Listen(nil)
	config := pipeline.Config{
		Transport: rackwright.Transport{Retry: rackwright.Retry{MinWait: time.Millisecond}},
		Customize: func(transport *http.Transport) { transport.DisableKeepAlives = true },
	}
	expect := func(base string, want error) {
		t.Helper()
		_, err := newClient(t, base, config).Do(t.Context(), pipeline.Request{Method: http.MethodPost, Path: "/x"})
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	server.Inject(fake.Fault{LoseReply: true})
	expect(base, rackwright.ErrOutcomeUnknown)
	expect(strings.Replace(base, "http:", "https:", 1), rackwright.ErrInvalid)
	server.Close()
	expect(base, rackwright.ErrUnavailable)
}

func TestAllOptionProblemsComeTogether(t *testing.T) {
	_, err := pipeline.New(pipeline.Config{
		TLS:       rackwright.TLS{CACert: "/etc/ca.pem", Fingerprint: "abc", InsecureSkipVerify: true},
		Transport: rackwright.Transport{HTTPClient: &http.Client{}, RequestTimeout: -1},
	})
	for _, field := range []string{"Transport:", "TLS.CACert:", "TLS.Fingerprint:", "TLS.InsecureSkipVerify:", "Transport.HTTPClient:"} {
		if err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s is not named in %v", field, err)
		}
	}
}
