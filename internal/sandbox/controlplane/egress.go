package controlplane

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"
)

const (
	egressFile  = "egress.yaml"
	kubeletPort = "10250"
	noContainer = "no container runs in a berth sandbox"
)

// egressConfig sends to one proxy all that the API server would dial at a node, a pod or a Service.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport:
      tcp:
        url: %q
        tlsConfig: {caBundle: %q, clientCert: %q, clientKey: %q}
`

// startEgressProxy serves a proxy that never dials, and says why. The addresses of nodes, pods and Services are
// synthetic, or come from a snapshot, and on the user's network may belong to real machines.
func (c *ControlPlane) startEgressProxy() error {
	cert, key := c.keys.cert(servingIdentity), c.keys.key(servingIdentity)
	identity, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		return err
	}
	asKubelet := &tls.Config{Certificates: []tls.Certificate{identity}, MinVersion: tls.VersionTLS12}
	asProxy := asKubelet.Clone()
	asProxy.ClientAuth, asProxy.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	asProxy.ClientCAs.AddCert(c.authority.parsed)
	listener, err := tls.Listen("tcp", net.JoinHostPort(loopback, "0"), asProxy)
	if err != nil {
		return err
	}
	c.egress = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answerConnect(w, r, asKubelet) }),
		ReadHeaderTimeout: egressTimeout,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	go func() { _ = c.egress.Serve(listener) }() // It returns when the control plane is closed.
	config := fmt.Sprintf(egressConfig, "https://"+listener.Addr().String(), c.keys.cert(clusterAuthority), cert, key)
	return os.WriteFile(c.configPath(egressFile), []byte(config), 0o600)
}

const egressTimeout = 30 * time.Second

// answerConnect refuses a tunnel, except that it takes a kubelet's end of one itself: kubectl prints a kubelet's answer
// as it is, and a proxy's after a line of addresses. A failed write needs no handling, as the API server has then gone.
func answerConnect(w http.ResponseWriter, r *http.Request, asKubelet *tls.Config) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(egressTimeout))
	if r.Method != http.MethodConnect || r.URL.Port() != kubeletPort {
		// Only the status line gets into the API server's error, and net/http writes none but the standard ones.
		fmt.Fprintf(conn, "HTTP/1.1 503 %s, so no pod or Service answers\r\nContent-Length: 0\r\n\r\n", noContainer)
		return
	}
	fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
	answerAsKubelet(tls.Server(conn, asKubelet))
}
