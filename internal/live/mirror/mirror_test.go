package mirror_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/live/mirror"
)

func TestEveryPageArrivesStrippedThoughAnOptionalKindIsMissing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind, query := kinds.Lookup(path.Base(r.URL.Path)), r.URL.Query()
		w.Header().Set("Content-Type", "application/json")
		list := func(next, items string) {
			fmt.Fprintf(w, `{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"1","continue":%q},"items":[%s]}`, kind.APIVersion, kind, next, items)
		}
		switch {
		case kind.SchedulingWithout != "" || r.URL.Path != kind.APIPath()+"/"+kind.Resource:
			http.NotFound(w, r)
		case query.Has("watch"):
			<-r.Context().Done()
		case kind != kinds.Pod:
			list("", "")
		case query.Get("limit") != "500" || query.Has("resourceVersion") || !query.Has("fieldSelector"):
			t.Errorf("pods are listed with %s", r.URL.RawQuery)
			list("", "")
		case query.Get("continue") == "":
			list("next", `{"metadata":{"name":"a","annotations":{"large":"yes"}}}`)
		default:
			list("", `{"metadata":{"name":"b","annotations":{"large":"yes"}}}`)
		}
	}))
	defer server.Close()
	m := mirror.New(kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1}), slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { m.Run(ctx) })

	var got []string
	for update := <-m.Updates(); !update.InSync; update = <-m.Updates() {
		for _, change := range update.Changes {
			pod := change.Object.(*v1.Pod)
			got = append(got, fmt.Sprint(pod.Name, " ", len(pod.Annotations)))
		}
	}
	if diff := cmp.Diff([]string{"a 0", "b 0"}, got); diff != "" {
		t.Error(diff)
	}
}
