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

const button = (text, onclick, more = {}) => make("button", { type: "button", onclick, ...more }, text);

// Each entry of a legend shows its own marks alone, which have its `data-key`. It is one stop for
// the keyboard, in which the arrows move. Gives a function that tells whether a key is shown.
function isolate(legend, place) {
  const entries = [...(legend?.querySelectorAll("button") ?? [])];
  let alone = null;
  const isShown = (key) => alone === null || `${key}` === alone;
  entries.forEach((entry, number) => {
    entry.tabIndex = number ? -1 : 0;
    Object.assign(entry, { ariaPressed: false, title: "Show this alone" });
    entry.onclick = () => {
      alone = alone === entry.dataset.key ? null : entry.dataset.key;
      for (const each of entries) each.ariaPressed = each.dataset.key === alone;
      for (const mark of place.querySelectorAll("[data-key]")) {
        mark.classList.toggle("faded", !isShown(mark.dataset.key));
      }
    };
    entry.onkeydown = (event) => {
      const next = entries[number + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
      if (!next) return;
      [entry.tabIndex, next.tabIndex] = [-1, 0];
      next.focus();
    };
  });
  return isShown;
}

// A line chart reads out the point nearest to the pointer, or the one that the arrows lead to.
function readLines(chart) {
  const [names, series] = dataOf(chart);
  const area = chart.querySelector(".area");
  const cursor = chart.querySelector(".cursor");
  const isShown = isolate(chart.querySelector(".legend"), chart);
  const shownLines = () => [...series.keys()].filter((line) => isShown(line) && series[line].length);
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
    for (const line of shownLines()) {
      series[line].forEach(([x, y], number) => {
        const across = left + (x * width) / 100 - event.clientX;
        const apart = Math.hypot(across, bottom - (y * height) / 100 - event.clientY);
        if (apart < best[0]) best = [apart, line, number];
      });
    }
    show(best[1], best[2]);
  };
  area.onkeydown = (event) => {
    const steps = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
    if (!(event.key in steps)) return;
    event.preventDefault();
    const [down, along] = steps[event.key];
    const lines = shownLines();
    const line = lines[within(Math.max(lines.indexOf(chosen[0]), 0) + down, lines)];
    if (line !== undefined) show(line, within(chosen[1] + along, series[line]));
  };
  keepInSight(area, chart);
}

const within = (number, list) => Math.min(Math.max(number, 0), list.length - 1);

// The keyboard's work in `control` shows in a readout, which must not lie outside the screen.
function keepInSight(control, whole) {
  control.addEventListener("keyup", () => whole.scrollIntoView({ block: "nearest" }));
}

// A phone shows a few columns. A table of sentences has its rows written out, with each cell under
// its heading. Any other scrolls beneath its first column, which takes in those that tell rows apart.
function fitToPhone(table) {
  const heads = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows].map((row) => [...row.cells]);
  const texts = heads.filter((head) => head.matches(".text"));
  if (heads.length > 2 && 2 * texts.length + !!table.querySelector(".prose") > heads.length) {
    table.classList.add("listed");
    for (const row of rows) row.forEach((cell, n) => (cell.dataset.heading = heads[n].textContent));
    return;
  }
  const start = (row, count) => row.slice(0, count).map((cell) => cell.textContent);
  const tellsApart = (count) =>
    count > heads.indexOf(texts[0]) && new Set(rows.map((row) => `${start(row, count)}`)).size === rows.length;
  const count = [1, 2, 3].find((each) => each < heads.length && tellsApart(each)) ?? 1;
  for (const row of count > 1 ? [heads, ...rows] : []) {
    row[0].dataset.more = start(row, count).slice(1).join(", ");
    row.slice(1, count).forEach((cell) => cell.classList.add("merged"));
  }
}

// Only what has to be scrolled is a stop for the keyboard, and says that it has more rows.
const watcher = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    const tall = target.scrollHeight > target.clientHeight;
    target.parentNode.querySelector(".more")?.toggleAttribute("hidden", !tall);
    if (tall || target.scrollWidth > target.clientWidth) target.tabIndex = 0;
    else target.removeAttribute("tabindex");
  }
});

all(".line").forEach(readLines);
all(".chart:has(.bars)").forEach((chart) => isolate(chart.querySelector(".legend"), chart));
all("table:not(.heat)").forEach(fitToPhone);
all(".scroll").forEach((place) => watcher.observe(place));
