package serve

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A Check is one condition of health. Run returns nil when it holds.
type Check struct {
	Name string
	Run  func() error
}

// health answers probes, and keeps their results as the metrics of /metrics/slis.
type health struct {
	registry *prometheus.Registry
	latest   *prometheus.GaugeVec
	total    *prometheus.CounterVec
}

func newHealth() *health {
	registry := prometheus.NewRegistry()
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{Name: "process_start_time_seconds", Help: "When the counters started, in seconds since 1970."}).SetToCurrentTime()
	return &health{
		registry: registry,
		latest: promauto.With(registry).NewGaugeVec(
			prometheus.GaugeOpts{Name: "kubernetes_healthcheck", Help: "1 if the check passed at the last probe."}, []string{"name", "type"}),
		total: promauto.With(registry).NewCounterVec(
			prometheus.CounterOpts{Name: "kubernetes_healthchecks_total", Help: "Runs of the check, by result."}, []string{"name", "type", "status"}),
	}
}

// probe serves one of healthz, livez and readyz.
func (h *health) probe(endpoint string, checks []Check) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var failures []error
		for _, check := range checks {
			passed, status := 1.0, "success"
			if err := check.Run(); err != nil {
				passed, status, failures = 0, "error", append(failures, err)
			}
			h.latest.WithLabelValues(check.Name, endpoint).Set(passed)
			h.total.WithLabelValues(check.Name, endpoint, status).Inc()
		}
		if err := errors.Join(failures...); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, "ok")
	}
}

func (h *health) metrics() http.Handler {
	return promhttp.HandlerFor(h.registry, promhttp.HandlerOpts{})
}
