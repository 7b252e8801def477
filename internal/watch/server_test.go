package watch

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyThePageItselfIsAnswered(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	w := &watcher{Options: Options{Listener: listener}}
	s, own := newServer(w), listener.Addr().String()
	if other := newServer(w); other.address() == s.address() || len(s.secret) < 26 {
		t.Errorf("the address %s can be guessed", s.address())
	}
	page, byName := "/"+s.secret+"/", strings.Replace(own, "127.0.0.1", "localhost", 1)
	for _, test := range []struct {
		method, host, origin, path string
		want                       int
	}{
		{http.MethodGet, own, "", page, http.StatusOK},
		{http.MethodGet, own, "http://" + own, page, http.StatusOK},
		{http.MethodGet, byName, "http://" + byName, page, http.StatusOK},
		{http.MethodGet, own, "", "/" + s.secret, http.StatusFound},
		{http.MethodGet, own, "", "/", http.StatusNotFound},
		{http.MethodGet, own, "", "/frames", http.StatusNotFound},
		{http.MethodGet, own, "", "/" + s.secret[1:] + "/explain", http.StatusNotFound},
		{http.MethodPost, own, "", page, http.StatusMethodNotAllowed},
		{http.MethodGet, "example.test", "", page, http.StatusForbidden},
		{http.MethodGet, strings.Replace(own, "127.0.0.1", "example.test", 1), "", page + "frames", http.StatusForbidden},
		{http.MethodGet, "127.0.0.1:1", "", page, http.StatusForbidden},
		{http.MethodGet, own, "http://example.test", page + "explain", http.StatusForbidden},
		{http.MethodGet, own, "http://127.0.0.1:1", page, http.StatusForbidden},
		{http.MethodGet, own, "null", page, http.StatusForbidden},
	} {
		request, answer := httptest.NewRequestWithContext(t.Context(), test.method, test.path, nil), httptest.NewRecorder()
		request.Host = test.host
		request.Header.Set("Origin", test.origin)
		if s.ServeHTTP(answer, request); answer.Code != test.want || answer.Code >= 400 && strings.Contains(answer.Body.String(), s.secret) {
			t.Errorf("%+v: got %d %s", test, answer.Code, answer.Body)
		}
	}
}
