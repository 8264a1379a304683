// The address holds all that the reader has chosen, as in `#search=cumsum&hide=non_finite&finding=3f2a9c01d4e7`.

const MENUS = ["backend", "verdict", "capture", "dtype", "stage"];
const FILTERS = ["search", ...MENUS, "only", "hide"];
// `finding` is the open one, `list` narrows the checks, `rows` narrows the map, and `section` has the focus.
const KEYS = [...FILTERS, "finding", "list", "rows", "section"];
const SECTIONS = ["findings", "ops", "check-list", "budget", "captures", "runs"];

const blank = (keys) => Object.fromEntries(keys.map((key) => [key, ""]));
const namesIn = (text) => text.split(",").filter(Boolean);

let state = blank(KEYS);

function addressOf(choices) {
  const escaped = (value) => encodeURIComponent(value.toWellFormed?.() ?? value).replace(/%2C|%2F|%3A/g, decodeURIComponent);
  const parts = KEYS.filter((key) => choices[key]).map((key) => `${key}=${escaped(choices[key])}`);
  return `${location.href.split("#")[0]}#${parts.join("&")}`;
}

// The choices in the address, and a sentence about each that this page cannot follow.
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const notices = [];
  const exists = {
    ...Object.fromEntries(MENUS.map((menu) => [menu, (value) => menuOptions[menu].has(value)])),
    search: () => true,
    finding: (id) => findingsById.has(id),
    list: checkSelection,
    rows: rowSelection,
    section: (id) => SECTIONS.includes(id),
  };
  const kept = (noun, value, isValid) => {
    if (!value || isValid(value)) return value;
    notices.push(`The address names the ${noun} “${value}”, which is not in this report.`);
    return "";
  };
  const choices = blank(KEYS);
  for (const key of KEYS) {
    const value = given.get(key) ?? "";
    const traits = () => namesIn(value).filter((name) => kept("trait", name, () => traitMeanings.has(name)));
    choices[key] = key in exists ? kept(key, value, exists[key]) : [...new Set(traits())].join(",");
  }
  choices.only = namesIn(choices.only).filter((name) => !namesIn(choices.hide).includes(name)).join(",");
  // The links in the header are plain anchors, for readers without JavaScript.
  choices.section ||= SECTIONS.find((id) => given.has(id)) ?? "";
  return { choices, notices };
}

// Makes a step that Back undoes, unless it `continues` the last one.
function go(changes, continues = false) {
  const choices = { ...state, ...changes };
  if (addressOf(choices) !== addressOf(state)) {
    history[continues ? "replaceState" : "pushState"](null, "", addressOf(choices));
  }
  show(choices);
}

// A button that makes a step, and moves the focus to what that opens.
function opener(properties, changes, ...children) {
  const button = make("button", properties, ...children);
  button.dataset.opens = changes.list || changes.rows || changes.finding;
  button.onclick = () => {
    history.replaceState({ leftBy: button.dataset.opens }, "");
    go(changes);
    focusOnWhatIsOpen();
  };
  return button;
}
