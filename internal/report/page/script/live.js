// The live page's two requests: the stream of frames, and the diagnosis of what is chosen.

// How long a change stays marked, and how long berth may be silent, in milliseconds.
const MARK_TIME = 5000, SILENCE_TIME = 6000;

const connection = {
  source: null,
  feed: [],
  // lost says why no frames come, or is "".
  lost: "",
  fading: 0,
  silence: 0,

  open() {
    let isFirst;
    this.source = new EventSource("frames");
    this.source.onopen = () => (isFirst = true);
    this.source.onmessage = (message) => {
      // Each connection begins with the whole picture.
      if (isFirst) [cluster, this.feed] = [new Cluster(), []];
      this.take(JSON.parse(message.data), isFirst ? null : performance.now());
      isFirst = false;
    };
    this.source.addEventListener("alive", () => this.heard());
    this.source.onerror = () => this.lose();
    this.expect();
  },

  expect() {
    clearTimeout(this.silence);
    this.silence = setTimeout(() => this.lose(), SILENCE_TIME);
  },

  heard() {
    this.expect();
    if (!this.lost) return;
    this.lost = "";
    draw();
  },

  lose() {
    this.lost = "berth watch does not answer. If it is suspended, resume it. If it has ended, start it again and open the address that it prints.";
    draw();
  },

  take(frame, time) {
    cluster.apply(frame, time);
    // What happens to nodes is rare, and is kept when a busy cluster's pods would crowd it out.
    const all = [...this.feed, ...(frame.feed ?? [])];
    const latest = (ofNodes, kept) => all.filter((happening) => Boolean(happening.ofNodes) === ofNodes).slice(-kept);
    this.feed = [...latest(true, 20), ...latest(false, 40)].sort((a, b) => a.id - b.id);
    this.heard();
    inquiry.outdate();
    this.fade();
  },

  fade() {
    cluster.forgetMarksBefore(performance.now() - MARK_TIME);
    draw();
    clearTimeout(this.fading);
    if (cluster.changedNodes.size > 0) this.fading = setTimeout(() => this.fade(), 1000);
  },

  // A browser allows only a few connections to one address, and berth need not simulate for a tab that is out of sight.
  followVisibility() {
    this.source.close();
    clearTimeout(this.silence);
    if (!document.hidden) this.open();
  },
};

const inquiry = {
  key: "",
  diagnosis: null,
  failure: null,
  request: null,
  isBusy: false,
  isOutdated: false,

  // about returns the last answer about a subject, and asks for a newer one if there may be one. What was true of a pod
  // in another state is not shown meanwhile.
  about(ref, pod) {
    const query = String(new URLSearchParams(ref)), key = `${query} ${JSON.stringify(pod)}`;
    if (key !== this.key) {
      this.request?.abort();
      Object.assign(this, { key, diagnosis: null, failure: null, isBusy: false, isOutdated: true });
    }
    if (this.isOutdated && !this.isBusy && !connection.lost) this.ask(query);
    return this.diagnosis;
  },

  outdate() {
    this.isOutdated = true;
  },

  // ask rests afterwards for a multiple of the time that it took, since a large cluster never stops changing.
  async ask(query) {
    const { signal } = (this.request = new AbortController()), began = performance.now();
    Object.assign(this, { isBusy: true, isOutdated: false });
    const answer = await fetch(`explain?${query}`, { signal }).then((response) => response.json())
      .then((diagnosis) => ({ diagnosis, failure: null }), () => ({ diagnosis: null, failure: "berth watch did not answer." }));
    if (signal.aborted) return;
    Object.assign(this, answer);
    draw();
    setTimeout(() => {
      if (signal.aborted) return;
      this.isBusy = false;
      if (this.isOutdated) draw();
    }, 5 * (performance.now() - began));
  },
};
