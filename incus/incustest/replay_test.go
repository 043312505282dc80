package incustest

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	gocmp "github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type recording struct {
	Request struct {
		Method, Path   string
		Query, Headers map[string]string
		Body           json.RawMessage
	}
	Response struct {
		Status  int
		Headers map[string]string
		Body    map[string]any
	}
}

// player sends recorded requests to a fake, and compares the replies.
type player struct {
	t      *testing.T
	server *Server
	played map[int]bool
	via    string
	// certificate makes requests arrive as over HTTPS.
	certificate *x509.Certificate
	// etag, operation and token stand in for the recorded ones.
	etag, operation, token string
}

// TestReplay holds the fake to every recording of the real server.
func TestReplay(t *testing.T) {
	played := map[int]bool{}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := NewServer(Config{InMemory: true, Standalone: name == "standalone"})
				defer server.Close()
				script(&player{t: t, server: server, played: played, via: "m1"})
			})
		})
	}
	files, _ := filepath.Glob("testdata/*.json")
	for i, file := range files {
		if !played[i+1] {
			t.Errorf("%s was not replayed", file)
		}
	}
}

func (p *player) send(method, target, body, ifMatch string) (*http.Response, map[string]any) {
	p.t.Helper()
	request, _ := http.NewRequestWithContext(p.t.Context(), method, "https://"+p.via+".incus.test:8443"+target, strings.NewReader(body))
	request.Header.Set("If-Match", ifMatch)
	if p.certificate != nil {
		request.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{p.certificate}}
	}
	response, err := p.server.front.RoundTrip(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	var reply map[string]any
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		p.t.Fatal(err)
	}
	if reply["type"] == "async" {
		p.operation = reply["metadata"].(object)["id"].(string)
	}
	if method == http.MethodGet {
		p.etag = cmp.Or(response.Header.Get("Etag"), p.etag)
	}
	return response, reply
}

// do makes a call that was not recorded, and returns its metadata.
func (p *player) do(method, target, body string) object {
	p.t.Helper()
	response, reply := p.send(method, "/1.0"+target, body, "") //nolint:bodyclose // send closes it
	if response.StatusCode/100 != 2 {
		p.t.Fatalf("%s %s: %v", method, target, reply["error"])
	}
	metadata, _ := reply["metadata"].(object)
	return metadata
}

var (
	uuid     = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	variable = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{64}|fe80::[0-9a-f:]+|\?project=default$|` +
		`No heartbeat for .*|Unpacking image: .*|Go struct field \S+`)
)

func (p *player) play(numbers ...int) {
	p.t.Helper()
	for _, n := range numbers {
		p.playIgnoring(n)
	}
}

func (p *player) playRange(first, last int) {
	p.t.Helper()
	for n := first; n <= last; n++ {
		p.playIgnoring(n)
	}
}

// playIgnoring compares status, headers and body, but for the named fields.
func (p *player) playIgnoring(n int, fields ...string) {
	p.t.Helper()
	files, _ := filepath.Glob(fmt.Sprintf("testdata/%03d-*.json", n))
	data, err := os.ReadFile(files[0])
	var r recording
	if err := cmp.Or(err, json.Unmarshal(bytes.ReplaceAll(data, []byte("TOKEN"), []byte(p.token)), &r)); err != nil {
		p.t.Fatal(err)
	}
	p.played[n] = true
	query, body, ifMatch := url.Values{}, string(r.Request.Body), ""
	for name, value := range r.Request.Query {
		query.Set(name, value)
	}
	_ = json.Unmarshal(r.Request.Body, &body) // a string is a body that is not JSON
	if r.Request.Headers["If-Match"] != "" {
		ifMatch = p.etag
	}
	response, reply := p.send(r.Request.Method, uuid.ReplaceAllString(r.Request.Path, p.operation)+"?"+query.Encode(), body, ifMatch) //nolint:bodyclose // send closes it
	ignored := slices.Concat(notModelled, fields)
	want := object{"HTTP": r.Response.Status, "Location": r.Response.Headers["Location"], "body": r.Response.Body}
	got := object{"HTTP": response.StatusCode, "Location": response.Header.Get("Location"), "body": reply}
	if diff := gocmp.Diff(normalized(want, ignored), normalized(got, ignored)); diff != "" {
		p.t.Errorf("%s (-real +fake):\n%s", files[0], diff)
	}
}

// notModelled are fields that differ between runs, or that the fake leaves out.
var notModelled = strings.Fields(`created_at updated_at started_at last_used_at hwaddr host_name counters bond vlan ovn
	stp forward_delay vlan_default vlan_filtering member_config database stateful cpu disk memory pid processes os_info progress`)

func normalized(value any, ignored []string) any {
	switch v := value.(type) {
	case string:
		return variable.ReplaceAllString(v, "")
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = normalized(item, ignored)
		}
		slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		return items
	case object:
		kept := object{}
		for key, item := range v {
			if !slices.Contains(ignored, key) && !strings.HasPrefix(key, "volatile.") && !strings.HasPrefix(key, "image.") {
				kept[key] = normalized(item, ignored)
			}
		}
		return kept
	}
	return value
}
