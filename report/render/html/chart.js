// Curves over the job's time. A curve is a list of [seconds, value].

const peakOf = (curve) => curve.reduce((peak, [, value]) => Math.max(peak, value), 0);

// A round step, in the unit shown, that covers `top` in at most four.
function valueStep(top, inBytes) {
  const least = Math.max(top / 4, 1);
  if (inBytes) return 2 ** Math.ceil(Math.log2(least));
  const decade = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * decade).find((step) => step >= least);
}

function timeStep(seconds) {
  const steps = [0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800,
    3600, 7200, 10800, 21600, 43200];
  return steps.find((step) => step >= seconds / 6) ?? 86400 * Math.ceil(seconds / 6 / 86400);
}

// A curve is broken where nothing was measured for longer than `longestStep`.
function curveShapes(curve, x, y, longestStep = Infinity) {
  const pieces = [];
  curve.forEach((point, i) => {
    if (i === 0 || point[0] - curve[i - 1][0] > longestStep) pieces.push([]);
    pieces.at(-1).push(point);
  });
  return pieces.flatMap((piece) => {
    const line = piece.map(([seconds, value]) => `${x(seconds).toFixed(1)},${y(value).toFixed(1)}`).join(" ");
    const ends = `${x(piece.at(-1)[0])},${y(0)} ${x(piece[0][0])},${y(0)}`;
    return [shape("polygon", { class: "area", points: `${line} ${ends}` }),
      shape("polyline", { class: "line", points: line })];
  });
}

// Each layer lies on those before it, and none reaches above the whole.
function stackShapes(layers, whole, x, y) {
  let below = whole.map(() => 0);
  return layers.map(({ curve, colour }) => {
    const above = whole.map(([, total], i) => Math.min(below[i] + curve[i][1], total));
    const edge = (values) => values.map((value, i) => `${x(whole[i][0]).toFixed(1)},${y(value).toFixed(1)}`);
    const points = [...edge(above), ...edge(below).reverse()].join(" ");
    below = above;
    return shape("polygon", { class: `band ${colour}`, points });
  });
}

function axes(x, y, { highest, step, duration, left, right, bottom, format }) {
  const parts = [];
  for (let value = 0; value <= highest; value += step) {
    parts.push(shape("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      chartLabel(value ? format(value) : "0", left - 6, y(value) + 4, "end"));
  }
  for (let seconds = 0; seconds <= duration; seconds += timeStep(duration)) {
    parts.push(chartLabel(formatSeconds(seconds), x(seconds), bottom + 16, "middle"));
  }
  return parts;
}

const chartLabel = (text, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, text);

// Every mark gets its line. Of labels that would overlap, the earlier in the list stays.
function markShapes(marks, x, { duration, top, right, bottom }) {
  const taken = [];
  return marks.filter(({ seconds }) => seconds <= duration * 1.01).flatMap(({ seconds, text, sort }) => {
    const at = x(seconds);
    const middle = Math.min(at, right + 12 - 3.2 * text.length);
    const fits = taken.every(([other, half]) => Math.abs(other - middle) > half + 3.2 * text.length + 4);
    if (fits) taken.push([middle, 3.2 * text.length]);
    return [shape("line", { class: `mark ${sort}`, x1: at, x2: at, y1: top - 4, y2: bottom }),
      fits && chartLabel(text, middle, top - 7, "middle")];
  });
}

// Draws one curve with `layers` under it, or else several `lines`. Those have a name, a colour and
// a curve each, and their curves have the same times. The pointer or the arrow keys read the values.
function chart({ title, caption, curve, layers = [], lines = [], inBytes, marks, seconds, hasGaps, size = [380, 160] }) {
  const [width, height] = size;
  const times = (curve ?? lines[0].curve).map(([at]) => at);
  const most = Math.max(curve ? peakOf(curve) : 0, ...lines.map((line) => peakOf(line.curve)));
  const step = valueStep(most, inBytes);
  const frame = { left: 60, right: width - 14, top: 20, bottom: height - 22, step, format: formatter(inBytes),
    highest: Math.max(1, Math.ceil(most / step)) * step, duration: Math.max(seconds, times.at(-1), 0.001) };
  const x = (at) => frame.left + ((frame.right - frame.left) * at) / frame.duration;
  const y = (value) => frame.bottom - ((frame.bottom - frame.top) * Math.max(value, 0)) / frame.highest;

  const cursor = shape("line", { class: "cursor", y1: frame.top, y2: frame.bottom, visibility: "hidden" });
  const svg = shape("svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", tabindex: 0, "aria-label": `${title} over time. The arrow keys read its values.` },
    axes(x, y, frame), curve && curveShapes(curve, x, y, hasGaps ? Math.max(frame.duration / 16, 0.5) : Infinity),
    curve && stackShapes(layers, curve, x, y),
    lines.map((line) => fill(curveShapes(line.curve, x, y)[1], { class: `line ${line.colour}` }, [])),
    markShapes(marks, x, frame), cursor);

  const reading = fill(element("span.reading", caption), { role: "status" }, []);
  const series = [...layers, ...lines].map((each) => ({ ...each, value: element("b") }));
  let index = null;
  const read = (wanted) => {
    index = wanted === null ? null : Math.min(Math.max(wanted, 0), times.length - 1);
    const isRead = index !== null;
    const at = times[index ?? 0];
    fill(cursor, { x1: x(at), x2: x(at), visibility: isRead ? "visible" : "hidden" }, []);
    reading.textContent = isRead ? `${curve ? frame.format(curve[index][1]) : ""} at ${formatSeconds(at)}`.trim() : caption;
    for (const each of series) {
      each.value.textContent = isRead ? frame.format(each.curve[index][1]) : `at most ${frame.format(peakOf(each.curve))}`;
    }
  };
  svg.onpointermove = ({ clientX }) => {
    const box = svg.getBoundingClientRect();
    const distances = times.map((at) => Math.abs(x(at) - ((clientX - box.left) * width) / box.width));
    read(distances.indexOf(Math.min(...distances)));
  };
  svg.onpointerleave = svg.onblur = () => read(null);
  svg.onfocus = () => read(index ?? times.length - 1);
  svg.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
    if (!move) return;
    event.preventDefault();
    read((index ?? 0) + move);
  };
  read(null);
  const legend = series.map(({ name, colour, value }) => element("li", element(`i.${colour}`), name, " ", value));
  const figure = element("figure", element("figcaption", element("b", title), " ", reading), svg,
    legend.length > 0 && element("ul.series", legend));
  figure.dataset.title = title;
  return figure;
}

// When a process lived, with its resident memory on a scale that all processes share.
function lifeline(process, duration, highest) {
  const [width, height] = [200, 24];
  const x = (seconds) => (width * seconds) / Math.max(duration, 0.001);
  const y = (value) => height - ((height - 2) * value) / Math.max(highest, 1);
  const [started, ended] = process.life;
  return shape("svg", { width, height },
    shape("title", {}, `${formatSeconds(started)} to ${formatSeconds(ended)}`),
    shape("rect", { class: "life", x: x(started), width: Math.max(x(ended) - x(started), 2), height }),
    process.resident.length > 0 && curveShapes(process.resident, x, y));
}
