// The tests on which trace, script and export disagree.

// A row stands for several dtypes, and holds the checks of the first.
function disagreementRow({ byDtype, ownOps }) {
  const [sides] = byDtype;
  const cells = sides.map(({ capture, verdict }) => {
    const own = ownOps[capture] && make("small", {}, `has ${ownOps[capture].join(", ")}`);
    return make("span", { className: "side" }, badge(verdict, `${capture}: `), own);
  });
  const title = titled(sides[0].test, [data.runs[sides[0].run].label, ...byDtype.map(([side]) => side.dtype)]);
  return expandable("check", [title, ...cells], (body) => body.append(...sides.map(checkRow)));
}

function drawDisagreements() {
  const shown = data.runs
    .flatMap((run) => run.disagreements)
    .map((each) => ({ ...each, byDtype: each.byDtype.filter((sides) => sides.some(isShown)) }))
    .filter((each) => each.byDtype.length);
  const groups = Object.entries(data.blames).flatMap(([blame, explanation]) => {
    const members = shown.filter((each) => each.blame === blame);
    const heading = [make("strong", {}, number(members.length)), ` ${explanation}`];
    return members.length ? [expandable("", heading, (body) => appendPage(body, members, disagreementRow))] : [];
  });
  byId("disagreements").replaceChildren(...groups);
  byId("disagreement-count").textContent = counted(shown.length, "disagreement");
}
