package controlplane

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// lifetime is long because a sandbox may be resumed at any time, and its keys are valid nowhere else.
const lifetime = 10 * 365 * 24 * time.Hour

// A keyPair is a certificate and its key, in PEM.
type keyPair struct{ cert, key []byte }

// An authority signs certificates.
type authority struct {
	keyPair
	parsed *x509.Certificate
	signer crypto.PrivateKey
}

// A keyFolder holds NAME.crt and NAME.key for each identity.
type keyFolder string

func (f keyFolder) cert(name string) string { return filepath.Join(string(f), name+".crt") }
func (f keyFolder) key(name string) string  { return filepath.Join(string(f), name+".key") }

func (f keyFolder) save(name string, pair keyPair) error {
	return errors.Join(os.WriteFile(f.key(name), pair.key, 0o600), os.WriteFile(f.cert(name), pair.cert, 0o600))
}

// authority keeps the authority of an earlier run, so that the kubeconfigs and tokens that it signed stay valid, and
// replaces one that is missing or damaged.
func (f keyFolder) authority(name string) (*authority, error) {
	cert, _ := os.ReadFile(f.cert(name))
	key, _ := os.ReadFile(f.key(name))
	if kept, err := parseAuthority(keyPair{cert, key}); err == nil && time.Until(kept.parsed.NotAfter) > lifetime/10 {
		return kept, nil
	}
	pair, err := sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "berth-sandbox-" + name},
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	if err := f.save(name, pair); err != nil {
		return nil, err
	}
	return parseAuthority(pair)
}

func parseAuthority(pair keyPair) (*authority, error) {
	parsed, err := tls.X509KeyPair(pair.cert, pair.key)
	if err != nil {
		return nil, err
	}
	return &authority{keyPair: pair, parsed: parsed.Leaf, signer: parsed.PrivateKey}, nil
}

// client issues the certificate from which Kubernetes reads a user and groups.
func (a *authority) client(user string, groups ...string) (keyPair, error) {
	return sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a)
}

// server issues a certificate for loopback. It is a client's too, because etcd presents it when it calls itself.
func (a *authority) server(name string) (keyPair, error) {
	return sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, a)
}

// sign makes a key and its certificate, which signs itself if there is no issuer.
func sign(template *x509.Certificate, issuer *authority) (keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return keyPair{}, err
	}
	if issuer == nil {
		issuer = &authority{parsed: template, signer: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.parsed, key.Public(), issuer.signer)
	if err != nil {
		return keyPair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return keyPair{cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key: keyPEM}, err
}
