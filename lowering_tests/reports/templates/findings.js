// The findings, a column for each backend. One is open at a time, and the address names it.

const OTHER_OPS = /(and [\d,]+ other ops?)/;

const findingElement = (id) => (id ? byId(`finding-${id}`) : null);
const twinsOf = (finding) => findingsByTitle.get(finding.title).filter((other) => other.run !== finding.run);

function findingOpener(finding, label) {
  return opener({ className: "link" }, { finding: finding.id, section: "" }, label);
}

// The example has to be of an input that the reader has not set aside, if there is one to show.
function exampleOf(finding, members) {
  const other = !members.includes(finding.witness) && members.find((check) => check.reproPlace);
  if (!other) return { check: finding.witness, text: finding.example, workaround: finding.workaround };
  return { check: other, text: other.example || other.message.split("\n")[0], workaround: other.workaround };
}

function fillFinding(body, finding, members) {
  // The checks of a finding that the filters hide can be listed only without them.
  const filters = members.some(isShown) ? {} : blank(FILTERS);
  const lister = (properties, detail, label) => {
    const list = ["finding", finding.id, ...detail].join("/");
    return opener(properties, { ...filters, list, section: "check-list" }, label);
  };
  const ops = finding.ops.map((op) => {
    const count = members.filter((check) => isAbout(check, op)).length;
    const title = count ? `List ${counted(count, "check")}` : "The filters hide its checks";
    return lister({ className: "link name", title, disabled: !count }, [op], `${shortName(op)} (${number(count)})`);
  });
  const example = exampleOf(finding, members);
  const twins = twinsOf(finding).map((twin) => findingOpener(twin, twin.run.label));
  const facts = {
    Ops: ops.length > 1 && !example.check.isKernel && make("span", { className: "ops links", tabIndex: -1 }, ...ops),
    Where: finding.where,
    Passes: !finding.where && finding.passes.join(", "),
    Workaround: code(example.workaround),
    Advice: finding.advice,
    "Expected because": [...new Set(members.map((check) => check.known))],
    Traits: explained(finding.traits),
    "Also on": twins.length > 0 && make("span", { className: "links" }, ...twins),
    Reproducer: !example.check.reproPlace && reproducerPath(example.check),
  };
  const address = () => addressOf({ ...state, finding: finding.id, list: "", rows: "", section: "" });
  const actions = make("div", { className: "actions" }, lister({}, [], "List its checks"), copyButton("Copy link", address));
  body.append(make("pre", { className: "example" }, example.text), factList(facts), actions);
  addReproducer(actions, example.check);
}

function findingRow(finding, members) {
  const elsewhere = new Set(twinsOf(finding).map((twin) => twin.run.label));
  const facts = [
    finding.severity + (finding.traits.length ? ` (${finding.traits.join(", ")})` : ""),
    counted(members.length, "check") + (members.length < finding.checks.length ? " under these filters" : ""),
    finding.stage && `stage: ${finding.stage}${finding.passes.length ? ` (${finding.passes.join(", ")})` : ""}`,
    exampleOf(finding, members).workaround && "has a workaround",
    members.every((check) => check.known !== null) && "expected",
    elsewhere.size > 0 && `also on ${[...elsewhere].join(", ")}`,
  ];
  const title = finding.title.split(OTHER_OPS).map((part, index) => (index === 1 ? make("span", { className: "other-ops" }, part) : part));
  const heading = make("span", {}, make("strong", {}, ...title), make("small", {}, joined(facts)));
  const summary = make("summary", {}, badge(finding.verdict), heading);
  const body = make("div");
  const row = make("details", { className: "check finding", id: `finding-${finding.id}` }, summary, body);
  row.fill = () => body.hasChildNodes() || fillFinding(body, finding, members);
  summary.onclick = (event) => {
    event.preventDefault();
    const wantsOps = event.target.matches(".other-ops");
    go({ finding: row.open && !wantsOps ? "" : finding.id, section: "" });
    if (!row.isConnected) return focusOnSection("findings");
    row.scrollIntoView({ block: "nearest" });
    uncover(summary);
    ((wantsOps && body.querySelector(".ops")) || summary).focus();
  };
  return row;
}

function drawFindings() {
  const columns = view.runs.map((run) => {
    const findings = run.findings.filter((finding) => finding.checks.some(isShown));
    const empty = run.findings.length ? "No finding fits the filters." : "No findings.";
    const list = make("div", { className: "pane" }, !findings.length && emptyNote(empty));
    appendPage(list, findings, (finding) => findingRow(finding, finding.checks.filter(isShown)));
    const count = make("small", {}, ` ${countedOf(findings.length, run.findings.length, "finding")}`);
    return make("div", { id: `findings-of-${run.id}` }, make("h3", {}, run.label, count), list);
  });
  byId("finding-lists").replaceChildren(...columns);
}

// It stands apart from the lists, whose counts do not include it.
function drawHiddenFinding(finding) {
  const clear = opener({}, { ...blank(FILTERS), finding: finding.id, section: "" }, "Drop the filters");
  const note = make("p", {}, `The filters hide this finding of ${finding.run.label}. `, clear);
  byId("hidden-finding").append(note, findingRow(finding, finding.checks));
}

function drawOpenFinding() {
  const finding = findingsById.get(state.finding);
  byId("hidden-finding").replaceChildren();
  for (const row of document.querySelectorAll(".finding[open]")) row.open = row === findingElement(state.finding);
  if (!finding) return;
  if (!finding.checks.some(isShown)) drawHiddenFinding(finding);
  while (!findingElement(finding.id)) byId(`findings-of-${finding.run.id}`).querySelector(".more").expand();
  findingElement(finding.id).fill();
  findingElement(finding.id).open = true;
}
