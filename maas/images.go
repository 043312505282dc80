package maas

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// BootImageService reads which operating systems MAAS can deploy.
type BootImageService struct{ client *Client }

// BootImage is an operating system image, which MAAS's API calls a boot resource.
type BootImage struct {
	ID int `json:"id"`
	// Name is like "ubuntu/noble".
	Name string `json:"name"`
	// Architecture has the kernel as its second part, as in "amd64/ga-24.04".
	Architecture string `json:"architecture"`
	// Type is like "Synced" or "Uploaded".
	Type string `json:"type"`
}

// List yields the images that the region has.
func (s *BootImageService) List(ctx context.Context) iter.Seq2[BootImage, error] {
	return list[BootImage](ctx, s.client, get("list boot images", "boot-resources"))
}

// DefaultSeries returns the series deployed when none is named, such as "noble".
func (s *BootImageService) DefaultSeries(ctx context.Context) (string, error) {
	call := get("read the default series", "maas").op("get_config").with(params{}.text("name", "default_distro_series"))
	return fetch[string](ctx, s.client, call.share())
}

// Check returns [rackwright.ErrInvalid], naming what MAAS has instead, unless
// it has an image of the series for the architecture. An empty architecture
// stands for any. An empty series stands for the default one, or for any if
// the key may not read that setting.
func (s *BootImageService) Check(ctx context.Context, series, architecture string) error {
	series = input.Value(series)
	wanted := series
	if series == "" {
		var err error
		if series, err = s.DefaultSeries(ctx); err != nil && !errors.Is(err, rackwright.ErrForbidden) {
			return err
		}
		wanted = strings.TrimSpace("the default series " + series)
	}
	family, _, _ := strings.Cut(architecture, "/")
	var others []string
	for image, err := range s.List(ctx) {
		if err != nil {
			return err
		}
		if image.isSeries(series) && (family == "" || isArchitecture(image.Architecture, family)) {
			return nil
		}
		imageFamily, _, _ := strings.Cut(image.Architecture, "/")
		others = append(others, image.Name+" for "+imageFamily)
	}
	if family != "" {
		wanted += " for " + family
	}
	if len(others) == 0 {
		return invalid("check boot image", "MAAS has no images at all; import %s", wanted)
	}
	slices.Sort(others)
	return invalid("check boot image", "MAAS has no image of %s; import it, or use one of: %s", wanted, someOf(slices.Compact(others)))
}

// isSeries allows for uploaded images, which are listed without their "custom/".
func (i BootImage) isSeries(series string) bool {
	return series == "" || i.Name == series || "custom/"+i.Name == series || strings.HasSuffix(i.Name, "/"+series)
}
