package serve

import (
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"

	certutil "k8s.io/client-go/util/cert"
)

type certificateSource func(*tls.ClientHelloInfo) (*tls.Certificate, error)

func servingCertificate(certFile, keyFile string) (certificateSource, error) {
	switch {
	case certFile == "" && keyFile == "":
		return selfSigned()
	case certFile == "" || keyFile == "":
		return nil, errors.New("a certificate file and a private key file must be given together")
	}
	return fromFiles(certFile, keyFile)
}

func selfSigned() (certificateSource, error) {
	certPEM, keyPEM, err := certutil.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &certificate, nil }, err
}

// fromFiles reads the files at each handshake, so that a renewed certificate is used at once.
// While only one of the two has been replaced, the last good pair serves.
func fromFiles(certFile, keyFile string) (certificateSource, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	var current atomic.Pointer[tls.Certificate]
	current.Store(&first)
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
			current.Store(&renewed)
		}
		return current.Load(), nil
	}, nil
}
