package candidates

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/podsecurity"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/admission"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// The actions for pods that admission refuses.
const (
	RaiseQuota    fix.Action = "RaiseQuota"
	StateAmounts  fix.Action = "StateAmounts"
	CorrectClass  fix.Action = "CorrectClass"
	DropClass     fix.Action = "DropClass"
	FitLimitRange fix.Action = "FitLimitRange"

	CorrectServiceAccount fix.Action = "CorrectServiceAccount"
	AddServiceAccount     fix.Action = "AddServiceAccount"
	StateSecurityContext  fix.Action = "StateSecurityContext"
	LowerSecurityLevel    fix.Action = "LowerSecurityLevel"
)

func forAdmission(p *problem.Problem) []fix.Candidate {
	if p.Outcome != problem.NotCreated {
		return nil
	}
	if refusal, ok := errors.AsType[*admission.QuotaError](p.Err); ok {
		return forQuota(p, refusal)
	}
	if refusal, ok := errors.AsType[*admission.ForbiddenError](p.Err); ok && refusal.By.Kind == kinds.ServiceAccount.Name {
		return forMissingAccount(p, refusal.By)
	}
	if !hasTemplate(p) {
		return nil
	}
	if violation, ok := errors.AsType[*podsecurity.Violation](p.Err); ok {
		return forPodSecurity(p, violation.Standard)
	}
	return slices.Concat(forMissingClass(p), fitLimitRanges(p))
}

// forUnmadeClaim never proposes to allow admin access, which would open other pods' devices to the whole namespace.
func forUnmadeClaim(p *problem.Problem) []fix.Candidate {
	if quota, ok := errors.AsType[*admission.QuotaError](p.Err); ok && p.Outcome == problem.Pending {
		return []fix.Candidate{raiseQuota(p, quota)}
	}
	switch refusal, ok := errors.AsType[*sim.ClaimError](p.Err); {
	case ok && refusal.Cause == sim.TemplateMissing:
		return rules.SupplyResourceClaim(p, kinds.ResourceClaimTemplate, refusal.Template)
	case ok && refusal.Cause == sim.ClaimDeleted:
		c := rules.RemakeUnscheduled(p)
		c.Does, c.GivesUp = "delete the waiting pods so that new ones get new claims", fix.LosesNothing("since no running pod is touched")
		return []fix.Candidate{fix.Single(RecreateWaitingPods.On(), fix.CostTypo, c)}
	}
	return nil
}

// hasTemplate is false for an operator's pods, since the cluster does not hold what makes them.
func hasTemplate(p *problem.Problem) bool { return podspec.Of(p.Workload.Object) != nil }

func forQuota(p *problem.Problem, refusal *admission.QuotaError) []fix.Candidate {
	switch unstated := len(refusal.Unstated) > 0; {
	case unstated && hasTemplate(p):
		return []fix.Candidate{stateAmounts(p, refusal)}
	case unstated:
		return nil
	case !hasTemplate(p):
		return []fix.Candidate{raiseQuota(p, refusal)}
	}
	candidates := []fix.Candidate{raiseQuota(p, refusal)}
	for _, name := range slices.Sorted(maps.Keys(refusal.Requested)) {
		requested := v1.ResourceName(strings.TrimPrefix(string(name), v1.DefaultResourceRequestsPrefix))
		room := podspec.Amount(requested, refusal.Hard[name])
		if p.Workload.Kind == kinds.Pod.Name { // None of what is used is its own.
			room = max(room-podspec.Amount(requested, refusal.Used[name]), 0)
		}
		candidates = append(candidates, fix.LowerRequests(p, podspec.Of(p.Workload.Object), requested, room, room/int64(max(p.Workload.Wanted, 1)))...)
	}
	return candidates
}

// forMissingAccount never proposes the default account, with which the pods would start and then lack their rights.
func forMissingAccount(p *problem.Problem, missing kube.Ref) (candidates []fix.Candidate) {
	if meant, ok := lookup.NearestServiceAccount(p.Cluster, missing.Namespace, missing.Name); ok && hasTemplate(p) {
		candidates = append(candidates, fix.EditPod(p, CorrectServiceAccount.On(meant), fix.CostTypo,
			"change the service account to "+meant, fix.IfMeant("account"), func(spec *v1.PodSpec) {
				spec.ServiceAccountName = meant
				if spec.DeprecatedServiceAccount != "" {
					spec.DeprecatedServiceAccount = meant
				}
			}))
	}
	// A hook's account is usually one of its release's own. Helm refuses to take over one that was made by hand.
	if p.IsHook() {
		return candidates
	}
	account := kinds.ServiceAccount.New()
	account.SetNamespace(missing.Namespace)
	account.SetName(missing.Name)
	return append(candidates, fix.Single(AddServiceAccount.On(missing.Name), fix.CostRefine, fix.Change{
		Does: "create the service account " + missing.Name, Adds: account,
		GivesUp: fix.LosesNothing("but the account has only the rights that are bound to its name"),
	}))
}

// forPodSecurity takes nothing from the pods that they ask for, such as a host path: they would start, and not work.
// It lowers the level only of a namespace that holds nothing else.
func forPodSecurity(p *problem.Problem, enforced podsecurity.Standard) []fix.Candidate {
	spec, namespace := podspec.Of(p.Workload.Object), p.Workload.Namespace
	if podsecurity.MeetsOnceFilled(enforced, spec) {
		unstated := podsecurity.Unstated(spec)
		givesUp := fix.Loses("a program that needs a capability, a setuid file or a rare system call fails")
		if unstated&podsecurity.RunAsNonRoot != 0 {
			givesUp = fix.Loses("an image whose user is root or has no number does not start, and a program that needs a capability fails")
		}
		return []fix.Candidate{fix.EditPod(p, StateSecurityContext.On(), fix.CostTune,
			"give the pods the security context that the restricted level asks for", givesUp, func(spec *v1.PodSpec) { podsecurity.Fill(spec, unstated) })}
	}
	shared := slices.ContainsFunc(p.Cluster.Workloads(), func(w sim.Workload) bool { return w.Namespace == namespace && w.Ref != p.Workload.Ref })
	if shared || namespace == metav1.NamespaceDefault {
		return nil
	}
	level := podsecurity.StrictestMet(enforced, spec)
	return []fix.Candidate{fix.Single(LowerSecurityLevel.On(namespace), fix.CostDisrupt, fix.Change{
		Does:    fmt.Sprintf("lower the PodSecurity level of namespace %s, which holds no other workload, to %s", namespace, level),
		GivesUp: fix.Loses("whoever may create pods in namespace %s gets all that the %s level allows", namespace, level),
		Target:  kube.Ref{Kind: kinds.Namespace.Name, Name: namespace},
		Edit:    func(obj kinds.Object) { obj.GetLabels()[podsecurity.EnforceLabel] = string(level) },
	})}
}

// raiseQuota makes room for one more pod at each strength.
func raiseQuota(p *problem.Problem, refusal *admission.QuotaError) fix.Candidate {
	names := slices.Sorted(maps.Keys(refusal.Requested))
	target := kube.Ref{Kind: kinds.ResourceQuota.Name, Namespace: p.Workload.Namespace, Name: refusal.Quota}
	id := RaiseQuota.On(refusal.Quota, fmt.Sprint(names))
	return fix.Candidate{ID: id, Cost: fix.CostTune - 5, Strongest: trial.Shortfall(p.Workload) + p.Peers, At: func(strength int) fix.Change {
		raised := v1.ResourceList{}
		var parts []string
		for _, name := range names {
			hard, more := refusal.Used[name].DeepCopy(), refusal.Requested[name].DeepCopy()
			more.Mul(int64(strength + 1))
			hard.Add(more)
			raised[name] = hard
			parts = append(parts, fmt.Sprintf("%s from %s to %s", name, new(refusal.Hard[name]), &hard))
		}
		return fix.Change{
			Does:    fmt.Sprintf("raise the quota's %s", phrase.Series(parts, "and")),
			GivesUp: fix.Loses("namespace %s may take more of the cluster", target.Namespace),
			Extra:   min(fix.CostTypo.ByDoubling(new(raised[names[0]]).MilliValue(), new(refusal.Hard[names[0]]).MilliValue()), fix.CostRefine),
			Target:  target, Edit: func(obj kinds.Object) { maps.Copy(obj.(*v1.ResourceQuota).Spec.Hard, raised) },
		}
	}}
}

// modestAmounts are a start for containers that have never stated any.
var modestAmounts = v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m"), v1.ResourceMemory: resource.MustParse("128Mi")}

// stateAmounts gives containers the requests and limits that a quota insists on.
func stateAmounts(p *problem.Problem, refusal *admission.QuotaError) fix.Candidate {
	id, does := StateAmounts.On(fmt.Sprint(refusal.Unstated)), "state "+phrase.Unstated(refusal.Unstated)
	// What a manifest states for the whole pod is a better guide than a modest amount, although the release drops it.
	ofPod := ptr.Deref(p.Cluster.DroppedResources(p.Workload.Ref), v1.ResourceRequirements{})
	return fix.EditPod(p, id, fix.CostRefine, does, fix.Loses("the amounts are a guess, so measure what the containers use"), func(spec *v1.PodSpec) {
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(refusal.Unstated))) {
			text, isLimit := strings.CutPrefix(string(key), "limits.")
			name := v1.ResourceName(strings.TrimPrefix(text, v1.DefaultResourceRequestsPrefix))
			for c := range kube.Containers(spec) {
				if !slices.Contains(refusal.Unstated[key], c.Name) {
					continue
				}
				list, amount := &c.Resources.Requests, modestAmounts[name]
				stated := []v1.ResourceList{c.Resources.Requests}
				if isLimit {
					list, stated = &c.Resources.Limits, append(stated, ofPod.Requests, ofPod.Limits)
				} else if c == &spec.Containers[0] {
					stated = append(stated, ofPod.Requests)
				}
				for _, amounts := range stated {
					if other := amounts[name]; other.Cmp(amount) > 0 {
						amount = other
					}
				}
				setAmount(list, name, amount)
			}
		}
	})
}

func setAmount(list *v1.ResourceList, name v1.ResourceName, amount resource.Quantity) {
	if *list == nil {
		*list = v1.ResourceList{}
	}
	(*list)[name] = amount
}

// forMissingClass is for a pod that names a PriorityClass or a RuntimeClass that does not exist.
func forMissingClass(p *problem.Problem) (candidates []fix.Candidate) {
	refusal, ok := errors.AsType[*admission.ForbiddenError](p.Err)
	if !ok {
		return nil
	}
	kind, name := kinds.Named(refusal.By.Kind), refusal.By.Name
	if kind != kinds.PriorityClass && kind != kinds.RuntimeClass || name == "" || p.Cluster.Get(kind, "", name) != nil {
		return nil
	}
	var known []string
	for _, class := range p.Cluster.List(kind, "") {
		known = append(known, class.GetName())
	}
	if meant, ok := suggest.Nearest(name, known); ok {
		candidates = append(candidates, fix.EditPod(p, CorrectClass.On(kind.Name, meant), fix.CostTypo,
			fmt.Sprintf("change the %s to %s", kind, meant), fix.IfMeant("class"), setClass(kind, meant)))
	}
	return append(candidates, fix.EditPod(p, DropClass.On(kind.Name, name), fix.CostRelax,
		fmt.Sprintf("do without the %s %s", kind, name), fix.Loses("whatever that class would give the pods"), setClass(kind, "")))
}

func setClass(kind *kinds.Kind, name string) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		switch {
		case kind == kinds.PriorityClass:
			spec.PriorityClassName = name
		case name == "":
			spec.RuntimeClassName = nil
		default:
			spec.RuntimeClassName = &name
		}
	}
}

// fitLimitRanges proposes to bring the containers within the bounds of each LimitRange.
func fitLimitRanges(p *problem.Problem) (candidates []fix.Candidate) {
	for _, bounds := range lookup.List[*v1.LimitRange](p.Cluster, p.Workload.Namespace) {
		does := "bring the containers' requests and limits within LimitRange " + bounds.Name
		givesUp := fix.Loses("the containers get other amounts than they asked for")
		candidates = append(candidates, fix.EditPod(p, FitLimitRange.On(bounds.Name), fix.CostTune, does, givesUp, func(spec *v1.PodSpec) {
			for _, item := range bounds.Spec.Limits {
				for c := range kube.Containers(spec) {
					if item.Type == v1.LimitTypeContainer {
						clamp(&c.Resources, item)
					}
				}
			}
		}))
	}
	return candidates
}

func clamp(r *v1.ResourceRequirements, item v1.LimitRangeItem) {
	for _, list := range []v1.ResourceList{r.Requests, r.Limits} {
		for name, amount := range list {
			if most, bounded := item.Max[name]; bounded && amount.Cmp(most) > 0 {
				list[name] = most
			} else if least, bounded := item.Min[name]; bounded && amount.Cmp(least) < 0 {
				list[name] = least
			}
		}
	}
	// The default limit is given even to a container that requests more, which the server then refuses.
	for name, request := range r.Requests {
		if _, limited := r.Limits[name]; !limited && !item.Default.Name(name, "").IsZero() && request.Cmp(item.Default[name]) > 0 {
			setAmount(&r.Limits, name, request)
		}
	}
}
