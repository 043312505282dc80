package openstack

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/testenv"
)

func TestErrorBodies(t *testing.T) {
	for _, test := range []struct {
		status        int
		body          string
		kind          error
		code, message string
	}{
		{409, `{"NeutronError":{"type":"OverQuota","message":"m","detail":""}}`, rackwright.ErrConflict, CodeOverQuota, "m"},
		{403, `{"forbidden":{"code":403,"message":"Quota exceeded for ram"}}`, rackwright.ErrConflict, CodeOverQuota, "Quota exceeded for ram"},
		{403, `{"forbidden":{"code":403,"message":"Policy"}}`, rackwright.ErrForbidden, "forbidden", "Policy"},
		{404, `{"itemNotFound":{"code":404,"message":"m"}}`, rackwright.ErrNotFound, "itemNotFound", "m"},
		{401, `{"error":{"code":401,"title":"Unauthorized","message":"m"}}`, rackwright.ErrUnauthorized, "Unauthorized", "m"},
		{406, `{"computeFault":{"message":"Version 2.52 is not supported"}}`, rackwright.ErrUnsupported, "computeFault", "Version 2.52 is not supported"},
		{400, `{"badRequest":{"message":"Invalid input for field/attribute user_data. Value: c2Vj. 'c2Vj' is too long"}}`,
			rackwright.ErrInvalid, "badRequest", "Invalid input for field/attribute user_data."},
		{400, `{"badRequest":{"message":"Invalid input for field/attribute server. Value: {'user_data': 'c2Vj'}. 'name' is a required property"}}`,
			rackwright.ErrInvalid, "badRequest", "Invalid input for field/attribute server."},
	} {
		verdict := pipeline.Verdict{Kind: pipeline.KindOf(test.status)}
		classify(&pipeline.Reply{StatusCode: test.status, Body: []byte(test.body)}, &verdict)
		if !errors.Is(verdict.Kind, test.kind) || verdict.Code != test.code || verdict.Message != test.message {
			t.Errorf("%s: got %+v", test.body, verdict)
		}
	}
}

func TestCatalogAddresses(t *testing.T) {
	for _, test := range [][3]string{
		{"compute", "https://c:8774/v2/abc", "https://c:8774/v2.1/abc"},
		{"compute", "https://c/compute/v2.1/", "https://c/compute/v2.1"},
		{"compute", "https://c/compute", "https://c/compute/v2.1"},
		{"network", "https://c:9696/", "https://c:9696/v2.0"},
		{"network", "https://c/networking/v2.0/", "https://c/networking/v2.0"},
		{"image", "https://v2/image", "https://v2/image/v2"},
	} {
		if got, err := serviceBase(service(test[0]), test[1]); err != nil || got.String() != test[2] {
			t.Errorf("%s: got %v, %v", test[1], got, err)
		}
	}
}

func TestOnlyThisPackageLinksGophercloud(t *testing.T) {
	for pkg, want := range map[string]bool{"..": false, ".": true} {
		out, err := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "list", "-deps", pkg).Output()
		if got := strings.Contains(string(out), "gophercloud"); err != nil || got != want {
			t.Errorf("%s links gophercloud: %v, %v", pkg, got, err)
		}
	}
}
