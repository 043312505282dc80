package maastest

import (
	"net/http"
	"slices"
)

// operations maps "METHOD" or "METHOD op" to its handler.
type operations map[string]handler

var (
	vmHostsOperations = operations{"GET": ifVMHosts((*region).listVMHosts)}
	vmHostOperations  = operations{"GET": ifVMHosts((*region).readVMHost), "POST compose": ifVMHosts((*region).compose)}
)

var routes = map[string]operations{
	"version/":        {"GET": (*region).version},
	"users/":          {"GET whoami": (*region).whoami},
	"maas/":           {"GET get_config": (*region).getConfig},
	"boot-resources/": {"GET": (*region).listImages},
	"zones/":          {"GET": (*region).listZones},
	"resourcepools/":  {"GET": (*region).listPools},
	"resourcepool/*/": {"GET": (*region).readPool},
	"events/":         {"GET query": (*region).queryEvents},

	"machines/": {"GET": (*region).listMachines, "POST": (*region).createMachine, "POST allocate": (*region).allocate},
	"machines/*/": {
		"GET":                           onMachine(mayView, (*region).readMachine),
		"PUT":                           onMachine(mayAdminister, (*region).updateMachine),
		"DELETE":                        onMachine(mayAdminister, (*region).deleteMachine),
		"GET power_parameters":          adminOnly(onMachine(mayView, (*region).powerParameters)),
		"GET query_power_state":         onMachine(mayView, (*region).queryPower),
		"POST power_on":                 onMachine(mayEdit, (*region).powerOn),
		"POST power_off":                onMachine(mayEdit, (*region).powerOff),
		"POST commission":               onMachine(mayAdminister, (*region).commission),
		"POST deploy":                   onMachine(mayEdit, (*region).deploy),
		"POST abort":                    onMachine(mayEdit, (*region).abort),
		"POST release":                  onMachine(mayEdit, (*region).release),
		"POST mark_broken":              onMachine(mayEdit, (*region).markBroken),
		"POST mark_fixed":               onMachine(mayAdminister, (*region).markFixed),
		"POST lock":                     onMachine(mayView, (*region).lock),
		"POST unlock":                   onMachine(mayView, (*region).unlock),
		"POST set_workload_annotations": onMachine(mayEdit, (*region).annotate),
		"POST set_storage_layout":       onMachine(mayAdminister, (*region).setStorageLayout),
	},
	"nodes/*/interfaces/": {
		"GET":                onMachine(mayView, (*region).listNICs),
		"POST create_bond":   onNetwork("create bond", (*region).createBond),
		"POST create_bridge": onNetwork("create bridge", (*region).createBridge),
		"POST create_vlan":   onNetwork("create VLAN", (*region).createVLANNIC),
	},
	"nodes/*/interfaces/*/": {
		"PUT":                onNIC("update interface", (*region).updateNIC),
		"DELETE":             onNIC("delete interface", (*region).deleteNIC),
		"POST link_subnet":   onNIC("link subnet", (*region).linkSubnet),
		"POST unlink_subnet": onNIC("unlink subnet", (*region).unlinkSubnet),
	},

	"vm-hosts/": vmHostsOperations, "vm-hosts/*/": vmHostOperations,
	"pods/": vmHostsOperations, "pods/*/": vmHostOperations,

	"tags/": {"GET": (*region).listTags, "POST": adminOnly((*region).createTag)},
	"tags/*/": {
		"GET":               onTag((*region).readTag),
		"PUT":               adminOnly(onTag((*region).updateTag)),
		"DELETE":            adminOnly(onTag((*region).deleteTag)),
		"GET machines":      onTag((*region).taggedMachines),
		"POST update_nodes": adminOnly(onTag((*region).assignTag)),
	},

	"fabrics/":         {"GET": (*region).listFabrics, "POST": adminOnly((*region).createFabric)},
	"fabrics/*/":       {"DELETE": adminOnly(onFabric((*region).deleteFabric))},
	"fabrics/*/vlans/": {"GET": onFabric((*region).listVLANs), "POST": adminOnly(onFabric((*region).createVLAN))},
	"fabrics/*/vlans/*/": {
		"GET":    onVLAN((*region).readVLAN),
		"PUT":    adminOnly(onVLAN((*region).updateVLAN)),
		"DELETE": adminOnly(onVLAN((*region).deleteVLAN)),
	},
	"subnets/":    {"GET": (*region).listSubnets, "POST": adminOnly((*region).createSubnet)},
	"subnets/*/":  {"DELETE": adminOnly((*region).deleteSubnet)},
	"ipranges/":   {"GET": (*region).listIPRanges, "POST": (*region).createIPRange},
	"ipranges/*/": {"GET": onIPRange((*region).readIPRange), "DELETE": onIPRange((*region).deleteIPRange)},
}

// objectHandler is a handler for the object that the path names.
type objectHandler[T any] func(*region, *call, *T) (any, error)

// on looks the object up, and answers 404 if there is none.
func on[T any](model string, lookUp func(*region, *call) *T, handle objectHandler[T]) handler {
	return func(r *region, c *call) (any, error) {
		if object := lookUp(r, c); object != nil {
			return handle(r, c, object)
		}
		return nil, notFound(model)
	}
}

func adminOnly(handle handler) handler {
	return func(r *region, c *call) (any, error) {
		if c.user != Admin {
			return nil, errForbidden
		}
		return handle(r, c)
	}
}

func ifVMHosts(handle handler) handler {
	return func(r *region, c *call) (any, error) {
		if r.config.VMHostsRemoved {
			return nil, refuse(http.StatusGone, "VM host (KVM) support has been removed from MAAS.")
		}
		return handle(r, c)
	}
}

func mayView(m *machine, user string) bool       { return m.visibleTo(user) }
func mayEdit(m *machine, user string) bool       { return m.visibleTo(user) && !m.locked }
func mayAdminister(m *machine, user string) bool { return user == Admin && !m.locked }

func onMachine(allowed func(*machine, string) bool, handle objectHandler[machine]) handler {
	lookUp := func(r *region, c *call) *machine { return r.byID[c.ids[0]] }
	return on("Machine", lookUp, func(r *region, c *call, m *machine) (any, error) {
		if !allowed(m, c.user) {
			return nil, errForbidden
		}
		return handle(r, c, m)
	})
}

func oneOf[T comparable](value T, choices ...T) bool { return slices.Contains(choices, value) }
