package maas

import (
	"context"
	"fmt"
	"iter"
	"net/netip"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// SubnetService manages subnets. Its writes need an admin key.
type SubnetService struct{ client *Client }

// Subnet is an IP network on a VLAN.
type Subnet struct {
	ID          int          `json:"id"`
	Name        string       `json:"name"`
	Description string       `json:"description"`
	CIDR        netip.Prefix `json:"cidr"`
	// Gateway is the zero address if there is none.
	Gateway    netip.Addr   `json:"gateway_ip"`
	DNSServers []netip.Addr `json:"dns_servers"`
	VLAN       VLAN         `json:"vlan"`
	// Managed is true if MAAS hands out addresses outside the reserved ranges.
	Managed bool `json:"managed"`
}

// SubnetSpec describes a subnet. Only CIDR is required.
type SubnetSpec struct {
	CIDR        netip.Prefix
	Name        string
	Description string
	// VLANID is a [VLAN.ID]. The default is the default fabric's untagged VLAN.
	VLANID     int
	Gateway    netip.Addr
	DNSServers []netip.Addr
}

// Validate reports all that is wrong with the spec, without I/O.
func (s SubnetSpec) Validate() error {
	var problems input.Problems
	switch {
	case !s.CIDR.IsValid():
		problems.Addf("CIDR", "is not set")
	case s.CIDR != s.CIDR.Masked():
		problems.Addf("CIDR", "%v has host bits set; did you mean %v?", s.CIDR, s.CIDR.Masked())
	case s.Gateway.IsValid() && !s.CIDR.Contains(s.Gateway) && (!s.Gateway.Is6() || !s.Gateway.IsLinkLocalUnicast()):
		problems.Addf("Gateway", "%v is outside %v", s.Gateway, s.CIDR)
	}
	for _, server := range s.DNSServers {
		if !server.IsValid() {
			problems.Addf("DNSServers", "holds an address that is not set")
		}
	}
	return problems.Err(system, "check subnet")
}

// List yields all subnets.
func (s *SubnetService) List(ctx context.Context) iter.Seq2[Subnet, error] {
	return list[Subnet](ctx, s.client, get("list subnets", "subnets"))
}

// Get returns the subnet that has the given CIDR, name or id.
func (s *SubnetService) Get(ctx context.Context, reference string) (Subnet, error) {
	if prefix, err := netip.ParsePrefix(input.Value(reference)); err == nil {
		return lookUp(s.List(ctx), "subnet", prefix.Masked().String(), func(n Subnet) (int, string) { return n.ID, n.CIDR.String() })
	}
	return lookUp(s.List(ctx), "subnet", reference, func(n Subnet) (int, string) { return n.ID, n.Name })
}

// Create adds a subnet.
func (s *SubnetService) Create(ctx context.Context, spec SubnetSpec) (Subnet, error) {
	if err := spec.Validate(); err != nil {
		return Subnet{}, err
	}
	servers := make([]string, len(spec.DNSServers))
	for i, server := range spec.DNSServers {
		servers[i] = server.String()
	}
	p := params{}.text("cidr", spec.CIDR.String()).text("name", spec.Name).text("description", spec.Description).
		number("vlan", spec.VLANID).address("gateway_ip", spec.Gateway).text("dns_servers", strings.Join(servers, ","))
	return fetch[Subnet](ctx, s.client, post("create subnet "+spec.CIDR.String(), "subnets").with(p))
}

// Delete removes a subnet.
func (s *SubnetService) Delete(ctx context.Context, id int) error {
	return s.client.send(ctx, del(fmt.Sprint("delete subnet ", id), "subnets", strconv.Itoa(id)))
}

// IPRangeService manages the ranges of a subnet that MAAS does not assign from.
type IPRangeService struct{ client *Client }

// IPRangeType says what a range is for.
type IPRangeType string

// The types of range.
const (
	// RangeReserved is kept for use outside MAAS, such as by a load balancer.
	RangeReserved IPRangeType = "reserved"
	// RangeDynamic is for MAAS's DHCP leases. Creating one needs an admin key.
	RangeDynamic IPRangeType = "dynamic"
)

// IPRange is a run of addresses, from Start to End inclusive.
type IPRange struct {
	ID      int         `json:"id"`
	Type    IPRangeType `json:"type"`
	Start   netip.Addr  `json:"start_ip"`
	End     netip.Addr  `json:"end_ip"`
	Comment string      `json:"comment"`
	Subnet  Subnet      `json:"subnet"`
}

// IPRangeSpec describes a range. MAAS finds its subnet from the addresses.
type IPRangeSpec struct {
	Type       IPRangeType
	Start, End netip.Addr
	Comment    string
}

// Validate reports all that is wrong with the spec, without I/O.
func (s IPRangeSpec) Validate() error {
	var problems input.Problems
	if s.Type != RangeReserved && s.Type != RangeDynamic {
		problems.Addf("Type", "must be RangeReserved or RangeDynamic")
	}
	if !s.Start.IsValid() || s.Start.BitLen() != s.End.BitLen() {
		problems.Addf("", "Start and End must both be set, and be of one IP version")
	} else if s.End.Less(s.Start) {
		problems.Addf("End", "%v comes before the start, %v", s.End, s.Start)
	}
	return problems.Err(system, "check IP range")
}

// List yields all ranges.
func (s *IPRangeService) List(ctx context.Context) iter.Seq2[IPRange, error] {
	return list[IPRange](ctx, s.client, get("list IP ranges", "ipranges"))
}

// Get returns the range that has the id.
func (s *IPRangeService) Get(ctx context.Context, id int) (IPRange, error) {
	return fetch[IPRange](ctx, s.client, get(fmt.Sprint("read IP range ", id), "ipranges", strconv.Itoa(id)))
}

// Create adds a range. One that overlaps another is [rackwright.ErrConflict].
func (s *IPRangeService) Create(ctx context.Context, spec IPRangeSpec) (IPRange, error) {
	if err := spec.Validate(); err != nil {
		return IPRange{}, err
	}
	p := params{}.text("type", string(spec.Type)).address("start_ip", spec.Start).address("end_ip", spec.End).text("comment", spec.Comment)
	return fetch[IPRange](ctx, s.client, post(fmt.Sprintf("create IP range %v-%v", spec.Start, spec.End), "ipranges").with(p))
}

// Delete removes a range.
func (s *IPRangeService) Delete(ctx context.Context, id int) error {
	return s.client.send(ctx, del(fmt.Sprint("delete IP range ", id), "ipranges", strconv.Itoa(id)))
}
