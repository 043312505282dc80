// Command terraform-provider-rackwright is a small Terraform and OpenTofu
// provider, to copy from: an RKE2 node on a MAAS machine, a bridge on an Incus
// cluster, and a MAAS machine look-up. docs/provider.md explains its choices.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
)

// address is in no registry. A dev_overrides entry points it to the binary.
const address = "example.com/rackwright/rackwright"

func main() {
	if err := providerserver.Serve(context.Background(), newProvider, providerserver.ServeOpts{Address: address}); err != nil {
		log.Fatal(err)
	}
}
