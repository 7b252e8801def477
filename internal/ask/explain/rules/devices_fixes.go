package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// The actions for devices and their claims.
const (
	CorrectDeviceClass    fix.Action = "CorrectDeviceClass"
	CorrectDeviceValue    fix.Action = "CorrectDeviceValue"
	CorrectDeviceProperty fix.Action = "CorrectDeviceProperty"
	GuardSelector         fix.Action = "GuardSelector"
	DropSelector          fix.Action = "DropSelector"
	DropConstraint        fix.Action = "DropConstraint"
	LowerDeviceCount      fix.Action = "LowerDeviceCount"
	TolerateDeviceTaint   fix.Action = "TolerateDeviceTaint"
	DeleteTaintRule       fix.Action = "DeleteTaintRule"
	DeleteIdleClaim       fix.Action = "DeleteIdleClaim"
	CorrectResourceClaim  fix.Action = "CorrectResourceClaim"
	CreateResourceClaim   fix.Action = "CreateResourceClaim"
)

func deviceCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) (candidates []fix.Candidate) {
	facts := b.Devices
	switch {
	case facts.Unusable == engine.ClaimMissing && p.Pod.Spec.ResourceClaims[b.Index].ResourceClaimName != nil:
		return SupplyResourceClaim(p, kinds.ResourceClaim, b.Claim)
	case b.Kind == engine.DeviceClassMissing:
		return otherDeviceClass(p, b)
	case b.Kind == engine.DevicesElsewhere:
		return freeStrandedClaim(p, facts.Claim)
	case facts.Unusable != 0:
		return nil
	}
	switch facts.Cause {
	case devices.SelectorFails:
		return mendSelector(p, b)
	case devices.NoMatch:
		return relaxSelector(p, b, group)
	case devices.Tainted:
		return forDeviceTaint(p, b)
	case devices.ConstraintUnmet:
		candidates = dropConstraint(p, b)
	case devices.TooFew, devices.Held:
		candidates = lowerCount(p, b)
	}
	if len(facts.HeldBy) == 0 || group == nil {
		return candidates
	}
	// To move more holders than there are devices missing would only restart more pods.
	fewest := *b
	fewest.Pods = lists.Filter(b.Pods, func(holder *engine.Pod) bool { return canMove(p, holder.Object()) })
	if facts.Cause == devices.Held {
		fewest.Pods = fewest.Pods[:min(len(fewest.Pods), facts.Wanted-facts.Free)]
	}
	return slices.Concat(candidates, deleteIdleClaims(facts.HeldBy), makeRoom(p, &fewest, group[0]))
}

// editClaim proposes a change to the claim behind a blocker, or to its template. It is none for a claim that the scheduler makes.
// Neither can be patched, and a waiting pod keeps the claim that it has from a template.
func editClaim(p *problem.Problem, b *engine.Blocker, id fix.ID, cost fix.Cost, does string, givesUp fix.Loss, edit func(*resourcev1.DeviceClaim)) []fix.Candidate {
	if b.Index < 0 {
		return nil
	}
	c := fix.Change{GivesUp: givesUp, Edit: func(obj kinds.Object) { edit(&kube.ResourceClaimSpec(obj).Devices) }}
	c.Target = kube.Ref{Kind: kinds.ResourceClaim.Name, Namespace: p.Pod.Namespace, Name: b.Claim}
	if template := p.Pod.Spec.ResourceClaims[b.Index].ResourceClaimTemplateName; template != nil {
		c.Target.Kind, c.Target.Name = kinds.ResourceClaimTemplate.Name, *template
		remake := RemakeUnscheduled(p)
		c.Then, c.Warning, c.DeletesBarePod = remake.Finish, remake.Warning, remake.DeletesBarePod
	}
	c.Does = does + " in " + phrase.Object(c.Target)
	return []fix.Candidate{fix.Single(id.Action.On(c.Target.Name, id.Subject), cost, c)}
}

// RemakeUnscheduled deletes the workload's pods that have no node, so that new ones get new claims. To delete only their claims would
// not do, since the controller may make no second claim for a pod within an hour.
func RemakeUnscheduled(p *problem.Problem) fix.Change {
	c := fix.Change{DeletesBarePod: p.Workload.Kind == kinds.Pod.Name}
	pods := lists.Filter(p.Workload.Pods(), func(pod *v1.Pod) bool { return pod.Spec.NodeName == "" && kube.IsWaiting(pod) })
	if len(pods) > 0 && len(pods) <= fix.MostNames {
		c.Finish = []fix.Command{fix.OnPods("delete", pods)}
	} else if len(pods) > 0 && kinds.Named(p.Workload.Kind).IsWorkload() {
		if selector := kinds.SpecOf(p.Workload.Object).Selector; selector != nil && len(selector.MatchExpressions) == 0 && len(selector.MatchLabels) > 0 {
			c.Finish = []fix.Command{fix.DeleteUnscheduled(p.Pod.Namespace, selector.MatchLabels)}
		}
	}
	if p.Workload.Kind == kinds.Job.Name {
		c.Warning = "each pod that is deleted counts against the Job's backoffLimit"
	}
	return c
}

// freeStrandedClaim has a claim's devices given up by the pods that hold them on nodes that are down.
func freeStrandedClaim(p *problem.Problem, claim *resourcev1.ResourceClaim) []fix.Candidate {
	users := usersOf(p, claim)
	if len(users) == 0 || len(stranded(p, users)) < len(users) {
		return nil
	}
	return ForceDelete(users)
}

// requestFields are those that a request and an alternative both have.
type requestFields struct {
	class       *string
	selectors   *[]resourcev1.DeviceSelector
	count       *int64
	tolerations *[]resourcev1.DeviceToleration
}

// editRequest does nothing if the template has come to differ from the claim, and lacks the request.
func editRequest(name string, edit func(requestFields)) func(*resourcev1.DeviceClaim) {
	return func(claim *resourcev1.DeviceClaim) {
		for _, r := range claim.Requests {
			if x := r.Exactly; x != nil && r.Name == name {
				edit(requestFields{&x.DeviceClassName, &x.Selectors, &x.Count, &x.Tolerations})
			}
			for i := range r.FirstAvailable {
				if x := &r.FirstAvailable[i]; resourceclaim.CreateSubRequestRef(r.Name, x.Name) == name {
					edit(requestFields{&x.DeviceClassName, &x.Selectors, &x.Count, &x.Tolerations})
				}
			}
		}
	}
}

// rewrite replaces an expression among selectors, or with "" drops it.
func rewrite(selectors *[]resourcev1.DeviceSelector, from, to string) {
	at := slices.IndexFunc(*selectors, func(s resourcev1.DeviceSelector) bool { return s.CEL != nil && s.CEL.Expression == from })
	switch {
	case at < 0:
	case to == "":
		*selectors = slices.Delete(*selectors, at, at+1)
	default:
		(*selectors)[at].CEL.Expression = to
	}
}

func editSelector(facts *engine.DeviceFacts, to string) func(*resourcev1.DeviceClaim) {
	return editRequest(facts.Request, func(r requestFields) { rewrite(r.selectors, facts.Selector.Expression, to) })
}

func otherDeviceClass(p *problem.Problem, b *engine.Blocker) []fix.Candidate {
	written, known := b.Devices.Class, namesOf(p, kinds.DeviceClass, "")
	meant, isNear := suggest.Nearest(written, known)
	cost, givesUp := fix.CostTypo, fix.IfMeant("class")
	if !isNear || !suggest.IsTypo(written, meant) {
		if len(known) != 1 {
			return nil
		}
		meant, cost, givesUp = known[0], fix.CostRelax, fix.Loses("the pod gets devices of class %s, which may be of another sort than it needs", known[0])
	}
	return editClaim(p, b, CorrectDeviceClass.On(b.Devices.Request), cost, fmt.Sprintf("change the deviceClassName %s to %s", written, meant), givesUp,
		editRequest(b.Devices.Request, func(r requestFields) { *r.class = meant }))
}

func mendSelector(p *problem.Problem, b *engine.Blocker) []fix.Candidate {
	facts := b.Devices
	if facts.Lacks == nil {
		return nil
	}
	if meant := meantProperty(facts); meant != "" && !facts.Selector.InClass {
		corrected := regexp.MustCompile(`\b`+regexp.QuoteMeta(facts.Lacks.Name)+`\b`).ReplaceAllLiteralString(facts.Selector.Expression, meant)
		return editClaim(p, b, CorrectDeviceProperty.On(facts.Request, facts.Lacks.Name), fix.CostTypo, fmt.Sprintf("change %s to %s", facts.Lacks.Name, meant),
			fix.IfMeant("name"), editSelector(facts, corrected))
	}
	among := "attributes"
	if facts.Lacks.IsCapacity {
		among = "capacity"
	}
	old := facts.Selector.Expression
	guarded := fmt.Sprintf("has(device.%s[%q].%s) && ", among, facts.Lacks.Domain, facts.Lacks.Name)
	// && binds more tightly than these.
	if body := strings.TrimSpace(old); strings.ContainsAny(body, "|?") || strings.Contains(body, "//") {
		guarded += "(" + body + strings.Repeat("\n", min(strings.Count(body, "//"), 1)) + ")"
	} else {
		guarded += body
	}
	id, does := GuardSelector.On(facts.Request, facts.Lacks.Name), "guard the selector with has()"
	givesUp := fix.LosesNothing("if a device without " + facts.Lacks.Name + " is not to match")
	if !facts.Selector.InClass {
		return editClaim(p, b, id, fix.CostTypo, does, givesUp, editSelector(facts, guarded))
	}
	class := kube.Ref{Kind: kinds.DeviceClass.Name, Name: facts.Class}
	return []fix.Candidate{fix.Single(id, fix.CostRefine, fix.Change{
		Does: does + " in " + phrase.Object(class), GivesUp: givesUp,
		Target: class, Edit: func(obj kinds.Object) { rewrite(&obj.(*resourcev1.DeviceClass).Spec.Selectors, old, guarded) },
	})}
}

var stringLiteral = regexp.MustCompile(`"[^"\\]*"|'[^'\\]*'`)

func relaxSelector(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) (candidates []fix.Candidate) {
	facts := b.Devices
	var had []string
	for _, m := range problem.OnePerClass(group) {
		for _, v := range m.Like(b).Devices.Values {
			for _, value := range v.Values {
				had = append(had, value.Value)
			}
		}
	}
	had = lists.Distinct(had)
	for _, literal := range stringLiteral.FindAllString(facts.Selector.Expression, -1) {
		written := literal[1 : len(literal)-1]
		if at := slices.IndexFunc(had, func(value string) bool { return suggest.IsTypo(written, value) }); at >= 0 && !slices.Contains(had, written) {
			meant := strconv.Quote(had[at])
			candidates = append(candidates, editClaim(p, b, CorrectDeviceValue.On(facts.Request, written), fix.CostTypo, fmt.Sprintf("change %s to %s", literal, meant),
				fix.IfMeant("value"), editSelector(facts, strings.ReplaceAll(facts.Selector.Expression, literal, meant)))...)
		}
	}
	return append(candidates, editClaim(p, b, DropSelector.On(facts.Request, facts.Selector.Expression), fix.CostRelax, "drop that selector from request "+facts.Request,
		fix.Loses("the pod may get a device that the selector rules out, and may not work with it"), editSelector(facts, ""))...)
}

func dropConstraint(p *problem.Problem, b *engine.Blocker) []fix.Candidate {
	facts := b.Devices
	dropped, name := facts.Claim.Spec.Devices.Constraints[facts.Constraint], facts.Values[0].Name
	does, givesUp := "drop the matchAttribute on "+name, fix.Loses("the pod's devices may differ in %s, which can slow it down or break it", name)
	if facts.Distinct {
		does, givesUp = "drop the distinctAttribute on "+name, fix.Loses("the pod's devices may have the same %s", name)
	}
	return editClaim(p, b, DropConstraint.On(name), fix.CostRelax, does, givesUp, func(claim *resourcev1.DeviceClaim) {
		claim.Constraints = slices.DeleteFunc(claim.Constraints, func(c resourcev1.DeviceConstraint) bool { return c.String() == dropped.String() })
	})
}

func lowerCount(p *problem.Problem, b *engine.Blocker) []fix.Candidate {
	facts := b.Devices
	if facts.All || facts.Free == 0 {
		return nil
	}
	return editClaim(p, b, LowerDeviceCount.On(facts.Request, strconv.Itoa(facts.Free)), fix.CostRelax+2,
		fmt.Sprintf("lower the count of request %s from %d to %d", facts.Request, facts.Wanted, facts.Free),
		fix.Loses("each new pod has %s, and a program that expects %d may fail", phrase.Count(facts.Free, "device"), facts.Wanted),
		editRequest(facts.Request, func(r requestFields) { *r.count = int64(facts.Free) }))
}

// forDeviceTaint never tolerates a driver's own taint, which tells of a device's health, nor one that evicts.
func forDeviceTaint(p *problem.Problem, b *engine.Blocker) []fix.Candidate {
	facts := b.Devices
	if facts.TaintRule == "" {
		return nil
	}
	rule, taint := kube.Ref{Kind: kinds.DeviceTaintRule.Name, Name: facts.TaintRule}, facts.Taint
	candidates := []fix.Candidate{fix.Single(DeleteTaintRule.On(rule.Name), fix.CostDisrupt, fix.Change{
		Does: "delete " + phrase.Object(rule), GivesUp: fix.Loses("every pod may then get the devices that it taints"),
		Prepare: []fix.Command{fix.OnObject("delete", rule)}, Touches: []kube.Ref{rule},
	})}
	if taint.Effect == resourcev1.DeviceTaintEffectNoSchedule {
		toleration := resourcev1.DeviceToleration{Key: taint.Key, Operator: resourcev1.DeviceTolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
		candidates = append(candidates, editClaim(p, b, TolerateDeviceTaint.On(facts.Request, taint.Key), fix.CostRelax, "tolerate the device taint "+taint.String(),
			fix.Loses("the pod may get devices that the taint keeps for others, or marks as faulty"),
			editRequest(facts.Request, func(r requestFields) { *r.tolerations = append(*r.tolerations, toleration) }))...)
	}
	for i := range candidates {
		candidates[i].Late = true
		candidates[i].Warn("somebody has taken those devices out of service, so find out why first")
	}
	return candidates
}

func deleteIdleClaims(holders []*resourcev1.ResourceClaim) (candidates []fix.Candidate) {
	for _, claim := range holders {
		if ref := kube.RefOf(claim); len(claim.Status.ReservedFor) == 0 && claim.DeletionTimestamp == nil {
			candidates = append(candidates, fix.Single(DeleteIdleClaim.On(ref.Namespace, ref.Name), fix.CostDisrupt-5, fix.Change{
				Does:    fmt.Sprintf("delete %s, which no pod uses", phrase.Object(ref)),
				GivesUp: fix.Loses("whoever keeps that claim for later loses it, and its devices"),
				Prepare: []fix.Command{fix.OnObject("delete", ref)}, Touches: []kube.Ref{ref},
			}))
		}
	}
	return candidates
}

// SupplyResourceClaim proposes fixes for a ResourceClaim or a ResourceClaimTemplate that the pod names, and that does not exist.
func SupplyResourceClaim(p *problem.Problem, kind *kinds.Kind, name string) (candidates []fix.Candidate) {
	if meant, ok := suggest.Nearest(name, namesOf(p, kind, p.Pod.Namespace)); ok && suggest.IsTypo(name, meant) {
		candidates = append(candidates, fix.EditPod(p, CorrectResourceClaim.On(name), fix.CostTypo, fmt.Sprintf("change the %s %s to %s", kind.Name, name, meant),
			fix.IfMeant(kind.Name), func(spec *v1.PodSpec) {
				for _, c := range spec.ResourceClaims {
					if named := c.ResourceClaimName; kind == kinds.ResourceClaim && named != nil && *named == name {
						*named = meant
					} else if named := c.ResourceClaimTemplateName; kind != kinds.ResourceClaim && named != nil && *named == name {
						*named = meant
					}
				}
			}))
	}
	spec, givesUp := likelySpec(p, kind, name)
	if spec == nil {
		return candidates
	}
	obj := kind.New()
	obj.SetNamespace(p.Pod.Namespace)
	obj.SetName(name)
	*kube.ResourceClaimSpec(obj) = *spec.DeepCopy()
	return append(candidates, fix.Single(CreateResourceClaim.On(name), fix.CostRefine, fix.Change{Does: "create " + phrase.Object(kube.RefOf(obj)), GivesUp: givesUp, Adds: obj}))
}

// likelySpec takes it from a claim that a deleted template once made, or from a namesake in another namespace.
// Failing those it asks for one device, if there is no doubt about the sort.
func likelySpec(p *problem.Problem, kind *kinds.Kind, name string) (*resourcev1.ResourceClaimSpec, fix.Loss) {
	for _, pod := range p.Workload.Pods() {
		for i, c := range pod.Spec.ResourceClaims {
			made, _, _ := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
			if claim := lookup.Get[*resourcev1.ResourceClaim](p.Cluster, pod.Namespace, ptr.Deref(made, "")); claim != nil && kind != kinds.ResourceClaim && ptr.Deref(c.ResourceClaimTemplateName, "") == name {
				return &claim.Spec, fix.LosesNothing("since it asks for what pod " + pod.Name + " has")
			}
		}
	}
	for _, obj := range p.Cluster.List(kind, "") {
		if spec := kube.ResourceClaimSpec(obj); obj.GetName() == name && kube.AdminRequest(spec) < 0 {
			return spec, fix.LosesNothing("if it is to be like the one in namespace " + obj.GetNamespace())
		}
	}
	classes := lookup.List[*resourcev1.DeviceClass](p.Cluster, "")
	if len(classes) == 0 || slices.ContainsFunc(classes, func(c *resourcev1.DeviceClass) bool { return c.Spec.String() != classes[0].Spec.String() }) {
		return nil, fix.Loss{}
	}
	request := resourcev1.DeviceRequest{Name: "device", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: classes[0].Name}}
	for c := range kube.Containers(&p.Pod.Spec) {
		for _, used := range c.Resources.Claims {
			if used.Request != "" { // The kubelet would not find it under any other name.
				request.Name = used.Request
			}
		}
	}
	return &resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}}},
		fix.Loses("its request, for one device of class %s, is a guess", classes[0].Name)
}
