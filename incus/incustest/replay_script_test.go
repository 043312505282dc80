package incustest

import (
	"encoding/base64"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/rackwright/rackwright/internal/fake"
)

// define runs the first phase with one config, on the members or else on all.
func (p *player) define(name, config string, members ...string) {
	p.t.Helper()
	if members == nil {
		members = []string{"m1", "m2", "m3"}
	}
	for _, member := range members {
		p.do("POST", "/networks?target="+member, fmt.Sprintf(`{"name":%q,"type":"bridge","config":{%s}}`, name, config))
	}
}

func (p *player) bridge(name, config string) {
	p.t.Helper()
	p.define(name, "")
	p.do("POST", "/networks", fmt.Sprintf(`{"name":%q,"config":{%s}}`, name, config))
}

func (p *player) as(name string) {
	certificate, _ := fake.NewCertificate(name)
	p.certificate = certificate.Leaf
}

func (p *player) issued(metadata object) {
	secret := metadata["metadata"].(object)["secret"]
	p.token = base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"secret":%q}`, secret))
}

const demoConfig = `"ipv4.address":"10.150.19.1/24","ipv4.nat":"true","ipv6.address":"none"`

var serverDetails = []string{
	"config", "api_extensions", "auth_user_name", "auth_user_method", "certificate", "driver", "driver_version", "firewall", "kernel",
	"kernel_architecture", "kernel_features", "kernel_version", "lxc_features", "os_name", "os_version", "project", "server_event_mode",
	"server_pid", "storage", "storage_version", "storage_supported_drivers",
}

// scripts put the recordings in order, with the calls that were made between them.
var scripts = map[string]func(*player){
	"two phases and updates": func(p *player) {
		p.playIgnoring(1, serverDetails...)
		p.play(2)
		p.playIgnoring(3, "config")
		p.playRange(4, 22)
		p.playIgnoring(23, "id")
		p.do("GET", "/networks/demo", "")
		p.playRange(52, 58)
		p.do("PATCH", "/networks/demo", `{"config":{"user.a":""}}`)
		p.playRange(72, 76)
		p.playIgnoring(77, "driver_version", "numa_node", "pci_address", "vendor_id", "product_id")
		p.play(78, 79)
	},
	"parent": func(p *player) {
		p.play(24)
		p.define("forge2_default", `"parent":"eth0"`, "m2", "m3")
		p.playRange(25, 32)
		for _, member := range []string{"m2", "m3"} {
			p.do("PUT", "/networks/forge2_default?target="+member, `{"config":{"ipv4.address":"172.27.96.1/24","ipv4.nat":"true","ipv6.address":"none"}}`)
		}
		p.playRange(33, 35)
		p.define("p2", "", "m1", "m2")
		p.define("p2", `"parent":"eth0"`, "m3")
		p.define("p3", "", "m1")
		p.playRange(36, 41)
	},
	"addresses": func(p *player) {
		p.bridge("demo", demoConfig)
		for _, name := range []string{"ad0", "ad2", "ad4", "ad9", "ad10", "ad11"} {
			p.define(name, "")
		}
		p.playRange(42, 47)
		p.playIgnoring(48, "ipv4.address", "ipv6.address")
	},
	"external interfaces": func(p *player) {
		p.play(49)
		p.define("ext", `"bridge.external_interfaces":"spare2"`, "m2")
		p.define("ext", `"bridge.external_interfaces":"spare3"`, "m3")
		p.do("POST", "/networks", `{"name":"ext","config":{"ipv4.address":"none","ipv6.address":"none"}}`)
		p.play(50)
		p.playIgnoring(51, "id")
		p.play(59)
		p.do("GET", "/networks/ext", "")
		p.play(60)
		p.do("GET", "/networks/ext?target=m2", "")
		p.define("ext2", `"bridge.external_interfaces":"nope0"`)
		p.define("ext3", `"bridge.external_interfaces":"eth0"`)
		p.playRange(61, 63)
	},
	"projects": func(p *player) {
		p.do("POST", "/projects", `{"name":"plain"}`)
		p.define("forge2_default", "")
		p.playRange(64, 71)
	},
	"races": func(p *player) {
		during := func(first, second int, via string) {
			var wg sync.WaitGroup
			other := *p
			other.played, other.via = map[int]bool{}, via
			wg.Go(func() {
				time.Sleep(time.Millisecond)
				other.play(second)
			})
			if first == 0 {
				p.do("POST", "/networks", `{"name":"fl","config":{"ipv4.address":"10.91.0.1/24","ipv4.nat":"true","ipv6.address":"none"}}`)
			} else {
				p.play(first)
			}
			wg.Wait()
			p.played[second] = other.played[second]
		}
		p.define("fl", "")
		during(0, 80, "m1")
		p.define("tm10", "")
		during(81, 82, "m1")
		p.do("DELETE", "/networks/tm10", "")
		p.define("tm20", "")
		during(83, 84, "m2")
	},
	"a member is down": func(p *player) {
		p.bridge("o3", demoConfig)
		p.define("o1", "", "m1", "m2")
		p.define("o2", "")
		p.server.StopMember("m3")
		p.play(85, 86)
		time.Sleep(21 * time.Second)
		p.playIgnoring(87, "config")
		p.playRange(88, 91)
		p.server.StartMember("m3")
		p.server.AddInterface("m3", "hostbr", netip.MustParsePrefix("192.0.2.1/24"))
		p.define("hostbr", "", "m1")
		p.play(92, 93)
	},
	"instances": func(p *player) {
		p.bridge("demo", demoConfig)
		p.playRange(94, 103)
		p.playRange(104, 106)
		p.play(107)
		p.play(108)
		p.do("POST", "/instances?target=m3", `{"name":"c3","start":true,"source":{"alias":"busybox"},"profiles":["default","web"]}`)
		time.Sleep(time.Second)
		p.playIgnoring(109, "address")
		p.play(110)
		p.do("PUT", "/instances/c1/state", `{"action":"start"}`)
		p.play(111)
		p.playIgnoring(112, "address")
		p.playIgnoring(113, "addresses")
		p.playRange(114, 117)
		p.playIgnoring(120, "failure", "running", "success")
		p.server.config.OperationTime = time.Minute
		p.do("POST", "/instances/c1/exec", `{"command":["true"]}`)
		p.server.config.OperationTime = time.Millisecond
		p.play(118, 119)
		time.Sleep(time.Minute + keptFor)
		for _, n := range []int{121, 122, 123, 124, 125} {
			p.play(n)
			time.Sleep(time.Second)
		}
	},
	"pools": func(p *player) {
		p.playRange(126, 130)
		for _, member := range []string{"m2", "m3"} {
			p.do("POST", "/storage-pools?target="+member, `{"name":"data","driver":"dir"}`)
		}
		p.playRange(131, 133)
	},
	"trust": func(p *player) {
		p.playIgnoring(136, "addresses", "request")
		p.issued(p.do("GET", "/operations/"+p.operation, ""))
		p.as("ci")
		p.playIgnoring(134, serverDetails...)
		p.play(135, 137, 139)
		p.as("another")
		p.play(138)

		p.certificate = nil
		p.do("POST", "/certificates", `{"name":"unused","token":true}`)
		p.play(140)
		p.do("POST", "/projects", `{"name":"team"}`)
		p.issued(p.do("POST", "/certificates", `{"name":"team","token":true,"restricted":true,"projects":["team"]}`))
		p.as("team")
		p.play(137, 141)
	},
	"standalone": func(p *player) { p.playRange(142, 147) },
}
