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

function chart(title, caption, curve, inBytes, report) {
  const [width, height, left, right, top, bottom] = [380, 160, 60, 366, 20, 138];
  const format = formatter(inBytes);
  const step = valueStep(peakOf(curve), inBytes);
  const highest = Math.max(1, Math.ceil(peakOf(curve) / step)) * step;
  const duration = Math.max(report.seconds, curve.at(-1)[0], 0.001);
  const x = (seconds) => left + ((right - left) * seconds) / duration;
  const y = (value) => bottom - ((bottom - top) * Math.max(value, 0)) / highest;

  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title} over time` });
  const label = (text, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, text);
  for (let value = 0; value <= highest; value += step) {
    svg.append(shape("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      label(value ? format(value) : "0", left - 6, y(value) + 4, "end"));
  }
  for (let seconds = 0; seconds <= duration; seconds += timeStep(duration)) {
    svg.append(label(formatSeconds(seconds), x(seconds), bottom + 16, "middle"));
  }
  svg.append(...curveShapes(curve, x, y, curve === report.resident ? Math.max(duration / 16, 0.5) : Infinity));
  let taken = -Infinity;
  for (const [number, seconds] of report.snapshots.items) {
    if (seconds > duration || x(seconds) - taken < 24) continue;  // it would overlap the one before
    taken = x(seconds);
    svg.append(shape("line", { class: "mark", x1: taken, x2: taken, y1: top - 4, y2: bottom }),
      label(`#${number}`, taken, top - 7, "middle"));
  }

  const reading = element("span", caption);
  const dot = svg.appendChild(shape("circle", { r: 0 }));
  svg.onpointermove = (event) => {
    const box = svg.getBoundingClientRect();
    const distance = ([seconds]) => Math.abs(x(seconds) - ((event.clientX - box.left) * width) / box.width);
    const [seconds, value] = curve.reduce((best, point) => (distance(point) < distance(best) ? point : best));
    fill(dot, { cx: x(seconds), cy: y(value), r: 3.5 }, []);
    reading.textContent = `${format(value)} at ${formatSeconds(seconds)}`;
  };
  svg.onpointerleave = () => {
    dot.setAttribute("r", 0);
    reading.textContent = caption;
  };
  return element("figure", element("figcaption", element("b", title), reading), svg);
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
