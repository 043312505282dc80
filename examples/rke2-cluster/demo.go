package main

import (
	"fmt"
	"time"

	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

// demoServers returns an empty Rancher, and a MAAS with enough machines in three zones.
func demoServers(nodes int) (*maastest.Server, *ranchertest.Server) {
	const mostMachines = 3000
	server := ranchertest.NewServer(ranchertest.Config{InMemory: true, StepTime: 50 * time.Millisecond})
	metal := maastest.NewServer(maastest.Config{InMemory: true, DeployTime: 500 * time.Millisecond, PollInterval: 50 * time.Millisecond, OnBoot: server.Boot})
	for i := range min(nodes+3, mostMachines) {
		metal.AddMachine(maastest.MachineSpec{Hostname: fmt.Sprint("metal", i+1), Zone: fmt.Sprint("rack", i%3+1), Tags: []string{"k8s"}})
	}
	return metal, server
}
