package incus

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/endpoint"
	"github.com/rackwright/rackwright/internal/input"
)

// ImageService manages the images in the server's store.
type ImageService struct{ client *Client }

// Image is an image in the server's store.
type Image struct {
	Fingerprint  string            `json:"fingerprint"`
	Type         InstanceType      `json:"type"`
	Architecture string            `json:"architecture"`
	Aliases      []ImageAlias      `json:"aliases"`
	Properties   map[string]string `json:"properties"`
	Public       bool              `json:"public"`
	Cached       bool              `json:"cached"`
	SizeBytes    int64             `json:"size"`
	CreatedAt    time.Time         `json:"created_at"`
	UploadedAt   time.Time         `json:"uploaded_at"`
}

func (i *Image) finish(string) {
	for n := range i.Aliases {
		i.Aliases[n].Fingerprint = i.Fingerprint
	}
}

// ImageSource names an image, in the server's store or on an image server.
type ImageSource struct {
	// Alias or Fingerprint names the image, such as "debian/12/cloud".
	Alias       string
	Fingerprint string
	// Server is an image server, such as "https://images.linuxcontainers.org".
	// Without it, the image is in the store.
	Server string
	// Protocol is the image server's: "simplestreams", the default, or "incus".
	Protocol string
	// ServerCert is the image server's PEM certificate, if no CA vouches for it.
	ServerCert string
}

var imageServer = endpoint.Rules{Example: "https://images.linuxcontainers.org", Schemes: []string{"https"}}

// Validate checks the source without I/O.
func (s ImageSource) Validate() error {
	var problems input.Problems
	if (s.Alias == "") == (s.Fingerprint == "") {
		problems.Addf("Alias", "set either it or Fingerprint")
	}
	if alias, ok := strings.CutPrefix(s.Alias, "images:"); ok && s.Server == "" {
		problems.Addf("Alias", "only the incus command knows remotes; set Alias to %q and Server to %q", alias, imageServer.Example)
	}
	if s.Server != "" {
		_, err := endpoint.Parse(s.Server, imageServer)
		problems.Add("Server", err)
	} else if s.Protocol != "" || s.ServerCert != "" {
		problems.Addf("Server", "is required with Protocol or ServerCert")
	}
	return problems.Err(system, "check image source")
}

// String gives the alias or fingerprint, and the image server if there is one.
func (s ImageSource) String() string {
	if s.Server == "" {
		return cmp.Or(s.Alias, s.Fingerprint)
	}
	return cmp.Or(s.Alias, s.Fingerprint) + " from " + s.wire().Server
}

type wireSource struct {
	Type        string `json:"type"`
	Alias       string `json:"alias,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Mode        string `json:"mode,omitempty"`
	Server      string `json:"server,omitempty"`
	Protocol    string `json:"protocol,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	ImageType   string `json:"image_type,omitempty"`
}

func (s ImageSource) wire() wireSource {
	source := wireSource{Type: "image", Alias: s.Alias, Fingerprint: s.Fingerprint}
	if server, err := endpoint.Parse(s.Server, imageServer); err == nil {
		source.Mode, source.Server, source.Protocol = "pull", server.String(), cmp.Or(s.Protocol, "simplestreams")
		source.Certificate = input.PEM(s.ServerCert)
	}
	return source
}

// List returns the project's images.
func (s *ImageService) List(ctx context.Context) iter.Seq2[Image, error] {
	return list[Image](ctx, s.client, s.client.listing("list images", "images"))
}

// Get returns an image by its fingerprint, or by the start of it.
func (s *ImageService) Get(ctx context.Context, fingerprint string) (Image, error) {
	if !hexDigits.MatchString(fingerprint) {
		return Image{}, invalid("get image "+fingerprint, "a fingerprint is lower-case hex digits; use Find for an alias")
	}
	return get[Image](ctx, s.client, "get image "+fingerprint, "images", fingerprint)
}

var hexDigits = regexp.MustCompile(`^[0-9a-f]+$`)

// Find returns an image by alias or by fingerprint.
func (s *ImageService) Find(ctx context.Context, name string) (Image, error) {
	alias, err := s.client.ImageAliases.Get(ctx, name)
	if errors.Is(err, rackwright.ErrNotFound) && hexDigits.MatchString(name) {
		return s.Get(ctx, name)
	}
	if err != nil {
		return Image{}, err
	}
	return s.Get(ctx, alias.Fingerprint)
}

// PullOptions tunes [ImageService.Pull].
type PullOptions struct {
	// Type picks between the images of an alias. The default is [Container].
	Type InstanceType
	// Progress is as in [WaitOptions].
	Progress func(pending string)
}

// Pull has the server download an image into its store, and waits for that.
func (s *ImageService) Pull(ctx context.Context, source ImageSource, options PullOptions) (Image, error) {
	if err := source.Validate(); err != nil {
		return Image{}, err
	}
	request := s.client.request(http.MethodPost, "pull image "+source.String(), "images")
	if source.Server == "" {
		return Image{}, invalid(request.Op, "the source names no Server to pull from")
	}
	body := struct {
		Source wireSource `json:"source"`
	}{source.wire()}
	body.Source.ImageType = string(options.Type)
	operation, err := s.client.run(ctx, request, body, WaitOptions{Progress: options.Progress})
	if err != nil {
		return Image{}, err
	}
	return s.Get(ctx, operation.text("fingerprint"))
}

// Delete removes an image and its aliases, and waits for that.
func (s *ImageService) Delete(ctx context.Context, fingerprint string) error {
	_, err := s.client.run(ctx, s.client.request(http.MethodDelete, "delete image "+fingerprint, "images", fingerprint), nil, WaitOptions{})
	return err
}

// ImageAliasService manages the names of images.
type ImageAliasService struct{ client *Client }

// ImageAlias is a name for an image.
type ImageAlias struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Fingerprint string `json:"target"`
}

// List returns the project's aliases.
func (s *ImageAliasService) List(ctx context.Context) iter.Seq2[ImageAlias, error] {
	return list[ImageAlias](ctx, s.client, s.client.listing("list image aliases", "images", "aliases"))
}

// Get returns an alias by name.
func (s *ImageAliasService) Get(ctx context.Context, name string) (ImageAlias, error) {
	return get[ImageAlias](ctx, s.client, "get image alias "+name, "images", "aliases", name)
}

// Create names an image.
func (s *ImageAliasService) Create(ctx context.Context, alias ImageAlias) (ImageAlias, error) {
	request := s.client.request(http.MethodPost, "create image alias "+alias.Name, "images", "aliases")
	if alias.Name == "" || alias.Fingerprint == "" {
		return ImageAlias{}, invalid(request.Op, "both Name and Fingerprint are required")
	}
	if err := s.client.write(ctx, request, alias); err != nil {
		return ImageAlias{}, err
	}
	return s.Get(ctx, alias.Name)
}

// Delete removes an alias, but not its image.
func (s *ImageAliasService) Delete(ctx context.Context, name string) error {
	return s.client.write(ctx, s.client.request(http.MethodDelete, "delete image alias "+name, "images", "aliases", name), nil)
}
