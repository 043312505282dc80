package incustest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
)

type nic struct {
	name, mac, network string
	address            netip.Prefix
}

func (i *instance) stateView() object {
	view := object{"status": i.status(), "status_code": statusCodes[i.status()], "network": nil}
	if i.running {
		links := object{"lo": linkView("lo", "", nil)}
		for _, n := range i.nics {
			var addresses []netip.Prefix
			if n.address.IsValid() {
				addresses = append(addresses, n.address)
			}
			links[n.name] = linkView(n.name, n.mac, addresses)
		}
		view["network"] = links
	}
	return view
}

func (s *Server) getInstanceState(_ call, i *instance) *reply { return ok(i.stateView()) }

func (s *Server) changeInstanceState(c call, i *instance) *reply {
	var body struct{ Action string }
	if refusal := c.decode(&body); refusal != nil {
		return refusal
	}
	switch body.Action {
	case "start":
		return s.operate(c, i, "Starting instance", func() error { return s.start(i) })
	case "stop":
		return s.operate(c, i, "Stopping instance", i.stop)
	case "restart":
		return s.operate(c, i, "Restarting instance", func() error {
			if err := i.stop(); err != nil {
				return err
			}
			return s.start(i)
		})
	}
	return fail(400, "Unknown action: '%s'", body.Action)
}

func (i *instance) stop() error {
	if !i.running {
		return serverErrorf("The instance is already stopped")
	}
	i.running, i.nics = false, nil
	i.Config["volatile.last_state.power"] = "STOPPED"
	return nil
}

func (s *Server) start(i *instance) error {
	if i.running {
		return serverErrorf("The instance is already running")
	}
	if failure := s.nextFails; failure != "" {
		s.nextFails = ""
		return serverErrorf("%s", failure)
	}
	i.running, i.Config["volatile.last_state.power"] = true, "RUNNING"
	config, all := s.expand(i)
	for _, name := range sortedKeys(all) {
		if all[name]["type"] != "nic" {
			continue
		}
		key, n := "volatile."+name+".hwaddr", s.next()
		i.Config[key] = cmp.Or(i.Config[key], fmt.Sprintf("10:66:6a:%02x:%02x:%02x", n>>16&0xff, n>>8&0xff, n&0xff))
		i.nics = append(i.nics, nic{name: cmp.Or(all[name]["name"], name), mac: i.Config[key], network: all[name]["network"]})
	}
	s.front.After(s.config.OperationTime, func() { s.lease(i) })
	if first := !i.booted; first && s.config.OnBoot != nil {
		var err error
		s.unlocked(func() {
			err = s.config.OnBoot(i.Name, []byte(cmp.Or(config["cloud-init.user-data"], config["user.user-data"])))
		})
		i.bootError = err
	}
	i.booted = true
	return nil
}

// lease gives out addresses, a moment after the start has ended.
func (s *Server) lease(i *instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for index := range i.nics {
		n := &i.nics[index]
		network := s.networks[n.network]
		if network == nil || n.address.IsValid() {
			continue
		}
		if subnet, err := netip.ParsePrefix(network.config["ipv4.address"]); err == nil && network.config["ipv4.dhcp"] != "false" {
			if network.lastLease = network.lastLease.Next(); !subnet.Contains(network.lastLease) {
				network.lastLease = subnet.Addr().Next()
			}
			n.address = netip.PrefixFrom(network.lastLease, subnet.Bits())
		}
	}
}

func (s *Server) exec(c call, i *instance) *reply {
	var body struct{ Command []string }
	if refusal := c.decode(&body); refusal != nil {
		return refusal
	}
	if !i.running || len(body.Command) == 0 {
		return fail(400, "Instance is not running")
	}
	run := s.config.OnExec
	if run == nil {
		run = runBuiltin
	}
	return s.begin(c, i.member, "Executing command", i, func(op *operation) error {
		var stdout, stderr string
		var code int
		s.unlocked(func() { stdout, stderr, code = run(i.Name, body.Command) })
		file := "exec_" + op.id
		i.outputs[file+".stdout"], i.outputs[file+".stderr"] = stdout, stderr
		path := "/1.0/instances/" + i.Name + "/logs/exec-output/" + file
		op.metadata = object{"return": code, "output": object{"1": path + ".stdout", "2": path + ".stderr"}}
		switch code {
		case 126:
			return serverErrorf("Command not executable")
		case 127:
			return serverErrorf("Command not found")
		}
		return nil
	})
}

func runBuiltin(_ string, args []string) (stdout, stderr string, exitCode int) {
	switch args[0] {
	case "echo":
		return strings.Join(args[1:], " ") + "\n", "", 0
	case "true":
		return "", "", 0
	case "false":
		return "", "", 1
	}
	return "", "", 127
}

func (s *Server) listOutput(c call, i *instance) *reply {
	return listOf(c, i.outputs, func(text string) any { return text })
}

func (s *Server) serveOutput(c call, i *instance) *reply {
	text, found := i.outputs[c.PathValue("file")]
	switch {
	case !found:
		return fail(404, "not found")
	case c.Method == http.MethodDelete:
		delete(i.outputs, c.PathValue("file"))
		return done()
	}
	return &reply{file: &text}
}
