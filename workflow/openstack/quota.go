package openstack

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/quotas"

	"github.com/rackwright/rackwright"
)

// needs is what a run is about to add to the project.
type needs struct {
	groups, rules, addresses, ports int
	servers, cores, memoryMiB       int
}

func (n needs) plus(m needs) needs {
	return needs{
		n.groups + m.groups, n.rules + m.rules, n.addresses + m.addresses, n.ports + m.ports,
		n.servers + m.servers, n.cores + m.cores, n.memoryMiB + m.memoryMiB,
	}
}

type allowance struct {
	what                string
	needed, used, limit int
}

// checkQuota names every quota that lacks room. Where the cloud keeps its
// quotas to itself, the write gives the answer instead.
func (c *Cloud) checkQuota(ctx context.Context, n needs) error {
	network, err := c.networkAllowances(ctx, n)
	if err != nil && !isWithheld(err) {
		return err
	}
	compute, err := c.computeAllowances(ctx, n)
	if err != nil && !isWithheld(err) {
		return err
	}
	var short []string
	for _, a := range append(network, compute...) {
		if a.needed > 0 && a.limit >= 0 && a.used+a.needed > a.limit {
			short = append(short, fmt.Sprintf("%s (%d needed, %d of %d in use)", a.what, a.needed, a.used, a.limit))
		}
	}
	if len(short) == 0 {
		return nil
	}
	full := failure(rackwright.ErrConflict, "", "the project's quota has no room for %s; free some, or ask the cloud's operator for more", strings.Join(short, ", "))
	full.Code = CodeOverQuota
	return full
}

// isWithheld reports whether the cloud does not show this user something that a check would like to read.
func isWithheld(err error) bool {
	return errors.Is(err, rackwright.ErrForbidden) || errors.Is(err, rackwright.ErrNotFound) || errors.Is(err, rackwright.ErrUnsupported)
}

func (c *Cloud) networkAllowances(ctx context.Context, n needs) ([]allowance, error) {
	if n.groups+n.rules+n.addresses+n.ports == 0 {
		return nil, nil
	}
	project, err := c.ProjectID(ctx)
	if err != nil {
		return nil, err
	}
	q, err := fetch(ctx, c, call{service: neutron, op: "read network quota", key: "quota"},
		func(client *gophercloud.ServiceClient) (*quotas.QuotaDetailSet, error) {
			return quotas.GetDetail(ctx, client, project).Extract()
		})
	if err != nil {
		return nil, err
	}
	return []allowance{
		{"security groups", n.groups, q.SecurityGroup.Used, q.SecurityGroup.Limit},
		{"security group rules", n.rules, q.SecurityGroupRule.Used, q.SecurityGroupRule.Limit},
		{"floating IPs", n.addresses, q.FloatingIP.Used, q.FloatingIP.Limit},
		{"ports", n.ports, q.Port.Used, q.Port.Limit},
	}, nil
}

func (c *Cloud) computeAllowances(ctx context.Context, n needs) ([]allowance, error) {
	if n.servers == 0 {
		return nil, nil
	}
	l, err := fetch(ctx, c, call{service: nova, op: "read compute quota", key: "limits"},
		func(client *gophercloud.ServiceClient) (*limits.Limits, error) {
			return limits.Get(ctx, client, nil).Extract()
		})
	if err != nil {
		return nil, err
	}
	return []allowance{
		{"instances", n.servers, l.Absolute.TotalInstancesUsed, l.Absolute.MaxTotalInstances},
		{"cores", n.cores, l.Absolute.TotalCoresUsed, l.Absolute.MaxTotalCores},
		{"MiB of RAM", n.memoryMiB, l.Absolute.TotalRAMUsed, l.Absolute.MaxTotalRAMSize},
	}, nil
}
