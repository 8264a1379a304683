// Finds checks by words. A word may be an op in any spelling.

// What may stand before an op's name, as in `torch.nn.functional.relu` or `torch.ops.aten.add`.
const OP_PREFIXES = new Set(["torch", "ops", "aten", "prims", "nn", "modules", "functional", "f", "tensor", "special"]);
// Functions whose ops have other names, and the start of those.
const FUNCTION_OPS = new Map([["interpolate", "upsample"], ["sdpa", "scaleddotproduct"]]);

const shortName = (op) => op.replace(/^aten::/, "");
// `nn.LayerNorm` and `aten::layer_norm` are alike in their letters.
const lettersOf = (name) => name.toLowerCase().replace(/[^a-z0-9]/g, "");
const opsIn = (column) => data.columns[column]?.values.flat() ?? [];

const opsByName = new Map([
  ...data.synonyms.map(([name, op]) => [shortName(name).toLowerCase(), op]),
  ...[...opsIn("ops"), ...opsIn("atFault")].map((op) => [shortName(op).toLowerCase(), op]),
]);
const opsByLetters = [...opsByName].map(([name, op]) => [lettersOf(name), op]);

function opsCalled(name) {
  const exact = opsByName.get(name) ?? opsByName.get(name.replace(/_$/, "")) ?? opsByName.get(`prim::${name}`);
  return exact ? [exact] : opsByLetters.filter(([letters]) => letters === lettersOf(name)).map(([, op]) => op);
}

function opsSpelled(word) {
  const spelling = word.replace(/\(.*/, "").replace(/^\./, "");
  if (!/^\w+((\.|::)\w+)*$/.test(spelling)) return [];
  const parts = spelling.split(/\.|::/);
  const start = parts.findIndex((part, index) => !OP_PREFIXES.has(part) || index === parts.length - 1);
  const [first, second, ...rest] = parts.slice(start).filter((part) => part !== "ops");
  if (!first) return [];
  // The first part is a namespace, or has an overload after it, or is a variable as in `x.cumsum`.
  const names = second ? [`${first}::${second}`, first, !start && !rest.length && second] : [first];
  const found = names.filter(Boolean).map(opsCalled).find((ops) => ops.length);
  if (found || !start) return found ?? [];
  // `F.cross_entropy` is `cross_entropy_loss`, and `torch.cums` is still being typed.
  const beginning = FUNCTION_OPS.get(lettersOf(first)) ?? lettersOf(first + (second ?? ""));
  return beginning ? opsByLetters.filter(([letters]) => letters.startsWith(beginning)).map(([, op]) => op) : [];
}

function searchTextOf(check) {
  const own = [data.runs[check.run].label, check.test, ...check.ops, check.message, check.known, ...check.traits];
  const setting = [check.verdict, check.capture, check.dtypeChoice, check.stage, check.where, ...check.passes];
  const found = check.findings.flatMap(({ predicate, severity, where }) => [predicate, severity, where]);
  return [...own, ...setting, check.workaround, ...found].join("\n").toLowerCase();
}

function wordsOf(query) {
  return query.toLowerCase().split(/\s+/).map((word) => word.replace(/^["'`]+|["'`,:;]+$/g, "")).filter(Boolean);
}

function textMatcher(word, isOp) {
  if (!isOp) return (text) => text.includes(word);
  // `sum` is not in `cumsum`, and `aten::add` is not in `aten::addmm`.
  const literal = word.replace(/[^\w]/g, "\\$&");
  const pattern = new RegExp(`(?<![a-z0-9])${literal}${/[.:]/.test(word) ? "(?!\\w)" : ""}`);
  return (text) => pattern.test(text);
}

// Accepts the checks that every word fits.
function searchFor(query) {
  const words = wordsOf(query);
  const spelled = words.map((word) => new Set(opsSpelled(word)));
  // A title names several ops. One of them means the checks of that op, and not those of its neighbours.
  const isTitle = spelled.filter((ops) => ops.size).length > 1;
  const matchers = words.map((word, index) => {
    const isMeant = (op) => spelled[index].has(op);
    const isOp = spelled[index].size > 0;
    const isIn = textMatcher(word, isOp);
    const inTitle = ({ title, ops }) => isIn(title.toLowerCase()) && (isTitle || !ops.some((op) => op.includes(word)));
    return (check) =>
      (isOp && (check.ops.some(isMeant) || check.atFault.some(isMeant) || check.outcomes.some(([op]) => isMeant(op)))) ||
      isIn((check.searchText ??= searchTextOf(check))) ||
      check.findings.some(inTitle);
  });
  return (check) => matchers.every((fits) => fits(check));
}
