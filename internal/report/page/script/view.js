// What the reader has chosen. It is all in the address, so that Back, a reload and a shared link give the same view.

const VIEW_KEYS = ["step", "q", "workload", "pod", "node", "sort"];

function viewInAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(VIEW_KEYS.map((key) => [key, fields.get(key) ?? ""]));
}

function go(change, { replace = false } = {}) {
  const fields = new URLSearchParams(Object.entries({ ...view, ...change }).filter(([, value]) => value));
  const hash = `#${fields}`.replaceAll("%2F", "/");
  if (hash !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](null, "", hash);
  draw();
}

// revealedFrom gets the keyboard back when what it revealed is closed.
let revealedFrom;

// reveal brings a pod or a workload that has just been chosen into sight, and the keyboard with it.
function reveal(source) {
  if (!$("#chosen").contains(source)) revealedFrom = source;
  $("#chosen").focus({ preventScroll: true });
  $("#chosen h2")?.scrollIntoView({ block: matchMedia("(max-width: 860px)").matches ? "start" : "nearest" });
  $("aside").scrollTop = 0;
}

function onClick(event) {
  const target = event.target.closest("[data-go], [data-more], [data-copy]");
  if (event.target === $("dialog")) $("dialog").close();
  else if (target?.dataset.copy !== undefined) copy(target);
  else if (target?.dataset.more) showMore(target);
  else if (target) {
    const change = JSON.parse(target.dataset.go);
    go(change);
    if ((change.pod || change.workload) && !target.matches(".workload")) reveal(target);
    else if (!target.isConnected && !view.pod && !view.workload) (revealedFrom?.isConnected ? revealedFrom : $("#unplaced button, .node"))?.focus({ preventScroll: true });
  }
}

// showMore leaves the keyboard near the new items if its button goes.
function showMore(source) {
  const parent = source.parentNode;
  lengths.set(...JSON.parse(source.dataset.more));
  draw();
  if (!source.isConnected) [...parent.querySelectorAll("button")].at(-1)?.focus({ preventScroll: true });
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || $("dialog").open) return;
  const turn = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.target === $("#search")) {
    if (event.key !== "Enter") return;
    $("#results button")?.click();
  } else if (event.key === "/") {
    $("#search").focus();
    $("#search").select();
  } else if (event.key === "Escape") {
    go(view.pod ? { pod: "" } : { workload: "", q: "" });
  } else if (turn && data.frames?.length > 1 && event.target !== $("#sort")) {
    const inSteps = $("#steps").contains(event.target), frame = data.frames[stepShown() + turn];
    if (frame) go({ step: frame.step.id });
    if (inSteps) $('#steps [aria-checked="true"]').focus();
  } else {
    return;
  }
  event.preventDefault();
}

function listen() {
  document.onclick = onClick;
  document.onkeydown = onKey;
  window.onpopstate = window.onpageshow = draw;
  $("#search").oninput = (event) => {
    lengths.clear();
    go({ q: event.target.value }, { replace: true });
  };
  $("#sort").onchange = (event) => go({ sort: event.target.value });
  $("dialog").onclose = () => view.node && cluster.node(view.node) && !$("dialog").open && go({ node: "" });
}
