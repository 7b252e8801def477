// Package admission_test holds berth's admission to a real API server's.
package admission_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	strictjson "sigs.k8s.io/json"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sandbox/programs"
	"github.com/berth-sched/berth/internal/sim/admission"
)

var server rest.Interface

func TestMain(m *testing.M) {
	plane, err := harness.Launch(context.Background(), harness.Options{
		Version:           programs.DefaultVersion,
		ControllerManager: true,
		ExtraArgs: map[string][]string{
			programs.APIServer: {
				// berth plays none of these.
				"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
				// These are on by default in the newest release, whose validation berth has.
				"--feature-gates=ContainerRestartRules=true,EnvFiles=true,ImageVolume=true,MaxUnavailableStatefulSet=true,MutableCSINodeAllocatableCount=true",
			},
			programs.ControllerManager: {"--controllers=resourcequota-controller"},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	config := rest.CopyConfig(plane.Config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	server = kubernetes.NewForConfigOrDie(config).Discovery().RESTClient()
	status := m.Run()
	plane.Close()
	os.Exit(status)
}

func parse(t *testing.T, text string) (docs []document) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var raw runtime.RawExtension
		var doc document
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return docs
		} else if err = errors.Join(err, json.Unmarshal(raw.Raw, &doc)); err != nil {
			t.Fatal(err)
		}
		docs = append(docs, doc)
	}
}

func load(t *testing.T, name string) []document {
	t.Helper()
	text, err := os.ReadFile(path.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, string(text))
}

// typed fails for a document that a reader would refuse before admission saw it.
func typed(doc document, namespace string) (kinds.Object, error) {
	kind := kinds.Named(doc["kind"].(string))
	text, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	obj := kind.New()
	unknown, err := strictjson.UnmarshalStrict(text, obj)
	if kind.Namespaced && obj.GetNamespace() == "" {
		obj.SetNamespace(namespace)
	}
	return obj, errors.Join(append(unknown, err)...)
}

func mustType(t *testing.T, doc document, namespace string) kinds.Object {
	t.Helper()
	obj, err := typed(doc, namespace)
	if err != nil {
		t.Fatal(err)
	}
	return obj
}

// send makes a request about obj, and returns the object in the answer.
func send(t *testing.T, method string, obj kinds.Object, dryRun bool) (kinds.Object, error) {
	t.Helper()
	kind := kinds.Of(obj)
	root := "/apis"
	if kind.APIVersion == "v1" {
		root = "/api"
	}
	request := server.Verb(method).AbsPath(root, kind.APIVersion).NamespaceIfScoped(obj.GetNamespace(), kind.Namespaced).Resource(kind.Resource).
		SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON)
	if method != "POST" {
		request.Name(obj.GetName())
	}
	if method == "POST" || method == "PUT" {
		body, err := json.Marshal(obj)
		if err != nil {
			t.Fatal(err)
		}
		request.Body(body)
	}
	if dryRun {
		request.Param("dryRun", "All")
	}
	result := request.Do(t.Context())
	if err := result.Error(); err != nil || method == "DELETE" {
		return nil, err
	}
	text, _ := result.Raw()
	answer := kind.New()
	if err := json.Unmarshal(text, answer); err != nil {
		t.Fatal(err)
	}
	return answer, nil
}

// A mirroredChain is a Chain that is told of all that a test stores on the server.
type mirroredChain struct {
	*admission.Chain
	stored []runtime.Object
}

// newMirroredChain stores the policies, and waits until the server's plugins have seen them.
func newMirroredChain(t *testing.T) *mirroredChain {
	t.Helper()
	w := &mirroredChain{}
	w.Chain = admission.New(harness.Release(), func(namespace string) iter.Seq[runtime.Object] {
		return slices.Values(slices.DeleteFunc(slices.Clone(w.stored), func(obj runtime.Object) bool { return obj.(kinds.Object).GetNamespace() != namespace }))
	})
	for _, doc := range load(t, "policies.yaml") {
		w.store(t, mustType(t, doc, ""))
	}
	for _, doc := range parse(t, `{apiVersion: v1, kind: Pod, metadata: {name: probe}, spec: {runtimeClassName: kata, containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: probe}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`) {
		harness.Eventually(t, func() error {
			_, err := w.compareCreate(t, mustType(t, doc, "ranged"))
			return err
		})
	}
	return w
}

// store creates obj on the server, unless an earlier test has.
func (w *mirroredChain) store(t *testing.T, obj kinds.Object) kinds.Object {
	t.Helper()
	stored, err := send(t, "GET", obj, false)
	if err != nil {
		stored, err = send(t, "POST", obj, false)
	}
	if err != nil {
		t.Fatal(err)
	}
	w.stored = append(w.stored, stored)
	w.Set(stored)
	return stored
}

func describe(obj kinds.Object) string {
	return fmt.Sprintf("%s %s/%s", kinds.Of(obj), obj.GetNamespace(), obj.GetName())
}
