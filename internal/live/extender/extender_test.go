package extender_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/internal/live/extender"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

func answering(body string) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	return server
}

// filterError asks about node a.
func filterError(t *testing.T, x engine.Extender) string {
	x.FilterVerb = "filter"
	chain, err := extender.NewChain([]engine.Extender{x}, slog.New(slog.DiscardHandler))
	if err == nil {
		err = chain.Ask(t.Context(), &v1.Pod{}, engine.Offer{Nodes: []*v1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}}).Err
	}
	if err == nil {
		return "none"
	}
	return err.Error()
}

func TestTLS(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("extender.test", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	server := answering("{}")
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	for _, test := range []struct {
		enableHTTPS bool
		config      configv1.ExtenderTLSConfig
		want        string
	}{
		{true, configv1.ExtenderTLSConfig{CAData: certificate, ServerName: "extender.test"}, "none"},
		{true, configv1.ExtenderTLSConfig{CAData: certificate, ServerName: "other.test"}, "not other.test"},
		{true, configv1.ExtenderTLSConfig{}, "none"},
		{false, configv1.ExtenderTLSConfig{ServerName: "extender.test"}, x509.UnknownAuthorityError{}.Error()},
		{true, configv1.ExtenderTLSConfig{CAFile: t.TempDir() + "/missing"}, "the tlsConfig of the extender"},
	} {
		test.config.CertData, test.config.KeyData = certificate, key
		if got := filterError(t, engine.Extender{URLPrefix: server.URL, EnableHTTPS: test.enableHTTPS, TLSConfig: &test.config}); !strings.Contains(got, test.want) {
			t.Errorf("enableHTTPS %v, serverName %q: the error is %s, want %s", test.enableHTTPS, test.config.ServerName, got, test.want)
		}
	}
}

// kube-scheduler would bind the pod there.
func TestAWholeNodeThatWasNotOfferedIsAnError(t *testing.T) {
	server := answering(`{"nodes": {"items": [{"metadata": {"name": "full"}}]}}`)
	server.Start()
	defer server.Close()
	if got := filterError(t, engine.Extender{URLPrefix: server.URL}); !strings.Contains(got, `claims a filtered node "full"`) {
		t.Errorf("the error is %s", got)
	}
}
