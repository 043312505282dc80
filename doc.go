// Package rackwright holds the words that all of the SDK's packages share:
// error kinds, the [Secret] type, and TLS and transport options.
//
// Most programs start in package workflow, which composes the clients in
// packages maas, incus, juju and rancher. Each client also works alone.
package rackwright
