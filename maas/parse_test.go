package maas_test

import (
	"net"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

var macSpellings = []string{
	"52:54:00:ab:cd:03", "52:54:00:AB:CD:03", "52-54-00-AB-CD-03", "5254.00ab.cd03", "525400ABCD03", "525400-abcd03",
	"52 54 00 ab cd 03", "52:54:0:ab:cd:3", "\ufeff \"52:54:00:ab:cd:03\"\r\n",
}

func TestParseMAC(t *testing.T) {
	for _, text := range macSpellings {
		equal(t, must(maas.ParseMAC(text)), "52:54:00:ab:cd:03")
	}
	for _, text := range []string{"", "worker1", "52:54:00:ab:cd", "52:54:00:ab:cd:03:04", "52:54:00:ab:cd:0g", "525:400:abc:d03", "5254:00:ab:cd:03"} {
		wantError(t, errOf(maas.ParseMAC(text)), rackwright.ErrInvalid, "is not a MAC address")
	}
}

func FuzzParseMAC(f *testing.F) {
	for _, text := range macSpellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if mac, err := maas.ParseMAC(text); err == nil {
			equal(t, must(net.ParseMAC(mac)).String(), mac)
			equal(t, must(maas.ParseMAC(mac)), mac)
		}
	})
}

func TestStatuses(t *testing.T) {
	var failed []int
	for status := maas.Status(-1); status < 30; status++ {
		if status.Failed() {
			failed = append(failed, int(status))
		}
		if status >= maas.StatusNew && status <= maas.StatusFailedTesting {
			equal(t, must(maas.ParseStatus(status.String())), status)
		}
	}
	equal(t, failed, []int{2, 8, 11, 13, 15, 18, 20, 22})
	equal(t, maas.Status(23).String(), "status 23")
	equal(t, must(maas.ParseStatus(" FAILED-releasing\n")), 13)
	wantError(t, errOf(maas.ParseStatus("deploied")), rackwright.ErrInvalid, `did you mean "deployed"`)
}

func TestXPathSlipsAreNamed(t *testing.T) {
	for definition, want := range map[string]string{
		recorded(100).Request.Form.Get("definition"): "typographic quotes",
		`//node[@id="memory”]`:                       "typographic quotes",
		`//node[@id=‘memory’]`:                       "typographic quotes",
		"//size\u00a0> 1":                            "no-break space",
		recorded(99).Request.Form.Get("definition"):  "bracket that is never closed",
		`//node[@id="memory]`:                        "quote that is never closed",
		`count(//node]`:                              "not open",
	} {
		wantError(t, maas.TagSpec{Name: "a", Definition: definition}.Validate(), rackwright.ErrInvalid, want)
	}
	wantError(t, maas.TagSpec{Name: "a", Definition: `//node[product="Acme “Pro” ]’s"]`}.Validate(), nil)
}

func FuzzXPath(f *testing.F) {
	f.Add(`//node[@id="memory"]/size > 270000000000`)
	f.Add(`//node[@id=“cpu:0”]`)
	f.Fuzz(func(t *testing.T, definition string) {
		if (maas.TagSpec{Name: "a", Definition: definition}).Validate() == nil {
			wantError(t, maas.TagSpec{Name: "a", Definition: "(" + definition + ")"}.Validate(), nil)
			wantError(t, maas.TagSpec{Name: "a", Definition: definition + "]"}.Validate(), rackwright.ErrInvalid)
		}
	})
}
