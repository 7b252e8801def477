package live

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/live/writer"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// metrics have kube-scheduler's names, labels and buckets, but for those that begin with berth_.
type metrics struct {
	registry *prometheus.Registry

	attempts, incoming, requests                    *prometheus.CounterVec
	attemptSeconds, podSeconds, requestSeconds      *prometheus.HistogramVec
	algorithmSeconds, podAttempts, victims          prometheus.Histogram
	preemptionAttempts, dropped                     prometheus.Counter
	foreignBindings                                 *prometheus.CounterVec
	build                                           *prometheus.GaugeVec
	unschedulable, leading                          *prometheus.GaugeVec
	active, backingOff, parked, gated               prometheus.Gauge
	cachedNodes, cachedPods, reservedPods, bindings prometheus.Gauge

	// kubernetes is the release that the scheduler decides as, once that is known.
	kubernetes atomic.Pointer[release.Release]
	// outbox is that of the present term, if there is one.
	outbox atomic.Pointer[writer.Outbox]
}

func newMetrics(profiles []engine.Profile) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := metricFactory{promauto.With(m.registry)}
	doubling := prometheus.ExponentialBuckets

	m.attempts = factory.counters("scheduler_schedule_attempts_total", "Attempts to schedule a pod, by result.", "profile", "result")
	m.attemptSeconds = factory.histograms("scheduler_scheduling_attempt_duration_seconds", "Time of one attempt, its binding included.", doubling(0.001, 2, 15), "profile", "result")
	m.algorithmSeconds = factory.histogram("scheduler_scheduling_algorithm_duration_seconds", "Time to decide on one pod.", doubling(0.001, 2, 15))
	m.podSeconds = factory.histograms("scheduler_pod_scheduling_sli_duration_seconds", "Time from a pod's first attempt to its binding.", doubling(0.01, 2, 20), "attempts")
	m.podAttempts = factory.histogram("scheduler_pod_scheduling_attempts", "Attempts that it took to bind a pod.", doubling(1, 2, 5))
	m.preemptionAttempts = factory.counters("scheduler_preemption_attempts_total", "Times that preemption was considered.").WithLabelValues()
	m.victims = factory.histogram("scheduler_preemption_victims", "Victims of one preemption.", doubling(1, 2, 7))
	m.incoming = factory.counters("scheduler_queue_incoming_pods_total", "Pods that entered a queue on arrival or after a failed attempt.", "event", "queue")
	m.unschedulable = factory.gauges("scheduler_unschedulable_pods", "Pending pods, under each plugin that rejected them.", "plugin", "profile")

	queues := factory.gauges("scheduler_pending_pods", "Pending pods, by queue.", "queue")
	m.active, m.backingOff = queues.WithLabelValues("active"), queues.WithLabelValues("backoff")
	m.parked, m.gated = queues.WithLabelValues("unschedulable"), queues.WithLabelValues("gated")
	cached := factory.gauges("scheduler_cache_size", "Nodes, pods on nodes, and pods whose binding the cluster does not show yet.", "type")
	m.cachedNodes, m.cachedPods, m.reservedPods = cached.WithLabelValues("nodes"), cached.WithLabelValues("pods"), cached.WithLabelValues("assumed_pods")
	m.bindings = factory.gauges("scheduler_goroutines", "Goroutines that bind pods, claim volumes or evict victims.", "operation").WithLabelValues("binding")

	m.leading = factory.gauges("leader_election_master_status", "1 while this replica holds the named Lease.", "name")
	m.requests = factory.counters("rest_client_requests_total", "Requests to the API server.", "code", "host", "method")
	m.requestSeconds = factory.histograms("rest_client_request_duration_seconds", "Time until the API server answers.",
		[]float64{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60}, "host", "verb")

	m.build = factory.gauges("kubernetes_build_info", "Always 1. Its labels name the release that berth decides as, and berth's build.",
		"major", "minor", "git_version", "git_commit", "git_tree_state", "build_date", "go_version", "compiler", "platform")

	m.foreignBindings = factory.counters("berth_foreign_bindings_total", "Pods of this scheduler's that something else bound while it was leading.", "profile")
	m.dropped = factory.counters("berth_dropped_writes_total", "Events and pod statuses that were given up.").WithLabelValues()
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "berth_pending_writes", Help: "Events and pod statuses that are not yet written."}, m.pendingWrites)

	// A rate over a series that appears with its first count misses that count.
	for _, profile := range profiles {
		m.foreignBindings.WithLabelValues(profile.SchedulerName)
		for _, result := range []string{"scheduled", "unschedulable", "error"} {
			m.attempts.WithLabelValues(profile.SchedulerName, result)
		}
	}
	return m
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) decidesAs(kubernetes release.Release) {
	m.kubernetes.Store(&kubernetes)
	v := Version(kubernetes)
	m.build.Reset()
	m.build.WithLabelValues(v.Major, v.Minor, v.GitVersion, v.GitCommit, v.GitTreeState, v.BuildDate, v.GoVersion, v.Compiler, v.Platform).Set(1)
}

func (m *metrics) pendingWrites() float64 {
	if outbox := m.outbox.Load(); outbox != nil {
		return float64(outbox.Len())
	}
	return 0
}

func (m *metrics) attempted(p *pod, result string, began time.Time) {
	m.attempts.WithLabelValues(p.seen.Spec.SchedulerName, result).Inc()
	m.attemptSeconds.WithLabelValues(p.seen.Spec.SchedulerName, result).Observe(time.Since(began).Seconds())
}

func (m *metrics) scheduled(p *pod, began time.Time) {
	m.attempted(p, "scheduled", began)
	m.podAttempts.Observe(float64(p.attempts))
	attempts := "15+"
	if p.attempts < 15 {
		attempts = strconv.Itoa(p.attempts)
	}
	m.podSeconds.WithLabelValues(attempts).Observe(time.Since(p.firstAttempt).Seconds())
}

func (s *scheduler) countRejections(p *pod, rules []string) {
	for _, rule := range p.rejectedBy {
		s.metrics.unschedulable.WithLabelValues(rule, p.seen.Spec.SchedulerName).Dec()
	}
	for _, rule := range rules {
		s.metrics.unschedulable.WithLabelValues(rule, p.seen.Spec.SchedulerName).Inc()
	}
	p.rejectedBy = rules
}

func (s *scheduler) publishSizes() {
	m, queued := s.metrics, s.queue.Counts()
	m.active.Set(float64(queued.Active))
	m.backingOff.Set(float64(queued.BackingOff))
	m.parked.Set(float64(queued.Unschedulable))
	m.gated.Set(float64(queued.Gated))
	m.cachedNodes.Set(float64(len(s.nodes)))
	m.cachedPods.Set(float64(s.boundPods + len(s.reserved)))
	m.reservedPods.Set(float64(len(s.reserved)))
	if s.tasks != nil {
		m.bindings.Set(float64(s.tasks.running))
	}
}

type metricFactory struct{ promauto.Factory }

func (d metricFactory) counters(name, help string, labels ...string) *prometheus.CounterVec {
	return d.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (d metricFactory) gauges(name, help string, labels ...string) *prometheus.GaugeVec {
	return d.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

func (d metricFactory) histograms(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return d.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

func (d metricFactory) histogram(name, help string, buckets []float64) prometheus.Histogram {
	return d.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
}
