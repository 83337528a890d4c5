// The flame graph: callers on top, each frame as wide as what it holds.

const ROW = 22;

const VIEWS = {
  growth: "of what was gained after start-up",
  peak: "of what was held when the job's memory was highest",
  end: "of what was held last, before any clean-up at exit",
};

const hasFlame = (kind) => Object.values(kind.flames).some((flat) => flat.length > 0);

class FlameGraph {
  constructor(kinds, labels, { leadingKind, since, findings }) {
    this.labels = labels;
    this.since = since;
    this.graph = byId("flame-graph");
    const kindNamed = (name) => kinds.find((kind) => kind.name === name);
    this.kinds = new Chooser(byId("flame-kinds"), "kind", kinds.map(({ name }) => name), (name) => name,
      (name) => this.select(kindNamed(name), this.view));
    this.views = new Chooser(byId("flame-views"), "view", Object.keys(VIEWS), (name) => name,
      (view) => this.select(this.kind, view));
    byId("flame-fold").checked = labels.some((label) => label.own);
    byId("flame-fold").onchange = () => this.rebuild();
    byId("flame-search").oninput = () => this.search();
    byId("flame-reset").onclick = () => this.enter(this.root);
    this.graph.onclick = ({ target }) => { if (target.node) this.enter(target.node); };
    this.graph.addEventListener("keydown", (event) => this.press(event));
    this.graph.addEventListener("focusin", ({ target }) => this.describe(target.node));
    this.graph.onpointerover = ({ target }) => this.describe(target.node);
    this.graph.onpointerleave = () => this.describe(document.activeElement.node);
    addEventListener("resize", () => this.zoom(this.focus));
    this.select(kindNamed(leadingKind) ?? kinds[0], findings.items.length > 0 ? "growth" : "end");
  }

  select(kind, wanted) {
    const isOffered = (view) => kind.flames[view].length > 0;
    this.kind = kind;
    this.view = [wanted, "end", "growth", "peak"].find(isOffered);
    this.focus = null;
    this.kinds.show(kind.name);
    this.views.show(this.view, isOffered);
    byId("flame-scope").textContent = this.since ? `of what was added since snapshot ${this.since}` : VIEWS[this.view];
    this.rebuild();
  }

  // A match may lie outside the zoom, or below the window. The browser scrolls to the caret first.
  search() {
    this.focus = null;
    this.rebuild();
    setTimeout(() => this.graph.querySelector(".match")?.scrollIntoView({ block: "nearest" }));
  }

  enter(node) {
    this.zoom(node);
    node.box.focus({ preventScroll: true });
  }

  press(event) {
    const { node } = event.target;
    const row = [...this.graph.children].filter((box) => box.node.depth === node.depth).sort((a, b) => a.offsetLeft - b.offsetLeft);
    const beside = (step) => row[row.indexOf(node.box) + step]?.focus();
    const action = {
      Enter: () => this.enter(node),
      " ": () => this.enter(node),
      Escape: () => this.enter(this.root),
      ArrowUp: () => node.parent?.box.focus(),
      ArrowDown: () => [...this.graph.children].find((box) => box.node.parent === node)?.focus(),
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  // Builds the tree to draw from the flat list of [parent, label, weight]. Folding keeps the user's
  // frames, those that they call, the innermost ones and whatever the search matches.
  rebuild() {
    const flat = this.kind.flames[this.view];
    const query = byId("flame-search").value.trim().toLowerCase();
    const fold = byId("flame-fold").checked;
    const hasChildren = new Set(flat.filter((_, i) => i % 3 === 0));
    const make = (label, parent, first) =>
      ({ label, parent, first, weight: 0, children: new Map(), depth: parent ? parent.depth + 1 : 0 });
    this.root = { ...make(null, null, 0), weight: flat[2] };
    const shown = [this.root];  // for each node of the list, the one that stands for it
    let matched = 0;
    for (let i = 1; i < flat.length / 3; i++) {
      const [from, id, weight] = flat.slice(3 * i, 3 * i + 3);
      const label = this.labels[id];
      const parent = shown[from];
      const match = query !== "" && label.searched.includes(query);
      const called = from > 0 && this.labels[flat[3 * from + 1]].own;
      const keep = !fold || match || label.own || !hasChildren.has(i) || (called && label.language !== "native");
      if (!keep) {
        shown.push(parent);
        continue;
      }
      if (!parent.children.has(id)) parent.children.set(id, make(label, parent, i));
      const node = parent.children.get(id);
      node.weight += weight;
      node.match = match;
      node.counted = match || parent.counted;
      for (let above = node; match && above && !above.leadsToMatch; above = above.parent) above.leadsToMatch = true;
      if (match && !parent.counted) matched += weight;
      shown.push(node);
    }
    byId("flame-matches").textContent = query && (matched ? `${this.share(matched)} matches` : "no match");
    this.zoom(shown[this.focus?.first ?? 0]);
  }

  share(weight) {
    return `${formatter(this.kind.inBytes)(weight)} (${((100 * weight) / this.root.weight).toFixed(1)}%)`;
  }

  title(node) {
    return node.label?.text ?? `all ${this.kind.name}: ${formatter(this.kind.inBytes)(node.weight)}`;
  }

  describe(node) {
    byId("flame-detail").textContent = node
      ? `${this.share(node.weight)}  ${this.title(node)}\n${node.label?.source ?? ""}`
      : "Callers are above what they call. A click or Enter zooms in, the arrow keys move, and Escape zooms out.";
  }

  zoom(focus) {
    this.focus = focus;
    const pixels = this.graph.clientWidth;
    const boxes = document.createDocumentFragment();
    let rows = 0;
    const draw = (node, left, width) => {
      const { own, language = "native" } = node.label ?? {};
      const colour = node.match ? "match" : own ? "own" : language === "native" ? "native" : "managed";
      const box = element(`div.${colour}`, width * pixels > 28 && this.title(node));
      box.classList.toggle("above", node.depth < focus.depth);
      Object.assign(box.style, { left: `${100 * left}%`, width: `${100 * width}%`, top: `${ROW * node.depth}px` });
      box.tabIndex = box.firstChild ? 0 : -1;
      fill(box, { role: "button", "aria-label": `${this.title(node)}, ${this.share(node.weight)}` }, []);
      box.node = node;
      node.box = box;
      boxes.append(box);
      rows = Math.max(rows, node.depth + 1);
    };
    const callers = [];
    for (let node = focus.parent; node; node = node.parent) callers.unshift(node);
    for (const node of callers) draw(node, 0, 1);
    for (const waiting = [[focus, 0]]; waiting.length > 0;) {
      let [node, left] = waiting.pop();
      draw(node, left, node.weight / focus.weight);
      const next = waiting.length;
      for (const child of [...node.children.values()].sort((a, b) => b.weight - a.weight)) {
        if ((child.weight / focus.weight) * pixels >= 2 || child.leadsToMatch) waiting.splice(next, 0, [child, left]);
        left += child.weight / focus.weight;
      }
    }
    this.graph.replaceChildren(boxes);
    this.graph.style.height = `${ROW * rows}px`;
    byId("flame-reset").disabled = focus === this.root;
    this.describe(null);
  }
}
