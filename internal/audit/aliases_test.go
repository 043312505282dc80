package audit

import (
	"fmt"
	"net/url"
	"time"

	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

// The fakes' Fault and Request are aliases of internal types, which apidiff does
// not look behind. This stops compiling if their released shape breaks.
var (
	releasedRequest = maastest.Request{Method: string(""), Path: string(""), Query: url.Values(nil), Write: bool(false)}
	releasedFault   = maastest.Fault{
		Match: func(maastest.Request) bool { return true }, Skip: int(0), Times: int(0),
		Before: func() {}, Delay: time.Duration(0), Refuse: bool(false), Status: int(0), Body: string(""),
		RetryAfter: time.Duration(0), LoseReply: bool(false), LandAfter: time.Duration(0),
	}

	_ fmt.Stringer = releasedRequest

	_, _, _ = []incustest.Request{releasedRequest}, []jujutest.Request{releasedRequest}, []ranchertest.Request{releasedRequest}
	_, _, _ = []incustest.Fault{releasedFault}, []jujutest.Fault{releasedFault}, []ranchertest.Fault{releasedFault}
)
