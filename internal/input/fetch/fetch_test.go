package fetch_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/input/fetch"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// A server is an API server of berth's release with no objects, but for the paths that it has handlers for.
type server map[string]http.HandlerFunc

// connect also returns a function that lists the requests so far.
func (s server) connect(t *testing.T) (*fetch.Cluster, func() []string, error) {
	var mu sync.Mutex
	var requests []string
	running := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		requests = append(requests, r.Method+" "+r.URL.RequestURI())
		mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch handler := s[r.URL.Path]; {
		case handler != nil:
			handler(w, r)
		case r.URL.Path == "/version":
			version("v"+release.Newest.String()+".2")(w, r)
		default:
			fmt.Fprint(w, `{"metadata":{},"items":[]}`)
		}
	}))
	t.Cleanup(running.Close)
	cluster, err := fetch.Connect(t.Context(), &rest.Config{Host: running.URL})
	return cluster, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}, err
}

func (s server) read(t *testing.T) (warnings []string, err error) {
	cluster, _, err := s.connect(t)
	if err != nil {
		return nil, err
	}
	for _, err := range cluster.Pages(t.Context()) {
		if err != nil {
			return nil, err
		}
	}
	return cluster.Warnings, nil
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func version(name string) http.HandlerFunc { return text(`{"gitVersion":"` + name + `"}`) }

func refuse(err *apierrors.StatusError) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		status := err.ErrStatus
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status) // The client reports an answer that is cut short.
	}
}

func expired(offered string) http.HandlerFunc {
	err := apierrors.NewResourceExpired("too old")
	err.ErrStatus.Continue = offered
	return refuse(err)
}

// byToken answers each continue token with its own handler.
func byToken(handlers map[string]http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { handlers[r.URL.Query().Get("continue")](w, r) }
}

const (
	firstPage = `{"kind":"PodList","metadata":{"continue":"next"},"items":[{"metadata":{"name":"a"}}]}`
	lastPage  = `{"kind":"PodList","items":[{"metadata":{"continue":"not the list's"}}],"metadata":{}}`
)

func TestEveryKindIsListedAPageAtATime(t *testing.T) {
	cluster, requests, err := server{"/api/v1/pods": byToken(map[string]http.HandlerFunc{"": text(firstPage), "next": text(lastPage)})}.connect(t)
	if err != nil {
		t.Fatal(err)
	}
	var pages []string
	for page, err := range cluster.Pages(t.Context()) {
		// One request was for the version.
		if pages = append(pages, string(page)); err != nil || len(requests()) != 1+len(pages) {
			t.Fatalf("page %d came after %d requests: %v", len(pages), len(requests()), err)
		}
	}
	if len(pages) != len(kinds.All)+1 || !slices.Contains(pages, firstPage) || !slices.Contains(pages, lastPage) || len(cluster.Warnings) > 0 {
		t.Errorf("got the pages %q and the warnings %q", pages, cluster.Warnings)
	}
	for _, want := range []string{"GET /api/v1/nodes?", "GET /apis/apps/v1/deployments?", "GET /api/v1/pods?continue=next&"} {
		if want += "limit=500&timeout=1m15s"; !slices.Contains(requests(), want) {
			t.Errorf("%s is not among %q", want, requests())
		}
	}
}

func TestNothingIsFetchedOnceTheReaderStops(t *testing.T) {
	cluster, requests, err := server{"/api/v1/namespaces": text(firstPage)}.connect(t)
	if err != nil {
		t.Fatal(err)
	}
	for range cluster.Pages(t.Context()) {
		break
	}
	if got := requests(); len(got) != 2 {
		t.Errorf("want the version and one page, got %q", got)
	}
}

func TestWhatIsAWarningAndWhatIsAnError(t *testing.T) {
	forbidden := refuse(apierrors.NewForbidden(schema.GroupResource{Resource: "things"}, "", errors.New("not for you")))
	notFound := refuse(apierrors.NewNotFound(schema.GroupResource{Resource: "things"}, ""))
	const (
		budgets       = "/apis/policy/v1/poddisruptionbudgets"
		deviceClasses = "/apis/resource.k8s.io/v1/deviceclasses"
		noPods        = "error: cannot list the cluster's pods, which a plan needs: "
	)
	for name, test := range map[string]struct {
		server server
		want   string
	}{
		"a denied kind": {
			server{budgets: forbidden},
			"you may not list poddisruptionbudgets, so the plan cannot know whether a budget blocks a drain or steers a preemption",
		},
		"an unserved kind": {
			server{budgets: notFound},
			"the cluster does not serve poddisruptionbudgets in policy/v1, so the plan cannot know whether a budget blocks a drain or steers a preemption",
		},
		"an unserved recent kind": {server{deviceClasses: notFound}, ""},
		"a denied recent kind": {
			server{deviceClasses: forbidden},
			"you may not list deviceclasses, so the plan cannot know which devices a claim or an extended resource stands for",
		},
		"denied pods": {server{"/api/v1/pods": forbidden}, noPods + "things is forbidden: not for you"},
		"not a list":  {server{"/api/v1/pods": text("{}")}, noPods + "the answer is not a list: it has no metadata"},
		"an expired token, and a new one": {
			server{"/api/v1/pods": byToken(map[string]http.HandlerFunc{"": text(firstPage), "next": expired("new"), "new": text(lastPage)})},
			"listing pods outlasted the cluster's history, so they are not all from one moment",
		},
		"an expired token, and none": {
			server{"/api/v1/pods": byToken(map[string]http.HandlerFunc{"": text(firstPage), "next": expired("")})}, noPods + "too old",
		},
		"an expired token, and the same again": {
			server{"/api/v1/pods": byToken(map[string]http.HandlerFunc{"": text(firstPage), "next": expired("next")})}, noPods + "too old",
		},
	} {
		warnings, err := test.server.read(t)
		got := strings.Join(warnings, "\n")
		if err != nil {
			got = "error: " + err.Error()
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAServerThatRefusesTheCredentialsIsNamed(t *testing.T) {
	_, _, err := server{"/version": refuse(apierrors.NewUnauthorized("who are you"))}.connect(t)
	if !apierrors.IsUnauthorized(err) || !strings.HasPrefix(err.Error(), "cannot read the cluster at http://") {
		t.Errorf("got %v", err)
	}
}

func TestTheServerTellsItsRelease(t *testing.T) {
	forbidden := refuse(apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("not for you")))
	for want, handler := range map[release.Number]http.HandlerFunc{{Major: 1, Minor: 20}: version("v1.20.4-eks-1"), {}: forbidden} {
		cluster, _, err := server{"/version": handler}.connect(t)
		if err != nil || cluster.Kubernetes != want || len(cluster.Warnings) > 0 {
			t.Errorf("got %+v and %v, want the release %v", cluster, err, want)
		}
	}
}
