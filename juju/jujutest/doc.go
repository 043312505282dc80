// Package jujutest is a fake Juju controller for tests, in the manner of
// httptest. It serves the websocket protocol over TLS, on loopback or in memory,
// and behaves as Juju 3.6, Juju 4.0 or JAAS.
//
// It starts with the user "admin", the cloud "localhost", the controller's own
// model, and four charms: "ubuntu", the subordinate "ntp", "postgresql", and
// "webapp", which stays blocked until it is integrated with a database.
// Machines, units, actions and removals each take [Config.SettleTime].
//
// It keeps a real controller's awkward ways. Its certificate names no address,
// the addresses that it reports are unreachable, replies overtake each other,
// many errors have no code, and unknown keys in a request are ignored.
//
// [NewKubeServer] puts the fake inside a fake Kubernetes cluster.
package jujutest
