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

// What some drawings show, which they zoom and move together. `home` is a square as `frame` gives.
class Camera {
  listeners = [];

  constructor(home) {
    this.home = this.square = home;
  }

  look(forward, left, half) {
    this.square = [forward, left, Math.min(Math.max(half, 1), Math.max(4 * this.home[2], 500))];
    for (const listener of this.listeners) listener();
  }

  zoom(by, [x, y] = this.square) {
    const [forward, left, half] = this.square;
    if (half / by >= 1) this.look(x + (forward - x) / by, y + (left - y) / by, half / by);
  }

  move(ahead, aside) {
    const [forward, left, half] = this.square;
    this.look(forward + ahead * half, left + aside * half, half);
  }
}

// Forward is up. A spoke shows each box's heading, and a ring marks the point `at`.
function drawPlan(place, plan, camera = new Camera(frame(pointsOf(plan))), at = null) {
  const help = "The arrow keys step through its objects, or with Shift move it. Plus and minus zoom.";
  const svg = make("svg:svg", { role: "img", tabindex: 0, "aria-label": `${plan.title}. ${plan.note} ${help}` });
  const [grid, cursor] = [make("svg:path", { class: "rule" }), make("svg:circle", { class: "cursor" })];
  const ground = svg.appendChild(make("svg:g", { transform: "matrix(0 -1 -1 0 0 0)" }, grid));
  const [readout, scale] = [make("output", {}, "Point at an object, or use the arrow keys, to read it."), make("small")];
  const objects = [];
  let chosen = null;
  const classOf = (kind) => ({ class: kind.replaceAll(" ", "-"), "data-key": kind });

  function add(tag, kind, x, y, attributes, text) {
    const object = { kind, x, y, text };
    const events = { onpointerenter: () => read(object), onpointerdown: () => read(object) };
    objects.push(object);
    return ground.appendChild(make(tag, { ...classOf(kind), ...attributes, ...events }));
  }
  function read(object) {
    chosen = object;
    readout.textContent = `${object.kind}: ${object.text}`;
    cursor.setAttribute("cx", object.x);
    cursor.setAttribute("cy", object.y);
    ground.append(cursor);
  }
  for (const [kind, x, y, length, width, heading, text] of plan.boxes) {
    const d = `M${length / 2} 0v${width / 2}h${-length}v${-width}h${length}zH0`;
    const transform = `translate(${x} ${y}) rotate(${(heading * 180) / Math.PI})`;
    add("svg:path", kind, x, y, { d, transform }, text);
  }
  const dots = plan.trails.flatMap(([points]) => {
    const path = points.map(([, x, y]) => `${x},${y}`).join(" ");
    ground.append(make("svg:polyline", { class: "neutral", points: path }));
    return points.map(([kind, cx, cy, text]) => add("svg:circle", kind, cx, cy, { cx, cy }, text));
  });
  const vehicle = plan.vehicle && add("svg:path", "vehicle", 0, 0, { d: "M1 0L-1 .7L-.5 0L-1-.7z" }, "it faces up");
  const ring = at && ground.appendChild(make("svg:circle", { class: "chosen", cx: at[0], cy: at[1] }));

  function show() {
    const [forward, left, half] = camera.square;
    const step = [0.5, 1, 2, 5, 10, 20, 50, 100, 1e3, 1e6, 1e12].find((each) => each > half / 6) ?? half;
    const lines = Array.from({ length: 15 }, (_, line) => {
      const [x, y] = [forward, left].map((centre) => (Math.round(centre / step) + line - 7) * step);
      return `M${x} ${left - half}v${2 * half}M${forward - half} ${y}h${2 * half}`;
    });
    svg.setAttribute("viewBox", `${-left - half} ${-forward - half} ${2 * half} ${2 * half}`);
    svg.classList.toggle("zoomed", half < camera.home[2]);
    grid.setAttribute("d", lines.join(""));
    scale.textContent = `The grid is ${step} m.`;
    for (const dot of dots) dot.setAttribute("r", half / 45);
    cursor.setAttribute("r", half / 16);
    if (ring) ring.setAttribute("r", half / 7);
    if (vehicle) vehicle.setAttribute("transform", `scale(${Math.min(half / 20, Math.max(half / 25, 2))})`);
  }
  camera.listeners.push(show);
  show();

  const kinds = [...new Set(objects.map((each) => each.kind))].sort();
  const legend = make("ul", { class: "legend" }, ...kinds.map((kind) => make("li", {}, button(kind, null, classOf(kind)))));
  const isShown = isolate(legend, place);
  const inSight = ({ x, y }) => [x, y].every((each, n) => Math.abs(each - camera.square[n]) < camera.square[2]);
  const zoom = (by) => camera.zoom(by, chosen && inSight(chosen) ? [chosen.x, chosen.y] : undefined);
  const actions = { "+": () => zoom(2), "=": () => zoom(2), "-": () => zoom(1 / 2), 0: () => camera.look(...camera.home) };
  svg.onkeydown = (event) => {
    const way = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, 1], ArrowRight: [0, -1] }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(way || event.key in actions)) return;
    event.preventDefault();
    if (!way) return actions[event.key]();
    if (event.shiftKey) return camera.move(way[0] / 2, way[1] / 2);
    const shown = objects.filter((each) => isShown(each.kind));
    const next = shown[within(shown.indexOf(chosen) - way[0] - way[1], shown)];
    if (!next) return;
    read(next);
    if (!inSight(next)) camera.look(next.x, next.y, camera.square[2]);
  };
  svg.onpointermove = ({ buttons, movementX, movementY }) => {
    if (buttons) camera.move((2 * movementY) / svg.clientHeight, (2 * movementX) / svg.clientWidth);
  };
  const controls = Object.entries({ "Zoom in": "+", "Zoom out": "-", Reset: 0 }).map(([text, key]) =>
    button(text, actions[key], { tabindex: -1, title: `The key ${key}` }),
  );
  place.append(legend, readout, svg, make("p", { class: "controls" }, ...controls, scale));
  keepInSight(svg, place);
  return place;
}

all(".chart.plan").forEach((place) => drawPlan(place, dataOf(place)));
