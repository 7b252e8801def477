package scrape

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

func TestGetLeavesNoConnectionOpen(t *testing.T) {
	closed := make(chan struct{}, 1)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2 = true
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	server.StartTLS()
	defer server.Close()

	port := Port{Number: server.Listener.Addr().(*net.TCPAddr).Port, User: &rest.Config{}}
	if status, _, err := port.Get(t.Context(), "/"); err != nil || status != http.StatusNotFound {
		t.Fatalf("got %d, %v; want 404", status, err)
	}
	select {
	case <-closed:
	case <-time.After(wait.ForeverTestTimeout):
		t.Error("the connection is still open")
	}
}
