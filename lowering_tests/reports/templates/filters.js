// The filter bar and the traits. Every count on the page is one of the checks that these let through.

const ORDINARY = "ordinary";
const TRAIT_CHOICES = ["any", "only", "hide"];
const TYPING_PAUSE_MS = 120;
const VERDICT_GROUPS = {
  failed: ["any failure", isFailure],
  unexpected: ["failure not known", (check) => isFailure(check) && check.known === null],
  expected: ["known or waived", (check) => isFailure(check) && check.known !== null],
};

// For each menu, the label of each value.
const menuOptions = { backend: new Map(data.runs.map((run) => [run.id, run.label])) };
for (const [menu, values] of Object.entries(data.choices)) menuOptions[menu] = new Map(values.map((each) => [each, each]));
for (const [value, [label]] of Object.entries(VERDICT_GROUPS)) menuOptions.verdict.set(value, label);

const hasTrait = (check, trait) => (trait === ORDINARY ? !check.unusual.length : check.traits.includes(trait));
const explained = (traits) => traits.map((trait) => `${trait}: ${traitMeanings.get(trait)}`);
const traitChoice = (trait) => ["hide", "only"].find((choice) => namesIn(state[choice]).includes(trait)) ?? "any";

function filterOf({ search, backend, verdict, capture, dtype, stage, only, hide }) {
  const run = runsById.get(backend);
  const fitsVerdict = VERDICT_GROUPS[verdict]?.[1] ?? ((check) => check.verdict === verdict);
  const tests = [
    run && ((check) => check.run === run.index),
    verdict && fitsVerdict,
    capture && ((check) => check.capture === capture),
    dtype && ((check) => check.dtypeChoice === dtype && check.capture !== "none"),
    stage && ((check) => check.stage === stage),
    ...namesIn(only).map((trait) => (check) => hasTrait(check, trait)),
    ...namesIn(hide).map((trait) => (check) => !hasTrait(check, trait)),
    search && searchFor(search),
  ].filter(Boolean);
  return (check) => tests.every((fits) => fits(check));
}

// The backends that get a column. One that a search for another has emptied would look untested.
function runsToShow(shown) {
  if (state.backend) return [runsById.get(state.backend)];
  const words = wordsOf(state.search);
  const isNamed = (run) => words.some((word) => word.length > 2 && run.label.toLowerCase().includes(word));
  const hasChecks = (run) => shown.some((check) => check.run === run.index);
  return data.runs.some(isNamed) ? data.runs.filter((run) => isNamed(run) || hasChecks(run)) : data.runs;
}

// What was opened under other filters would narrow the new ones unnoticed, or not fit them at all.
function changeFilters(changes, continues = false) {
  const fits = findingsById.get(state.finding)?.checks.some(filterOf({ ...state, ...changes }));
  go({ ...changes, finding: fits ? state.finding : "", list: "", rows: "", section: "" }, continues);
}

function chooseTrait(trait, choice) {
  const having = (wanted) => [...traitMeanings.keys()].filter((each) => (each === trait ? choice : traitChoice(each)) === wanted);
  changeFilters({ only: having("only").join(","), hide: having("hide").join(",") });
}

function traitRow([trait, meaning]) {
  const choices = TRAIT_CHOICES.map((value) => {
    const radio = make("input", { type: "radio", name: trait, value, onchange: () => chooseTrait(trait, value) });
    return make("label", {}, radio, value);
  });
  const text = make("span", {}, make("strong", { className: "name" }, trait), make("small", {}, meaning));
  return make("div", { className: "trait", role: "radiogroup", ariaLabel: `${trait}: ${meaning}` }, ...choices, text);
}

function traitChip(choice, trait) {
  const onclick = () => {
    chooseTrait(trait, "any");
    byId("show-traits").focus();
  };
  return make("button", { type: "button", className: "chip", title: traitMeanings.get(trait), onclick }, `${choice} ${trait} ×`);
}

function toggleTraits() {
  const panel = byId("traits");
  // Far down the page an open panel is out of sight, and the reader wants to get to it.
  panel.hidden = !panel.hidden && panel.getBoundingClientRect().bottom > byId("filters").getBoundingClientRect().bottom;
  byId("show-traits").ariaExpanded = String(!panel.hidden);
  if (!panel.hidden) focusOnSection("traits");
}

let pendingSearch;
// The address after the last pause in typing. A word is one step for Back, however slowly it is typed.
let typedAddress;

function applySearch() {
  clearTimeout(pendingSearch);
  if (byId("search").value === state.search) return;
  changeFilters({ search: byId("search").value }, typedAddress === location.href);
  typedAddress = location.href;
}

function finishSearch() {
  applySearch();
  typedAddress = null;
}

function setUpFilters() {
  for (const menu of MENUS) {
    byId(menu).append(...[...menuOptions[menu]].map(([value, label]) => make("option", { value }, label)));
    byId(menu).parentElement.hidden = !menuOptions[menu].size;
    byId(menu).onchange = () => {
      const { value } = byId(menu);
      finishSearch();
      changeFilters({ [menu]: value });
    };
  }
  byId("search").oninput = () => {
    clearTimeout(pendingSearch);
    pendingSearch = setTimeout(applySearch, TYPING_PAUSE_MS);
  };
  byId("search").onblur = finishSearch;
  byId("filters").onsubmit = (event) => {
    event.preventDefault();
    finishSearch();
    focusOnSection("findings");
  };
  byId("clear").onclick = () => changeFilters(blank(FILTERS));
  byId("show-traits").onclick = toggleTraits;
  byId("trait-list").append(...data.traits.map(traitRow));
}

function drawFilters() {
  for (const key of ["search", ...MENUS]) if (byId(key).value !== state[key]) byId(key).value = state[key];
  for (const radio of byId("trait-list").querySelectorAll("input")) radio.checked = traitChoice(radio.name) === radio.value;
  const chips = ["only", "hide"].flatMap((choice) => namesIn(state[choice]).map((trait) => traitChip(choice, trait)));
  byId("trait-chips").replaceChildren(...chips);
}
