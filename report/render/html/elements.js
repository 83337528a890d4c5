// Builds the page's elements and writes its numbers. Strings only ever become text nodes, never
// markup, because they come from the traced program.

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

// element("p.soft", "text", child, ...) skips children that are empty or false.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes.length ? { class: classes.join(" ") } : {}, children);
}

function shape(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function andMore(list) {
  return list.more > 0 && element("p.soft", `and ${formatCount(list.more)} more in the JSON report`);
}

// Each column is [heading, class]; a cell is text or an element.
function table(columns, rows) {
  const cell = (tag, content, i) => element(columns[i][1] ? `${tag}.${columns[i][1]}` : tag, content);
  return fill(element("div.card.table"), { tabindex: 0 }, [element("table",
    element("thead", element("tr", columns.map(([heading], i) => cell("th", heading, i)))),
    element("tbody", rows.map((row) => element("tr", row.map((content, i) => cell("td", content, i))))))]);
}

function formatCount(count) {
  return Number(count.toFixed(1)).toLocaleString("en-US");
}

function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let power = 0;
  for (; Math.abs(bytes) >= 1023.5 && power < units.length - 1; power++) bytes /= 1024;
  return `${Number(bytes.toFixed(Math.abs(bytes) < 100 ? 1 : 0))} ${units[power]}`;
}

function formatSeconds(seconds) {
  if (seconds < 59.5) return `${Number(seconds.toPrecision(3))}s`;
  const whole = Math.round(seconds);
  const [size, per, large, small] =
    whole < 3600 ? [1, 60, "m", "s"] : whole < 86400 ? [60, 60, "h", "m"] : [3600, 24, "d", "h"];
  const units = Math.floor(whole / size);
  const rest = units % per ? String(units % per).padStart(2, "0") + small : "";
  return Math.floor(units / per) + large + rest;
}

const formatter = (inBytes) => (inBytes ? formatBytes : formatCount);

// A row of buttons, of which one is pressed.
class Chooser {
  constructor(group, sort, names, textOf, choose) {
    this.buttons = new Map(names.map((name) => [name, element("button", textOf(name))]));
    for (const [name, button] of this.buttons) {
      button.dataset[sort] = name;
      button.onclick = () => choose(name);
      group.append(button);
    }
  }

  show(chosen, isOffered = () => true) {
    for (const [name, button] of this.buttons) {
      button.setAttribute("aria-pressed", name === chosen);
      button.disabled = !isOffered(name);
    }
  }
}
