package jujutest

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/rackwright/rackwright/internal/fake"
)

// front serves HTTPS on loopback or in memory. Unlike the shared fake server's,
// its handlers can take the connection over, as websockets must.
type front struct {
	url      string
	listener net.Listener
	http     *http.Server
}

func newFront(inMemory bool, madeUpHost string) *front {
	if inMemory {
		return &front{url: "https://" + madeUpHost, listener: newPipeListener()}
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("jujutest: cannot listen on loopback: %v", err))
	}
	return &front{url: "https://" + listener.Addr().String(), listener: listener}
}

// serve starts serving with a new certificate for names, and returns its CA.
func (f *front) serve(tasks *fake.Server, handler http.Handler, names ...string) (caPEM string) {
	certificate, caPEM := fake.NewCertificate(names...)
	secure := tls.NewListener(f.listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	f.http = &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	tasks.Go(func(context.Context) { _ = f.http.Serve(secure) })
	return caPEM
}

func (f *front) dial(ctx context.Context) (net.Conn, error) {
	if pipes, ok := f.listener.(*pipeListener); ok {
		return pipes.dial(ctx)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", f.listener.Addr().String())
}
