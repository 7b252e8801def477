//go:build linux

package live

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	storagevolume "k8s.io/component-helpers/storage/volume"
)

// provisioner is played by the tests, through provision.
const provisioner = "disks.example.com"

var (
	oneGigabyte   = v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}
	readWriteOnce = []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
)

func (c *cluster) addClass(name, provisioner string) {
	c.Helper()
	c.check(plane.Client.StorageV1().StorageClasses().Create(c.ctx, &storagev1.StorageClass{
		ObjectMeta: named(name), Provisioner: provisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, create))
}

func newVolume(name, class, node string) *v1.PersistentVolume {
	onNode := v1.NodeSelectorRequirement{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: []string{node}}
	return &v1.PersistentVolume{ObjectMeta: named(name), Spec: v1.PersistentVolumeSpec{
		StorageClassName: class, Capacity: oneGigabyte, AccessModes: readWriteOnce,
		PersistentVolumeSource: v1.PersistentVolumeSource{Local: &v1.LocalVolumeSource{Path: "/mnt/" + name}},
		NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{onNode}}},
		}},
	}}
}

func (c *cluster) addLocalVolume(name, node string) {
	c.Helper()
	c.check(c.PersistentVolumes().Create(c.ctx, newVolume(name, "local", node), create))
}

func (c *cluster) addClaim(name, class string) {
	c.Helper()
	c.check(c.PersistentVolumeClaims(c.namespace).Create(c.ctx, &v1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: v1.PersistentVolumeClaimSpec{
		StorageClassName: &class, AccessModes: readWriteOnce, Resources: v1.VolumeResourceRequirements{Requests: oneGigabyte},
	}}, create))
}

func (c *cluster) claim(name string) *v1.PersistentVolumeClaim {
	c.Helper()
	claim, err := c.PersistentVolumeClaims(c.namespace).Get(c.ctx, name, get)
	c.must(err)
	return claim
}

func mounting(claim string) podChange {
	return func(p *v1.Pod) {
		source := v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
		p.Spec.Volumes = append(p.Spec.Volumes, v1.Volume{Name: claim, VolumeSource: source})
	}
}

func (c *cluster) awaitSelectedNode(claim, node string) {
	c.Helper()
	c.eventually(func() error {
		if got := c.claim(claim).Annotations[storagevolume.AnnSelectedNode]; got != node {
			return fmt.Errorf("claim %s selects node %q, want %q", claim, got, node)
		}
		return nil
	})
}

// provisionData makes a volume for the claim data, as a provisioner does. The real volume controller then binds the two.
func (c *cluster) provisionData(node string) {
	c.Helper()
	claim := c.claim("data")
	volume := newVolume("for-data", *claim.Spec.StorageClassName, node)
	volume.Spec.ClaimRef = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	c.check(c.PersistentVolumes().Create(c.ctx, volume, create))
}

// awaitingVolume starts berth, and returns once the pod db waits on node a for its claim data to be provisioned.
func (c *cluster) awaitingVolume(flags ...string) *berth {
	c.addNode("a", "1")
	c.addClass("dynamic", provisioner)
	c.addClaim("data", "dynamic")
	c.addPod("db", "1", mounting("data"))
	b := c.startBerth(flags...)
	c.awaitSelectedNode("data", "a")
	return b
}

func TestBindsStaticVolumes(t *testing.T) {
	c := newCluster(t)
	c.addClass("local", "kubernetes.io/no-provisioner")
	for i := range 3 {
		c.addNode(fmt.Sprint("node-", i), "4")
		c.addClaim(fmt.Sprint("data-", i), "local")
		c.addPod(fmt.Sprint("db-", i), "1", mounting(fmt.Sprint("data-", i)), c.priority(int32(3-i)))
	}
	c.addLocalVolume("node-1", "node-1")
	c.addLocalVolume("node-2", "node-2")
	c.eventually(func() error {
		volumes, err := c.PersistentVolumes().List(c.ctx, everything)
		if err == nil && (volumes.Items[0].Status.Phase != v1.VolumeAvailable || volumes.Items[1].Status.Phase != v1.VolumeAvailable) {
			return fmt.Errorf("the volumes are not available: %v", volumes.Items)
		}
		return err
	})
	b := c.startBerth()
	for i := range 2 {
		pod := c.await(fmt.Sprint("db-", i), "bound", func(p *v1.Pod) bool { return p.Spec.NodeName != "" })
		if volume := c.claim(fmt.Sprint("data-", i)).Spec.VolumeName; volume != pod.Spec.NodeName {
			t.Errorf("pod %s is on %s, and its volume on %q", pod.Name, pod.Spec.NodeName, volume)
		}
	}
	c.awaitUnschedulable("db-2", "didn't find available persistent volumes to bind")
	c.addLocalVolume("node-0", "node-0")
	c.awaitBound("db-2", "node-0")
	b.awaitMetric(`scheduler_schedule_attempts_total{profile="default-scheduler",result="error"}`, 0)
}

func TestWaitsForProvisioningAndHoldsUpNoOtherPod(t *testing.T) {
	c := newCluster(t)
	b := c.awaitingVolume()
	// More pods wait than the window of bindings has places.
	for i := range 70 {
		c.addClaim(fmt.Sprint("never-", i), "dynamic")
		c.addPod(fmt.Sprint("waits-", i), "0", mounting(fmt.Sprint("never-", i)))
	}
	b.awaitMetric(reservations, 71)
	c.addPod("small", "0")
	c.addPod("rival", "1")
	c.awaitBound("small", "a")
	c.awaitUnschedulable("rival", "Insufficient cpu")
	c.wantUntouched("db")
	c.provisionData("a")
	c.awaitBound("db", "a")
}

func TestVolumeTimeOutFreesTheNode(t *testing.T) {
	c := newCluster(t)
	c.awaitingVolume(c.configFile(`profiles:
- pluginConfig:
  - {name: VolumeBinding, args: {bindTimeoutSeconds: 1}}`))
	c.addPod("rival", "1")
	c.awaitEvent("db", "FailedScheduling", `running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded`)
	c.awaitBound("rival", "a")
	c.provisionData("a")
	c.removePod("rival")
	c.awaitBound("db", "a")
}

func TestProvisionerGivesTheNodeBack(t *testing.T) {
	c := newCluster(t)
	c.awaitingVolume()
	patch := fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, storagevolume.AnnSelectedNode)
	c.check(c.PersistentVolumeClaims(c.namespace).Patch(c.ctx, "data", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
	c.awaitEvent("db", "FailedScheduling", `provisioning failed for PVC "data"`)
	c.awaitSelectedNode("data", "a")
	c.provisionData("a")
	c.awaitBound("db", "a")
}

func TestVolumeProvisionedOutOfReach(t *testing.T) {
	c := newCluster(t)
	c.awaitingVolume()
	c.addNode("b", "1")
	c.provisionData("b")
	c.awaitEvent("db", "FailedScheduling", `pv "for-data" node affinity doesn't match node "a"`)
	c.awaitBound("db", "b")
}

func TestWaitForAVolumeSurvivesARestart(t *testing.T) {
	c := newCluster(t)
	c.awaitingVolume().terminate()
	c.addNode("roomier", "64")
	c.startBerth().awaitMetric(reservations, 1)
	c.wantUntouched("db")
	c.provisionData("a")
	c.awaitBound("db", "a")
}

func TestWaitForAVolumeEndsWithItsPodClaimOrNode(t *testing.T) {
	for name, remove := range map[string]func(*cluster) error{
		"pod": func(c *cluster) error { return c.pods.Delete(c.ctx, "db", immediately) },
		"claim": func(c *cluster) error {
			return c.PersistentVolumeClaims(c.namespace).Delete(c.ctx, "data", immediately)
		},
		"node": func(c *cluster) error { return c.Nodes().Delete(c.ctx, "a", immediately) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			b := c.awaitingVolume()
			b.awaitMetric(reservations, 1)
			c.must(remove(c))
			b.awaitMetric(reservations, 0)
		})
	}
}

func TestPodThatWaitsForAVolumeYieldsWithoutBeingDeleted(t *testing.T) {
	c := newCluster(t)
	c.awaitingVolume()
	c.addPod("urgent", "1", c.priority(10))
	c.awaitBound("urgent", "a")
	c.awaitUnschedulable("db", "Insufficient cpu")
}

// Only API servers from 1.35 clear the field on binding, so the proxy claims that version.
func TestNominatesAPodThatWaitsForAVolume(t *testing.T) {
	c := newCluster(t)
	p := c.startProxy()
	p.claimVersion("v1.35.0-vendor.1")
	c.awaitingVolume(p.flag)
	c.awaitNominated("db", "a")
	c.provisionData("a")
	c.awaitBound("db", "a")
}
