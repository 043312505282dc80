package kube_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/jarcoal/httpmock"
	"go.uber.org/goleak"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/pipeline"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type service struct {
	Metadata kube.Meta `json:"metadata"`
}

type answer struct {
	status int
	body   string
}

// scripted gives the answers in turn, and logs each request.
func scripted(t *testing.T, answers ...answer) (kube.Resource[service], *[]string) {
	var sent []string
	transport := pipeline.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		var body []byte
		if r.Body != nil {
			body, _ = io.ReadAll(r.Body)
		}
		sent = append(sent, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", r.Method, r.URL.RequestURI(), r.Header.Get("Content-Type"), body)))
		next := answers[min(len(sent), len(answers))-1]
		return httpmock.NewStringResponse(next.status, next.body), nil
	})
	client, err := pipeline.New(pipeline.Config{
		Base: &url.URL{Scheme: "https", Host: "kube.test"}, Classify: kube.Classify,
		Transport: rackwright.Transport{HTTPClient: &http.Client{Transport: transport}, Retry: rackwright.Retry{Attempts: 1}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return kube.Resource[service]{Client: client, APIVersion: "v1", Namespace: "ns", Plural: "services", Noun: "service"}, &sent
}

func TestRequests(t *testing.T) {
	services, sent := scripted(t, answer{200, `{"metadata":{"name":"a"}}`})
	ctx, object := t.Context(), service{kube.Meta{Name: "a"}}
	got, getErr := services.Get(ctx, "a/b")
	_, createErr := services.Create(ctx, "a", object, kube.WriteOptions{DryRun: true})
	_, updateErr := services.Update(ctx, "a", object, kube.WriteOptions{})
	_, patchErr := services.Patch(ctx, "a", object, kube.WriteOptions{})
	if err := errors.Join(getErr, createErr, updateErr, patchErr, services.Delete(ctx, "a", kube.DeleteOptions{UID: "u"})); err != nil || got.Metadata.Name != "a" {
		t.Fatal(got, err)
	}
	if err := services.Delete(ctx, "", kube.DeleteOptions{}); !errors.Is(err, rackwright.ErrInvalid) {
		t.Errorf("an empty name must not delete the collection: %v", err)
	}
	const path, body = "/api/v1/namespaces/ns/services", ` {"metadata":{"name":"a"}}`
	if diff := gocmp.Diff([]string{
		"GET " + path + "/a%2Fb",
		"POST " + path + "?dryRun=All&fieldValidation=Strict application/json" + body,
		"PUT " + path + "/a?fieldValidation=Strict application/json" + body,
		"PATCH " + path + "/a?fieldValidation=Strict application/merge-patch+json" + body,
		"DELETE " + path + `/a application/json {"preconditions":{"uid":"u"}}`,
	}, *sent); diff != "" {
		t.Error(diff)
	}
}

func TestListPages(t *testing.T) {
	first := answer{200, `{"metadata":{"continue":"x"},"items":[{"metadata":{"name":"a"}}]}`}
	for _, c := range []struct {
		second answer
		names  string
		kind   error
	}{
		{answer{200, `{"metadata":{},"items":[{"metadata":{"name":"b"}}]}`}, "ab", nil},
		{answer{410, `{"kind":"Status","reason":"Expired"}`}, "a", rackwright.ErrUnavailable},
		{answer{200, `{}`}, "a", rackwright.ErrUnsupported},
		{first, "a", rackwright.ErrUnsupported},
	} {
		services, sent := scripted(t, first, c.second)
		var names string
		var last error
		for object, err := range services.List(t.Context(), kube.ListOptions{LabelSelector: "k=v", PageSize: 1}) {
			names, last = names+object.Metadata.Name, err
		}
		if names != c.names || !errors.Is(last, c.kind) || !strings.HasSuffix((*sent)[1], "?continue=x&labelSelector=k%3Dv&limit=1") {
			t.Errorf("with %v: got %q and %v after %q", c.second, names, last, *sent)
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct {
		answer
		missing bool
		suffix  string
	}{
		{answer{404, `{"kind":"Status","reason":"NotFound","message":"no a"}`}, true, "no a"},
		{answer{404, "404 page not found"}, false, "404 page not found"},
		{answer{422, `{"kind":"Status","details":{"causes":[{"field":"spec.port","message":"bad"}]}}`}, false, "spec.port: bad"},
		{answer{200, `{"metadata":{"creationTimestamp":"a secret"}}`}, false, `at "/metadata/creationTimestamp"`},
	} {
		services, _ := scripted(t, c.answer)
		if _, err := services.Get(t.Context(), "a"); kube.IsMissing(err) != c.missing || !strings.HasSuffix(fmt.Sprint(err), c.suffix) {
			t.Errorf("%v gave %v", c.answer, err)
		}
	}
}
