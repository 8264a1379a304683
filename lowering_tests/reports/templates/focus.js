// Moves the focus to what was opened, and keeps that clear of the sticky bar.

const GAP_PX = 8;

// Measured each time, since the bar wraps, and is not sticky on a narrow screen.
const coveredHeight = () => (getComputedStyle(byId("filters")).position === "sticky" ? byId("filters").offsetHeight : 0);

function uncover(element) {
  const missing = coveredHeight() + GAP_PX - element.getBoundingClientRect().top;
  if (missing > 0) scrollBy(0, -missing);
}

function bringIntoView(element) {
  element.scrollIntoView({ block: "nearest" });
  uncover(element);
}

function focusOnSection(id) {
  byId(id).querySelector("h2").focus({ preventScroll: true });
  bringIntoView(byId(id));
}

function focusOnFinding(row) {
  const pane = row.closest(".pane");
  if (pane) pane.scrollTop += row.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientTop;
  row.querySelector("summary").focus({ preventScroll: true });
  const column = (pane ?? row).parentElement;
  const isInFirstRow = column.offsetTop <= byId("finding-lists").offsetTop;
  bringIntoView(column);
  if (isInFirstRow) uncover(byId("findings"));
}

function focusOnWhatIsOpen() {
  if (byId("notices").hasChildNodes() && !state.finding) {
    byId("notices").focus({ preventScroll: true });
    bringIntoView(byId("notices"));
  } else if (state.section) focusOnSection(state.section);
  else if (state.finding) focusOnFinding(findingElement(state.finding));
  else if (state.list || state.rows) focusOnSection(state.list ? "check-list" : "ops");
}

const openersOf = (target) => document.querySelectorAll(`[data-opens="${CSS.escape(target)}"]`);

// Back returns to the button by which the reader left.
function focusAfterHistoryStep() {
  const [button] = history.state?.leftBy ? openersOf(history.state.leftBy) : [];
  button?.focus();
  if (button === document.activeElement) uncover(button);
  else focusOnWhatIsOpen();
}

function setUpFocus() {
  // Browsers take what lies under a sticky bar for visible, and do not scroll when Tab reaches it.
  document.querySelector("main").addEventListener("keyup", (event) => {
    if (event.key === "Tab" || event.key === "ArrowUp") uncover(event.target);
  });
  for (const link of document.querySelectorAll("nav a")) {
    link.onclick = (event) => {
      event.preventDefault();
      go({ section: link.hash.slice(1) });
      focusOnSection(state.section);
    };
  }
}
