package ranchertest

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
)

type setting struct {
	name, value, fallback string
	fromEnvironment       bool
}

func (s *state) defaultSettings() map[string]*setting {
	settings := map[string]*setting{}
	for name, fallback := range map[string]string{
		"server-url": "", "cacerts": "", "agent-tls-mode": "strict", "server-version": s.config.Version,
		"first-login": strconv.FormatBool(!s.config.BootstrapPassword.IsZero()),
		// The real values have no leading v either.
		"rke2-default-version": "1.34.3+rke2r1", "k3s-default-version": "1.34.3+k3s1",
	} {
		settings[name] = &setting{name: name, fallback: fallback}
	}
	settings["cacerts"].value = strings.TrimSpace(s.ca)
	return settings
}

func (s *state) setting(name string) string {
	return cmp.Or(s.settings[name].value, s.settings[name].fallback)
}

func (s *state) servedCA() string {
	if ca := s.setting("cacerts"); ca != "" {
		return strings.TrimSuffix(ca, "\n") + "\n"
	}
	return ""
}

func (s *state) caChecksum() string {
	if ca := s.servedCA(); ca != "" {
		return sha256Hex(ca)
	}
	return ""
}

func (o *setting) object() object {
	source := "default"
	if o.fromEnvironment {
		source = "env"
	} else if o.value != "" {
		source = "db"
	}
	return object{"type": "setting", "id": o.name, "name": o.name, "value": o.value, "default": o.fallback, "source": source}
}

func (s *state) listSettings(r *http.Request) reply {
	var all []object
	for _, setting := range sortedValues(s.settings) {
		all = append(all, setting.object())
	}
	return v3Collection(r, all)
}

func (s *state) getSetting(r *http.Request) reply {
	name := r.PathValue("name")
	answer := func(*http.Request) reply {
		if s.settings[name] == nil {
			return rancherError(http.StatusNotFound, "NotFound", `settings.management.cattle.io "`+name+`" not found`)
		}
		return reply{http.StatusOK, s.settings[name].object()}
	}
	if name == "cacerts" || name == "first-login" {
		return answer(r)
	}
	return s.authenticated(answer)(r)
}

func (s *state) putSetting(r *http.Request) reply {
	var body struct{ Value string }
	switch setting := s.settings[r.PathValue("name")]; {
	case setting == nil:
	case s.config.NonAdmin:
		return rancherError(http.StatusForbidden, "Forbidden", "settings.management.cattle.io is forbidden")
	case setting.fromEnvironment:
		return rancherError(http.StatusMethodNotAllowed, "MethodNotAllow", setting.name+" is readOnly because its value is from environment variable")
	case !decode(r, &body):
		return rancherError(http.StatusUnprocessableEntity, "InvalidBodyContent", "the body is not JSON")
	default:
		setting.value = body.Value
	}
	return s.getSetting(r)
}

// releases lists the oldest first, as Rancher does.
func releases(suffix string) reply {
	arguments := func(names string) object {
		all := object{}
		for name := range strings.FieldsSeq(names) {
			all[name] = object{"type": "string"}
		}
		return all
	}
	server := "cluster-cidr cluster-dns cluster-domain disable disable-kube-proxy etcd-expose-metrics kube-apiserver-arg " +
		"kube-controller-manager-arg kube-scheduler-arg service-cidr service-node-port-range tls-san"
	if suffix == "k3s1" {
		server += " disable-network-policy flannel-backend secrets-encryption"
	} else {
		server += " cni ingress-controller"
	}
	var data []object
	for _, number := range []string{"v1.32.11", "v1.33.6", "v1.33.7", "v1.34.2", "v1.34.3"} {
		version := number + "+" + suffix
		data = append(data, object{
			"type": "release", "id": version, "version": version, "serverArgs": arguments(server),
			"agentArgs": arguments("kube-proxy-arg kubelet-arg profile protect-kernel-defaults selinux system-default-registry"),
		})
	}
	return reply{http.StatusOK, object{"type": "collection", "resourceType": "releases", "data": data}}
}
