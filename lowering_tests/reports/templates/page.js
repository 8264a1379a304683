// Text from records reaches the page only as text nodes, through `make`.

const PAGE_SIZE = 100;
const FILTERS = ["backend", "verdict", "capture", "dtype", "trait"];
const GRAVEST_FIRST = ["mismatch", "crash", "timeout", "error", "unsupported", "fallback", "pass", "skipped"];
const STATUS_OF = { pass: "right", mismatch: "wrong", crash: "error", timeout: "error", skipped: "untested" };
// Each bin of the budget plot: its upper end and its label.
const BINS = [
  [0, "0"], [0.01, "≤1%"], [0.03, "≤3%"], [0.1, "≤10%"], [0.25, "≤25%"], [0.5, "≤50%"], [1, "≤100%"],
  [10, "≤10×"], [1000, "≤10³×"], [Infinity, "more"],
];

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const times = (used) => `${used < 1e6 ? number(used) : used.toExponential(1)}×`;
const share = (used) => (used <= 1 ? `${+(used * 100).toPrecision(2)}%` : times(used));
const isFailure = (check) => check.verdict !== "pass" && check.verdict !== "skipped";

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function readChecks(columns) {
  const entries = Object.entries(columns);
  return (columns.run?.indices ?? []).map((_, row) => {
    const check = {};
    for (const [name, column] of entries) check[name] = column.values[column.indices[row]];
    check.rank = GRAVEST_FIRST.indexOf(check.verdict) * 2 + (check.known === null ? 0 : 1);
    // A mismatch in shape or in an integer may have floats within budget; it does not belong among the passes.
    const plotted = check.budget !== null && (check.verdict !== "mismatch" || check.budget >= 1);
    const over = check.verdict === "mismatch" ? 1e-9 : 0;
    check.bin = plotted ? BINS.findIndex(([end]) => check.budget + over <= end) : -1;
    return check;
  });
}

const data = await unpack("data");
const checks = readChecks(data.columns);
const checksOfRun = data.runs.map((_, run) => checks.filter((check) => check.run === run));
checks.sort((a, b) => a.rank - b.rank || (a.verdict === "pass" ? (b.budget ?? -1) - (a.budget ?? -1) : 0));

let filtered = checks;
// A cell of the heat map or a bar of a plot: { label, accepts }.
let selection = null;

function currentFilter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [backend, verdict, capture, dtype, trait] = FILTERS.map((id) => byId(id).value);
  const fitsTrait = (check) => (trait === "ordinary" ? check.ordinary : check.traits.includes(trait));
  const fitsVerdict = (check) =>
    verdict === "failed" ? isFailure(check)
    : verdict === "unexpected" ? isFailure(check) && check.known === null
    : check.verdict === verdict;
  const text = (check) =>
    (check.text ??= [check.test, ...check.ops, check.message, check.known].join("\n").toLowerCase());
  return (check) =>
    (!backend || check.run === +backend) &&
    (!capture || check.capture === capture) &&
    (!dtype || check.dtype === dtype) &&
    (!trait || fitsTrait(check)) &&
    (!verdict || fitsVerdict(check)) &&
    words.every((word) => text(check).includes(word));
}

function shownRuns() {
  return [...data.runs.keys()].filter((run) => !byId("backend").value || run === +byId("backend").value);
}

function badge(verdict, prefix = "") {
  const symbol = data.symbols[STATUS_OF[verdict] ?? verdict];
  return make("span", { className: `badge ${verdict}` }, `${prefix}${symbol} ${verdict}`);
}

// Appends a page of items, and a button for the next.
function appendPage(parent, items, draw, start = 0) {
  const end = start + PAGE_SIZE;
  parent.append(...items.slice(start, end).map(draw));
  if (end >= items.length) return;
  const more = make("button", { className: "more" }, `Show more (${number(items.length - end)} left)`);
  more.onclick = () => {
    more.remove();
    appendPage(parent, items, draw, end);
  };
  parent.append(more);
}

// A `details` whose body is built when it is first opened.
function expandable(className, heading, fill) {
  const body = make("div");
  const details = make("details", { className }, make("summary", {}, ...heading), body);
  details.addEventListener("toggle", () => fill(body), { once: true });
  return details;
}

function titled(test, facts) {
  return make("span", {}, make("span", { className: "name" }, test), make("small", {}, facts.join(" · ")));
}

function checkRow(check) {
  const facts = [
    data.runs[check.run].label,
    ...(check.capture === "none" ? ["outside any check"] : [check.capture, check.dtype]),
    check.call > 0 && `call ${check.call}`,
    check.kind === "rejects" && "invalid inputs",
    check.bin >= 0 && `${share(check.budget)} of budget`,
    check.known !== null && (check.known === "waived" ? "waived" : "known"),
  ];
  const title = titled(check.test, facts.filter(Boolean));
  return expandable("check", [badge(check.verdict), title], (body) => fillCheck(body, check));
}

async function fillCheck(body, check) {
  const facts = {
    "Expected because": check.known,
    Inputs: check.traits.join(", "),
    "Done by the adapter": check.adapted.join(", "),
    "Under test": check.ops.join(", "),
    Placement: check.placement.map(([op, place]) => `${op} ${place}`).join(", "),
    Tolerance: check.budget !== null && check.tolerance,
    Reproducer: check.repro && check.repro + (check.reproPlace ? "" : " (in the run folder, not in this page)"),
  };
  const rows = Object.entries(facts).filter(([, value]) => value);
  if (check.message) body.append(make("pre", { className: "message" }, check.message));
  body.append(make("dl", {}, ...rows.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])));
  await fillReproducer(body, check);
}

async function fillReproducer(body, check) {
  if (!check.reproPlace) return;
  const [bundle, position] = check.reproPlace;
  const script = (await unpack(`bundle-${bundle}`))[position];
  const save = () => {
    const href = URL.createObjectURL(new Blob([script], { type: "text/x-python" }));
    make("a", { href, download: check.repro.split("/").pop() }).click();
  };
  body.append(make("pre", { className: "reproducer" }, script), make("button", { onclick: save }, "Save reproducer"));
}

function findingRow(finding, run) {
  const members = new Set(finding.checks.map((position) => checksOfRun[run][position]));
  const elsewhere = data.runs.filter(
    (other, index) => index !== run && other.findings.some((each) => each.title === finding.title),
  );
  const facts = [
    finding.severity + (finding.traits.length ? ` (${finding.traits.join(", ")})` : ""),
    counted(members.size, "check"),
    finding.expected && "expected",
    elsewhere.length > 0 && `also on ${elsewhere.map((other) => other.label).join(", ")}`,
  ];
  const title = make("span", {}, make("strong", {}, finding.title), make("small", {}, facts.filter(Boolean).join(" · ")));
  return expandable("check finding", [badge(finding.verdict), title], async (body) => {
    const list = selector({}, finding.title, (check) => members.has(check), "List its checks");
    body.append(make("pre", { className: "example" }, finding.example), list);
    await fillReproducer(body, checksOfRun[run][finding.witness]);
  });
}

// Drawn once: the filters below are for the map and the checks.
function drawFindings() {
  const columns = data.runs.map(({ label, findings }, run) => {
    const list = make("div", { className: "pane" }, !findings.length && make("p", { className: "empty quiet" }, "No findings."));
    appendPage(list, findings, (finding) => findingRow(finding, run));
    return make("div", {}, make("h3", {}, label, make("small", {}, ` ${counted(findings.length, "finding")}`)), list);
  });
  byId("finding-lists").replaceChildren(...columns);
}

function drawChecks() {
  const shown = selection ? filtered.filter(selection.accepts) : filtered;
  byId("check-count").textContent = `${number(shown.length)} of ${number(checks.length)}`;
  Object.assign(byId("selection"), { hidden: !selection, textContent: `${selection?.label} ×` });
  const pane = byId("checks");
  pane.replaceChildren(shown.length ? "" : make("p", { className: "empty quiet" }, "No check fits the filters."));
  pane.scrollTop = 0;
  appendPage(pane, shown, checkRow);
}

function select(chosen, button) {
  selection = chosen;
  document.querySelector("[aria-pressed]")?.removeAttribute("aria-pressed");
  button?.setAttribute("aria-pressed", "true");
  drawChecks();
  if (chosen) byId("checks").scrollIntoView({ block: "nearest" });
}

function selector(properties, label, accepts, ...children) {
  const button = make("button", properties, ...children);
  button.onclick = () => select({ label, accepts }, button);
  return button;
}

function heatCell(op, run) {
  const { label, maps } = data.runs[run];
  const cells = maps[`${byId("capture").value}/${byId("dtype").value}/${byId("trait").value}`] ?? {};
  const [status, right, total, failsOn] = Object.hasOwn(cells, op) ? cells[op] : ["untested"];
  const title = `${op} on ${label}: ${data.meanings[status]}${failsOn ? ` (here: ${failsOn})` : ""}`;
  const accepts = (check) => check.run === run && check.ops.includes(op);
  const text = data.symbols[status] + (total ? ` ${right}/${total}` : "");
  return make("td", {}, selector({ className: status, title }, `${op} on ${label}`, accepts, text));
}

function drawHeatMap() {
  const present = new Set();
  for (const check of filtered) for (const op of check.ops) present.add(op);
  const ops = data.ops.filter((op) => present.has(op));
  const runs = shownRuns();
  const head = make("tr", {}, make("th"), ...runs.map((run) => make("th", { scope: "col" }, data.runs[run].label)));
  const rows = ops.map((op) => {
    const name = selector({ className: "name", title: op }, op, (check) => check.ops.includes(op), op);
    return make("tr", {}, make("th", { scope: "row" }, name), ...runs.map((run) => heatCell(op, run)));
  });
  byId("heat-map").replaceChildren(make("thead", {}, head), make("tbody", {}, ...rows));
  byId("op-count").textContent = `${number(ops.length)} of ${number(data.ops.length)}`;
}

function drawPlots() {
  const counts = data.runs.map(() => BINS.map(() => 0));
  for (const check of filtered) if (check.bin >= 0) counts[check.run][check.bin]++;
  const tallest = Math.log1p(Math.max(1, ...counts.flat()));
  const figures = shownRuns().map((run) => {
    const { label } = data.runs[run];
    const bars = BINS.map(([end, name], bin) => {
      const bar = make("i", { style: `height: ${(88 * Math.log1p(counts[run][bin])) / tallest}px` });
      const accepts = (check) => check.run === run && check.bin === bin;
      const parts = [make("span", {}, counts[run][bin] ? number(counts[run][bin]) : ""), bar, make("span", {}, name)];
      return selector({ className: end > 1 ? "over" : "" }, `${label}, budget ${name}`, accepts, ...parts);
    });
    const total = make("small", {}, ` ${counted(counts[run].reduce((a, b) => a + b), "check")} of floats`);
    const caption = make("figcaption", {}, make("strong", {}, label), total);
    return make("figure", {}, caption, make("div", { className: "plot" }, ...bars));
  });
  byId("plots").replaceChildren(...figures);
}

const disagreements = data.runs.flatMap((run, index) =>
  run.disagreements.map(([blame, positions, ownOps, dtypes]) => {
    return { blame, ownOps, dtypes, sides: positions.map((position) => checksOfRun[index][position]) };
  }),
);

function disagreementRow({ sides, ownOps, dtypes }) {
  const cells = sides.map(({ capture, verdict }) => {
    const own = ownOps[capture] && make("small", {}, `has ${ownOps[capture].join(", ")}`);
    return make("span", { className: "side" }, badge(verdict, `${capture}: `), own);
  });
  const title = titled(sides[0].test, [data.runs[sides[0].run].label, ...dtypes]);
  return expandable("check", [title, ...cells], (body) => body.append(...sides.map(checkRow)));
}

function drawDisagreements(accepts) {
  // A row stands for several dtypes, and holds the checks of the first.
  const dtype = byId("dtype").value;
  const shown = disagreements.filter(({ sides, dtypes }) =>
    sides.some((side) => accepts(dtypes.includes(dtype) ? { ...side, dtype } : side)),
  );
  const groups = Object.entries(data.blames).flatMap(([blame, explanation]) => {
    const members = shown.filter((each) => each.blame === blame);
    const heading = [make("strong", {}, number(members.length)), ` ${explanation}`];
    return members.length ? [expandable("", heading, (body) => appendPage(body, members, disagreementRow))] : [];
  });
  byId("disagreements").replaceChildren(...groups);
  byId("disagreement-count").textContent = counted(shown.length, "disagreement");
}

function draw() {
  const accepts = currentFilter();
  filtered = checks.filter(accepts);
  drawHeatMap();
  select(null);
  drawPlots();
  drawDisagreements(accepts);
}

let pending;
function drawSoon() {
  clearTimeout(pending);
  pending = setTimeout(draw, 80);
}

Object.assign(byId("filters"), { oninput: drawSoon, onreset: drawSoon, onsubmit: (event) => event.preventDefault() });
byId("selection").onclick = () => select(null);
drawFindings();
draw();
