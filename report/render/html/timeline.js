// The job's memory and each kind over time, as a whole or split by process or rank.

const COLOURS = 8;

function marksOf(report) {
  return [report.end && { seconds: report.end.seconds, text: "died", sort: "death" },
    ...report.snapshots.items.map(([number, seconds]) => ({ seconds, text: `#${number}`, sort: "snapshot" }))].filter(Boolean);
}

// The shares that held the most, in their own order.
function linesOf(report, split, name) {
  const all = report.shares.items.filter(({ by, curves }) => by === split && curves[name]).map((share) => ({
    name: share.name,
    curve: share.curves[name].map((value, i, values) => [(report.seconds * i) / (values.length - 1), value]),
  }));
  const largest = new Set([...all].sort((a, b) => peakOf(b.curve) - peakOf(a.curve)).slice(0, COLOURS));
  return all.filter((line) => largest.has(line)).map((line, i) => ({ ...line, colour: `c${i}` }));
}

function memoryChart(report, split) {
  const [seconds, bytes] = report.peak;
  const common = { title: "memory", inBytes: true, seconds: report.seconds,
    size: [Math.min(byId("memory").clientWidth - 38, 1200), 190],
    marks: [...marksOf(report), { seconds, text: "peak", sort: "peak" }] };
  const lines = linesOf(report, split, "memory");
  if (lines.length > 0) return chart({ ...common, lines, caption: "resident; a shared page counts in each process" });
  const layers = report.bands.items.map(({ name, finding, curve }, i) =>
    ({ name: finding ? `${name} (finding ${finding})` : name, curve, colour: `c${i + 1}` }));
  return chart({ ...common, curve: report.resident, layers, hasGaps: true, caption: `the whole job; peak ${formatBytes(bytes)}` });
}

function kindCard(report, kind, split) {
  const common = { title: kind.name, inBytes: kind.inBytes, seconds: report.seconds, marks: marksOf(report) };
  const lines = linesOf(report, split, kind.name);
  const when = report.since ? `since snapshot ${report.since}` : report.isLive ? "now" : "not released when the processes ended";
  return element("div.card",
    lines.length > 0 ? chart({ ...common, lines, caption: kind.what })
      : kind.curve.length > 0 ? chart({ ...common, curve: kind.curve, caption: `${kind.what}; at most ${formatter(kind.inBytes)(peakOf(kind.curve))}` })
        : element("b", kind.name),
    element("small", `${kind.total} ${when}`, kind.reserved && `, and ${kind.reserved} only reserved`));
}

function showTimeline(report) {
  let split = "job";
  const kinds = report.kinds.filter((kind) => hasFlame(kind) || peakOf(kind.curve) > 0);
  const drawMemory = () => report.resident.length > 0 && byId("memory-chart").replaceChildren(memoryChart(report, split));
  const draw = () => {
    drawMemory();
    byId("kind-charts").replaceChildren(...kinds.map((kind) => kindCard(report, kind, split)));
  };
  const splits = ["process", "rank"].filter((by) => report.shares.items.filter((share) => share.by === by).length > 1);
  const choosers = splits.length === 0 ? [] : ["memory-split", "kind-split"].map((id) =>
    new Chooser(byId(id), "split", ["job", ...splits], (name) => (name === "job" ? "whole job" : `by ${name}`), (name) => {
      split = name;
      for (const chooser of choosers) chooser.show(name);
      draw();
    }));
  for (const chooser of choosers) chooser.show(split);
  byId("memory").hidden = report.resident.length === 0;
  addEventListener("resize", drawMemory);
  draw();
}
