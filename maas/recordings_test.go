package maas_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/maas"
)

const apiRoot = "/MAAS/api/2.0/"

type recording struct {
	number  int
	name    string
	Note    string
	Request struct {
		Method, Path string
		Query, Form  url.Values
	}
	Response struct {
		Status  int
		Headers map[string]string
		Body    json.RawMessage
	}
}

var recordings = sync.OnceValue(func() []recording {
	var list []recording
	for _, path := range must(filepath.Glob("testdata/recordings/*.json")) {
		r := recording{name: strings.TrimSuffix(filepath.Base(path), ".json")}
		r.number = must(strconv.Atoi(r.name[:3]))
		must(0, json.Unmarshal(must(os.ReadFile(path)), &r))
		list = append(list, r)
	}
	return list
})

func recorded(number int) recording {
	return recordings()[slices.IndexFunc(recordings(), func(r recording) bool { return r.number == number })]
}

func (r recording) isJSON() bool { return strings.Contains(r.Response.Headers["Content-Type"], "json") }

func (r recording) text() string {
	body := string(r.Response.Body)
	if !r.isJSON() {
		must(0, json.Unmarshal(r.Response.Body, &body))
	}
	return body
}

func (r recording) reply() *http.Response {
	response := &http.Response{StatusCode: r.Response.Status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(r.text()))}
	for name, value := range r.Response.Headers {
		response.Header.Set(name, value)
	}
	return response
}

const testKey = "consumerkey:tokenkey:tokensecret"

// clientOn returns a client whose requests go to answer, once each.
func clientOn(answer func(*http.Request) *http.Response) *maas.Client {
	transport := pipeline.RoundTripFunc(func(r *http.Request) (*http.Response, error) { return answer(r), nil })
	return must(maas.New(maas.Config{URL: "http://maas.test/MAAS", APIKey: rackwright.NewSecret(testKey), Transport: rackwright.Transport{
		HTTPClient: &http.Client{Transport: transport}, Retry: rackwright.Retry{Attempts: 1},
	}}))
}

var recordedKinds = map[error][]int{
	rackwright.ErrInvalid:      {10, 12, 14, 15, 24, 25, 26, 27, 48, 80, 81, 82, 94, 99, 100, 101, 118, 120, 139, 140, 141, 142, 143},
	rackwright.ErrUnauthorized: {130, 132, 133, 134, 135, 137},
	rackwright.ErrForbidden:    {33, 49, 69, 84, 87, 102, 121},
	rackwright.ErrNotFound:     {18, 19, 39, 90, 108, 113},
	rackwright.ErrConflict:     {29, 36, 41, 43, 46, 47, 52, 55, 56, 64, 77, 85, 97, 116, 117, 119},
	rackwright.ErrUnavailable:  {65, 66, 67, 136, 147},
	rackwright.ErrUnsupported:  {95, 131, 144, 145},
}

func (r recording) kind() error {
	for kind, numbers := range recordedKinds {
		if slices.Contains(numbers, r.number) {
			return kind
		}
	}
	return nil
}

func TestEveryRecordedReplyGetsItsKind(t *testing.T) {
	for _, r := range recordings() {
		t.Run(r.name, func(t *testing.T) {
			client := clientOn(func(*http.Request) *http.Response { return r.reply() })
			var body json.RawMessage
			err := client.Do(t.Context(), maas.Request{Method: r.Request.Method, Path: "any"}, &body)
			wantError(t, err, r.kind())
			if text := fmt.Sprintf("%v %#v", err, err); strings.Contains(text, "EXAMPLETOKENSECRET") || strings.Contains(text, "<html") {
				t.Errorf("the error repeats the body: %s", text)
			}
		})
	}
}

func TestRecordedErrorsKeepTheReason(t *testing.T) {
	for number, want := range map[int]string{
		48: "distro_series: 'nosuch' is not a valid", 52: "in the 'Deploying' state", 33: "admin key", 67: "No rack controller",
		77: "hostname: Node with this Hostname already exists.; mac_addresses: MAC", 119: "8 available", 137: "clock", 141: "check that the URL",
	} {
		client := clientOn(func(*http.Request) *http.Response { return recorded(number).reply() })
		wantError(t, client.Do(t.Context(), maas.Request{Path: "any"}, nil), recorded(number).kind(), want)
	}
}

// wantSameValues checks that each value that was decoded is the one that MAAS sent under that name.
func wantSameValues(t *testing.T, path string, decoded, sent any) {
	t.Helper()
	switch sent := sent.(type) {
	case map[string]any:
		fields, _ := decoded.(map[string]any)
		for name, value := range fields {
			if _, ok := sent[name]; !ok && !slices.Contains([]string{"error_description", "ip_address", "subnet"}, name) {
				t.Errorf("%s.%s is not a name that MAAS sends", path, name)
			}
			wantSameValues(t, path+"."+name, value, sent[name])
		}
	case []any:
		elements, _ := decoded.([]any)
		if len(elements) != len(sent) {
			t.Fatalf("%s has %d elements, want %d", path, len(elements), len(sent))
		}
		for i := range sent {
			wantSameValues(t, path+"[]", elements[i], sent[i])
		}
	case nil:
	default:
		if decoded != sent && !strings.HasSuffix(path, ".params") {
			t.Errorf("%s is %v, want %v", path, decoded, sent)
		}
	}
}

func generic(data []byte) (value any) {
	must(0, json.Unmarshal(data, &value))
	return value
}

func decodeMachines(t *testing.T, list []byte) []maas.Machine {
	t.Helper()
	client := clientOn(func(*http.Request) *http.Response {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(list)))}
	})
	machines, err := all(client.Machines.List(t.Context(), maas.MachineFilter{}))
	wantError(t, err, nil)
	wantSameValues(t, "machines", generic(must(json.Marshal(machines))), generic(list))
	return machines
}

func TestEveryRecordedMachineDecodes(t *testing.T) {
	count := 0
	for _, r := range recordings() {
		if body := string(r.Response.Body); strings.Contains(body, `"hardware_info"`) {
			if body[0] == '{' {
				body = "[" + body + "]"
			}
			t.Run(r.name, func(t *testing.T) { count += len(decodeMachines(t, []byte(body))) })
		}
	}
	if count != 48 {
		t.Errorf("only %d machines were decoded", count)
	}
}

func TestUpstreamMachineDecodes(t *testing.T) {
	machine := decodeMachines(t, must(os.ReadFile(testenv.Upstream(t, "maas", "machines-vsphere.json"))))[0]
	equal(t, fmt.Sprintf("%v %v %v", machine.Status, machine.PowerType, machine.Addresses), "Deployed manual [10.100.131.15]")
	selector := maas.Selector{Hostname: "worker3.maas", MAC: "00-50-56-A5-0F-62", MinDiskGB: 214, Architecture: "amd64"}
	equal(t, selector.Compare(machine), nil)
}
