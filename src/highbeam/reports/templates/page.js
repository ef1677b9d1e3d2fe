"use strict";
// Users' text only ever becomes text nodes and attribute values.
const SVG = "http://www.w3.org/2000/svg";
const all = (selector) => document.querySelectorAll(selector);
const dataOf = (place) => JSON.parse(place.querySelector("script").textContent);

function make(tag, attributes = {}, ...children) {
  const node = tag.startsWith("svg:")
    ? document.createElementNS(SVG, tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

// A line chart reads out the point nearest to the pointer, or the one that the arrows lead to.
function readLines(chart) {
  const [names, series] = dataOf(chart);
  const area = chart.querySelector(".area");
  const cursor = chart.querySelector(".cursor");
  let chosen = [0, -1];
  function show(line, number) {
    const point = series[line]?.[number];
    if (!point) return;
    chosen = [line, number];
    Object.assign(cursor.style, { left: `${point[0]}%`, bottom: `${point[1]}%` });
    cursor.hidden = false;
    chart.querySelector("output").textContent = `${names[line]}: ${point[2]}`;
  }
  area.onpointermove = area.onpointerdown = (event) => {
    const { left, bottom, width, height } = area.getBoundingClientRect();
    let best = [Infinity];
    series.forEach((points, line) =>
      points.forEach(([x, y], number) => {
        const across = left + (x * width) / 100 - event.clientX;
        const apart = Math.hypot(across, bottom - (y * height) / 100 - event.clientY);
        if (apart < best[0]) best = [apart, line, number];
      }),
    );
    show(best[1], best[2]);
  };
  area.onkeydown = (event) => {
    const steps = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
    if (!(event.key in steps)) return;
    event.preventDefault();
    const line = chosen[0] + steps[event.key][0];
    show(line, Math.min(Math.max(chosen[1] + steps[event.key][1], 0), series[line]?.length - 1));
  };
}

// The square that holds some points, as its centre and half its side, in metres.
function frame(points) {
  const [forward, left] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const half = Math.max(forward[1] - forward[0], left[1] - left[0]) / 2;
  return [(forward[0] + forward[1]) / 2, (left[0] + left[1]) / 2, 1.05 * half + 3];
}

function pointsOf(plan) {
  const trails = plan.trails.flatMap(([points]) => points);
  const points = [...plan.boxes, ...trails].map((each) => [each[1], each[2]]);
  return plan.vehicle || !points.length ? [...points, [0, 0]] : points;
}

// Forward is up. A spoke shows each box's heading, and a ring marks the point `at`.
function drawPlan(plan, [forward, left, half] = frame(pointsOf(plan)), at = null) {
  const step = [1, 2, 5, 10, 20, 50, 100, 1e3, 1e6, 1e12].find((each) => each > half / 6) ?? half;
  const viewBox = `${-left - half} ${-forward - half} ${2 * half} ${2 * half}`;
  const svg = make("svg:svg", { viewBox, role: "img", "aria-label": `${plan.title}. ${plan.note}` });
  const ground = svg.appendChild(make("svg:g", { transform: "matrix(0 -1 -1 0 0 0)" }));
  const readout = make("output", {}, `The grid is ${step} m. Point at an object to read it.`);
  const kinds = new Set();
  function add(tag, kind, attributes, text) {
    const read = () => (readout.textContent = `${kind}: ${text}`);
    const events = { onpointerenter: read, onpointerdown: read };
    ground.append(make(tag, { class: kind.replaceAll(" ", "-"), ...attributes, ...events }));
    kinds.add(kind);
  }
  for (let line = -7; line <= 7; line++) {
    const [x, y] = [forward, left].map((centre) => (Math.round(centre / step) + line) * step);
    const d = `M${x} ${left - half}v${2 * half}M${forward - half} ${y}h${2 * half}`;
    ground.append(make("svg:path", { class: "rule", d }));
  }
  for (const [kind, x, y, length, width, heading, text] of plan.boxes) {
    const d = `M${length / 2} 0v${width / 2}h${-length}v${-width}h${length}zH0`;
    const transform = `translate(${x} ${y}) rotate(${(heading * 180) / Math.PI})`;
    add("svg:path", kind, { d, transform }, text);
  }
  for (const [points] of plan.trails) {
    const path = points.map(([, x, y]) => `${x},${y}`).join(" ");
    ground.append(make("svg:polyline", { class: "neutral", points: path }));
    for (const [kind, cx, cy, text] of points) add("svg:circle", kind, { cx, cy, r: half / 45 }, text);
  }
  if (plan.vehicle) {
    const transform = `scale(${Math.min(half / 20, Math.max(half / 25, 2))})`;
    add("svg:path", "vehicle", { d: "M1 0L-1 .7L-.5 0L-1-.7z", transform }, "it faces up");
  }
  if (at) ground.append(make("svg:circle", { class: "chosen", cx: at[0], cy: at[1], r: half / 7 }));
  const entries = [...kinds].sort().map((kind) => make("li", { class: kind.replaceAll(" ", "-") }, kind));
  return [make("ul", { class: "legend" }, ...entries), svg, readout];
}

function explore(place) {
  const { columns, filters, entries, views, unlisted } = dataOf(place);
  const PAGE = 10;
  const collator = new Intl.Collator("en", { numeric: true });
  let [column, direction, first, chosen, whole] = [-1, 1, 0, entries[0], false];
  const button = (text, onclick, more = {}) => make("button", { type: "button", onclick, ...more }, text);
  const fromTheTop = () => ((first = 0), list());
  const menus = filters.map((_, number) => {
    const values = [...new Set(entries.flatMap((entry) => entry[1][number]))].sort(collator.compare);
    const options = values.map((value) => make("option", { value }, value));
    return make("select", { onchange: fromTheTop }, make("option", { value: "" }, "all"), ...options);
  });
  const heads = columns.map((name, number) =>
    make("th", { scope: "col", class: "text" }, button(name, () => {
      [column, direction] = [number, column === number ? -direction : 1];
      heads.forEach((head) => head.removeAttribute("aria-sort"));
      heads[number].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      fromTheTop();
    })),
  );
  const [body, count, stage] = [make("tbody"), make("output"), make("div", { class: "stage" })];
  const turn = [["Previous", -PAGE], ["Next", PAGE]].map(([text, by]) =>
    button(text, () => ((first += by), list())),
  );

  function list() {
    const fits = (entry) => menus.every(({ value }, n) => !value || entry[1][n].includes(value));
    const found = entries.filter(fits);
    const order = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
    if (column >= 0) found.sort((a, b) => direction * order(a[0][column], b[0][column]));
    body.replaceChildren(...found.slice(first, first + PAGE).map(row));
    const last = Math.min(first + PAGE, found.length);
    count.textContent = `${Math.min(first + 1, last)} to ${last} of ${found.length.toLocaleString("en")}`;
    if (unlisted) count.append(` listed. Not listed, and not filtered: ${unlisted.toLocaleString("en")} more.`);
    [turn[0].disabled, turn[1].disabled] = [first === 0, last === found.length];
  }

  function row(entry) {
    const [lead, ...rest] = entry[0].map((cell) => `${cell ?? "-"}`);
    const onclick = () => {
      body.querySelector(".current")?.classList.remove("current");
      line.classList.add("current");
      chosen = entry;
      show();
      stage.scrollIntoView({ block: "nearest" });
    };
    const cells = [button(lead, null, { "aria-label": `Show this label, which is ${lead}` }), ...rest];
    const line = make("tr", { onclick }, ...cells.map((cell) => make("td", { class: "text" }, cell)));
    line.classList.toggle("current", entry === chosen);
    return line;
  }

  async function copy(event) {
    getSelection().selectAllChildren(stage.querySelector("code"));
    const copied = await navigator.clipboard?.writeText(chosen[2]).then(() => true, () => false);
    event.target.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }

  function show() {
    const [, , sample, at] = chosen;
    const plans = Object.hasOwn(views, sample) ? views[sample] : [];
    const around = frame([...plans.flatMap(pointsOf), [0, 0]]);
    const square = whole || !at ? around : [...at, Math.min(around[2], 12)];
    const out = plans.some((plan) => plan.cropped) ? "Show all that is drawn" : "Show the whole sample";
    const zoom = button(whole ? "Zoom in on the label" : out, () => {
      whole = !whole;
      show();
      stage.querySelector(".zoom").focus();
    }, { class: "zoom" });
    stage.replaceChildren(
      make("p", { class: "controls" }, "Sample", make("code", {}, sample), button("Copy the sample token", copy), zoom),
      ...plans.map((plan) =>
        make("div", { class: "plan" }, make("h4", {}, plan.title), make("p", { class: "note" }, plan.note), ...drawPlan(plan, square, at)),
      ),
    );
  }

  place.append(
    make("p", { class: "controls" }, ...menus.map((menu, n) => make("label", {}, `${filters[n]} `, menu))),
    make("div", { class: "scroll" }, make("table", {}, make("thead", {}, make("tr", {}, ...heads)), body)),
    make("p", { class: "controls" }, turn[0], count, turn[1]),
    stage,
  );
  list();
  show();
}

all(".line").forEach(readLines);
all(".chart.plan").forEach((place) => place.append(...drawPlan(dataOf(place))));
all(".explorer").forEach(explore);

// Only what has to be scrolled is a stop for the keyboard.
const watcher = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    const hidden = target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight;
    if (hidden) target.tabIndex = 0;
    else target.removeAttribute("tabindex");
  }
});
all(".scroll").forEach((place) => watcher.observe(place));
