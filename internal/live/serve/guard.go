package serve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	// reviewLifetime is how long the API server's answers are reused, as in kube-scheduler.
	reviewLifetime = 10 * time.Second
	reviewTimeout  = 10 * time.Second
	reviewsKept    = 1024
)

// guard lets a request through if its path is open or the cluster allows its user to get that path.
type guard struct {
	next          http.Handler
	openPaths     []string
	authenticator *authenticator
	cluster       kubernetes.Interface
	verdicts      *cache.LRUExpireCache
	log           *slog.Logger
}

func newGuard(options Options, next http.Handler, log *slog.Logger) (*guard, error) {
	authenticator, err := newAuthenticator(options)
	if err != nil {
		return nil, err
	}
	cluster, err := reviewClient(options.Authorization)
	if err != nil {
		return nil, err
	}
	return &guard{
		next: next, openPaths: options.OpenPaths, authenticator: authenticator, cluster: cluster,
		verdicts: cache.NewLRUExpireCache(reviewsKept), log: log,
	}, nil
}

// reviewClient is always rate-limited, since anyone who can reach the port can cause a review.
func reviewClient(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.RateLimiter = 50, 100, nil
	return kubernetes.NewForConfig(config)
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.isOpen(r.URL.Path) || g.admit(w, r) {
		g.next.ServeHTTP(w, r)
	}
}

func (g *guard) isOpen(path string) bool {
	return slices.ContainsFunc(g.openPaths, func(open string) bool {
		prefix, isPrefix := strings.CutSuffix(open, "*")
		return path == open || isPrefix && strings.HasPrefix(path, prefix)
	})
}

// admit answers the request itself if it returns false.
func (g *guard) admit(w http.ResponseWriter, r *http.Request) bool {
	ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
	defer cancel()
	allowed, verb := false, strings.ToLower(r.Method)
	user, err := g.authenticator.identify(ctx, r)
	if err == nil {
		allowed, err = g.authorize(ctx, user, verb, r.URL.Path)
	}
	switch {
	case errors.Is(err, errBadCredentials):
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
	case err != nil:
		g.log.Warn("Cannot review a request", "path", r.URL.Path, "err", err)
		http.Error(w, "the cluster could not be asked whether to allow this request", http.StatusInternalServerError)
	case !allowed:
		http.Error(w, fmt.Sprintf("forbidden: User %q cannot %s path %q", user.Username, verb, r.URL.Path), http.StatusForbidden)
	}
	return allowed
}

func (g *guard) authorize(ctx context.Context, user authenticationv1.UserInfo, verb, path string) (bool, error) {
	query := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: verb, Path: path},
	}
	for name, values := range user.Extra {
		query.Extra[name] = authorizationv1.ExtraValue(values)
	}
	key, err := query.Marshal()
	if err != nil {
		return false, err
	}
	return cached(g.verdicts, key, func() (bool, error) {
		review, err := g.cluster.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: query}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	})
}

// cached reuses a recent answer. It keeps a digest of the query, which may be a token, and keeps no error.
func cached[T any](answers *cache.LRUExpireCache, query []byte, fetch func() (T, error)) (T, error) {
	key := sha256.Sum256(query)
	if answer, ok := answers.Get(key); ok {
		return answer.(T), nil
	}
	answer, err := fetch()
	if err == nil {
		answers.Add(key, answer, reviewLifetime)
	}
	return answer, err
}
