// A list of labels to filter and sort, with the chosen one's sample drawn below it.
function explore(place) {
  const { columns, filters, entries, views, unlisted } = dataOf(place);
  const PAGE = 10;
  const collator = new Intl.Collator("en", { numeric: true });
  let [column, direction, first, chosen, found] = [-1, 1, 0, null, []];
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
  const [body, count, stage] = [make("tbody"), make("output"), make("figure", { class: "stage" })];
  const turn = [["Previous", -PAGE], ["Next", PAGE]].map(([text, by]) =>
    button(text, () => ((first += by), list())),
  );

  function list() {
    const fits = (entry) => menus.every(({ value }, n) => !value || entry[1][n].includes(value));
    found = entries.filter(fits);
    const order = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
    if (column >= 0) found.sort((a, b) => direction * order(a[0][column], b[0][column]));
    if (!found.includes(chosen)) show(found[0]);
    body.replaceChildren(...found.slice(first, first + PAGE).map(row));
    const last = Math.min(first + PAGE, found.length);
    count.textContent = `${Math.min(first + 1, last)} to ${last} of ${found.length.toLocaleString("en")}`;
    if (unlisted) count.append(` listed. Not listed, and not filtered: ${unlisted.toLocaleString("en")} more.`);
    [turn[0].disabled, turn[1].disabled] = [first === 0, last === found.length];
  }

  // The focus goes to the picture with the screen, and its buttons lead on through the list.
  function choose(entry, way) {
    show(entry);
    first = found.indexOf(entry) - (found.indexOf(entry) % PAGE);
    list();
    stage.scrollIntoView({ block: "nearest" });
    stage.querySelectorAll(".step")[+(way > 0)].focus();
  }

  function row(entry) {
    const [lead, ...rest] = entry[0].map((cell) => `${cell ?? "-"}`);
    const onclick = () => choose(entry, 1);
    const cells = [button(lead, null, { "aria-label": `Show this label, which is ${lead}` }), ...rest];
    const line = make("tr", { onclick }, ...cells.map((cell, n) => make("td", { class: "text", "data-heading": columns[n] }, cell)));
    line.classList.toggle("current", entry === chosen);
    return line;
  }

  async function copy(event) {
    getSelection().selectAllChildren(stage.querySelector("code"));
    const copied = await navigator.clipboard?.writeText(chosen[2]).then(() => true, () => false);
    event.target.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }

  function show(entry) {
    chosen = entry;
    if (!entry) return stage.replaceChildren(make("p", { class: "note" }, "No listed label fits these filters."));
    const [cells, , sample, at] = entry;
    const plans = Object.hasOwn(views, sample) ? views[sample] : [];
    const camera = new Camera(frame([...plans.flatMap(pointsOf), [0, 0]]));
    const near = () => at && camera.look(...at, Math.min(camera.home[2], 12));
    const out = plans.some((plan) => plan.cropped) ? "Show all that is drawn" : "Show the whole sample";
    const isWhole = () => `${camera.square}` === `${camera.home}`;
    const zoom = button(out, () => (isWhole() ? near() : camera.look(...camera.home)), { class: "zoom" });
    camera.listeners.push(() => (zoom.textContent = at && isWhole() ? "Zoom in on the label" : out));
    near();
    const steps = Object.entries({ "Previous label": -1, "Next label": 1 }).map(([text, way]) =>
      button(text, () => choose(found[within(found.indexOf(entry) + way, found)], way), { class: "step" }),
    );
    const facts = cells.map((cell, n) => `${columns[n]}: ${cell ?? "-"}`).join("; ");
    stage.replaceChildren(
      make("figcaption", {}, `${at ? "The dashed ring marks" : "The sample of"} the chosen label (${facts}).`),
      make("p", { class: "controls" }, ...steps, make("code", {}, sample), button("Copy the sample token", copy), zoom),
      ...plans.map((plan) => {
        const titles = [make("h4", {}, plan.title), make("p", { class: "note" }, plan.note)];
        return drawPlan(make("div", { class: "plan" }, ...titles), plan, camera, at);
      }),
    );
  }

  const table = make("table", { class: "listed" }, make("thead", {}, make("tr", {}, ...heads)), body);
  place.append(
    make("p", { class: "controls" }, ...menus.map((menu, n) => make("label", {}, `${filters[n]} `, menu))),
    make("div", { class: "scroll" }, table),
    make("p", { class: "controls" }, turn[0], count, turn[1]),
    stage,
  );
  watcher.observe(table.parentNode);
  list();
  // After Back, a browser puts the menus back as they were, and does not tell them.
  addEventListener("pageshow", () => setTimeout(list));
}

all(".explorer").forEach(explore);
