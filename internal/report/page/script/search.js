// The search. It takes a name, kubectl's KIND/NAME, NAMESPACE/NAME, NAMESPACE/KIND/NAME, a namespace, a node's label or taint, or a pod's status.

const EXACT = 0, PREFIX = 1, PART = 2, OTHERWISE = 3, FIRST_RESULTS = 6;

class Search {
  results = [];
  nodes = new Set();
  pods = new Set();
  workloads = new Set();
  problems = cluster.problems;

  constructor(query) {
    this.text = query.trim().toLowerCase();
    if (!this.text) return;
    const [, words, namespace] = this.text.match(/^(.*?)(?:\s+(?:-n|in)\s+(\S+))?$/s);
    this.qualifiers = words.split(/\s*\/\s*|\s+/);
    this.name = this.qualifiers.pop();
    if (namespace) this.qualifiers.push(namespace);

    for (const node of cluster.shownNodes()) {
      const described = () => [node.state, node.labels, node.taints].flat().some((text) => this.isIn(text));
      this.#add(this.nodes, node.id, this.rank({ kind: "Node", name: node.id }) ?? (described() ? OTHERWISE : null), nodeResult);
    }
    for (const workload of cluster.workloads.values()) {
      if (workload.kind !== "Pod" && !workload.gone) {
        this.#add(this.workloads, workload.id, this.rank(workload) ?? (workload.namespace === this.text ? OTHERWISE : null), workloadResult);
      }
    }
    for (const pod of cluster.pods.values()) {
      this.#add(this.pods, pod.id, this.rank(podRef(pod.id)) ?? ([pod.status?.toLowerCase(), pod.state].includes(this.text) ? OTHERWISE : null), podResult);
    }
    // Those of one rank stay in order: nodes, workloads, pods.
    this.results.sort((a, b) => a.rank - b.rank);
    // What is named in full is what the reader means, so web-1 does not bring web-10 onto the map.
    if (this.results[0]?.rank === EXACT) {
      for (const { rank, found, id } of this.results) if (rank !== EXACT) found.delete(id);
    }
    this.problems = this.problems.filter((problem) => this.#hasProblem(problem));
  }

  #add(found, id, rank, draw) {
    if (rank === null) return;
    found.add(id);
    this.results.push({ rank, found, id, draw });
  }

  isIn(text) {
    return Boolean(text?.toLowerCase().includes(this.text));
  }

  // rank is null if the object does not match.
  rank({ kind, namespace, name }) {
    const at = name.toLowerCase().indexOf(this.name);
    if (at < 0 || !this.qualifiers.every((word) => word === namespace || spells(word, kind))) return null;
    return at > 0 ? PART : name.length > this.name.length ? PREFIX : EXACT;
  }

  hasPod(pod) {
    return this.pods.has(pod.id) || this.workloads.has(pod.workload);
  }

  #hasProblem(problem) {
    // A workload that is refused, or a pod that is rejected, is not in the cluster.
    const refs = [...(problem.workloads ?? []).map(workloadRef), ...(problem.pod ? [podRef(problem.pod)] : [])];
    const best = this.results[0]?.rank === EXACT ? EXACT : PART;
    return problem.pods?.some((id) => this.pods.has(id)) || refs.some((ref) => (this.rank(ref) ?? OTHERWISE) <= best) ||
      best !== EXACT && [problem.subject, problem.state, problem.cause].some((text) => this.isIn(text));
  }
}

function spells(qualified, kind) {
  const word = qualified.split(".")[0], name = kind.toLowerCase();
  return word === name || word === `${name}s` || data.kinds[word] === kind;
}

const result = (change, name, remark) => keyed(JSON.stringify(change), choice("chip", change, breakable(name), " ", el("small", "", remark)));
const nodeResult = (id) => result({ node: id }, id, ["node", cluster.node(id).state].filter(Boolean).join(" · "));
const workloadResult = (id) => result({ workload: id, pod: "" }, workloadName(id), readiness(cluster.workloads.get(id)));
const podResult = (id) => result({ pod: id }, podName(id), `pod · ${whereabouts(cluster.pods.get(id))}`);

function drawResults() {
  if ($("#search").value !== view.q) $("#search").value = view.q;
  const problems = search.problems.length;
  show($("#results"), some("results", search.results, FIRST_RESULTS, ({ id, draw }) => draw(id)),
    search.text && search.results.length === 0 && el("p", "faint", problems > 0 ? `It is in ${count(problems, "problem")} below.` : "Nothing matches."));
}
