package controlplane

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A User is who a client is to the API server.
type User struct {
	Name   string
	Groups []string
}

var (
	// Admin may do anything.
	Admin = User{Name: "admin", Groups: []string{"system:masters"}}
	// SchedulerUser has the stock roles of kube-scheduler and no more.
	SchedulerUser = User{Name: "system:kube-scheduler"}
)

// The identities in the key folder. etcd has an authority of its own, so that no cluster user can go around RBAC.
const (
	clusterAuthority    = "ca"
	etcdAuthority       = "etcd-ca"
	frontProxyAuthority = "front-proxy-ca"
	tokenSigner         = "service-accounts"
	servingIdentity     = "serving"
	etcdIdentity        = "etcd"
)

// ContextName names the context, the cluster and the user in a kubeconfig.
const ContextName = "berth-sandbox"

// makeKeys fills the key folder and prepares the client that probes the processes.
func (c *ControlPlane) makeKeys() error {
	authorities := map[string]*authority{}
	for _, name := range []string{clusterAuthority, etcdAuthority, frontProxyAuthority, tokenSigner} {
		made, err := c.keys.authority(name)
		if err != nil {
			return err
		}
		authorities[name] = made
	}
	c.authority = authorities[clusterAuthority]

	probing := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	for name, issuer := range map[string]*authority{servingIdentity: c.authority, etcdIdentity: authorities[etcdAuthority]} {
		pair, err := issuer.server("berth-sandbox-" + name)
		if err != nil {
			return err
		}
		if err := c.keys.save(name, pair); err != nil {
			return err
		}
		if pair, err = issuer.client(Admin.Name, Admin.Groups...); err != nil {
			return err
		}
		certificate, err := tls.X509KeyPair(pair.cert, pair.key)
		if err != nil {
			return err
		}
		// TLS presents whichever of the two the server's authority signed.
		probing.Certificates = append(probing.Certificates, certificate)
		probing.RootCAs.AddCert(issuer.parsed)
	}
	c.prober = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: probing}}
	return nil
}

// Config returns a client configuration for a user, with no limit on its rate of requests.
func (c *ControlPlane) Config(user User) (*rest.Config, error) {
	pair, err := c.authority.client(user.Name, user.Groups...)
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            c.URL(),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.authority.cert, CertData: pair.cert, KeyData: pair.key},
		QPS:             -1,
	}, nil
}

// WriteKubeconfig writes a kubeconfig for a user, readable by its owner alone. If the file exists, what was added to
// it, such as a default namespace, stays.
func (c *ControlPlane) WriteKubeconfig(path string, user User) error {
	client, err := c.Config(user)
	if err != nil {
		return err
	}
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		config = clientcmdapi.NewConfig()
	}
	config.Clusters[ContextName] = &clientcmdapi.Cluster{Server: client.Host, CertificateAuthorityData: client.CAData}
	config.AuthInfos[ContextName] = &clientcmdapi.AuthInfo{ClientCertificateData: client.CertData, ClientKeyData: client.KeyData}
	if config.Contexts[ContextName] == nil {
		config.Contexts[ContextName] = &clientcmdapi.Context{Cluster: ContextName, AuthInfo: ContextName}
	}
	config.CurrentContext = ContextName
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		return err
	}
	return os.Chmod(path, 0o600)
}
