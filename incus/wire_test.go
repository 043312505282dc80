package incus_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
)

func syncReply(metadata string) httpmock.Responder {
	return httpmock.NewStringResponder(200, `{"type":"sync","metadata":`+metadata+`}`)
}

func errorReply(status int, message string) httpmock.Responder {
	return httpmock.NewStringResponder(status, fmt.Sprintf(`{"type":"error","error_code":500,"error":%q}`, message))
}

func TestErrorKinds(t *testing.T) {
	for _, c := range []struct {
		status      int
		message     string
		read, write error
		writeSent   int
	}{
		{500, "The network is already created", rackwright.ErrConflict, rackwright.ErrConflict, 1},
		{500, `Invalid option for network "already exists" option "parent"`, rackwright.ErrInvalid, rackwright.ErrInvalid, 1},
		{500, `Something new about "database is locked"`, rackwright.ErrFailed, rackwright.ErrFailed, 1},
		{500, `failed to notify peer 10.0.0.3:8443: Get "https://10.0.0.3:8443/1.0": Unable to connect to: 10.0.0.3:8443`, rackwright.ErrFailed, rackwright.ErrFailed, 1},
		{500, "peer node 10.0.0.3:8443 is down", rackwright.ErrUnavailable, rackwright.ErrUnavailable, 1},
		{500, "Server isn't ready yet", rackwright.ErrUnavailable, rackwright.ErrUnavailable, 5},
		{500, "failed to begin transaction: database is locked", rackwright.ErrUnavailable, rackwright.ErrOutcomeUnknown, 1},
		{503, "no available cowsql leader server found", rackwright.ErrUnavailable, rackwright.ErrOutcomeUnknown, 1},
		{400, "The network is currently in use", rackwright.ErrConflict, rackwright.ErrConflict, 1},
		{412, "ETag doesn't match", rackwright.ErrConflict, rackwright.ErrConflict, 1},
		{200, "Failed somehow", rackwright.ErrFailed, rackwright.ErrFailed, 1},
	} {
		client, mock := mocked(t)
		mock.RegisterNoResponder(errorReply(c.status, c.message))
		wantKind(t, client.Do(t.Context(), incus.Request{Method: "POST", Path: "/1.0/networks"}, nil), c.write, c.message)
		equal(t, mock.GetTotalCallCount(), c.writeSent)
		wantKind(t, errorOf(client.Networks.Get(t.Context(), "br0")), c.read)
	}
}

func TestRepliesThatAreNotFromIncus(t *testing.T) {
	for _, body := range []string{"<html>hello</html>", "{}", "[]", `{"type":"sync"}`, `{"type":"sync","metadata":7}`, `{"type":"error","metadata":null`} {
		client, mock := mocked(t)
		mock.RegisterNoResponder(httpmock.NewStringResponder(200, body))
		wantKind(t, errorOf(client.Instances.Get(t.Context(), "c1")), rackwright.ErrUnsupported)
		wantKind(t, errorOf(collect(client.Instances.List(t.Context(), incus.InstanceFilter{}))), rackwright.ErrUnsupported)
		wantKind(t, client.Instances.Delete(t.Context(), "c1"), rackwright.ErrOutcomeUnknown)
	}
}

func TestListsAreBoundedByTheRecord(t *testing.T) {
	client, mock := mocked(t)
	list := func(metadata string) ([]incus.Instance, error) {
		mock.RegisterNoResponder(syncReply(metadata))
		return collect(client.Instances.List(t.Context(), incus.InstanceFilter{}))
	}
	const record = `{"name":"c1","status":"Hibernating","new_field":[1]},`
	many := must(list("[" + strings.Repeat(record, 1999) + "{}]"))
	equal(t, []any{len(many), many[0].Status}, []any{2000, incus.InstanceStatus("Hibernating")})
	equal(t, len(must(list("null"))), 0)
	wantKind(t, errorOf(list("["+record+`{"name":"`+strings.Repeat("x", 9000)+`"}]`)), rackwright.ErrUnsupported, "MaxReplyBytes")
	wantKind(t, errorOf(list(`[{"name":"cut`)), rackwright.ErrUnavailable, "broke off")
}

func TestAFailureOutlivesItsOperation(t *testing.T) {
	client, mock := mocked(t)
	mock.RegisterResponder("GET", "/1.0/operations/x/wait", errorReply(200, "Disk full"))
	mock.RegisterResponder("GET", "/1.0/operations/x", errorReply(404, "Operation not found"))
	wantKind(t, errorOf(client.Operations.Wait(t.Context(), "x", incus.WaitOptions{})), rackwright.ErrFailed, "Disk full")
}

func TestUpdateSendsUnknownFieldsBack(t *testing.T) {
	client, mock := mocked(t)
	mock.RegisterResponder("GET", "/1.0/profiles/p", syncReply(`{"config":{"a":"1"},"future":[true]}`).HeaderSet(http.Header{"Etag": {`"e"`}}))
	mock.RegisterResponder("PUT", "/1.0/profiles/p", func(r *http.Request) (*http.Response, error) {
		if body := string(must(io.ReadAll(r.Body))); !strings.Contains(body, `"future":[true]`) || r.Header.Get("If-Match") != `"e"` {
			t.Errorf("sent %s with %v", body, r.Header)
		}
		return syncReply("{}")(r)
	})
	check(t, client.Profiles.Update(t.Context(), "p", incus.Change{Description: new("d")}))
	equal(t, mock.GetTotalCallCount(), 2)
}

func TestAVirtualMachineWaitsForIPv4OnItsOwnLinkName(t *testing.T) {
	client, mock := mocked(t)
	state := func(addresses string) httpmock.Responder {
		return syncReply(`{"status":"Running","config":{"volatile.eth0.hwaddr":"10:66:6a:00:00:01"},"expanded_devices":{"eth0":{"type":"nic","network":"br0"}},
			"state":{"network":{"enp5s0":{"hwaddr":"10:66:6A:00:00:01","addresses":[{"address":"fd42::5","netmask":"64","scope":"global"}` + addresses + `]}}}}`)
	}
	mock.RegisterResponder("GET", "/1.0/instances/vm", state("").Then(state(`,{"address":"10.5.0.5","netmask":"24","scope":"global"}`)))
	mock.RegisterResponder("GET", "/1.0/networks/br0", syncReply(`{"config":{"ipv4.address":"10.5.0.1/24"}}`))
	equal(t, fmt.Sprint(must(client.Instances.WaitAddresses(t.Context(), "vm", incus.WaitOptions{}))), "[10.5.0.5 fd42::5]")
}

func FuzzListReply(f *testing.F) {
	f.Add(`{"type":"sync","metadata":[{"name":"c1","config":{"user.user-data":"x"}}]}`)
	f.Add(`{"a":{"metadata":[]},"type":7,"metadata":[`)
	f.Fuzz(func(t *testing.T, body string) {
		client, mock := mocked(t)
		mock.RegisterNoResponder(httpmock.NewStringResponder(200, body))
		instances, err := collect(client.Instances.List(t.Context(), incus.InstanceFilter{}))
		if _, classified := err.(*rackwright.Error); err != nil && !classified { //nolint:errorlint // it must not be wrapped
			t.Errorf("an error without a kind: %v", err)
		}
		for _, instance := range instances {
			equal(t, instance.Config["user.user-data"], "")
		}
	})
}
