package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestMistypedURLFailsThePlan(t *testing.T) {
	s := newSite(t)
	w := s.workspace(worker)
	for _, url := range []string{s.maas.URL, s.rancher.URL} {
		w.provider(strings.Replace(s.settings(), url, strings.Replace(url, "://", "//", 1), 1))
		out := w.fail("plan")
		contains(t, out, fmt.Sprintf("did you mean %q?", url))
		lacks(t, out, s.maas.ClientConfig().APIKey.Reveal())
		lacks(t, out, s.rancher.ClientConfig().Token.Reveal())
	}
	equal(t, "requests", len(s.maas.Requests())+len(s.rancher.Requests()), 0)
}

func TestSettingsFromTheEnvironment(t *testing.T) {
	s := newSite(t)
	w := s.workspace(worker)
	w.provider("")
	contains(t, w.fail("plan"), "MAAS_API_URL", "MAAS_API_KEY", "RANCHER_URL", "RANCHER_TOKEN_KEY")

	w.env = append(w.env, "MAAS_API_URL="+strings.Replace(s.maas.URL, "://", "//", 1), "MAAS_API_KEY="+s.maas.ClientConfig().APIKey.Reveal(),
		"RANCHER_URL="+s.rancher.URL, "RANCHER_TOKEN_KEY="+s.rancher.ClientConfig().Token.Reveal(), "RANCHER_CA_CERTS="+s.rancher.CACert())
	contains(t, w.fail("plan"), fmt.Sprintf("did you mean %q?", s.maas.URL))

	w.env = append(w.env, "MAAS_API_URL="+s.maas.URL)
	w.apply(plan{"w": "create"})
	s.expect("big001", 1, "server worker1")
}

func TestSettingsThatAreKnownOnlyAtApply(t *testing.T) {
	s := newSite(t)
	w := s.workspace(worker + fmt.Sprintf("\nresource \"terraform_data\" \"url\" { input = %q }", s.rancher.URL))
	w.provider(strings.Replace(s.settings(), fmt.Sprintf("%q", s.rancher.URL), "terraform_data.url.output", 1))
	w.apply(plan{"w": "create", "url": "create"})
	s.expect("big001", 1, "server worker1")
}
