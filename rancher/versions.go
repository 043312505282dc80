package rancher

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/records"
)

// VersionService lists the Kubernetes versions that the server can install.
type VersionService struct {
	client   *Client
	releases *sharedRead[Distribution, []release]
}

// Version is one release of RKE2 or K3s.
type Version struct {
	// Name is the form that [ClusterSpec] takes, such as "v1.34.3+rke2r1".
	Name string
	// ConfigKeys are the keys that [ClusterSpec.Config] may hold, sorted.
	ConfigKeys []string
}

type release struct {
	Version    string              `json:"version"`
	ServerArgs map[string]struct{} `json:"serverArgs"`
	AgentArgs  map[string]struct{} `json:"agentArgs"`
}

func (r release) version() Version {
	keys := append(sortedKeys(r.ServerArgs), sortedKeys(r.AgentArgs)...)
	slices.Sort(keys)
	return Version{Name: r.Version, ConfigKeys: slices.Compact(keys)}
}

func newVersionService(c *Client) *VersionService {
	s := &VersionService{client: c}
	s.releases = newSharedRead(c, "list versions", s.fetch)
	return s
}

// List yields a distribution's versions, the newest first.
func (s *VersionService) List(ctx context.Context, distribution Distribution) iter.Seq2[Version, error] {
	return listOf(func() ([]release, error) { return s.releases.read(ctx, cmp.Or(distribution, RKE2)) }, release.version)
}

// Default returns the version that Rancher recommends. Just after its start it
// may know none, which is [rackwright.ErrUnavailable].
func (s *VersionService) Default(ctx context.Context, distribution Distribution) (Version, error) {
	distribution = cmp.Or(distribution, RKE2)
	releases, err := s.releases.read(ctx, distribution)
	if err != nil {
		return Version{}, err
	}
	setting, err := s.client.Settings.Get(ctx, string(distribution)+"-default-version")
	if err != nil && !errors.Is(err, rackwright.ErrNotFound) {
		return Version{}, err
	}
	name := "v" + strings.TrimPrefix(setting.Value, "v")
	newestOrNamed := max(0, slices.IndexFunc(releases, func(r release) bool { return r.Version == name }))
	return releases[newestOrNamed].version(), nil
}

// Get returns a listed version. For any other the error names close ones.
func (s *VersionService) Get(ctx context.Context, name string) (Version, error) {
	releases, err := s.releases.read(ctx, distributionOf(name))
	if err != nil {
		return Version{}, err
	}
	var newest []string // of each minor version
	for i, r := range releases {
		if r.Version == name {
			return r.version(), nil
		}
		if i == 0 || minorOf(r.Version) != minorOf(releases[i-1].Version) {
			newest = append(newest, r.Version)
		}
	}
	return Version{}, failure(rackwright.ErrNotFound, "get version "+name, "this Rancher does not offer %q; its newest are %s", name, strings.Join(newest, ", "))
}

func (s *VersionService) fetch(ctx context.Context, distribution Distribution) ([]release, error) {
	if err := distribution.Validate(); err != nil {
		return nil, err
	}
	request := get("list "+string(distribution)+" versions", nil, "v1-"+string(distribution)+"-release", "releases")
	releases, err := records.Collect(collection[release](ctx, s.client, request))
	if err == nil && len(releases) == 0 {
		err = failure(rackwright.ErrUnavailable, request.Op, "Rancher has not loaded its list of versions yet")
	}
	slices.SortStableFunc(releases, func(a, b release) int { return slices.Compare(versionNumbers(b.Version), versionNumbers(a.Version)) })
	return releases, err
}

var versionPattern = regexp.MustCompile(`^v(\d+)\.(\d+)\.(\d+)(?:-[0-9A-Za-z.]+)?\+(?:rke2r|k3s)(\d+)$`)

// versionNumbers returns major, minor, patch and build, or zeros.
func versionNumbers(version string) []int {
	numbers := make([]int, 4)
	if match := versionPattern.FindStringSubmatch(version); match != nil {
		for i := range numbers {
			numbers[i], _ = strconv.Atoi(match[i+1])
		}
	}
	return numbers
}

func minorOf(version string) int { return versionNumbers(version)[1] }

// checkConfig refuses keys that Rancher would drop without a word.
func (v Version) checkConfig(keys []string, problems *input.Problems) {
	for _, key := range keys {
		if len(v.ConfigKeys) > 0 && !slices.Contains(v.ConfigKeys, key) {
			problems.Addf("Config", "%s has no setting %q, and Rancher would drop it silently%s", v.Name, key, input.DidYouMean(key, v.ConfigKeys))
		}
	}
}
