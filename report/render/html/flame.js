// The flame graph: callers on top, each frame as wide as what it holds.

const ROW = 22;

class FlameGraph {
  constructor(kinds, labels, leadingKind) {
    this.labels = labels;
    this.graph = byId("flame-graph");
    this.buttons = new Map(kinds.map((kind) => [kind, element("button", kind.name)]));
    for (const [kind, button] of this.buttons) {
      button.dataset.kind = kind.name;
      button.onclick = () => this.select(kind);
      byId("flame-kinds").append(button);
    }
    byId("flame-fold").checked = labels.some((label) => label.own);
    byId("flame-fold").onchange = byId("flame-search").oninput = () => this.rebuild();
    byId("flame-reset").onclick = () => this.zoom(this.root);
    this.graph.onclick = ({ target }) => target.node && this.zoom(target.node);
    this.graph.onkeydown = ({ key, target }) => key === "Enter" && target.click();
    this.graph.onpointerover = ({ target }) => this.describe(target.node);
    this.graph.onpointerleave = () => this.describe(null);
    addEventListener("resize", () => this.zoom(this.focus));
    this.select(kinds.find((kind) => kind.name === leadingKind) ?? kinds[0]);
  }

  select(kind) {
    this.kind = kind;
    this.focus = null;
    for (const [each, button] of this.buttons) button.setAttribute("aria-pressed", each === kind);
    this.rebuild();
  }

  // Builds the tree to draw from the flat list of [parent, label, weight]. Folding keeps the user's
  // frames, those that they call, the innermost ones and whatever the search matches.
  rebuild() {
    const flat = this.kind.flame;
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
      const match = query !== "" && label.text.toLowerCase().includes(query);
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
      : "Click a frame to zoom in. Callers are above what they call.";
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
      if (box.firstChild) box.tabIndex = 0;
      box.node = node;
      boxes.append(box);
      rows = Math.max(rows, node.depth + 1);
    };
    for (let node = focus.parent; node; node = node.parent) draw(node, 0, 1);
    for (const waiting = [[focus, 0]]; waiting.length > 0;) {
      let [node, left] = waiting.pop();
      draw(node, left, node.weight / focus.weight);
      for (const child of [...node.children.values()].sort((a, b) => b.weight - a.weight)) {
        if ((child.weight / focus.weight) * pixels >= 2) waiting.push([child, left]);
        left += child.weight / focus.weight;
      }
    }
    this.graph.replaceChildren(boxes);
    this.graph.style.height = `${ROW * rows}px`;
    byId("flame-reset").disabled = focus === this.root;
    this.describe(null);
  }
}
