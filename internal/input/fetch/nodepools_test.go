package fetch_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

func TestMissingNodePoolsAreReportedOnlyIfTheyCouldMatter(t *testing.T) {
	pools := kinds.NodePool.GroupVersionResource().GroupResource()
	forbidden, notFound := refuse(apierrors.NewForbidden(pools, "", errors.New("no"))), refuse(apierrors.NewNotFound(pools, ""))
	const plain, karpenters = `{}`, `{"karpenter.sh/nodepool":"general"}`
	for name, c := range map[string]struct {
		answer          http.HandlerFunc
		labels, warning string
		listed          bool
	}{
		"no definition":           {notFound, plain, "", true},
		"forbidden":               {forbidden, plain, "", false},
		"forbidden beside a node": {forbidden, karpenters, "you may not list nodepools", false},
		"an older Karpenter":      {notFound, karpenters, "does not serve nodepools in karpenter.sh/v1", false},
		"a broken webhook":        {refuse(apierrors.NewInternalError(errors.New("conversion failed"))), plain, "conversion failed", false},
	} {
		cluster, _, err := server{
			"/apis/karpenter.sh/v1/nodepools": c.answer, "/api/v1/nodes": text(`{"metadata":{},"items":[{"metadata":{"labels":` + c.labels + `}}]}`),
		}.connect(t)
		if err != nil {
			t.Fatal(err)
		}
		for _, err := range cluster.Pages(t.Context()) {
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		reason := cluster.Unlisted[kinds.NodePool]
		if !strings.Contains(reason, c.warning) || (len(cluster.Warnings) > 0) != (c.warning != "") || slices.Contains(cluster.Listed, kinds.NodePool) != c.listed {
			t.Errorf("%s: the reason is %q, the warnings are %q, and %v are listed", name, reason, cluster.Warnings, cluster.Listed)
		}
	}
}
