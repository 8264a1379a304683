// How much of their error budget the checks used.

const TALLEST_BAR_PX = 88;

function drawPlots(shown) {
  const counts = data.runs.map(() => BINS.map(() => 0));
  for (const check of shown) if (check.bin >= 0) counts[check.run][check.bin]++;
  const tallest = Math.log1p(Math.max(1, ...counts.flat()));
  const figures = view.runs.map((run) => {
    const bars = BINS.map(([end, name], bin) => {
      const count = counts[run.index][bin];
      const bar = make("i", { style: `height: ${(TALLEST_BAR_PX * Math.log1p(count)) / tallest}px` });
      const parts = [make("span", {}, count ? number(count) : ""), bar, make("span", {}, name)];
      return checkOpener({ className: end > 1 ? "over" : "", disabled: !count }, ["budget", run.id, bin], ...parts);
    });
    const total = make("small", {}, ` ${counted(counts[run.index].reduce((a, b) => a + b), "check")} of floats`);
    const caption = make("figcaption", {}, make("strong", {}, run.label), total);
    return make("figure", {}, caption, make("div", { className: "plot" }, ...bars));
  });
  byId("plots").replaceChildren(...figures);
}
