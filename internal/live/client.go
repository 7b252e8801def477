package live

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/live/lease"
)

func clientConfig(given *rest.Config, m *metrics) *rest.Config {
	config := rest.CopyConfig(given)
	config.ContentType = cmp.Or(config.ContentType, runtime.ContentTypeProtobuf)
	config.UserAgent = cmp.Or(config.UserAgent, "berth")
	config.DisableCompression = true
	// The window of writes and the API server's own fairness protect it better than a fixed rate.
	config.QPS = cmp.Or(config.QPS, -1)
	if config.QPS > 0 && config.Burst <= 0 {
		config.Burst = max(1, int(2*config.QPS))
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return measuredTransport{next, m} })
	return config
}

type measuredTransport struct {
	next    http.RoundTripper
	metrics *metrics
}

func (t measuredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	began, code := time.Now(), "<error>"
	response, err := t.next.RoundTrip(request)
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	t.metrics.requests.WithLabelValues(code, request.URL.Host, request.Method).Inc()
	t.metrics.requestSeconds.WithLabelValues(request.URL.Host, request.Method).Observe(time.Since(began).Seconds())
	return response, err
}

// guardedBy returns a config whose requests leave only while the term lasts.
func guardedBy(term *lease.Term, given *rest.Config) *rest.Config {
	config := rest.CopyConfig(given)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return guardedTransport{next, term} })
	return config
}

type guardedTransport struct {
	next http.RoundTripper
	term *lease.Term
}

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.term.Check(); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return t.next.RoundTrip(request)
}
