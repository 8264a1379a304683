// The totals of each backend. Each opens the rows or the checks that it counts.

const TOTAL_HEADINGS = [["Checks passed", ""], ["Failed", ""], ["Expected", "the failed checks that are known or waived"]];

function countCell(count, open) {
  return make("td", { className: "number" }, count ? open({ className: "link" }, number(count)) : make("span", { className: "quiet" }, "0"));
}

function summaryRow(run, shown, map) {
  const looks = map.rows.map((row) => map.tally(run, row).look);
  const counts = Object.keys(data.meanings).map((status) => [status, looks.filter((look) => look === status).length]);
  const bar = counts.map(([status, count]) => {
    const properties = { className: status, style: `flex-grow: ${count}`, title: `${count} ${status}` };
    return count > 0 && make("span", properties, data.symbols[status]);
  });
  const statuses = counts.map(([status, count]) =>
    countCell(count, (properties, text) => opener(properties, { rows: `${run.id}/${status}`, section: "ops" }, text)),
  );
  const own = shown.filter((check) => check.run === run.index);
  const totals = [...TOTALS].map(([name, accepts]) =>
    countCell(own.filter(accepts).length, (properties, text) => checkOpener(properties, ["total", run.id, name], text)),
  );
  const barCell = make("td", { className: "wide" }, make("div", { className: "bar" }, ...bar));
  return make("tr", {}, make("th", { scope: "row" }, run.label), barCell, ...statuses, ...totals);
}

function drawSummary(shown, map) {
  const statuses = Object.entries(data.meanings).map(([status, title]) =>
    make("th", { className: "number", title }, make("span", { className: `key ${status}` }, data.symbols[status]), ` ${status}`),
  );
  const totals = TOTAL_HEADINGS.map(([heading, title]) => make("th", { className: "number", title }, heading));
  const head = make("tr", {}, make("th", {}, "Backend"), make("th", { className: "wide" }, `${rowNoun} by status`), ...statuses, ...totals);
  const rows = view.runs.map((run) => summaryRow(run, shown, map));
  byId("summary").replaceChildren(make("thead", {}, head), make("tbody", {}, ...rows));
}
