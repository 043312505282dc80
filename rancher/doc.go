// Package rancher is a client for Rancher 2.9 to 2.15. It manages custom RKE2
// and K3s clusters, and writes the script that joins a host to one.
package rancher
