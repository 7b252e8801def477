// Package fetch reads from a real cluster the objects that bear on placement. It sends nothing but GET requests.
package fetch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// pageTimeout is longer than the API server's own limit of a minute, so that its answer comes first.
const pageTimeout = 75 * time.Second

// A Cluster is an API server that has answered.
type Cluster struct {
	client  *rest.RESTClient
	timeout time.Duration
	// versions are those at which the whole lists were taken.
	versions map[collection]string
	// Kubernetes is its release, or zero if it does not tell.
	Kubernetes release.Number
	// Warnings say what a plan of this cluster cannot know. They are complete once Pages has ended.
	Warnings []string
	// Unlisted has the warning about each kind that could not be listed.
	Unlisted map[*kinds.Kind]string
	// Listed are the recent kinds and autoscalers that were listed. Of one that was not, the cluster may have objects all the same.
	Listed []*kinds.Kind
}

// Connect asks the server for its release.
func Connect(ctx context.Context, given *rest.Config) (*Cluster, error) {
	statuses := runtime.NewScheme()
	metav1.AddToGroupVersion(statuses, schema.GroupVersion{Version: "v1"})
	config := rest.CopyConfig(given)
	config.NegotiatedSerializer = serializer.NewCodecFactory(statuses).WithoutConversion()
	config.ContentType, config.UserAgent, config.WarningHandler = runtime.ContentTypeJSON, "berth", rest.NoWarnings{}
	config.QPS = -1 // There is one request at a time.
	timeout := cmp.Or(config.Timeout, pageTimeout)
	limitRequests(config, timeout)
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Unlisted: map[*kinds.Kind]string{}, Listed: []*kinds.Kind{}, client: client, timeout: timeout, versions: map[collection]string{}}
	var info version.Info
	body, err := c.get(ctx, client.Get().AbsPath("/version"))
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("cannot read the cluster at %s: %w", config.Host, err)
	}
	c.Kubernetes, _ = release.ParseNumber(info.GitVersion) // Without it, the kubelets tell.
	return c, nil
}

func (c *Cluster) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// get keeps the server's own message in an error, which DoRaw would drop.
func (c *Cluster) get(ctx context.Context, request *rest.Request) ([]byte, error) {
	// A login does not end with the context, so the request is left behind if the user gives up.
	done := make(chan rest.Result, 1)
	go func() { done <- request.Param("timeout", c.timeout.String()).Do(ctx) }()
	select {
	case result := <-done:
		body, _ := result.Raw()
		return body, result.Error()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Pages yields the list of every kind as JSON, a page at a time.
func (c *Cluster) Pages(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		c.Listed = c.Listed[:0]
		for _, kind := range kinds.All {
			switch err := c.list(ctx, collectionOf(kind), func(page []byte) bool { return yield(page, nil) }); {
			case err == nil && (kind.Recent || kind.Autoscaler), apierrors.IsNotFound(err) && kind == kinds.DeviceTaintRule:
				c.Listed = append(c.Listed, kind)
			case err == nil:
			case errors.Is(err, errStopped):
				return
			case kind == kinds.NodePool && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)):
				c.goWithoutNodePools(ctx, err)
			case kind.Custom && ctx.Err() == nil:
				// Such as a conversion webhook that is down, which says nothing of the rest of the cluster.
				c.goWithout(kind, fmt.Sprintf("listing %s failed (%v)", kind.Resource, err))
			case apierrors.IsNotFound(err) && kind.Recent:
				// Most such clusters have no devices, and a pod that needs some is not judged.
			case apierrors.IsNotFound(err) && kind.Autoscaler:
				// Its version is newer than the cluster. The step that needs the kind says that it was not listed.
			case apierrors.IsForbidden(err) && (kind.Recent && kind != kinds.DeviceClass || kind.Autoscaler):
				// A pod's own fields, a class or a step show that these are needed, so only then is something not judged.
				c.warn("you may not list %s, so the plan cannot know %s", kind.Resource, kind.UnknownWithout)
			case apierrors.IsForbidden(err) && kind.UnknownWithout != "":
				c.goWithout(kind, "you may not list "+kind.Resource)
			case apierrors.IsNotFound(err) && kind.UnknownWithout != "":
				c.goWithout(kind, fmt.Sprintf("the cluster does not serve %s in %s", kind.Resource, kind.APIVersion))
			default:
				yield(nil, fmt.Errorf("cannot list the cluster's %s, which a plan needs: %w", kind.Resource, deniedIfForbidden(kind, err)))
				return
			}
		}
	}
}

func (c *Cluster) goWithout(kind *kinds.Kind, why string) {
	c.Unlisted[kind] = fmt.Sprintf("%s, so the plan cannot know %s", why, kind.UnknownWithout)
	c.warn("%s", c.Unlisted[kind])
}

var errStopped = errors.New("the reader has stopped")

// A collection is the objects of one resource in one namespace, or in all if that is "".
type collection struct{ apiPath, resource, namespace string }

func collectionOf(kind *kinds.Kind) collection { return collection{kind.APIPath(), kind.Resource, ""} }

func (c *Cluster) request(of collection, options metav1.ListOptions) *rest.Request {
	return c.client.Get().AbsPath(of.apiPath).NamespaceIfScoped(of.namespace, of.namespace != "").Resource(of.resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// list hands each page to take as it arrives. The pager is given only the pages' metadata, so it holds no item.
func (c *Cluster) list(ctx context.Context, of collection, take func(page []byte) bool) error {
	var version string // of the first page, since a later one may be from a later moment
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := c.page(ctx, of, options)
		if err != nil {
			return nil, err
		}
		meta, err := metadataOf(page)
		if err != nil {
			return nil, fmt.Errorf("the answer is not a list: %w", err)
		}
		if version = cmp.Or(version, meta.ResourceVersion); !take(page) {
			return nil, errStopped
		}
		return &metav1.List{ListMeta: metav1.ListMeta{Continue: meta.Continue}}, nil
	})
	pages.FullListIfExpired = false // That would be the whole list in one piece.
	if _, _, err := pages.List(ctx, metav1.ListOptions{}); err != nil {
		return err
	}
	c.versions[of] = version
	return nil
}

// page gets one page. If its continue token has expired, it goes on with the one that the server offers instead.
func (c *Cluster) page(ctx context.Context, of collection, options metav1.ListOptions) ([]byte, error) {
	for {
		page, err := c.get(ctx, c.request(of, options))
		status, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok || !apierrors.IsResourceExpired(err) || status.ErrStatus.Continue == "" || status.ErrStatus.Continue == options.Continue {
			return page, err
		}
		c.warn("listing %s outlasted the cluster's history, so they are not all from one moment", of.resource)
		options.Continue = status.ErrStatus.Continue
	}
}

// metadataOf reads no further than the metadata of a list or an object, which stands before the bulk of it.
func metadataOf(text []byte) (meta metav1.ListMeta, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return meta, err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return meta, err
		}
		if name == "metadata" {
			err := decoder.Decode(&meta)
			return meta, err
		}
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return meta, err
		}
	}
	return meta, errors.New("it has no metadata")
}
