// Package fetch reads from a real cluster the objects that bear on placement. It sends nothing but GET requests.
package fetch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"path"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

const (
	// pageSize is kubectl's.
	pageSize = 500
	// pageTimeout is longer than the API server's own limit of a minute, so that its answer comes first.
	pageTimeout = 75 * time.Second
)

// A Cluster is an API server that has answered.
type Cluster struct {
	client *rest.RESTClient
	// Warnings say what a plan of this cluster cannot know. They are complete once Pages has ended.
	Warnings []string
}

// Connect asks the server for its release.
func Connect(ctx context.Context, given *rest.Config) (*Cluster, error) {
	statuses := runtime.NewScheme()
	metav1.AddToGroupVersion(statuses, schema.GroupVersion{Version: "v1"})
	config := rest.CopyConfig(given)
	config.NegotiatedSerializer = serializer.NewCodecFactory(statuses).WithoutConversion()
	config.ContentType, config.UserAgent, config.WarningHandler = runtime.ContentTypeJSON, "berth", rest.NoWarnings{}
	config.QPS = -1 // There is one request at a time.
	if config.Timeout == 0 {
		config.Timeout = pageTimeout
	}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{client: client}
	var info version.Info
	body, err := c.get(ctx, client.Get().AbsPath("/version"))
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("cannot read the cluster at %s: %w", config.Host, err)
	}
	switch runs, err := utilversion.ParseGeneric(info.GitVersion); {
	case err != nil:
		c.warn("the cluster does not tell its release; berth decides as Kubernetes %s does, so scores may differ", release.Kubernetes)
	case fmt.Sprintf("%d.%d", runs.Major(), runs.Minor()) != release.Kubernetes:
		c.warn("the cluster runs Kubernetes %d.%d and berth decides as %s does, so scores may differ", runs.Major(), runs.Minor(), release.Kubernetes)
	}
	return c, nil
}

func (c *Cluster) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// get gives an error the server's own message, which DoRaw would drop.
func (c *Cluster) get(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

// Pages yields the list of every kind as JSON, a page at a time.
func (c *Cluster) Pages(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, kind := range kinds.All {
			switch err := c.list(ctx, kind, func(page []byte) bool { return yield(page, nil) }); {
			case err == nil:
			case errors.Is(err, errEnough):
				return
			case apierrors.IsNotFound(err) && kind == kinds.DeviceClass:
				// A cluster that lacks this API has no resource that a class provides.
			case apierrors.IsForbidden(err) && without[kind] != "":
				c.warn("you may not list %s, so the plan cannot know %s", kind.Resource, without[kind])
			case apierrors.IsNotFound(err) && without[kind] != "":
				c.warn("the cluster does not serve %s in %s, so the plan cannot know %s", kind.Resource, kind.APIVersion, without[kind])
			default:
				yield(nil, fmt.Errorf("cannot list the cluster's %s, which a plan needs: %w", kind.Resource, err))
				return
			}
		}
	}
}

var errEnough = errors.New("the reader has stopped")

func (c *Cluster) list(ctx context.Context, kind *kinds.Kind, take func(page []byte) bool) error {
	prefix := "/apis"
	if kind.GroupVersionKind().Group == "" {
		prefix = "/api"
	}
	for token := ""; ; {
		request := c.client.Get().AbsPath(path.Join(prefix, kind.APIVersion, kind.Resource)).Param("limit", strconv.Itoa(pageSize))
		if token != "" {
			request.Param("continue", token)
		}
		page, err := c.get(ctx, request)
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) {
			if fresh := status.ErrStatus.Continue; fresh != "" && fresh != token {
				c.warn("listing %s outlasted the cluster's history, so they are not all from one moment", kind.Resource)
				token = fresh
				continue
			}
		}
		if err != nil {
			return err
		}
		if token, err = continueToken(page); err != nil {
			return fmt.Errorf("the answer is not a list: %w", err)
		}
		if !take(page) {
			return errEnough
		}
		if token == "" {
			return nil
		}
	}
}

// continueToken reads no further than a list's metadata, which stands before its items.
func continueToken(page []byte) (string, error) {
	decoder := json.NewDecoder(bytes.NewReader(page))
	if _, err := decoder.Token(); err != nil {
		return "", err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return "", err
		}
		if name == "metadata" {
			var meta metav1.ListMeta
			err := decoder.Decode(&meta)
			return meta.Continue, err
		}
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return "", err
		}
	}
	return "", errors.New("it has no metadata")
}
