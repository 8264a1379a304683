"""Chooses few entries that explain given failures and claim nothing false. A greedy set cover."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

from lowering_tests.known.entry import ALL_DTYPES, Entry, escape_pattern, is_beside_the_point
from lowering_tests.known.file import KnownFailures
from lowering_tests.opnames import canonical, same_op
from lowering_tests.records.record import Record
from lowering_tests.verdicts import CAPTURES, Verdict

#: What a check needs of the entry that decides it: its verdict, the dropped entry whose reason it inherits, and
#: whether its error has a size, which an entry can only bound if all its checks have one.
Need = tuple[Verdict, Entry | None, bool]


@dataclass(frozen=True)
class Sight:
    """How much the run saw, which is how far an entry may generalise."""

    every_test: bool
    #: Whether each test ran with all its captures and dtypes.
    whole_tests: bool


@dataclass
class _Check:
    record: Record
    need: Need
    #: Whether the entries so far give the right outcome.
    settled: bool
    #: The specificity of the entry that decides it so far.
    held_by: tuple[int, ...]


@dataclass
class _Choice:
    entry: Entry
    need: Need
    gain: int


def cover(
    records: Sequence[Record], kept: KnownFailures, heirs: Mapping[int, Entry], sight: Sight
) -> list[tuple[Entry, Entry | None]]:
    """New entries, each with the entry whose reason it inherits, that make the run green together with `kept`.

    `heirs` gives that entry by index into `records`. The new entries have no reasons yet.
    """
    checks = []
    for index, record in enumerate(records):
        entry = next(iter(kept.deciding(record)), None)
        settled = entry.accepts(record) if entry else record.verdict is Verdict.PASS
        need = record.verdict, heirs.get(index), record.size is not None
        checks.append(_Check(record, need, settled, entry.specificity if entry else ()))
    scopes = _scopes(checks, sight)
    # Gains only shrink, so a scope's last known gain is an upper bound and most scopes are looked at once or twice.
    queue = [(-sum(not check.settled for check in members), order) for order, (_, members) in enumerate(scopes)]
    heapq.heapify(queue)
    chosen = []
    taken = {entry.selection for entry in kept.entries}
    while queue:
        bound, order = heapq.heappop(queue)
        scope, members = scopes[order]
        choice = _best_choice(scope, members, sight, taken)
        if choice is None:
            continue
        if choice.gain >= -bound:
            chosen.append((choice.entry, choice.need[1]))
            taken.add(choice.entry.selection)
            for check in members:
                if choice.entry.selects(check.record) and _takes(choice.entry, choice.need, check):
                    check.settled, check.held_by = check.need == choice.need, choice.entry.specificity
        heapq.heappush(queue, (-choice.gain, order))
    return chosen


def _scopes(checks: list[_Check], sight: Sight) -> list[tuple[Entry, list[_Check]]]:
    """Each op and test pattern worth trying, with its checks. Of two that explain as much, the earlier is taken."""
    by_test, by_op, by_call = defaultdict(list), defaultdict(list), defaultdict(list)
    for check in checks:
        by_test[check.record.test].append(check)
        by_call[check.record.test, check.record.call].append(check)
        for op in check.record.ops:
            by_op[op].append(check)
    blank = Entry(Verdict.PASS, "")
    scopes = [(replace(blank, test=escape_pattern(test)), members) for test, members in sorted(by_test.items())]
    if sight.every_test:
        for op in sorted({canonical(op) for op in by_op}):
            same = {id(check): check for other in by_op if same_op(op, other) for check in by_op[other]}
            scopes.append((replace(blank, op=op), list(same.values())))
        by_prefix: dict[str, list[_Check]] = defaultdict(list)
        for test, members in by_test.items():
            for prefix in _prefixes(test):
                by_prefix[prefix] += members
        longest_first = sorted(by_prefix, key=lambda prefix: (-len(prefix), prefix))
        scopes += [(replace(blank, test=f"{escape_pattern(prefix)}*"), by_prefix[prefix]) for prefix in longest_first]
    calls = [
        (replace(blank, test=escape_pattern(test), call=call), members)
        for (test, call), members in sorted(by_call.items())
    ]
    return [(scope, members) for scope, members in scopes + calls if not all(check.settled for check in members)]


def _prefixes(test: str) -> Iterator[str]:
    """The id cut after its folder, file and class, and after each word of its name."""
    yield ""
    name_start = test.find("::")
    for separator in re.finditer(r"::|[/_\[-]", test):
        if separator.group() in ("::", "/") or 0 <= name_start < separator.start():
            yield test[: separator.end()]


def _takes(entry: Entry, need: Need, check: _Check) -> bool:
    """Whether a new entry that selects the check would be the one to decide it."""
    if is_beside_the_point(entry.verdict, check.record):
        return False
    if entry.specificity == check.held_by:
        return (not check.settled and check.need == need) or check.record.verdict is Verdict.PASS
    return entry.specificity > check.held_by


def _best_choice(scope: Entry, members: list[_Check], sight: Sight, taken: set[tuple[object, ...]]) -> _Choice | None:
    cells = defaultdict(list)
    for check in members:
        cells[check.record.capture, check.record.dtype].append(check)
    best = None
    for need, unsettled in Counter(check.need for check in members if not check.settled).items():
        if need[0] is Verdict.PASS and scope.exact_test is None:
            continue
        for entry, gain in _restrictions(replace(scope, verdict=need[0]), need, cells, sight):
            if gain > (best.gain if best else 0) and entry.selection not in taken:
                best = _Choice(entry, need, gain)
            if best and best.gain >= unsettled:
                break
    return best


def _restrictions(
    scope: Entry, need: Need, cells: dict[tuple[str, str], list[_Check]], sight: Sight
) -> Iterator[tuple[Entry, int]]:
    """The scope with each choice of captures and dtypes that is worth trying, the plainest first, and its gain."""
    wanted = [cell for cell in cells if any(not check.settled and check.need == need for check in cells[cell])]
    wanted_captures, wanted_dtypes = (set(axis) for axis in zip(*wanted, strict=True))

    def attempt(captures: tuple[str, ...], dtypes: tuple[str, ...]) -> tuple[Entry, int]:
        entry = replace(scope, captures=captures, dtypes=dtypes)
        all_seen = bool(dtypes) and all(cell in cells for cell in product(captures or CAPTURES, dtypes))
        inside = (
            check for (capture, _), checks in cells.items() if capture in (captures or CAPTURES) for check in checks
        )
        selected = (check for check in inside if not dtypes or not check.record.dtype_names.isdisjoint(dtypes))
        return entry, _gain(entry, need, selected) if sight.whole_tests or all_seen else 0

    for captures in [(), *_subsets([capture for capture in CAPTURES if capture in wanted_captures])]:
        yield attempt(captures, ())
        singles = [attempt(captures, (dtype,)) for dtype in ALL_DTYPES if dtype in wanted_dtypes]
        yield from singles
        if len(useful := tuple(entry.dtypes[0] for entry, gain in singles if gain)) > 1:
            yield attempt(captures, useful)


def _gain(entry: Entry, need: Need, selected: Iterator[_Check]) -> int:
    """How many checks the entry settles; 0 if it spoils one, or misnames one that nothing narrower could win back."""
    gain = 0
    for check in selected:
        if not _takes(entry, need, check):
            continue
        if check.need == need:
            gain += not check.settled
        elif check.settled or check.record.verdict is Verdict.PASS or entry.exact_test is not None:
            return 0
    return gain


def _subsets(values: list[str]) -> list[tuple[str, ...]]:
    return [subset for size in range(len(values), 0, -1) for subset in combinations(values, size)]
