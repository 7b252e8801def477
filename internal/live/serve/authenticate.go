package serve

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
)

// The API server publishes its client CA under this key of this ConfigMap in kube-system.
const (
	authenticationConfigMap = "extension-apiserver-authentication"
	clientCAKey             = "client-ca-file"
)

var errBadCredentials = errors.New("the credentials are not valid")

// authenticator says who sent a request, as the API server would.
type authenticator struct {
	cluster      kubernetes.Interface
	clientCAFile string
	tokens, cas  *cache.LRUExpireCache
}

func newAuthenticator(options Options) (*authenticator, error) {
	if options.ClientCAFile != "" {
		if _, err := certutil.NewPool(options.ClientCAFile); err != nil {
			return nil, fmt.Errorf("client CA: %w", err)
		}
	}
	cluster, err := reviewClient(options.Authentication)
	if err != nil {
		return nil, err
	}
	return &authenticator{
		cluster: cluster, clientCAFile: options.ClientCAFile,
		tokens: cache.NewLRUExpireCache(reviewsKept), cas: cache.NewLRUExpireCache(1),
	}, nil
}

// identify tries the certificate, then the token. A request with neither is anonymous.
func (a *authenticator) identify(ctx context.Context, r *http.Request) (authenticationv1.UserInfo, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	hasToken := strings.EqualFold(scheme, "bearer") && token != ""
	if chain := r.TLS.PeerCertificates; len(chain) > 0 {
		if user, err := a.byCertificate(ctx, chain); err == nil || !hasToken {
			return user, err
		}
	}
	if hasToken {
		return a.byToken(ctx, token)
	}
	return authenticationv1.UserInfo{Username: "system:anonymous", Groups: []string{"system:unauthenticated"}}, nil
}

func (a *authenticator) byToken(ctx context.Context, token string) (authenticationv1.UserInfo, error) {
	status, err := cached(a.tokens, []byte(token), func() (authenticationv1.TokenReviewStatus, error) {
		query := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
		review, err := a.cluster.AuthenticationV1().TokenReviews().Create(ctx, query, metav1.CreateOptions{})
		if err != nil {
			return authenticationv1.TokenReviewStatus{}, err
		}
		return review.Status, nil
	})
	if err == nil && !status.Authenticated {
		err = errBadCredentials
	}
	return status.User, err
}

func (a *authenticator) byCertificate(ctx context.Context, chain []*x509.Certificate) (authenticationv1.UserInfo, error) {
	roots, err := cached(a.cas, nil, func() (*x509.CertPool, error) { return a.clientCAs(ctx) })
	if err != nil {
		return authenticationv1.UserInfo{}, fmt.Errorf("client CA: %w", err)
	}
	trust := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range chain[1:] {
		trust.Intermediates.AddCert(intermediate)
	}
	subject := chain[0].Subject
	if _, err := chain[0].Verify(trust); err != nil || subject.CommonName == "" {
		return authenticationv1.UserInfo{}, errBadCredentials
	}
	return authenticationv1.UserInfo{Username: subject.CommonName, Groups: slices.Concat(subject.Organization, []string{"system:authenticated"})}, nil
}

// clientCAs never returns a nil pool without an error: that would mean the system's roots.
func (a *authenticator) clientCAs(ctx context.Context) (*x509.CertPool, error) {
	if a.clientCAFile != "" {
		return certutil.NewPool(a.clientCAFile)
	}
	pool := x509.NewCertPool()
	published, err := a.cluster.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, authenticationConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return pool, nil
	}
	if err != nil {
		return nil, err
	}
	pool.AppendCertsFromPEM([]byte(published.Data[clientCAKey]))
	return pool, nil
}
