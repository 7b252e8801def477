package kubelets

import (
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchinformers "k8s.io/client-go/informers/batch/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sandbox/reconcile"
)

// isHook reports whether a pod is a hook, or belongs to a Job that is one. Helm or Argo CD waits for it to end.
func (s *simulator) isHook(pod *v1.Pod) bool {
	if owner := jobOf(pod); owner != nil {
		job := cached[batchv1.Job](s.jobs, pod.Namespace+"/"+owner.Name)
		return job != nil && job.UID == owner.UID && kube.IsHook(job.Annotations)
	}
	return kube.IsHook(pod.Annotations)
}

func jobOf(pod *v1.Pod) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == kinds.Job.Name {
		return owner
	}
	return nil
}

func jobKeys(obj any) ([]string, error) {
	if owner := jobOf(obj.(*v1.Pod)); owner != nil {
		return []string{string(owner.UID)}, nil
	}
	return nil, nil
}

// watchJobs returns an informer for the caller to run. A hook's pod may reach its kubelet before the Job does.
func (s *simulator) watchJobs() (cache.SharedInformer, error) {
	jobs := batchinformers.NewJobInformer(s.client, metav1.NamespaceAll, 0, nil)
	s.jobs = jobs.GetStore()
	return jobs, reconcile.OnChange(jobs, func(job *batchv1.Job) {
		if !kube.IsHook(job.Annotations) {
			return
		}
		pods, _ := s.pods.ByIndex(byJob, string(job.UID)) // the index exists
		for _, pod := range pods {
			s.work.Add(pod.(*v1.Pod).Spec.NodeName)
		}
	})
}
