//go:build linux

package live

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-sched/berth/internal/sandbox/controlplane"
)

// proxy stands on loopback between berth and the real API server, as system:kube-scheduler, and injects faults.
type proxy struct {
	c       *cluster
	forward http.Handler
	fault   atomic.Pointer[fault]
	// flag points berth at the proxy.
	flag string

	mu       sync.Mutex
	requests []*http.Request
	watches  []context.CancelFunc
}

// A fault answers a request in the API server's place, or returns false to let it through.
type fault func(http.ResponseWriter, *http.Request) bool

func (c *cluster) startProxy() *proxy {
	config, err := plane.Processes.Config(controlplane.SchedulerUser)
	c.must(err)
	target, err := url.Parse(config.Host)
	c.must(err)
	silent := log.New(io.Discard, "", 0)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval, forward.ErrorLog = -1, silent
	forward.Transport, err = rest.TransportFor(config)
	c.must(err)

	p := &proxy{c: c, forward: forward}
	server := httptest.NewUnstartedServer(p)
	server.EnableHTTP2, server.Config.ErrorLog = true, silent
	server.StartTLS()
	c.Cleanup(server.Close)
	p.flag = "--kubeconfig=" + c.writeKubeconfig(&clientcmdapi.Cluster{
		Server:                   server.URL,
		CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}, &clientcmdapi.AuthInfo{})
	return p
}

func (c *cluster) writeKubeconfig(server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) string {
	file := filepath.Join(c.TempDir(), "kubeconfig")
	c.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": user},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, file))
	return file
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	p.mu.Lock()
	p.requests = append(p.requests, r.Clone(ctx))
	if isWatch(r) {
		p.watches = append(p.watches, cancel)
	}
	p.mu.Unlock()
	r = r.WithContext(ctx)
	if fault := p.fault.Load(); fault == nil || !(*fault)(w, r) {
		p.forward.ServeHTTP(w, r)
	}
}

func (p *proxy) inject(f fault) { p.fault.Store(&f) }
func (p *proxy) clearFaults()   { p.fault.Store(nil) }

func (p *proxy) cutWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cancel := range p.watches {
		cancel()
	}
}

// count returns how many requests of a kind have arrived.
func (p *proxy) count(matches func(*http.Request) bool) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.requests {
		if matches(r) {
			n++
		}
	}
	return n
}

func (p *proxy) awaitCount(matches func(*http.Request) bool, least int) {
	p.c.Helper()
	p.c.eventually(func() error {
		if n := p.count(matches); n < least {
			return fmt.Errorf("the proxy has seen %d such requests, want %d", n, least)
		}
		return nil
	})
}

func isWatch(r *http.Request) bool    { return r.URL.Query().Get("watch") == "true" }
func isBinding(r *http.Request) bool  { return strings.HasSuffix(r.URL.Path, "/binding") }
func isEviction(r *http.Request) bool { return r.Method == http.MethodDelete }
func isPodWatch(r *http.Request) bool { return r.URL.Path == "/api/v1/pods" && isWatch(r) }
func isPodList(r *http.Request) bool  { return r.URL.Path == "/api/v1/pods" && !isWatch(r) }

// isNamespacedWrite leaves out the reviews of the test's own scrapes.
func isNamespacedWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/namespaces/")
}

func podOfBinding(r *http.Request) string { return path.Base(path.Dir(r.URL.Path)) }

// detach returns a function that delivers a request to the API server, whatever has become of its sender by then.
func (p *proxy) detach(r *http.Request) func() *httptest.ResponseRecorder {
	body, _ := io.ReadAll(r.Body) // A sender that died leaves a truncated request, which the API server refuses.
	r = r.Clone(context.WithoutCancel(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(body))
	return func() *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		p.forward.ServeHTTP(answer, r)
		return answer
	}
}

// hold lets the first bindings through and keeps the rest in flight until release is called. Those whose sender has
// gone by then are lost.
func (p *proxy) hold(first int) (release func()) {
	var seen atomic.Int64
	released := make(chan struct{})
	p.inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if isBinding(r) && seen.Add(1) > int64(first) {
			select {
			case <-released:
			case <-r.Context().Done():
				return true
			}
		}
		return false
	})
	return func() { close(released) }
}

// stall keeps a request unanswered until its sender gives up.
func stall(r *http.Request) bool {
	<-r.Context().Done()
	return true
}

// refuse answers as the API server does.
func refuse(w http.ResponseWriter, err *apierrors.StatusError) bool {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		w.Header().Set("Retry-After", fmt.Sprint(seconds))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // The sender may have gone.
	return true
}
