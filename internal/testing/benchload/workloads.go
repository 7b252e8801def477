package benchload

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A Workload is one kind of pods to place.
type Workload struct {
	Name string
	// Target is how many times kube-scheduler's rate berth should reach, or 0.
	Target float64
	// Replicated workloads consist of nothing but ReplicaSets' pods, set after set.
	Replicated bool

	add func(l *Load, pods int)
}

// Make returns the workload at a size. It is the same every time.
func (w Workload) Make(nodes, pods int) *Load {
	l := newLoad(nodes)
	w.add(l, pods)
	l.Pods = l.Pods[:min(pods, len(l.Pods))]
	return l
}

// Workloads lists them all.
var Workloads = []Workload{
	{"replicas", 1000, true, setsOf500(plain)},
	{"zone-spread", 1000, true, setsOf500(spreadOverZones)},
	{"zone-affinity", 1000, true, setsOf500(preferOwnZone)},
	{"host-anti-affinity", 1000, true, setsOf500(onePerHost)},
	{"mix", 300, true, (*Load).mix},
	{"own-namespace", 0, false, (*Load).ownNamespace},
	{"bare-pods", 200, false, (*Load).barePods},
	{"shuffled-mix", 50, false, (*Load).shuffledMix},
	{"statefulsets", 20, false, (*Load).statefulSets},
	{"all-different", 20, false, (*Load).allDifferent},
	{"preemption", 20, false, (*Load).preemptors},
	{"daemonset", 5, false, (*Load).daemonSet},
	{"devices", 100, false, (*Load).claimedGPUs},
	{"device-partitions", 20, false, (*Load).claimedPartitions},
}

func ownApp(pod *corev1.Pod) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
}

func plain(*corev1.Pod) {}

func spreadOverZones(pod *corev1.Pod) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: ownApp(pod)},
	}
}

func preferOwnZone(pod *corev1.Pod) {
	pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 50, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelTopologyZone, LabelSelector: ownApp(pod)}},
		},
	}}
}

func onePerHost(pod *corev1.Pod) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: ownApp(pod)}},
	}}
}

func (l *Load) addReplicas(template *corev1.Pod, count int) {
	for range count {
		l.Pods = append(l.Pods, l.replica(template))
	}
}

func setsOf500(rule func(*corev1.Pod)) func(*Load, int) {
	return func(l *Load, pods int) {
		for len(l.Pods) < pods {
			template := l.replicaSet(l.template(l.someRequests()))
			rule(template)
			l.addReplicas(template, 500)
		}
	}
}

// mix adds sets of 1 to 20, each with its own requests and one of the four rules, a third with a node selector.
func (l *Load) mix(pods int) {
	rules := []func(*corev1.Pod){plain, spreadOverZones, preferOwnZone, onePerHost}
	for set := 0; len(l.Pods) < pods; set++ {
		template := l.replicaSet(l.template(l.someRequests()))
		rules[set%len(rules)](template)
		if set%3 == 0 {
			template.Spec.NodeSelector = map[string]string{"pool": "pool-" + strconv.Itoa(l.random.IntN(4))}
		}
		l.addReplicas(template, 1+l.random.IntN(20))
	}
}

// ownNamespace adds plain sets in a namespace with no other pods, which kube-scheduler's spread passes over quickly.
func (l *Load) ownNamespace(pods int) {
	for _, obj := range l.Cluster {
		if obj.GetNamespace() != "" {
			obj.SetNamespace("others")
		}
	}
	setsOf500(plain)(l, pods)
}

func (l *Load) shuffledMix(pods int) {
	l.mix(pods)
	l.random.Shuffle(len(l.Pods), func(i, j int) { l.Pods[i], l.Pods[j] = l.Pods[j], l.Pods[i] })
}

func (l *Load) barePods(pods int) { l.addReplicas(l.template(resources(250, 512)), pods) }

func (l *Load) allDifferent(pods int) {
	for range pods {
		l.Pods = append(l.Pods, l.template(l.someRequests()))
	}
}

// statefulSets adds sets of 10, whose pods each have a claim to provision, on nodes with attachment limits.
func (l *Load) statefulSets(pods int) {
	const class, driver = "zonal", "disk.example.com"
	l.Cluster = append(l.Cluster, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: driver, VolumeBindingMode: ptr.To(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	for _, node := range l.nodes {
		limited := storagev1.CSINodeDriver{Name: driver, Allocatable: &storagev1.VolumeNodeResources{Count: ptr.To[int32](25)}}
		l.Cluster = append(l.Cluster, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{limited}}})
	}
	for len(l.Pods) < pods {
		template := l.template(l.someRequests())
		l.own(template, &appsv1.StatefulSet{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: appsv1.StatefulSetSpec{Selector: ownApp(template)}}, "StatefulSet")
		for ordinal := range 10 {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: l.meta("data"), Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: ptr.To(class),
				AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}},
			}}
			pod := l.replica(template)
			pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, strconv.Itoa(ordinal)
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}}}
			l.Cluster, l.Pods = append(l.Cluster, claim), append(l.Pods, pod)
		}
	}
}

// preemptors fills every node's cpu with pods of three low priorities, then adds the sets
// that must evict them. Each new pod is the size of one filler or two, so it leaves no room behind.
func (l *Load) preemptors(pods int) {
	const filler = 2000
	free := map[string]int64{}
	for _, obj := range l.Cluster {
		if pod, ok := obj.(*corev1.Pod); ok {
			free[pod.Spec.NodeName] -= pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
	}
	fillers := make([]*corev1.Pod, 3)
	for i := range fillers {
		fillers[i] = l.replicaSet(l.template(resources(filler, 256)))
		fillers[i].Spec.Priority = ptr.To(int32(-1 - i))
	}
	for _, node := range l.nodes {
		for range (free[node.Name] + node.Status.Allocatable.Cpu().MilliValue()) / filler {
			l.run(l.replica(fillers[l.random.IntN(len(fillers))]), node)
		}
	}
	for len(l.Pods) < pods {
		template := l.replicaSet(l.template(resources(filler*(1+l.random.Int64N(2)), 256)))
		template.Spec.Priority = ptr.To[int32](1000)
		l.addReplicas(template, 50)
	}
}

// daemonSet adds one pod for each node, however many pods are asked for.
func (l *Load) daemonSet(int) {
	template := l.template(resources(100, 128))
	template.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(template, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	for _, node := range l.nodes {
		pod := l.replica(template)
		pin := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{pin}}},
		}}}
		l.Pods = append(l.Pods, pod)
	}
}
