// The dialog of one node.

function drawNodeDialog(fits) {
  const dialog = $("dialog"), node = cluster.node(view.node);
  if (!node) return dialog.close();
  const added = cluster.judgement.added?.[node.id];
  const part = (title, items) => items?.length > 0 && keyed(title, el("div", "stack", el("h3", "", title), items));
  const lines = (title, texts) => part(title, texts?.length > 0 && [el("ul", "", texts.map((text) => el("li", "", breakable(text))))]);
  show(dialog, keyed(node.id, el("div", "stack",
    el("h2", "spread", el("span", "", breakable(node.id), " ", el("small", "", node.zone), " ", stateBadge(node)), choice("link whole", { node: "" }, "Close")),
    added && el("p", "good", added),
    part("What keeps pods off it", turnedAway(node, fits)),
    lines("Room", node.gauges.map((g) => `${g.resource}: ${g.requested} of ${g.has} requested (${g.percent}%), ${g.free} free`)),
    lines("Devices", node.devices),
    part("Pods", shownPods(cluster.on(node.id)).map((shown) => podRow(shown, [workloadName(shown.pod.workload), ...shown.remarks]))),
    lines("Taints", node.taints), lines("Labels", node.labels))));
  if (!dialog.open) dialog.showModal();
}

// turnedAway has the node's blockers for the chosen pod, and then for the example of each problem.
function turnedAway(node, fits) {
  const blockers = new Map([[fits.pod, fits.byNode.get(node.id)?.blockers]]);
  for (const { diagnosis } of cluster.problems) {
    if (diagnosis?.fits && !blockers.has(diagnosis.pod)) blockers.set(diagnosis.pod, diagnosis.fits.find((fit) => fit.nodes.includes(node.id))?.blockers);
  }
  return some("turned away", [...blockers].filter(([, list]) => list), 4, ([pod, list]) =>
    keyed(pod, el("div", "miss", choice("link", { pod, node: "" }, breakable(podName(pod))), list.map(blockerLine)))).flat().filter(Boolean);
}
