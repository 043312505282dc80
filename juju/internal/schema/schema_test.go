package schema

import (
	"os"
	"strings"
	"testing"

	"github.com/rackwright/rackwright/internal/testenv"
)

func TestRealRepliesPass(t *testing.T) {
	for _, name := range []string{"fullstatus-3.5.1-k8s.json", "fullstatus-3.6.0-machine.json"} {
		reply, err := os.ReadFile(testenv.Upstream(t, "juju", name))
		if err != nil {
			t.Fatal(err)
		}
		if err := Load(t, "3.6.14").Check([]byte(`{"type":"Client","request":"FullStatus"}`), reply); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMistakesAreCaught(t *testing.T) {
	const failed = `{"error":"no"}`
	for _, c := range []struct{ request, reply, want string }{
		{`{"type":"ModelManager","request":"CreateModel","params":{"owner-tag":"user-al"}}`, failed, `unknown key "owner-tag"`},
		{`{"type":"Application","request":"DeployFromRepository","params":{"Args":[{"NumUnits":1}]}}`, failed, `unknown key "NumUnits"`},
		{`{"type":"Application","request":"DeployFromRepository","params":{"Args":[{"Storage":{}}]}}`, failed, `unknown key "Storage"`},
		{`{"type":"Application","request":"AddUnits","params":{"num-units":"1"}}`, failed, "is string, not integer"},
		{`{"type":"Pinger","request":"Ping","params":{"now":true}}`, failed, `unknown key "now"`},
		{`{"type":"Application","request":"AddUnits"}`, `{"response":{}}`, `lacks the key "units"`},
		{`{"type":"Application","request":"AddUnit"}`, failed, "not in the schemas"},
	} {
		if err := Load(t, "4.0.12").Check([]byte(c.request), []byte(c.reply)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.request, err, c.want)
		}
	}
}
