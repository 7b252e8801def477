package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// Skipped is objects of a kind that berth does not read: one that is not judged, or else all of the kind.
type Skipped struct {
	// Kind has its group appended if a kind that berth reads has the same name.
	Kind string
	// Count is 0 for a custom resource whose pods are placed all the same.
	Count int
	// NotPlayed is true of the built-in kinds that make pods as time goes by.
	NotPlayed bool
	// Unjudged says why an object may bring pods that a plan lacks. If it is empty, so as a rule are the fields below.
	Unjudged string

	GroupKind       schema.GroupKind
	Namespace, Name string
	Fact            bool
	// Labels are its own. They are nil if they are not known, and empty if it has none.
	Labels map[string]string

	// introduced is set for a manifest whose kind and apiVersion some release that berth matches does not serve yet.
	introduced release.Number
	apiVersion string
}

// In returns what it means in one release that the object is not read.
func (s Skipped) In(r release.Release) Skipped {
	if s.introduced.Compare(r.Number()) > 0 {
		s.Unjudged = fmt.Sprintf("Kubernetes %s serves no %s in %s, which came with %s, and so refuses the manifest", r, s.GroupKind.Kind, s.apiVersion, s.introduced)
	}
	return s
}

// IsOfKind reports whether an object that is not judged is of a KIND or KIND.GROUP, in any letter case.
func (s Skipped) IsOfKind(spelling string) bool {
	return strings.EqualFold(spelling, s.GroupKind.Kind) || strings.EqualFold(spelling, s.GroupKind.String())
}

// Unlisted stands for the objects of a kind that a cluster would not list. The reason says what that hides.
func Unlisted(kind *kinds.Kind, reason string) Skipped {
	return Skipped{Kind: kind.Name, Unjudged: reason, GroupKind: kind.GroupVersionKind().GroupKind()}
}

// everyKind stands for all the kinds of a group.
var everyKind []string

// makeNoPods has the common kinds that client-go does not know and that make no pods, by group.
var makeNoPods = map[string][]string{
	"apiextensions.k8s.io":    everyKind,
	"apiregistration.k8s.io":  everyKind,
	"metrics.k8s.io":          everyKind,
	"snapshot.storage.k8s.io": everyKind,
	"kustomize.config.k8s.io": everyKind,

	// Monitors.
	"monitoring.coreos.com":        {"ServiceMonitor", "PodMonitor", "PrometheusRule", "Probe", "ScrapeConfig", "AlertmanagerConfig"},
	"monitoring.googleapis.com":    {"PodMonitoring", "ClusterPodMonitoring", "Rules", "ClusterRules"},
	"operator.victoriametrics.com": {"VMServiceScrape", "VMPodScrape", "VMNodeScrape", "VMRule"},
	"grafana.integreatly.org":      {"GrafanaDashboard", "GrafanaDatasource", "GrafanaFolder"},

	// Certificates and secrets.
	"cert-manager.io":            everyKind,
	"trust.cert-manager.io":      everyKind,
	"external-secrets.io":        everyKind,
	"secrets-store.csi.x-k8s.io": everyKind,
	"bitnami.com":                {"SealedSecret"},

	// Routes. A Gateway of the Gateway API may get pods of its own.
	"gateway.networking.k8s.io": {"HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute", "UDPRoute", "ReferenceGrant", "GatewayClass", "BackendTLSPolicy", "ListenerSet"},
	"networking.istio.io":       everyKind,
	"traefik.io":                everyKind,
	"traefik.containo.us":       everyKind,
	"route.openshift.io":        everyKind,
	"configuration.konghq.com":  everyKind,
	"k8s.nginx.org":             everyKind,
	"elbv2.k8s.aws":             everyKind,
	"networking.gke.io":         everyKind,
	"metallb.io":                {"IPAddressPool", "L2Advertisement", "BGPAdvertisement", "BGPPeer"},
	"projectcontour.io":         {"HTTPProxy", "TLSCertificateDelegation"},
	"cloud.google.com":          {"BackendConfig"},
	"linkerd.io":                {"ServiceProfile"},

	// Policies.
	"security.istio.io":         everyKind,
	"telemetry.istio.io":        everyKind,
	"policy.linkerd.io":         everyKind,
	"security.openshift.io":     everyKind,
	"templates.gatekeeper.sh":   everyKind,
	"constraints.gatekeeper.sh": everyKind,
	"kyverno.io":                {"ClusterPolicy", "Policy", "PolicyException"},
	"cilium.io":                 {"CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"},
	"projectcalico.org":         {"NetworkPolicy", "GlobalNetworkPolicy"},
	"crd.projectcalico.org":     {"NetworkPolicy", "GlobalNetworkPolicy"},

	// The settings of Karpenter's providers, and its record of each node.
	"karpenter.sh":        {"NodeClaim"},
	"karpenter.k8s.aws":   {"EC2NodeClass"},
	"eks.amazonaws.com":   {"NodeClass"},
	"karpenter.azure.com": {"AKSNodeClass"},
	"karpenter.k8s.gcp":   {"GCENodeClass"},
	"karpenter.kwok.sh":   {"KWOKNodeClass"},

	// What other objects refer to.
	"argoproj.io":              {"AppProject", "AnalysisTemplate", "ClusterAnalysisTemplate"},
	"keda.sh":                  {"TriggerAuthentication", "ClusterTriggerAuthentication"},
	"source.toolkit.fluxcd.io": everyKind,
}

// gitOpsPointers name manifests that are kept elsewhere.
var gitOpsPointers = []schema.GroupKind{
	{Group: "argoproj.io", Kind: "Application"}, {Group: "argoproj.io", Kind: "ApplicationSet"},
	{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}, {Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"},
	{Group: "helm.cattle.io", Kind: "HelmChart"}, {Group: "fleet.cattle.io", Kind: "GitRepo"},
}

// builtInGroups has the groups in which Kubernetes has each of its kinds.
var builtInGroups = sync.OnceValue(func() map[string][]string {
	groups := map[string][]string{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		groups[gvk.Kind] = append(groups[gvk.Kind], gvk.Group)
	}
	return groups
})

// isRemoved reports whether a kind is in one of Kubernetes' own groups, and in a version that has gone or never was.
func isRemoved(gvk schema.GroupVersionKind) bool {
	obj, err := scheme.Scheme.New(gvk)
	if err != nil {
		return scheme.Scheme.IsGroupRegistered(gvk.Group)
	}
	prerelease, ok := obj.(interface{ APILifecycleRemoved() (major, minor int) })
	if !ok {
		return false
	}
	major, minor := prerelease.APILifecycleRemoved()
	return release.Newest.Number().Compare(release.Number{Major: uint(major), Minor: uint(minor)}) >= 0
}

// introducedIn returns the first release to serve a kind of Kubernetes' own, or zero if the oldest that berth matches does.
func introducedIn(gvk schema.GroupVersionKind) release.Number {
	obj, _ := scheme.Scheme.New(gvk) // Any other kind gives nil.
	if dated, ok := obj.(interface{ APILifecycleIntroduced() (major, minor int) }); ok {
		major, minor := dated.APILifecycleIntroduced()
		if first := (release.Number{Major: uint(major), Minor: uint(minor)}); first.Compare(release.Oldest.Number()) > 0 {
			return first
		}
	}
	return release.Number{}
}

// skip says what it means that an object is not read.
func skip(head header, namespace string) Skipped {
	s, gk := Skipped{Kind: head.Kind, Count: 1}, schema.GroupKind{Group: head.Group(), Kind: head.Kind}
	if kinds.Named(head.Kind) != nil {
		s.Kind = gk.String()
	}
	listed, known := makeNoPods[gk.Group]
	switch builtIn := builtInGroups()[gk.Kind]; {
	case !head.hasUID && isRemoved(schema.FromAPIVersionAndKind(head.APIVersion, head.Kind)):
		s.Unjudged = fmt.Sprintf("Kubernetes %s serves no %s in %s, and a cluster that does not refuses the manifest", release.Newest, gk.Kind, head.APIVersion)
	case slices.Contains(builtIn, gk.Group):
		s.NotPlayed = gk.Kind == cronJobKind
		if !head.hasUID {
			s.introduced, s.apiVersion = introducedIn(schema.FromAPIVersionAndKind(head.APIVersion, head.Kind)), head.APIVersion
		}
		if s.introduced.IsZero() {
			return s
		}
	case known && (listed == nil || slices.Contains(listed, gk.Kind)):
		return s
	case gk == kinds.NodePool.GroupVersionKind().GroupKind():
		s.Unjudged = fmt.Sprintf("berth reads NodePools in %s and not in %s, so it adds no node from this one", kinds.NodePool.APIVersion, head.APIVersion)
		s.GroupKind, s.Name, s.Fact = gk, head.name, head.hasUID
		return s
	case slices.Contains(gitOpsPointers, gk):
		s.Unjudged = "it points to manifests that berth has not seen; render them, and plan those"
	case len(builtIn) > 0:
		s.Unjudged = fmt.Sprintf("Kubernetes has no %s in %s, so this is a custom resource that may make pods, or a mistake", gk.Kind, head.APIVersion)
	default:
		s.Unjudged = "berth does not know this kind, and its operator may make pods"
	}
	s.GroupKind, s.Namespace, s.Name, s.Fact = gk, head.namespace, head.name, head.hasUID
	if !s.Fact {
		s.Namespace = cmp.Or(s.Namespace, namespace)
	}
	return s
}

// CountByKind adds up the objects of each kind, and leaves out the kinds that have none.
func CountByKind(skipped []Skipped) map[string]int {
	counts := map[string]int{}
	for _, s := range skipped {
		if s.Count > 0 {
			counts[s.Kind] += s.Count
		}
	}
	return counts
}
