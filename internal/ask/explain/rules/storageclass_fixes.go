package rules

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/provision"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// The words by which provisioners of file shares, and of folders on a node, are known.
var (
	fileShareWords = []string{"efs", "fsx", "file", "filestore", "nfs", "cephfs", "smb", "blob", "s3", "gcsfuse"}
	nodeLocalWords = []string{"local", "hostpath"}
)

func provisionerIs(class *storagev1.StorageClass, words []string) bool {
	return slices.ContainsFunc(suggest.Words(class.Provisioner), func(word string) bool { return slices.Contains(words, word) })
}

func isShared(claim *v1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Spec.AccessModes, v1.ReadWriteMany)
}

const isDefault = "storageclass.kubernetes.io/is-default-class"

// likelyClasses returns those that could provision a volume for a claim, the likeliest first.
func likelyClasses(p *problem.Problem, claim *v1.PersistentVolumeClaim) []*storagev1.StorageClass {
	named, classes := claim.Spec.StorageClassName, provisioningClasses(p)
	if isShared(claim) {
		classes = lists.Filter(classes, func(class *storagev1.StorageClass) bool {
			return !provision.CannotShare(class, claim) && !provisionerIs(class, nodeLocalWords)
		})
	}
	likelihood := func(class *storagev1.StorageClass) (points int) {
		for _, holds := range []bool{ // the weightiest first
			named != nil && suggest.IsTypo(*named, class.Name),
			provisionerIs(class, fileShareWords) == isShared(claim),
			class.Annotations[isDefault] == "true",
			!provisionerIs(class, nodeLocalWords),
			provision.Driver(class) == class.Provisioner, // and not an in-tree plugin's old name
			ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer,
		} {
			if points *= 2; holds {
				points++
			}
		}
		return points
	}
	slices.SortStableFunc(classes, func(a, b *storagev1.StorageClass) int { return cmp.Compare(likelihood(b), likelihood(a)) })
	return lists.Filter(classes, func(class *storagev1.StorageClass) bool {
		return provisionerIs(class, fileShareWords) == provisionerIs(classes[0], fileShareWords)
	})
}

// supplyClass gives a claim a class that provisions, if it has none or one that does not exist.
func supplyClass(p *problem.Problem, claim *v1.PersistentVolumeClaim) (candidates []fix.Candidate) {
	const mostClasses = 2
	named := claim.Spec.StorageClassName
	if named != nil && (*named == "" || classOf(p, claim) != nil) {
		return nil
	}
	classes := likelyClasses(p, claim)
	for _, class := range classes[:min(len(classes), mostClasses)] {
		if named != nil {
			copied := kinds.StorageClass.New().(*storagev1.StorageClass)
			typeMeta := copied.TypeMeta
			class.DeepCopyInto(copied)
			copied.TypeMeta, copied.ObjectMeta = typeMeta, metav1.ObjectMeta{Name: *named}
			return []fix.Candidate{fix.Single(CreateClass.On(*named), fix.CostRefine, fix.Change{
				Does: fmt.Sprintf("create the StorageClass %s as a copy of %s, since a claim's class cannot be changed", *named, class.Name), Adds: copied,
				GivesUp: fix.LosesNothing("if " + class.Name + " is the kind of storage that was meant"),
			})}
		}
		candidates = append(candidates, fix.Single(MakeClassDefault.On(class.Name), fix.CostRefine, fix.Change{
			Does: "make " + class.Name + " the default StorageClass", GivesUp: fix.Loses("every claim that names no class gets a volume of %s", class.Name),
			Prepare: []fix.Command{fix.OnObject("annotate", kube.RefOf(class), isDefault+"=true", "--overwrite")}, Touches: []kube.Ref{kube.RefOf(class)},
		}), fix.Single(SetClaimClass.On(claim.Name, class.Name), fix.CostRefine+2, fix.Change{
			Does: fmt.Sprintf("set the storageClassName of claim %s to %s", claim.Name, class.Name), GivesUp: fix.LosesNothing("if that is the kind of storage that it needs"),
			Target: kube.RefOf(claim), Edit: func(obj kinds.Object) { obj.(*v1.PersistentVolumeClaim).Spec.StorageClassName = &class.Name },
		}))
	}
	return candidates
}
