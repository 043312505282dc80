// Package ranchertest is a stateful fake Rancher server for tests, in the
// manner of net/http/httptest.
//
// Hosts join through [Server.Boot], which fits the OnBoot option of the host
// fakes: a machine appears only if the user data holds a valid join script.
// The fake keeps the real server's traps. Nothing is installed until a cluster
// has all three roles, the registration token appears in stages, a stale node
// blocks its name, and a cluster that has lost its last etcd member stays down.
//
// It runs no goroutine between requests, and with [Config.InMemory] it works
// inside testing/synctest.
package ranchertest
