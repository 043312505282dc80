package incus_test

import (
	"encoding/base64"
	"encoding/json"
	"net"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
)

func issue(t *testing.T, server *incustest.Server) rackwright.Secret {
	return must(connect(t, server.ClientConfig()).Certificates.CreateToken(t.Context(), incus.TrustTokenSpec{Name: "ci"})).Token
}

func withField(token rackwright.Secret, field string, value any) rackwright.Secret {
	var fields map[string]any
	_ = json.Unmarshal(must(base64.StdEncoding.DecodeString(token.Reveal())), &fields)
	fields[field] = value
	return rackwright.NewSecret(base64.StdEncoding.EncodeToString(must(json.Marshal(fields))))
}

func TestRedeemTriesTheTokensAddresses(t *testing.T) {
	server := newFake(t, incustest.Config{})
	closed := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	check(t, closed.Close())
	text := withField(issue(t, server), "addresses", []string{closed.Addr().String(), strings.TrimPrefix(server.URL, "https://")}).Reveal()
	pasted := rackwright.NewSecret("\ufeffClient ci certificate add token:\r\n" + text[:70] + "\r\n  " + text[70:] + "\r\n")
	server.Inject(incustest.Fault{Match: func(r incustest.Request) bool { return r.Write }, LoseReply: true})
	config := must(incus.RedeemTrustToken(t.Context(), pasted, incus.Config{}))
	equal(t, config.URL, server.URL)
	must(connect(t, config).Server(t.Context()))
}

func TestATokenIsNeverSentToAnotherServer(t *testing.T) {
	token, other := issue(t, newFake(t, incustest.Config{})), newFake(t, incustest.Config{})
	wantKind(t, errorOf(incus.RedeemTrustToken(t.Context(), token, incus.Config{URL: other.URL})), rackwright.ErrInvalid, "fingerprint")
	equal(t, len(other.Requests()), 0)
}

func TestBadTokens(t *testing.T) {
	token := issue(t, newFake(t, incustest.Config{}))
	for advice, bad := range map[string]rackwright.Secret{
		"not a whole trust token": rackwright.NewSecret(token.Reveal()[:100]),
		"joining a cluster":       withField(token, "client_name", ""),
		"cannot be sent safely":   withField(token, "fingerprint", "abc"),
	} {
		wantKind(t, errorOf(incus.ParseTrustToken(bad)), rackwright.ErrInvalid, advice)
	}
}

func FuzzParseTrustToken(f *testing.F) {
	f.Add(base64.StdEncoding.EncodeToString([]byte(`{"client_name":"ci","secret":"s","fingerprint":"` + strings.Repeat("a", 64) + `"}`)))
	f.Add("token:====")
	f.Fuzz(func(t *testing.T, text string) {
		if token, err := incus.ParseTrustToken(rackwright.NewSecret(text)); err != nil {
			wantKind(t, err, rackwright.ErrInvalid)
		} else {
			equal(t, len(token.Fingerprint), 64)
		}
	})
}
