// The cluster as the frames so far have left it.

class Cluster {
  nodes = new Map();
  workloads = new Map();
  pods = new Map();
  judgement = {};
  frame = { answer: "unknown", verdict: "" };

  // What the latest frames changed, each with the time at which they did.
  arrived = new Map();
  left = new Map();
  changedNodes = new Map();

  #byNode = null;

  // apply marks what changes, unless the time is null.
  apply(frame, time = null) {
    if (time !== null) this.#mark(frame, time);
    for (const name of ["nodes", "workloads", "pods"]) {
      for (const id of frame[name].gone ?? []) this[name].delete(id);
      for (const item of frame[name].set ?? []) this[name].set(item.id, item);
    }
    this.judgement = frame.judgement ?? this.judgement;
    this.frame = frame;
    this.#byNode = null;
  }

  #mark(frame, time) {
    const touch = (id, more) => this.changedNodes.set(id, { ...this.changedNodes.get(id), ...more, time });
    const leave = (pod) => {
      if (!pod?.node || pod.state === "completed") return;
      this.left.set(`${pod.id} ${pod.node} ${pod.since}`, { pod, workload: this.workloads.get(pod.workload), time });
      touch(pod.node);
    };
    for (const id of frame.pods.gone ?? []) leave(this.pods.get(id));
    for (const pod of frame.pods.set ?? []) {
      const old = this.pods.get(pod.id);
      if (pod.state === "completed") {
        leave(old);
        continue;
      }
      if (pod.node) touch(pod.node);
      if (old && old.node === pod.node && old.since === pod.since) continue;
      leave(old);
      if (pod.node) this.arrived.set(pod.id, { time });
    }
    for (const node of frame.nodes.set ?? []) {
      const old = this.nodes.get(node.id);
      touch(node.id, !old || old.state !== node.state ? { inState: true, removed: null } : {});
    }
    for (const id of frame.nodes.gone ?? []) touch(id, { inState: true, removed: { ...this.nodes.get(id), state: "removed", gauges: [] } });
  }

  forgetMarksBefore(time) {
    for (const marks of [this.arrived, this.left, this.changedNodes]) {
      for (const [id, mark] of marks) if (mark.time < time) marks.delete(id);
    }
    this.#byNode = null;
  }

  // node also finds one that has just been removed, which is shown once more.
  node(id) {
    return this.nodes.get(id) ?? this.changedNodes.get(id)?.removed;
  }

  shownNodes() {
    return [...this.nodes.values(), ...[...this.changedNodes.values()].map((mark) => mark.removed).filter(Boolean)];
  }

  // on returns the pods of a node, but for the completed ones, and those that have just left it. Under "" are those on no node.
  on(id) {
    if (!this.#byNode) {
      this.#byNode = new Map();
      const of = (node) => this.#byNode.get(node) ?? this.#byNode.set(node, { pods: [], left: [] }).get(node);
      for (const pod of this.pods.values()) {
        if (this.node(pod.node) ? pod.state !== "completed" : !isFinished(pod)) of(this.node(pod.node) ? pod.node : "").pods.push(pod);
      }
      for (const mark of this.left.values()) of(mark.pod.node).left.push(mark);
    }
    return this.#byNode.get(id) ?? { pods: [], left: [] };
  }

  get problems() {
    return this.judgement.problems ?? [];
  }

  problemOfPod(id) {
    const pod = this.pods.get(id);
    return this.problems.find((p) => p.pod === id || p.pods?.includes(id)) ??
      (pod?.state && !isFinished(pod) && this.problems.find((p) => !p.pods && p.workloads?.includes(pod.workload)));
  }

  problemOfWorkload(id) {
    return this.problems.find((p) => p.workload === id) ?? this.problems.find((p) => p.workloads?.includes(id));
  }
}

function clusterAfter(frames) {
  const cluster = new Cluster();
  frames.forEach((frame, i) => cluster.apply(frame, i > 0 && i === frames.length - 1 ? 0 : null));
  return cluster;
}

const isFinished = (pod) => pod.state === "completed" || pod.state === "failed";
const isRunning = (pod) => !pod.state || pod.state === "unready";

// A pod's id is namespace/name, and a workload's is namespace/Kind/name.
function podRef(id) {
  const [namespace, ...name] = id.split("/");
  return { kind: "Pod", namespace, name: name.join("/") };
}

function workloadRef(id) {
  const [namespace, kind, ...name] = id.split("/");
  return { kind, namespace, name: name.join("/") };
}

const podName = (id) => id.replace(/^default\//, "");

function workloadName(id) {
  const { kind, namespace, name } = workloadRef(id);
  return `${kind}/${name}${namespace === "default" ? "" : ` in ${namespace}`}`;
}
