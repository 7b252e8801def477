package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func TestAJobIsMadeFromALiveCronJob(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/apis/batch/v1/namespaces/shop/cronjobs/backup":
			fmt.Fprint(w, `{"apiVersion":"batch/v1","kind":"CronJob","metadata":{"namespace":"shop","name":"backup","uid":"1"},"spec":{"jobTemplate":
				{"spec":{"fromTheFuture":true,"parallelism":2,"template":{"spec":{"restartPolicy":"Never","containers":[{"name":"a","image":"a"}]}}}}}}`)
		case strings.Contains(r.URL.Path, "/cronjobs"):
			http.NotFound(w, r)
		default:
			fmt.Fprint(w, `{"metadata":{},"items":[]}`)
		}
	}))
	defer server.Close()
	plan := []string{"plan", "--live", "--nodes", "1", "-n", "shop", "--kubeconfig", writeKubeconfig(t, server.URL, "{}"), "--then"}

	status, stdout, stderr := runBerth(t, append(plan, "create job now --from=cronjob/backup")...)
	if status != statusYes || !regexp.MustCompile(`Job/now +2/2`).MatchString(stdout) {
		t.Errorf("status %d\n%s%s", status, stdout, stderr)
	}
	status, _, stderr = runBerth(t, append(plan, "create job now --from=cronjob/other")...)
	if status != statusBadInput || !strings.Contains(stderr, "cannot read CronJob shop/other from the cluster") {
		t.Errorf("for a CronJob that is not there: status %d\n%s", status, stderr)
	}
}
