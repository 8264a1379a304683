// Building blocks. Text from records and from the address reaches the page only as text nodes, through `make`.

const PAGE_SIZE = 100;

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const countedOf = (some, all, noun) => (some === all ? "" : `${number(some)} of `) + counted(all, noun);
const joined = (facts) => facts.filter(Boolean).join(" · ");
const emptyNote = (text) => make("p", { className: "empty quiet" }, text);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

function badge(verdict, prefix = "") {
  const symbol = data.symbols[data.statusOfVerdict[verdict]];
  return make("span", { className: `badge ${verdict}` }, `${prefix}${symbol} ${verdict}`);
}

function titled(test, facts) {
  return make("span", {}, make("span", { className: "name" }, test), make("small", {}, joined(facts)));
}

// Leaves out the facts that have no value. A list has a line for each item.
function factList(facts) {
  const rows = Object.entries(facts).flatMap(([name, value]) => {
    const lines = [value].flat().filter(Boolean);
    return lines.length ? [make("dt", {}, name), make("dd", {}, ...lines.map((line) => make("div", {}, line)))] : [];
  });
  return make("dl", {}, ...rows);
}

// Appends a page of items, and a button for the next.
function appendPage(parent, items, draw, start = 0) {
  const end = start + PAGE_SIZE;
  const rows = items.slice(start, end).map(draw);
  parent.append(...rows);
  if (end < items.length) {
    const more = make("button", { className: "more" }, `Show more (${number(items.length - end)} left)`);
    more.expand = () => {
      more.remove();
      return appendPage(parent, items, draw, end);
    };
    more.onclick = () => more.expand()[0].querySelector("summary").focus();
    parent.append(more);
  }
  return rows;
}

// A `details` whose body is built when it is first opened.
function expandable(className, heading, fill) {
  const body = make("div");
  const details = make("details", { className }, make("summary", {}, ...heading), body);
  details.addEventListener("toggle", () => fill(body), { once: true });
  return details;
}

// Shows what a list has been narrowed to.
function drawChip(id, label) {
  Object.assign(byId(id), { hidden: !label, textContent: label ? `${label} ×` : "" });
}
