package main

import (
	"cmp"
	"context"
	"time"

	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

// startDemo starts a fake controller whose model has a web application and its
// database. If starting is true, their units are not up yet.
func startDemo(ctx context.Context, modelName string, starting bool) (config juju.Config, stop func(), err error) {
	server := jujutest.NewServer(jujutest.Config{InMemory: true, SettleTime: 300 * time.Millisecond})
	config = server.ClientConfig()
	config.Model = server.AddModel(cmp.Or(modelName, "demo"), juju.ModelMachines)
	return config, server.Close, deployDemo(ctx, config, starting)
}

func deployDemo(ctx context.Context, config juju.Config, starting bool) error {
	client, err := juju.Dial(ctx, config)
	if err != nil {
		return err
	}
	defer client.Close()
	model, err := client.Models.Open(ctx, "")
	if err != nil {
		return err
	}
	for _, spec := range []juju.ApplicationSpec{{Charm: "postgresql", Units: new(2)}, {Charm: "webapp"}} {
		if _, err := model.Applications.Deploy(ctx, spec, juju.DeployOptions{}); err != nil {
			return err
		}
	}
	if _, err := model.Relations.Create(ctx, "webapp", "postgresql"); err != nil || starting {
		return err
	}
	return model.WaitReady(ctx, juju.WaitOptions{})
}
