// Package serve offers health checks, metrics, the configuration and profiles over TLS, and leaves it to the cluster to say who may see them.
//
// It sends its own TokenReviews and SubjectAccessReviews. k8s.io/apiserver's delegating authenticator and authorizer,
// or just the two webhook packages behind them, take the binary from 41 MB to 69 MB, add 19 MiB to the memory of every
// command, and double the instructions of its start. With CEL linked anyway, they still add 22 MB and 10 MiB.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/scheduler/profile"
)

// Options say where and how to serve.
type Options struct {
	// Address is a host and port.
	Address string
	// CertFile and KeyFile hold the serving certificate. Without them it is self-signed.
	CertFile, KeyFile string
	MinTLSVersion     uint16
	CipherSuites      []uint16
	// ClientCAFile verifies client certificates. Without it the cluster's own client CA does.
	ClientCAFile string
	// Authentication and Authorization reach the API server that reviews tokens and access.
	Authentication, Authorization *rest.Config
	// OpenPaths need no authorisation. One that ends in * is a prefix.
	OpenPaths []string
	Profiling bool
}

// Endpoints are what is served.
type Endpoints struct {
	Live, Ready []Check
	Metrics     http.Handler
	// Pods are those to report in /metrics/resources, in a slice that the caller may reorder.
	Pods   func() []*v1.Pod
	Config func() (*profile.Completed, error)
}

// Server is listening.
type Server struct {
	listener net.Listener
	server   *http.Server
}

// Listen opens the port, so that a taken port or a bad certificate is reported before anything else starts.
func Listen(options Options, endpoints Endpoints, log *slog.Logger) (*Server, error) {
	certificate, err := servingCertificate(options.CertFile, options.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("serving certificate: %w", err)
	}
	guard, err := newGuard(options, routes(endpoints, options.Profiling), log)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return nil, err
	}
	log.Info("Serving securely", "address", listener.Addr().String())
	return &Server{listener: listener, server: &http.Server{
		Handler:           guard,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       90 * time.Second,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		TLSConfig: &tls.Config{
			GetCertificate: certificate,
			MinVersion:     max(options.MinTLSVersion, tls.VersionTLS12),
			CipherSuites:   options.CipherSuites,
			// The guard verifies certificates, since the cluster's CA can change and probes present none.
			ClientAuth: tls.RequestClientCert,
		},
	}}, nil
}

// Serve answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	defer s.listener.Close()
	defer context.AfterFunc(ctx, func() { _ = s.server.Close() })()
	if err := s.server.ServeTLS(s.listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving on %s: %w", s.listener.Addr(), err)
	}
	return nil
}

func routes(endpoints Endpoints, profiling bool) http.Handler {
	mux, health := http.NewServeMux(), newHealth()
	mux.Handle("GET /healthz", health.probe("healthz", endpoints.Live))
	mux.Handle("GET /livez", health.probe("livez", endpoints.Live))
	mux.Handle("GET /readyz", health.probe("readyz", endpoints.Ready))
	mux.Handle("GET /metrics", endpoints.Metrics)
	mux.Handle("GET /metrics/slis", health.metrics())
	mux.Handle("GET /metrics/resources", podResources(endpoints.Pods))
	mux.Handle("GET /configz", configz(endpoints.Config))
	if profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}
