package openstack_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	upstream "github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

func (w *world) logins() int {
	return len(slices.DeleteFunc(w.front.Requests(), func(r fake.Request) bool { return r.Path != "/v3/auth/tokens" }))
}

func (w *world) logInWith(config openstack.Config) (string, error) {
	config.URL, config.Transport = w.authURL, w.config().Transport
	cloud, err := openstack.New(config)
	must(w.t, err)
	defer cloud.Close()
	if _, err := openstack.ReadFirewall(w.t.Context(), cloud, openstack.Firewall{Name: w.name}); err != nil {
		return "", err
	}
	return cloud.ProjectID(w.t.Context())
}

func TestEveryWayToLogIn(t *testing.T) {
	t.Run("lab", func(t *testing.T) {
		w := newWorld(t, lab(t))
		secret := rackwright.NewSecret
		_, reply := w.must(http.MethodPost, "/v3/users/"+w.user+"/application_credentials", object{"application_credential": object{"name": w.name}})
		credential := reply.child("application_credential")
		fromFile := func(name string, replacements ...string) openstack.Config {
			text, err := os.ReadFile(filepath.Join("testdata", name))
			path := filepath.Join(t.TempDir(), name)
			must(t, errors.Join(err, os.WriteFile(path, []byte(strings.NewReplacer(replacements...).Replace(string(text))), 0o600)))
			config, err := openstack.ConfigFromRCFile(path)
			must(t, err)
			return config
		}
		t.Setenv("OS_PASSWORD", "demo-password")
		fromClouds, err := openstack.ConfigFromCloudsFile(filepath.Join(os.Getenv("RACKWRIGHT_OPENSTACK_LAB"), "clouds.yaml"), "lab")
		must(t, err)
		for name, config := range map[string]openstack.Config{
			"password RC":     fromFile("password-openrc.sh", `ops\'team`, "demo", "0f6b3c1d9a7e4b52a1c8d2e3f4a5b6c7", w.project),
			"application RC":  fromFile("application-openrc.sh", "21dced0fd20347869b93710d2b98aae0", credential.id(), "made-up_secret", credential.text("secret")),
			"clouds.yaml":     fromClouds,
			"ids and names":   {UserID: w.user, Username: "demo", UserDomainID: "default", UserDomainName: "Default", Password: secret("demo-password"), ProjectName: "demo"},
			"credential name": {Username: "demo", ApplicationCredentialName: w.name, ApplicationCredentialSecret: secret(credential.text("secret"))},
			"token, project":  {Token: secret(w.token + "\n"), ProjectID: w.project},
			"token alone":     {Token: secret(w.token)},
		} {
			if project, err := w.logInWith(config); err != nil || project != w.project {
				t.Errorf("%s: got %q, %v", name, project, err)
			}
		}
		for hint, config := range map[string]openstack.Config{
			"wrong user, password, project": {Username: "demo", Password: secret("demo-password"), ProjectID: "none"},
			"mistyped, expired or deleted":  {ApplicationCredentialID: "none", ApplicationCredentialSecret: secret("some-secret")},
			"token has expired":             {Token: secret("gAAAAA-not-a-token"), ProjectID: w.project},
		} {
			_, err := w.logInWith(config)
			wantError(t, err, rackwright.ErrUnauthorized, hint)
		}
	})
}

func TestLoginProblemsNameTheFix(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		config := w.config()
		config.Region = "regionone"
		_, err := w.logInWith(config)
		wantError(t, err, rackwright.ErrInvalid, `did you mean "RegionOne"`)
		config.Region, config.Interface = "", "adminURL"
		_, err = w.logInWith(config)
		wantError(t, err, rackwright.ErrInvalid, "no admin endpoint")
		w.front.Inject(fake.Fault{Status: http.StatusNotFound})
		_, err = w.logInWith(w.config())
		wantError(t, err, rackwright.ErrInvalid, "no Keystone at this URL")
		w.front.Inject(fake.Fault{Status: http.StatusBadRequest, Body: "bad request: demo-password"})
		_, err = w.logInWith(w.config())
		wantError(t, err, rackwright.ErrInvalid, "bad request: [redacted]")
	})
}

// spoilNextWrite makes the cloud itself refuse the token of one write.
func (w *world) spoilNextWrite() {
	spoilt := false
	w.tamper = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/v2") && !spoilt {
			spoilt = true
			r.Header.Set("X-Auth-Token", "gAAAAA-expired")
		}
		return false
	}
}

func TestRefusedTokenIsRenewedOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.spoilNextWrite()
		w.deployFirewall(w.firewall(), workflow.Options{})
		if logins, groups := w.logins(), w.groups(); logins != 2 || len(groups) != 2 {
			t.Errorf("%d logins made %d groups", logins, len(groups))
		}
		w.front.Inject(fake.Fault{Match: matching(http.MethodGet, "/"), Status: http.StatusUnauthorized, Times: -1})
		_, err := w.logInWith(w.config())
		wantError(t, err, rackwright.ErrUnauthorized)
	})
}

func TestTokenIsRenewedInTimeForABuild(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		for _, connect := range []func() *openstack.Cloud{w.cloud, func() *openstack.Cloud { return w.borrow(false) }} {
			w.front.ClearRequests()
			cloud := connect()
			var counts []int
			for range 3 {
				_, err := cloud.ProjectID(t.Context())
				must(t, err)
				counts = append(counts, w.logins())
				time.Sleep(20 * time.Minute) // of the token's 60
			}
			if fmt.Sprint(counts) != "[1 1 2]" {
				t.Errorf("logins so far: %v", counts)
			}
		}
	})
}

// borrow logs in as a program that uses gophercloud itself does.
func (w *world) borrow(discover bool) *openstack.Cloud {
	provider, err := upstream.NewClient(w.authURL + "/v3")
	must(w.t, err)
	provider.HTTPClient.Transport = w.front
	provider.RetryFunc = func(_ context.Context, _, _ string, _ *gophercloud.RequestOpts, err error, _ uint) error {
		w.t.Errorf("the caller's retry hook ran for %v", err)
		return err
	}
	must(w.t, upstream.Authenticate(w.t.Context(), provider, gophercloud.AuthOptions{
		Username: "demo", Password: "demo-password", DomainID: "default", TenantName: "demo", AllowReauth: true,
	}))
	client := func(path string, find func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)) *gophercloud.ServiceClient {
		if !discover {
			return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: modelURL + path}
		}
		found, err := find(provider, gophercloud.EndpointOpts{})
		must(w.t, err)
		return found
	}
	cloud, err := openstack.FromGophercloud(openstack.GophercloudConfig{
		Network: client("/", upstream.NewNetworkV2), Compute: client("/v2.1/", upstream.NewComputeV2), Image: client("/", upstream.NewImageV2),
		PollInterval: w.interval,
	})
	must(w.t, err)
	return cloud
}

func TestCallersOwnClients(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		cloud := w.borrow(w.isLab)
		_, err := openstack.DeployRancherServer(t.Context(), cloud, w.rancherServer(), workflow.Options{DryRun: true})
		must(t, err)
		w.spoilNextWrite()
		w.front.Inject(fake.Fault{Match: matching(http.MethodPost, "/v2.0/security-group-rules"), LoseReply: true})
		_, err = openstack.DeployFirewall(t.Context(), cloud, w.firewall(), workflow.Options{})
		if state := w.state(); err != nil || len(state) != 9 || w.logins() != 2 {
			t.Errorf("%d logins left %q, %v", w.logins(), state, err)
		}
		_, err = openstack.FromGophercloud(openstack.GophercloudConfig{
			Network: &gophercloud.ServiceClient{ProviderClient: &gophercloud.ProviderClient{}, Type: "compute"},
		})
		wantError(t, err, rackwright.ErrInvalid, "ProjectID", "must be the network client")
	})
}

func TestHostileReplies(t *testing.T) {
	const link = `{"security_groups":[{"id":"a"}],"security_groups_links":[{"rel":"next","href":"http://elsewhere.invalid/x?marker=a"}]}`
	for want, reply := range map[string]func(http.ResponseWriter, *http.Request){
		"paging links never end": func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, link) },
		"never follow a redirect": func(out http.ResponseWriter, r *http.Request) {
			http.Redirect(out, r, "http://elsewhere.invalid/", http.StatusTemporaryRedirect)
		},
		"larger than 4096 bytes": func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, strings.Repeat(" ", 5000)) },
		"cannot be read":         func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, `{"security_groups":7}`) },
		"token [redacted]": func(out http.ResponseWriter, r *http.Request) {
			http.Error(out, "bad token "+r.Header.Get("X-Auth-Token"), http.StatusBadRequest)
		},
	} {
		onModel(t, func(t *testing.T, w *world) {
			config := w.config()
			config.Transport.MaxReplyBytes = 4096
			config.Transport.HTTPClient = &http.Client{Transport: pipeline.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
				if r.URL.Host != "openstack.invalid" {
					t.Errorf("the token went to %s", r.URL)
				}
				if r.Method == http.MethodPost {
					return w.front.RoundTrip(r)
				}
				recorder := httptest.NewRecorder()
				reply(recorder, r)
				return recorder.Result(), nil
			})}
			cloud, err := openstack.New(config)
			must(t, err)
			_, err = openstack.ReadFirewall(t.Context(), cloud, w.firewall())
			if _, typed := errors.AsType[*rackwright.Error](err); !typed || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
