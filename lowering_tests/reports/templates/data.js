// Unpacks what `page_data.py` wrote, and links checks and findings to each other.

const GRAVEST_FIRST = ["mismatch", "crash", "timeout", "error", "unsupported", "fallback", "pass", "skipped"];
// Each bin of the budget plot: its upper end and its label.
const BINS = [
  [0, "0"], [0.01, "≤1%"], [0.03, "≤3%"], [0.1, "≤10%"], [0.25, "≤25%"], [0.5, "≤50%"], [1, "≤100%"],
  [10, "≤10×"], [1000, "≤10³×"], [Infinity, "more"],
];

const isFailure = (check) => check.verdict !== "pass" && check.verdict !== "skipped";
const isShown = (check) => check.isShown;

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function readChecks(columns) {
  // A check reads its fields from the columns. Copying them into 100,000 objects would take seconds.
  class Check {
    findings = [];
    isShown = true;
    searchText = null;

    constructor(position) {
      this.position = position;
      this.rank = GRAVEST_FIRST.indexOf(this.verdict) * 2 + (this.known === null ? 0 : 1);
      this.closeness = this.verdict === "pass" ? (this.budget ?? -1) : 0;
      // A mismatch in shape or in an integer may have floats within budget; it does not belong among the passes.
      const plotted = this.budget !== null && (this.verdict !== "mismatch" || this.budget >= 1);
      const budget = this.budget + (this.verdict === "mismatch" ? 1e-9 : 0);
      this.bin = plotted ? BINS.findIndex(([end]) => budget <= end) : -1;
    }
  }
  for (const [name, { values, indices }] of Object.entries(columns)) {
    Object.defineProperty(Check.prototype, name, { get() { return values[indices[this.position]]; } });
  }
  return (columns.run?.indices ?? []).map((_, position) => new Check(position));
}

function link(run, index) {
  const own = checks.filter((check) => check.run === index);
  const checksAt = (positions) => positions.map((position) => own[position]);
  run.index = index;
  for (const finding of run.findings) {
    Object.assign(finding, { run, checks: checksAt(finding.checks), witness: own[finding.witness] });
    for (const check of finding.checks) check.findings.push(finding);
    findingsById.set(finding.id, finding);
    findingsByTitle.set(finding.title, [...(findingsByTitle.get(finding.title) ?? []), finding]);
  }
  for (const each of run.disagreements) each.byDtype = each.byDtype.map(checksAt);
}

const data = await unpack("data");
const checks = readChecks(data.columns);
const findingsById = new Map();
const findingsByTitle = new Map();
const runsById = new Map(data.runs.map((run) => [run.id, run]));
const traitMeanings = new Map(data.traits);
data.runs.forEach(link);
checks.sort((a, b) => a.rank - b.rank || b.closeness - a.closeness);
