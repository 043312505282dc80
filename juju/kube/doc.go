// Package kube reaches a Juju controller that runs inside Kubernetes, through a
// load balancer ([Client.ExposeController]) or a port-forward tunnel
// ([Client.Dialer]).
//
// It imports no Kubernetes module. Give it the API server's URL with either a
// token or the *http.Client that client-go's rest.HTTPClientFor returns, or use
// [ConfigFromProxy] for the token that Juju stores. Most programs call
// workflow.ConnectJujuController, which tries each way in turn.
package kube
