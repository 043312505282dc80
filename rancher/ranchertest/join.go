package ranchertest

import (
	_ "embed" // for the installer
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright/rancher"
)

//go:embed installer.sh
var installer string

var roleNames = map[rancher.Roles]string{rancher.Etcd: "etcd", rancher.ControlPlane: "control-plane", rancher.Worker: "worker"}

// joinRequest is what a host tells Rancher.
type joinRequest struct {
	id, token          string
	hostname, nodeName string
	roles              rancher.Roles
	labels             map[string]string
	taints             []taint
	address, external  netip.Addr
	subnet             netip.Prefix
}

// addLabels splits at commas, as Rancher does.
func (j *joinRequest) addLabels(text string) {
	for pair := range strings.SplitSeq(text, ",") {
		if key, value, _ := strings.Cut(pair, "="); key != "" {
			j.labels[key] = value
		}
	}
}

// addTaints drops any that is not key=value:effect, as Rancher does.
func (j *joinRequest) addTaints(text string) {
	for spec := range strings.SplitSeq(text, ",") {
		key, rest, _ := strings.Cut(spec, "=")
		if value, effect, _ := strings.Cut(rest, ":"); strings.Count(spec, "=") == 1 && strings.Count(rest, ":") == 1 {
			j.taints = append(j.taints, taint{key, value, effect})
		}
	}
}

func (j *joinRequest) machineLabels(cluster string) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, j.labels)
	labels["cluster.x-k8s.io/cluster-name"], labels["rke.cattle.io/cluster-name"] = cluster, cluster
	labels["rke.cattle.io/machine-id"] = j.id
	if j.nodeName != "" {
		labels["rke.cattle.io/node-name"] = j.nodeName
	}
	for role, name := range roleNames {
		if j.roles.Has(role) {
			labels["rke.cattle.io/"+name+"-role"] = "true"
		}
	}
	return labels
}

var errBadToken = errors.New("no custom cluster has that registration token")

func (s *state) register(join joinRequest) error {
	var joined *cluster
	for _, c := range s.clusters {
		if c.token != "" && c.token == join.token && c.custom() && !c.meta.deleting() {
			joined = c
		}
	}
	if joined == nil {
		return errBadToken
	}
	if join.roles == 0 {
		return errors.New("the host asks for no role")
	}
	for key, value := range join.machineLabels(joined.meta.Name) {
		if !isLabel(key, value) {
			return fmt.Errorf("%q is not a valid label, so no machine can be created", key+"="+value)
		}
	}
	if m, isNew := s.addMachine(joined, join); isNew {
		s.enqueue(m)
	}
	return nil
}

// connectAgent is the request that the installer makes.
func (s *state) connectAgent(r *http.Request) reply {
	header := func(name string) string { return r.Header.Get("X-Cattle-" + name) }
	join := joinRequest{id: header("Id"), token: bearerOf(r), nodeName: header("Node-Name"), labels: map[string]string{}}
	join.hostname = "host-" + sha256Hex(join.id)[:8]
	join.address, _ = netip.ParseAddr(header("Internal-Address"))
	join.external, _ = netip.ParseAddr(header("Address"))
	join.addLabels(header("Labels"))
	join.addTaints(header("Taints"))
	for role, name := range roleNames {
		if wanted, _ := strconv.ParseBool(header("Role-" + name)); wanted {
			join.roles |= role
		}
	}
	switch err := s.register(join); {
	case errors.Is(err, errBadToken):
		return reply{http.StatusUnauthorized, err.Error()}
	case err != nil:
		return reply{http.StatusInternalServerError, err.Error()}
	}
	return reply{http.StatusOK, object{"namespace": workspace}}
}
