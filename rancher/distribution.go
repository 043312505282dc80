package rancher

import (
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// Distribution is a Kubernetes distribution. Where one is asked for, the zero
// value means RKE2.
type Distribution string

// The distributions that Rancher installs on custom nodes.
const (
	RKE2 Distribution = "rke2"
	K3s  Distribution = "k3s"
)

// Validate refuses all but RKE2, K3s and the zero value.
func (d Distribution) Validate() error {
	if d != "" && d != RKE2 && d != K3s {
		return invalid("check distribution", "%q is not rke2 or k3s%s", d, input.DidYouMean(string(d), []string{"rke2", "k3s"}))
	}
	return nil
}

// distributionOf applies Rancher's own rule to a Kubernetes version.
func distributionOf(version string) Distribution {
	if strings.Contains(version, "k3s") {
		return K3s
	}
	return RKE2
}

// CNI is a cluster's network plugin. Where one is asked for, the zero value
// means Calico on RKE2, as in Rancher's UI, and Flannel on K3s.
type CNI string

// The network plugins. K3s has only Flannel built in.
const (
	Calico  CNI = "calico"
	Canal   CNI = "canal"
	Cilium  CNI = "cilium"
	Flannel CNI = "flannel"
	// NoCNI leaves the network plugin to the caller.
	NoCNI CNI = "none"
)

// Validate refuses all but this package's constants and the zero value.
func (c CNI) Validate() error {
	known := []string{string(Calico), string(Canal), string(Cilium), string(Flannel), string(NoCNI)}
	if c != "" && !slices.Contains(known, string(c)) {
		return invalid("check CNI", "%q is not one of %s%s", c, strings.Join(known, ", "), input.DidYouMean(string(c), known))
	}
	return nil
}

// orDefault resolves the zero value.
func (c CNI) orDefault(distribution Distribution) CNI {
	switch {
	case c != "":
		return c
	case distribution == K3s:
		return Flannel
	}
	return Calico
}
