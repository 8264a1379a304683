// The list of checks, and the selections that narrow it.

const times = (used) => `${used < 1e6 ? number(used) : used.toExponential(1)}×`;
const share = (used) => (used <= 1 ? `${+(used * 100).toPrecision(2)}%` : times(used));
const code = (text) => text && make("code", {}, text);
const countsFor = (check, row) => check.outcomes.some(([each]) => each === row);
const isAbout = (check, op) => check.ops.includes(op) || check.atFault.includes(op);

// The totals of the summary. As in the Markdown, they leave out the records that no gate counted.
const TOTALS = new Map([
  ["passed", (check) => !check.isAside && check.verdict === "pass"],
  ["failed", (check) => !check.isAside && isFailure(check)],
  ["expected", (check) => !check.isAside && isFailure(check) && check.known !== null],
]);

// What a `list` in the address stands for: { label, accepts }, or null. It is KIND/OWNER/DETAIL.
function checkSelection(list) {
  const [kind, owner, ...rest] = list.split("/");
  const detail = rest.join("/");
  const [run, finding] = [runsById.get(owner), findingsById.get(owner)];
  if (kind === "finding" && finding) {
    const accepts = (check) => check.findings.includes(finding) && (!detail || isAbout(check, detail));
    return { label: detail ? `${detail} in: ${finding.title}` : finding.title, accepts };
  }
  const isRow = data.rows.includes(detail);
  const inRow = (check) => check.rows.includes(detail) || countsFor(check, detail);
  if (kind === "row" && owner === "all" && isRow) return { label: detail, accepts: inRow };
  if (!run) return null;
  const on = (label, accepts) => ({ label: `${label} on ${run.label}`, accepts: (check) => check.run === run.index && accepts(check) });
  if (kind === "cell" && isRow) return on(detail, (check) => countsFor(check, detail));
  if (kind === "untested" && isRow) return on(detail, inRow);
  if (kind === "budget" && /^\d$/.test(detail)) return on(`budget ${BINS[detail][1]}`, (check) => check.bin === +detail);
  return kind === "total" && TOTALS.has(detail) ? on(detail, TOTALS.get(detail)) : null;
}

function checkOpener(properties, listParts, ...children) {
  return opener(properties, { list: listParts.join("/"), section: "check-list" }, ...children);
}

function checkRow(check) {
  const dtype = check.dtypeChoice === check.dtype ? check.dtype : `${check.dtypeChoice} (${check.dtype})`;
  const facts = [
    data.runs[check.run].label,
    ...(check.capture === "none" ? ["outside any check"] : check.isKernel ? [check.example || dtype] : [check.capture, dtype]),
    check.call > 0 && !check.isKernel && `call ${check.call}`,
    check.kind === "rejects" && "invalid inputs",
    check.bin >= 0 && `${share(check.budget)} of budget`,
    check.stage && `stage: ${check.stage}`,
    check.known !== null && (check.known === "waived" ? "waived" : "known"),
  ];
  return expandable("check", [badge(check.verdict), titled(check.test, facts)], (body) => fillCheck(body, check));
}

function fillCheck(body, check) {
  const facts = {
    Finding: check.findings.map((finding) => findingOpener(finding, finding.title)),
    "Expected because": check.known,
    Where: check.where,
    Passes: !check.where && check.passes.join(", "),
    Workaround: code(check.workaround),
    Traits: explained(check.traits),
    "Done by the adapter": check.adapted.join(", "),
    [check.isKernel ? "Ops of the reference" : "Under test"]: check.ops.join(", "),
    Placement: check.placement.map(([op, place]) => `${op} ${place}`).join(", "),
    Tolerance: check.budget !== null && check.tolerance,
    "Files in the run folder": check.files.map(code),
    Reproducer: reproducerPath(check),
  };
  const actions = make("div", { className: "actions" });
  if (check.message) body.append(make("pre", { className: "message" }, check.message));
  body.append(factList(facts), actions);
  addReproducer(actions, check);
}

function drawChecks(shown) {
  const selection = checkSelection(state.list);
  const listed = selection ? shown.filter(selection.accepts) : shown;
  byId("check-count").textContent = `${number(listed.length)} of ${number(checks.length)}`;
  drawChip("selection", selection?.label);
  const pane = byId("checks");
  pane.replaceChildren(listed.length ? "" : emptyNote("No check fits the filters."));
  pane.scrollTop = 0;
  appendPage(pane, listed, checkRow);
}
