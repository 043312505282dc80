package kube_test

import (
	"context"
	"fmt"

	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/juju/kube"
)

func ExampleClient_ExposeController() {
	controller := jujutest.NewServer(jujutest.Config{})
	defer controller.Close()
	cluster := jujutest.NewKubeServer(controller, jujutest.KubeConfig{ControllerName: "prod", LoadBalancerHost: "192.0.2.80"})
	defer cluster.Close()

	client, err := kube.New(cluster.ClientConfig())
	if err != nil {
		panic(err)
	}
	defer client.Close()
	lb, err := client.ExposeController(context.Background(), kube.Controller{Name: "prod"}, kube.LoadBalancerSpec{}, kube.ExposeOptions{})
	fmt.Println(lb.Write, lb.Service, lb.Addresses, err)
	// Output: created controller-service-lb [192.0.2.80:17070] <nil>
}
