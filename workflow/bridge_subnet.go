package workflow

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"slices"
)

func (b ClusterBridge) picksSubnet() bool { return cmp.Or(b.Config["ipv4.address"], "auto") == "auto" }

func (b ClusterBridge) subnetRange() (pool netip.Prefix, bits int) {
	return cmp.Or(b.IPv4Range, netip.MustParsePrefix("172.16.0.0/12")).Masked(), cmp.Or(b.IPv4PrefixLength, 24)
}

// accepts reports whether an existing address is one that the bridge could
// have picked. With no range or size asked for, any address will do.
func (b ClusterBridge) accepts(address string) bool {
	prefix, err := netip.ParsePrefix(address)
	return err == nil && (!b.IPv4Range.IsValid() || b.IPv4Range.Contains(prefix.Addr())) &&
		(!b.IPv4Range.IsValid() && b.IPv4PrefixLength == 0 || prefix.Bits() == cmp.Or(b.IPv4PrefixLength, 24))
}

// bridgeClaim is a subnet that something else uses.
type bridgeClaim struct {
	subnet netip.Prefix
	by     string
}

// bridgePickSubnet returns the first host address of a free subnet. The search
// starts at a hash of the name, which spreads bridges as a random start would,
// but lets a dry run, a resumed run and a concurrent one agree.
func bridgePickSubnet(name string, pool netip.Prefix, bits int, claims []bridgeClaim) (netip.Prefix, bool) {
	hash := sha256.Sum256([]byte(name))
	base, size, count := bridgeNumber(pool.Addr()), uint64(1)<<(32-bits), uint64(1)<<(bits-pool.Bits())
	start := binary.BigEndian.Uint64(hash[:]) % count
	for tried := uint64(0); tried < count; {
		first := base + (start+tried)%count*size
		var octets [8]byte
		binary.BigEndian.PutUint64(octets[:], first)
		candidate := netip.PrefixFrom(netip.AddrFrom4([4]byte(octets[4:])), bits)
		i := slices.IndexFunc(claims, func(c bridgeClaim) bool { return c.subnet.Overlaps(candidate) })
		if i < 0 {
			return bridgeFirstHost(candidate), true
		}
		// Skip to the end of a claim that spans many candidates.
		claimed := claims[i].subnet.Masked()
		tried += max(1, (bridgeNumber(claimed.Addr())+1<<(32-claimed.Bits())-first)/size)
	}
	return netip.Prefix{}, false
}

func bridgeNumber(addr netip.Addr) uint64 { return uint64(binary.BigEndian.Uint32(addr.AsSlice())) }

func bridgeFirstHost(subnet netip.Prefix) netip.Prefix {
	return netip.PrefixFrom(subnet.Masked().Addr().Next(), subnet.Bits())
}
