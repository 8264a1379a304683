// Draws the page for the choices in the address.

// The checks that the filters let through, their runs and their map. Null until the first drawing.
let view = null;

// Redraws only what has changed, so that the rest keeps its focus and its scroll position.
function show(choices, notices = []) {
  const changed = new Set(KEYS.filter((key) => choices[key] !== state[key]));
  const isRefiltered = !view || FILTERS.some((key) => changed.has(key));
  state = choices;
  byId("notices").replaceChildren(...notices.map((text) => make("p", { className: "notice" }, text)));
  drawFilters();
  if (isRefiltered) {
    const accepts = filterOf(state);
    const shown = checks.filter((check) => (check.isShown = accepts(check)));
    view = { shown, runs: runsToShow(shown), map: mapOf(shown) };
    drawFindings();
    drawSummary(shown, view.map);
    drawPlots(shown);
    drawDisagreements();
    for (const model of document.querySelectorAll("[data-run]")) model.hidden = !view.runs.includes(data.runs[model.dataset.run]);
  }
  if (isRefiltered || changed.has("finding")) drawOpenFinding();
  if (isRefiltered || changed.has("rows")) drawMap(view.map);
  if (isRefiltered || changed.has("list")) drawChecks(view.shown);
  for (const button of document.querySelectorAll("[aria-pressed]")) button.ariaPressed = null;
  for (const button of [...openersOf(state.list), ...openersOf(state.rows)]) button.ariaPressed = "true";
}

function followAddress() {
  const { choices, notices } = readAddress();
  show(choices, notices);
  focusAfterHistoryStep();
}

function clearsSelection(chip, key, section) {
  byId(chip).onclick = () => {
    go({ [key]: "" });
    focusOnSection(section);
  };
}

setUpFilters();
setUpMap();
setUpFocus();
clearsSelection("selection", "list", "check-list");
clearsSelection("row-selection", "rows", "ops");
addEventListener("popstate", followAddress);
followAddress();
