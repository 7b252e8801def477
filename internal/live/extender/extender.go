// Package extender speaks kube-scheduler's extender protocol. Every call blocks, and touches nothing of the engine's.
// Errors have kube-scheduler's wording, because they end up in pods' events.
package extender

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

const defaultTimeout = 5 * time.Second

// A Client calls one extender. It is safe for concurrent use.
type Client struct {
	engine.Extender
	http *http.Client
	log  *slog.Logger
}

// A Chain is extenders in the order in which they are called.
type Chain []*Client

// NewChain reads the extenders' certificates. It calls none of them.
func NewChain(extenders []engine.Extender, log *slog.Logger) (Chain, error) {
	var chain Chain
	for _, x := range extenders {
		given := ptr.Deref(x.TLSConfig, configv1.ExtenderTLSConfig{})
		// As with kube-scheduler, enableHTTPS with no authority accepts any certificate.
		unverified := given.Insecure || x.EnableHTTPS && given.CAFile == "" && len(given.CAData) == 0
		tls, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{
			Insecure: unverified, ServerName: given.ServerName,
			CAFile: given.CAFile, CertFile: given.CertFile, KeyFile: given.KeyFile,
			CAData: given.CAData, CertData: given.CertData, KeyData: given.KeyData,
		}})
		if err != nil {
			return nil, fmt.Errorf("the tlsConfig of the extender at %s: %w", x.URLPrefix, err)
		}
		chain = append(chain, &Client{Extender: x, log: log.With("extender", x.URLPrefix), http: &http.Client{
			Transport: utilnet.SetTransportDefaults(&http.Transport{TLSClientConfig: tls}),
			Timeout:   cmp.Or(x.HTTPTimeout.Duration, defaultTimeout),
		}})
	}
	return chain, nil
}

// Managing returns those that are asked about the pod.
func (c Chain) Managing(pod *v1.Pod) (managing Chain) {
	for _, x := range c {
		if x.Manages(pod) {
			managing = append(managing, x)
		}
	}
	return managing
}

// Timeout is how long a call may take.
func (x *Client) Timeout() time.Duration { return x.http.Timeout }

// Ignores reports whether scheduling goes on without the extender after this error, and logs it if so.
func (x *Client) Ignores(pod *v1.Pod, err error) bool {
	if x.Ignorable {
		x.logSkipped(pod, err)
	}
	return x.Ignorable
}

func (x *Client) logSkipped(pod *v1.Pod, err error) {
	if !errors.Is(err, context.Canceled) {
		x.log.Warn("Going on without an extender", "pod", pod.Namespace+"/"+pod.Name, "err", err)
	}
}

// An unansweredError is that of a call on which the extender may still be working.
type unansweredError struct{ error }

// Unanswered reports whether the call that failed with err may yet have its effect.
func Unanswered(err error) bool { return errors.As(err, new(unansweredError)) }

func (e unansweredError) Unwrap() error { return e.error }

func call[Result, Args any](ctx context.Context, x *Client, verb string, args *Args) (result Result, _ error) {
	body, err := json.Marshal(args)
	if err != nil {
		return result, err
	}
	url := strings.TrimRight(x.URLPrefix, "/") + "/" + verb
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := x.http.Do(request)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return result, err
	} else if err != nil {
		return result, unansweredError{err}
	}
	defer response.Body.Close()
	if code := response.StatusCode; code != http.StatusOK {
		err := fmt.Errorf("failed %s with extender at URL %s, code %d", verb, url, code)
		if code == http.StatusBadGateway || code == http.StatusGatewayTimeout { // These come from a proxy.
			return result, unansweredError{err}
		}
		return result, err
	}
	if err = json.NewDecoder(response.Body).Decode(&result); utilnet.IsTimeout(err) {
		err = unansweredError{err}
	}
	return result, err
}
