// The map of ops by backend.

const BROKEN = ["wrong", "error"];
const FIRST_WINS = [...BROKEN, "partial", "fallback", "unsupported", "right"];
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const kernelCount = data.rows.filter((row) => row.startsWith("kernel::")).length;
const rowNoun = !kernelCount ? "Ops" : kernelCount === data.rows.length ? "Kernels" : "Ops and kernels";

// `Tally` of coverage.py, for the checks that the filters let through. A test holds the two together.
class Tally {
  right = 0;
  total = 0;
  outcomes = new Set();
  ordinaryOutcomes = new Set();
  failingTraits = new Set();

  add(check, outcome) {
    this.total++;
    if (outcome === "right") this.right++;
    this.outcomes.add(outcome);
    if (!check.unusual.length) this.ordinaryOutcomes.add(outcome);
    if (BROKEN.includes(outcome)) for (const trait of check.unusual) this.failingTraits.add(trait);
  }

  get look() {
    const isMixed = this.outcomes.has("right") && this.outcomes.size > 1;
    const status = FIRST_WINS.find((each) => this.outcomes.has(each) || (each === "partial" && isMixed)) ?? "untested";
    const worksOnOrdinary = this.ordinaryOutcomes.has("right") && !BROKEN.some((each) => this.ordinaryOutcomes.has(each));
    return BROKEN.includes(status) && worksOnOrdinary ? "edge" : status;
  }
}

// The rows that these checks are about, and the tally of each in each run.
function mapOf(shown) {
  const present = new Set();
  const tallies = data.runs.map(() => new Map());
  for (const check of shown) {
    for (const row of check.rows) present.add(row);
    for (const [row, outcome] of check.outcomes) {
      if (!tallies[check.run].has(row)) tallies[check.run].set(row, new Tally());
      tallies[check.run].get(row).add(check, outcome);
    }
  }
  const tally = (run, row) => tallies[run.index].get(row) ?? new Tally();
  return { rows: data.rows.filter((row) => present.has(row)), tally };
}

// What `rows` in the address stands for: { run, status }, or null. It is RUN/STATUS.
function rowSelection(rows) {
  const [id, status] = rows.split("/");
  return runsById.has(id) && Object.hasOwn(data.meanings, status) ? { run: runsById.get(id), status } : null;
}

function mapCell(row, run, { look, right, total, failingTraits }) {
  const traits = look === "edge" ? ` (here: ${[...failingTraits].sort().join(", ")})` : "";
  const title = `${row} on ${run.label}: ${data.meanings[look]}${traits}`;
  const text = data.symbols[look] + (total ? ` ${right}/${total}` : "");
  const list = [total ? "cell" : "untested", run.id, row];
  return make("td", {}, checkOpener({ className: look, title, tabIndex: -1 }, list, text));
}

function mapRow(row, map) {
  const [, namespace, name] = row.match(/^(aten::|kernel::)?(.*)$/s);
  const parts = [namespace && make("span", { className: "namespace" }, namespace), name];
  const heading = checkOpener({ className: "name", title: row, tabIndex: -1 }, ["row", "all", row], ...parts);
  const cells = view.runs.map((run) => mapCell(row, run, map.tally(run, row)));
  return make("tr", {}, make("th", { scope: "row" }, heading), ...cells);
}

function drawMap(map) {
  const selection = rowSelection(state.rows);
  const rows = map.rows.filter((row) => !selection || map.tally(selection.run, row).look === selection.status);
  const head = make("tr", {}, make("td"), ...view.runs.map((run) => make("th", { scope: "col" }, run.label)));
  byId("heat-map").replaceChildren(make("thead", {}, head), make("tbody", {}, ...rows.map((row) => mapRow(row, map))));
  byId("heat-map").style.setProperty("--backends", view.runs.length);
  byId("heat-map").querySelector("button")?.setAttribute("tabindex", 0);
  byId("op-count").textContent = `${number(rows.length)} of ${number(data.rows.length)}`;
  drawChip("row-selection", selection && `${selection.status} on ${selection.run.label}`);
}

// The map has hundreds of buttons, and is one stop for Tab.
function setUpMap() {
  const table = byId("heat-map");
  byId("row-noun").textContent = rowNoun;
  table.addEventListener("focusin", ({ target }) => {
    table.querySelector('[tabindex="0"]').tabIndex = -1;
    target.tabIndex = 0;
  });
  table.onkeydown = (event) => {
    if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, right] = ARROWS[event.key];
    const cell = event.target.parentElement;
    table.rows[cell.parentElement.rowIndex + down]?.cells[cell.cellIndex + right]?.querySelector("button")?.focus();
  };
}
