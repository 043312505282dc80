package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/rackwright/rackwright/internal/input"
)

// pick finds the one record with the given id or name, or says why there is none.
func pick[T any](kind, reference string, records []T, identify func(T) (id, name string)) (T, error) {
	var none, match T
	var names, ids []string
	for _, record := range records {
		id, name := identify(record)
		if id == reference {
			return record, nil
		}
		if names = append(names, name); name == reference {
			match, ids = record, append(ids, id)
		}
	}
	switch hint := input.DidYouMean(reference, names); {
	case len(ids) == 1:
		return match, nil
	case len(ids) > 1:
		return none, fmt.Errorf("%d %ss are named %q; give one of the ids %s", len(ids), kind, reference, strings.Join(ids, ", "))
	case hint == "" && len(names) > 0:
		return none, fmt.Errorf("there is no %s %q; there are %s", kind, reference, someOf(names))
	default:
		return none, fmt.Errorf("there is no %s %q%s", kind, reference, hint)
	}
}

func someOf(names []string) string {
	const most = 10
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		return fmt.Sprintf("%q and %d more", names[:most], len(names)-most)
	}
	return fmt.Sprintf("%q", names)
}

// The look-ups below add what is wrong with the request to problems, and return
// an error only if the cloud could not be asked.

func (c *Cloud) findImage(ctx context.Context, reference string, problems *input.Problems) (images.Image, error) {
	search := func(filter images.ListOpts) ([]images.Image, error) {
		return list(ctx, c, call{service: glance, op: "list images", key: "images"},
			func(client *gophercloud.ServiceClient) pagination.Pager { return images.List(client, filter) }, images.ExtractImages)
	}
	found, err := search(images.ListOpts{Name: reference})
	if err == nil && len(found) == 0 && uuid.MatchString(reference) { // hidden and community images are in no list
		var image images.Image
		if image, err = fetch(ctx, c, call{service: glance, op: "get image " + reference, key: "id"},
			func(client *gophercloud.ServiceClient) (*images.Image, error) {
				return images.Get(ctx, client, reference).Extract()
			},
		); err == nil {
			found = append(found, image)
		} else if isWithheld(err) {
			err = nil
		}
	}
	if err == nil && len(found) == 0 {
		found, err = search(images.ListOpts{Status: images.ImageStatusActive}) // for a suggestion
	}
	if err != nil {
		return images.Image{}, err
	}
	inactive := func(i images.Image) bool { return i.Status != images.ImageStatusActive }
	if active := slices.DeleteFunc(slices.Clone(found), inactive); len(active) > 0 {
		found = active
	}
	image, err := pick("image", reference, found, func(i images.Image) (string, string) { return i.ID, i.Name })
	if problems.Add("Image", err); err == nil && inactive(image) {
		problems.Addf("Image", "%q is %s; only an active image can boot", reference, image.Status)
	}
	return image, nil
}

func (c *Cloud) findFlavor(ctx context.Context, reference string, problems *input.Problems) (flavors.Flavor, error) {
	found, err := list(ctx, c, call{service: nova, op: "list flavors", key: "flavors"},
		func(client *gophercloud.ServiceClient) pagination.Pager {
			return flavors.ListDetail(client, flavors.ListOpts{AccessType: flavors.AllAccess})
		}, flavors.ExtractFlavors)
	if err != nil {
		return flavors.Flavor{}, err
	}
	flavor, err := pick("flavor", reference, found, func(f flavors.Flavor) (string, string) { return f.ID, f.Name })
	problems.Add("Flavor", err)
	return flavor, nil
}

func checkFit(spec ServerSpec, image images.Image, flavor flavors.Flavor, problems *input.Problems) {
	if image.ID == "" || flavor.ID == "" {
		return
	}
	if flavor.RAM < image.MinRAMMegabytes {
		problems.Addf("Flavor", "%q has %d MiB of RAM, and the image needs %d", flavor.Name, flavor.RAM, image.MinRAMMegabytes)
	}
	if spec.RootVolumeGiB > 0 && spec.RootVolumeGiB < image.MinDiskGigabytes {
		problems.Addf("RootVolumeGiB", "is %d, and the image needs %d", spec.RootVolumeGiB, image.MinDiskGigabytes)
	}
	if spec.RootVolumeGiB == 0 && flavor.Disk > 0 && flavor.Disk < image.MinDiskGigabytes {
		problems.Addf("Flavor", "%q has %d GiB of disk, and the image needs %d; choose another or set RootVolumeGiB", flavor.Name, flavor.Disk, image.MinDiskGigabytes)
	}
}

func (c *Cloud) checkKeyPair(ctx context.Context, name string, problems *input.Problems) error {
	if name == "" {
		return nil
	}
	err := c.do(ctx, call{service: nova, op: "get key pair " + name}, func(client *gophercloud.ServiceClient) error {
		return keypairs.Get(ctx, client, url.PathEscape(name), nil).Err
	})
	if isGone(err) {
		problems.Addf("KeyPair", "this user has no key pair %q; key pairs belong to a user, not to a project", name)
	}
	if isWithheld(err) {
		return nil
	}
	return err
}

func (c *Cloud) checkZone(ctx context.Context, name string, problems *input.Problems) error {
	if name == "" {
		return nil
	}
	var zones []availabilityzones.AvailabilityZone
	err := c.do(ctx, call{service: nova, op: "list availability zones", key: "availabilityZoneInfo"}, func(client *gophercloud.ServiceClient) error {
		page, err := availabilityzones.List(client).AllPages(ctx) // EachPage fails on this list
		if err == nil {
			zones, err = availabilityzones.ExtractAvailabilityZones(page)
		}
		return err
	})
	if err != nil {
		return err
	}
	zone, err := pick("availability zone", name, zones, func(z availabilityzones.AvailabilityZone) (string, string) { return z.ZoneName, z.ZoneName })
	if err == nil && !zone.ZoneState.Available {
		err = errors.New("the zone is not available now; choose another")
	}
	problems.Add("AvailabilityZone", err)
	return nil
}
