// Fills the page's sections from the report's data.

const report = JSON.parse(byId("data").textContent);
const labels = report.labels.map(([name, place, language, own, source, isTelling]) =>
  ({ name, place, language, own, source, isTelling, text: place ? `${name} (${place})` : name,
    searched: `${name} (${place})\n${place} in ${name}:  ${source}`.toLowerCase() }));

// Hides the section if there is nothing to put in it.
function section(id, present, build) {
  byId(id).hidden = !present;
  if (present) fill(byId(id), {}, build());
}

function frameRow({ name, place, own, source }) {
  return element("div.frame", own ? element("b", name) : name, " ", element("span", place), " ",
    source && element("span.source", source), "\n");
}

// Named after the frame that the text report would give as `via`.
function foldedRun(run) {
  const telling = run.filter((label) => label.isTelling);
  const named = telling.find((label) => label.language !== "native") ?? telling[0];
  return element("details", element("summary", `${run.length} library frames`, named && `: ${named.name}, …`), run.map(frameRow));
}

// The user's frames stay in view, and each run of other frames folds into one line.
function stackView(stack, open) {
  const runs = [];
  const standsAlone = (label) => label.own || label.isGap;
  for (const id of stack) {
    const label = labels[id] ?? { name: `… ${formatCount(-id)} frames are left out here; the JSON report has them`, isGap: true };
    if (standsAlone(label) || !runs.length || standsAlone(runs.at(-1)[0])) runs.push([]);
    runs.at(-1).push(label);
  }
  const rows = runs.map((run) => (run.length === 1 ? frameRow(run[0]) : foldedRun(run)));
  const view = element("details", element("summary", "Stack, innermost first"), element("div.stack", rows));
  view.open = open;
  return view;
}

const isReleased = (origin) => origin.holdings.length === 0 && !report.since;

function originView(origin, index, open, isOnlyMade) {
  const place = element("b", origin.place);
  place.title = origin.file ?? "";
  return element("div.origin",
    element("p", origin.stack.length > 0 && `${index ? "Also" : isOnlyMade ? "Made" : "Acquired"} ${origin.during ? "during" : "at"} `, place),
    origin.source && element("pre", element("span.soft", `${origin.line} `), origin.source),
    origin.callers && !open && element("p.soft", origin.callers),
    origin.holdings.map((text) => element("p", text)),
    isReleased(origin) && element("p.soft", "It piled up for as long as the loop ran, and only the end of the run freed it."),
    origin.stack.length > 0 && stackView(origin.stack, open));
}

function keeperView({ text, path, filledAt, source }) {
  return element("div.keeper", element("p", element("strong", text)),
    fill(element("ol.path", path.map((step) => element("li", element("code", step), " "))), { "aria-label": "The path that keeps it" }, []),
    filledAt && element("p", `${filledAt}  `, element("code", source)));
}

function endView(text, { lines }) {
  return element("div.notice", element("p.sentence", element("b", text)), lines.map((line) => element("p", line)));
}

function findingView(finding, index) {
  const { origins, notes, removal, curve } = finding;
  return element("article.card.finding",
    element("h3", `${index + 1}.`, element("span.badge", finding.reasons), element("span", finding.measure),
      finding.limit && element("span.warn", finding.limit)),
    element("div.body",
      element("div",
        finding.cause && element("p.cause", element("strong", finding.cause)),
        finding.keeper && keeperView(finding.keeper),
        finding.calls.map(([text, source]) => element("p", `${text}  `, source && element("code", source))),
        finding.fix && element("p.fix", element("b", "Fix: "), finding.fix),
        origins.items.map((origin, i) => originView(origin, i, index === 0 && i === 0, finding.calls.length > 0)), andMore(origins),
        notes.length > 0 && element("ul.notes", notes.map((note) => element("li", note))),
        removal.items.length > 0 && [element("p", "To remove it:"), element("pre", removal.items.join("\n"))],
        andMore(removal)),
      curve.length > 1 && chart({ title: "Growth", caption: "what it kept, without temporaries", curve,
        inBytes: finding.inBytes, seconds: report.seconds, marks: marksOf(report) })));
}

// Each process with its depth, after its parent. A parent that is not listed earlier is ignored.
// The program that a process became by exec stays at that process's depth.
function inTreeOrder(processes) {
  const children = processes.map(() => []);
  const roots = [];
  processes.forEach(({ parent }, id) => (parent >= 0 && parent < id ? children[parent] : roots).push(id));
  const order = [];
  for (const waiting = roots.reverse().map((id) => [id, 0]); waiting.length > 0;) {
    const [id, depth, byExec] = waiting.pop();
    order.push([processes[id], depth, byExec]);
    for (const child of children[id].reverse()) {
      const same = processes[id].state === "replaced" && processes[child].pid === processes[id].pid;
      waiting.push([child, same ? depth : depth + 1, same]);
    }
  }
  return order;
}

function processesView() {
  const all = report.processes.items;
  const highest = all.reduce((peak, process) => Math.max(peak, peakOf(process.resident)), 0);
  const severalHosts = all.some((process) => process.host !== all[0].host);
  const rows = inTreeOrder(all).map(([process, depth, byExec]) => {
    const pid = element("span", element("span.soft", byExec ? "→ " : depth > 0 && "└ "), String(process.pid || "?"),
      element("span.soft", severalHosts && ` on ${process.host}`, process.rank && `, rank ${process.rank}`));
    pid.style.paddingLeft = `${16 * Math.min(Math.max(depth - 1, 0), 12)}px`;
    const calm = ["exited", "replaced", "running"].includes(process.state);
    return [pid, element("code", process.command),
      [element(calm ? "span" : "span.badge.warn", process.state), " ", process.leaks && element("span.badge", "leaks")],
      lifeline(process, report.seconds, highest),
      process.peak > 0 && formatBytes(process.peak)];
  });
  const columns = [["Process", "tight"], ["Command"], ["State", "tight"], ["Life and resident memory"], ["Peak", "number"]];
  return [table(columns, rows), andMore(report.processes),
    report.folded.items.map((text) => element("p", text)), andMore(report.folded)];
}

function listView(list, columns) {
  return [table(columns, list.items.map(([name, ...rest]) => [element("code", name), ...rest])), andMore(list)];
}

const { classList } = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
classList.toggle("dark", prefersDark.matches);
prefersDark.onchange = () => classList.toggle("dark", prefersDark.matches);
byId("theme").onclick = () => classList.toggle("dark");

const { findings, explanations, warnings } = report;
document.title = `leakline: ${report.headline}`;
byId("headline").textContent = report.headline;
byId("headline").className = findings.items.length ? "bad" : report.complete && report.isCalm && !report.note ? "good" : "warn";
byId("command").textContent = report.command;
byId("memory-text").textContent = [report.memory, report.rise].filter(Boolean).join("; ");

const notices = warnings.items.map((text) => element("p", text));
fill(byId("notices"), {}, [report.end?.lines.length > 0 && endView(report.end.text, report.end),
  report.fullGpu && endView(`${report.fullGpu.text}, and went on`, report.fullGpu),
  report.note && element("p.notice", report.note),
  report.notJudged && element("p.notice", report.notJudged),
  notices.length > 0 && element("details.notice",
    element("summary", notices.length + warnings.more === 1 ? "1 warning" : `${notices.length + warnings.more} warnings`),
    notices, andMore(warnings))]);
byId("notices").querySelector("details")?.toggleAttribute("open", notices.length <= 2);

section("findings", findings.items.length, () => [findings.items.map(findingView), andMore(findings)]);
section("explanations", explanations.items.length, () => [
  table([["Cause", "tight"], ["Growth"], ["Processes"], ["What to do"]],
    explanations.items.map((each) => [element("b", each.cause), each.text, each.process, each.advice])),
  andMore(explanations)]);
section("timeline", true, () => [report.gpus.items.map((text) => element("p", text)),
  report.snapshots.items.length > 0 && element("p.soft", "Dashed lines with a number mark snapshots.")]);
showTimeline(report);
section("processes", report.processes.items.length, processesView);
section("shared", report.shared.items.length, () => listView(report.shared,
  [["Name"], ["Leak", "tight"], ["Objects", "number"], ["Size", "number"], ["Name still exists"], ["Held by"], ["Mapped by"], ["Acquired at"]]));
section("suppressed", report.suppressed.items.length, () => listView(report.suppressed,
  [["Rule"], ["Resources", "number"], ["Size", "number"]]));

const flames = report.kinds.filter(hasFlame);
byId("flame").hidden = flames.length === 0;
if (flames.length > 0) new FlameGraph(flames, labels, report);

for (const { id, dataset } of document.querySelectorAll("[data-link]:not([hidden])")) {
  byId("links").append(fill(element("a", dataset.link), { href: `#${id}` }, []));
}
