package watch

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/page"
)

// A server answers only under a path that cannot be guessed, since other users of the machine can reach loopback too.
type server struct {
	*watcher
	secret string
}

func newServer(w *watcher) server { return server{w, rand.Text()} }

func (s server) address() string { return fmt.Sprintf("http://%s/%s/", s.Listener.Addr(), s.secret) }

func (s server) serve(ctx context.Context) error {
	listening := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { _ = listening.Close() })()
	if err := listening.Serve(s.Listener); ctx.Err() == nil {
		return err
	}
	return ctx.Err()
}

func (s server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
	secret, path, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case s.isForeign(r):
		http.Error(w, "berth watch answers only its own page, at the address that it printed.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(secret), []byte(s.secret)) != 1:
		http.Error(w, "Open the address that berth watch printed. It is another one each time.", http.StatusNotFound)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "berth watch only reads.", http.StatusMethodNotAllowed)
	case !hasSlash:
		http.Redirect(w, r, "/"+s.secret+"/", http.StatusFound)
	case path == "":
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = page.WriteLive(w, s.Name, s.Explain.Namespace) // It fails only if the browser has gone.
	case path == "frames":
		s.sendFrames(w, r)
	case path == "explain":
		s.sendDiagnosis(w, r)
	default:
		http.NotFound(w, r)
	}
}

// isForeign recognises another site's script, and a name that has been made to resolve to loopback.
func (s server) isForeign(r *http.Request) bool {
	own := s.Listener.Addr().(*net.TCPAddr)
	host := r.Host
	if own.Port == 80 && !strings.Contains(host, ":") {
		host += ":80"
	}
	origin := r.Header.Get("Origin")
	return host != own.String() && host != fmt.Sprint("localhost:", own.Port) || origin != "" && origin != "http://"+r.Host
}

// sendFrames sends the whole picture, and then what differs from the last that this page was sent. So nothing
// piles up for a page that is slow.
func (s server) sendFrames(w http.ResponseWriter, r *http.Request) {
	s.update(func(now *state) { now.viewers++ })
	defer s.update(func(now *state) {
		if now.viewers--; now.viewers == 0 {
			now.Judgement = nil // Nobody keeps it up to date.
		}
	})
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, "retry: 1000\n\n")
	// Without this sign of life, a page could not tell a quiet cluster from a berth that is suspended.
	alive := time.NewTicker(2 * time.Second)
	defer alive.Stop()
	var sent page.Live
	for {
		now, changed := s.now()
		if now.Picture != sent.Picture || now.Judgement != sent.Judgement || now.Trouble != sent.Trouble {
			frame, err := json.Marshal(now.FrameSince(sent))
			if err != nil {
				return
			}
			if fmt.Fprintf(w, "data: %s\n\n", frame); http.NewResponseController(w).Flush() != nil {
				return
			}
			sent = now.Live
		}
		select {
		case <-changed:
		case <-alive.C:
			if fmt.Fprint(w, "event: alive\ndata:\n\n"); http.NewResponseController(w).Flush() != nil {
				return
			}
		case <-r.Context().Done():
			return
		}
	}
}

// sendDiagnosis tells of a subject that cannot be explained in the answer itself, since pods go while they are asked about.
func (s server) sendDiagnosis(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	d, err := s.diagnose(r.Context(), kube.Ref{Kind: query.Get("kind"), Namespace: query.Get("namespace"), Name: query.Get("name")})
	if err != nil {
		d = &page.Diagnosis{Cause: "berth cannot explain it: " + err.Error() + "."}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(d) // It fails only if the browser has gone.
}
