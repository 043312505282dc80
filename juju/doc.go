// Package juju is a client for Juju controllers from 3.3 to 4.0, and for JAAS.
// It speaks the controller's websocket protocol itself, so it needs neither
// the Juju CLI nor Juju's Go module.
//
// Settings come from a [Config], [ConfigFromEnv], [ConfigFromFiles] or
// [ParseShowController]. [Dial] returns a [Client] for models, clouds and
// credentials, and [ModelService.Open] a [ModelClient] for what is inside a
// model. A program that already holds one of Juju's own connections uses
// [FromAPICaller] and [ModelFromAPICaller] instead.
//
// # Lost connections
//
// All calls to a controller or model share one socket, which is kept alive and
// opened again when it drops. Reads, and writes that set an absolute value, are
// then sent again. Any other write whose reply was lost fails with
// [rackwright.ErrOutcomeUnknown]: read before repeating it.
//
// Package juju/kube reaches a controller that runs inside Kubernetes, and
// package juju/jujutest is a fake controller for tests.
package juju
