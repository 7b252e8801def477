//go:build linux

package live

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// An extenderCall is a request of any verb.
type extenderCall struct {
	extenderv1.ExtenderArgs
	extenderv1.ExtenderBindingArgs
	NodeNameToVictims     map[string]*extenderv1.Victims
	NodeNameToMetaVictims map[string]*extenderv1.MetaVictims

	ctx context.Context
	// route is EXTENDER/VERB, and keys are those of the JSON, as they were spelt.
	route string
	keys  []string
}

func (call *extenderCall) podName() string {
	if call.Pod != nil {
		return call.Pod.Name
	}
	return call.PodName
}

func (call *extenderCall) nodeNames() (names []string) {
	if call.NodeNames != nil {
		names = *call.NodeNames
	} else if call.Nodes != nil {
		for _, n := range call.Nodes.Items {
			names = append(names, n.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

// A reply answers a call. One that writes nothing leaves the call to agree.
type reply func(http.ResponseWriter, *extenderCall)

func answering(body string) reply {
	return func(w http.ResponseWriter, _ *extenderCall) { _, _ = io.WriteString(w, body) }
}

func failing(w http.ResponseWriter, _ *extenderCall) {
	http.Error(w, "broken", http.StatusInternalServerError)
}

func hanging(_ http.ResponseWriter, call *extenderCall) { <-call.ctx.Done() }

// An extenderServer plays any number of extenders, one for each prefix of its paths.
type extenderServer struct {
	plain, secure *httptest.Server

	mu      sync.Mutex
	replies map[string]reply // by route
	calls   []*extenderCall
}

func startExtenders(t *testing.T) *extenderServer {
	x := &extenderServer{}
	x.plain, x.secure = httptest.NewServer(x), httptest.NewTLSServer(x)
	t.Cleanup(x.plain.Close)
	t.Cleanup(x.secure.Close)
	return x
}

func (x *extenderServer) script(replies map[string]reply) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.replies = replies
}

func (x *extenderServer) callsWhere(matches func(*extenderCall) bool) []*extenderCall {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(x.calls), func(call *extenderCall) bool { return !matches(call) })
}

// podsSentTo returns the pods of a route's calls, in order.
func (x *extenderServer) podsSentTo(route string) (names []string) {
	for _, call := range x.callsWhere(func(call *extenderCall) bool { return call.route == route }) {
		names = append(names, call.podName())
	}
	return names
}

func (x *extenderServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := &extenderCall{ctx: r.Context(), route: r.URL.Path[1:]}
	var fields map[string]json.RawMessage
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" ||
		json.Unmarshal(body, call) != nil || json.Unmarshal(body, &fields) != nil {
		http.Error(w, "not the protocol", http.StatusBadRequest)
		return
	}
	call.keys = slices.Sorted(maps.Keys(fields))
	x.mu.Lock()
	x.calls = append(x.calls, call)
	scripted := x.replies[call.route]
	x.mu.Unlock()

	recorded := httptest.NewRecorder()
	if scripted != nil {
		scripted(recorded, call)
	}
	if recorded.Body.Len() == 0 && call.ctx.Err() == nil {
		if err := agree(recorded, call); err != nil {
			http.Error(recorded, err.Error(), http.StatusConflict)
		}
	}
	w.WriteHeader(recorded.Code)
	_, _ = recorded.Body.WriteTo(w)
}

// agree passes every node, has no preference, keeps every victim, and binds.
func agree(w io.Writer, call *extenderCall) error {
	out := json.NewEncoder(w)
	switch path.Base(call.route) {
	case "filter":
		return out.Encode(extenderv1.ExtenderFilterResult{Nodes: call.Nodes, NodeNames: call.NodeNames})
	case "prioritize":
		return out.Encode(extenderv1.HostPriorityList{})
	case "preempt":
		return out.Encode(extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: call.metaVictims()})
	}
	if err := bindAsAsked(call); err != nil {
		return err
	}
	return out.Encode(extenderv1.ExtenderBindingResult{})
}

func (call *extenderCall) metaVictims() map[string]*extenderv1.MetaVictims {
	byNode := map[string]*extenderv1.MetaVictims{}
	maps.Copy(byNode, call.NodeNameToMetaVictims)
	for node, victims := range call.NodeNameToVictims {
		byNode[node] = &extenderv1.MetaVictims{NumPDBViolations: victims.NumPDBViolations}
		for _, pod := range victims.Pods {
			byNode[node].Pods = append(byNode[node].Pods, &extenderv1.MetaPod{UID: string(pod.UID)})
		}
	}
	return byNode
}

func bindAsAsked(call *extenderCall) error {
	return plane.Client.CoreV1().Pods(call.PodNamespace).Bind(context.WithoutCancel(call.ctx), &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: call.PodName, UID: call.PodUID}, Target: v1.ObjectReference{Kind: "Node", Name: call.Node},
	}, create)
}

// extenderSettings is one entry of a configuration's extenders. It manages example.com/NAME, which no node has.
func extenderSettings(url, name, more string, verbs ...string) string {
	for _, verb := range verbs {
		more += fmt.Sprintf(", %sVerb: %[1]s", verb)
	}
	return fmt.Sprintf("- {urlPrefix: '%s/%s/', managedResources: [{name: example.com/%[2]s, ignoredByScheduler: true}], %s}\n", url, name, more)
}

func managedBy(extenders string) podChange {
	return func(p *v1.Pod) {
		limits := v1.ResourceList{}
		for name := range strings.FieldsSeq(extenders) {
			limits[v1.ResourceName("example.com/"+name)] = resource.MustParse("1")
		}
		p.Spec.Containers[0].Resources.Limits = limits
	}
}
