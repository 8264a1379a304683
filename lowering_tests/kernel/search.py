"""Which trials a kernel gets, in which order, and for how long. The likeliest and cheapest come first."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.result import Result
from lowering_tests.errors import UsageError
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.tensors import are_large, bytes_in, dtype_name, is_integer
from lowering_tests.kernel.checker import Checker, NotValid
from lowering_tests.kernel.diagnosis import Diagnosis, Failure
from lowering_tests.kernel.dimensions import shape_of
from lowering_tests.kernel.trials import CALLS, DRAWN, LAYOUTS, NEGATED, TYPE, VALUES, Aspect, Change, Trial, sizes_of

DEFAULT_SECONDS = 30.0
# Each rung has other sizes for a kernel, or a reference, that does not take the first.
_TILES = [[1], [7, 6, 8], [33, 34, 48], [64], [65, 66, 96], [127, 126], [128], [129, 130, 192], [256], [257, 258, 384]]
_THRESHOLDS = [
    [1000, 768],
    *([2**power + 1, 2**power + 2, 2**power + 256, 2 ** (power + 1)] for power in range(10, 25, 2)),
]
_THRESHOLDS.insert(3, [8192])
_FEW = 3, 4, 8, 16, 32, 64, 128, 256
# With the default budget of time. A longer one allows more, up to what memory holds.
_MOST_ELEMENTS, _MOST_ELEMENTS_EVER = 2**21, 2**26
_LARGEST_EXAMPLE = 2**29
# A trial to vary further is cheap if it has no more elements than this, and the kernel takes no longer for a call.
_CHEAP_ELEMENTS, _CHEAP_SECONDS = 2**15, 0.03
_MOST_CALLS = 64
_MOST_FAILURES = 8
_ENOUGH_REFUSALS = 2
_LEAST_PATIENCE = 20.0
_FIRST_INPUT_ONLY = "hugely negative", "with NaN"
_FEW_INPUTS = 3


class Search:
    def __init__(
        self,
        checker: Checker,
        seconds: float,
        on_result: Callable[[Trial, Result], None],
        on_failure: Callable[[Failure], None],
    ) -> None:
        """`on_result` gets each trial in which the kernel did not fail."""
        self._checker, self._seconds, self._on_result, self._on_failure = checker, seconds, on_result, on_failure
        self._example, self._free = checker.task.example, checker.task.dimensions.free
        self._failures: list[Failure] = []
        self._verdicts: dict[frozenset[Any], Verdict | None] = {}
        self._kernel_seconds: dict[frozenset[Any], float] = {}
        self._deadline = math.inf
        self._refused_rungs: Counter[Change] = Counter()
        self._written = set(checker.task.writes)
        #: What was left out, in words. A dimension's entry is replaced as its sizes grow.
        self.untried: dict[object, str] = {}
        self.accepted_sizes: set[tuple[int, ...]] = set()

    def run(self, dtypes: Sequence[torch.dtype]) -> None:
        start = self._the_example()
        if self._failures:
            self.untried["rest"] = "anything else, since the kernel fails on the example"
            return
        if self._seconds > 0:
            self._deadline = time.monotonic() + self._seconds
        self._repeat(start)
        end = time.monotonic() + self._seconds
        for left, dtype in zip(range(len(dtypes), 0, -1), dtypes, strict=True):
            self._deadline = time.monotonic() + (end - time.monotonic()) / left
            changes = {} if dtype == self._example.dtype else {TYPE: dtype}
            narrow = self._narrowed(start) if changes and are_large(self._example.leaves) else start
            if not changes or self._passes(narrow, changes):
                self._explore({**narrow, **changes})
            else:
                self.untried[dtype] = f"more inputs in {dtype_name(dtype)}, since {self._why_not(narrow, changes)}"

    def _the_example(self) -> Trial:
        start, started = self._within_memory(), time.monotonic()
        try:
            result = self._checker.check(start, is_watched=True)
        except NotValid as reason:
            raise UsageError(f"the reference cannot be used: {reason}") from None
        self._checker.timeout = max(_LEAST_PATIENCE, self._seconds, 10 * (time.monotonic() - started))
        leaves = list(self._example.tensors)
        self._written.update(leaves[at] for at in written_inputs(result.case.program.forward.graph) if at < len(leaves))
        self._deadline = time.monotonic() + self._seconds
        self._take(start, {}, result)
        return start

    def _within_memory(self) -> Trial:
        trial: dict[Change, int] = {}
        size = bytes_in(self._example.leaves)
        while self._bytes(trial) > _LARGEST_EXAMPLE and max(sizes := self._checker.sizes(trial), default=1) > 1:
            trial[Change(Aspect.SIZE, sizes.index(max(sizes)))] = max(sizes) // 2
            self.untried["example"] = f"the example's own sizes, at which its inputs have {size / 2**20:,.0f} MiB"
        return trial

    def _bytes(self, trial: Trial) -> int:
        sizes = self._checker.task.dimensions.slots_at(sizes_of(trial))
        tensors = self._example.tensors.items()
        return sum(math.prod(shape_of(leaf, each, sizes)) * each.element_size() for leaf, each in tensors)

    def _explore(self, start: Trial) -> None:
        self._refused_rungs.clear()
        narrow = self._narrowed(start)
        base = self._cheap(start, narrow)
        self._try_each(base, self._layouts(), "layouts")
        longest = self._grow(narrow, _TILES, {})
        self._try_each(narrow, self._pairs_of_sizes(), "sizes")
        passing = self._try_each(base, self._all_sizes(base), "sizes")
        # Values show more where a tile is not full.
        uneven = {**base, **passing[0]} if passing else base
        self._try_each(uneven, self._values([name for name in VALUES if name != NEGATED]), "values")
        self._try_each(base, [self._negative_integers()], "values")
        self._try_each(base, self._numbers(), "arguments")
        for rungs in (_THRESHOLDS[:4], _THRESHOLDS[4:]):
            longest = self._grow(narrow, rungs, longest)
            for change, size in longest.items() if rungs[0] == _THRESHOLDS[0] else ():
                # For an accumulator that is too narrow, and a variance in one pass.
                self._try_each({**narrow, change: size}, self._values(["all positive", "far above zero"], 0), "values")
        self._try_each(start, self._all_sizes(start) if start != base else (), "sizes")
        if self._free:
            self._try_each(base, [self._many_elements(base)], "sizes")

    def _narrowed(self, start: Trial) -> Trial:
        """With each dimension as short as the kernel takes it, so that any one of them can get long."""
        sizes = self._checker.sizes(start)
        for at in sorted(range(len(sizes)), key=lambda at: -sizes[at]):
            shorter = ({Change(Aspect.SIZE, at): size} for size in _FEW if size < sizes[at])
            start = {**start, **next((each for each in shorter if self._passes(start, each)), {})}
        return start

    def _cheap(self, start: Trial, narrow: Trial) -> Trial:
        for most in (math.inf, 128, 32, 8):
            sizes = zip(self._checker.sizes(start), self._checker.sizes(narrow), strict=True)
            changes = self._sized(narrow, [max(least, _halved_to(most, size)) for size, least in sizes])
            trial = start if most == math.inf else {**narrow, **changes}
            passes = self._bytes(trial) <= 4 * _CHEAP_ELEMENTS and (trial is start or self._passes(narrow, changes))
            if passes and self._kernel_seconds.get(frozenset(trial.items()), math.inf) <= _CHEAP_SECONDS:
                return trial
        return narrow

    def _sized(self, start: Trial, sizes: Sequence[int]) -> Trial:
        pairs = enumerate(zip(self._checker.sizes(start), sizes, strict=True))
        return {Change(Aspect.SIZE, at): new for at, (old, new) in pairs if new != old}

    def _repeat(self, start: Trial) -> None:
        seconds = self._kernel_seconds.get(frozenset(start.items()), 0.0) + self._bytes(start) / 1e8
        if calls := min(_MOST_CALLS, int(max(self._seconds, DEFAULT_SECONDS) / 15 / (seconds + 1e-3))):
            self._take(start, {CALLS: calls}, self._checker.check({**start, CALLS: calls}))
        if calls < _MOST_CALLS:
            self.untried[CALLS] = f"more than {calls + 2} calls on the example's sizes, for lack of time"

    def _layouts(self) -> Iterator[Trial]:
        for name, form in LAYOUTS.items():
            for leaf, tensor in self._example.tensors.items():
                if tensor.dim() >= form.least_rank and not ("expand" in form.template and leaf in self._written):
                    yield {Change(Aspect.LAYOUT, leaf): name}
        for leaf, tensor in self._example.tensors.items():
            if tensor.dim():
                yield {Change(Aspect.OFFSET, leaf): True}
        # A kernel may look at one input's strides only, or may only be wrong if they agree.
        matrices = [leaf for leaf, tensor in self._example.tensors.items() if tensor.dim() > 1]
        yield {Change(Aspect.LAYOUT, leaf): "transposed" for leaf in matrices}

    def _grow(self, narrow: Trial, rungs: Sequence[Sequence[int]], longest: Trial) -> dict[Change, int]:
        """One dimension at a time. Returns the longest size of each at which the kernel is right."""
        longest = dict(longest)
        for rung, at in itertools.product(rungs, range(len(self._free))):
            change = Change(Aspect.SIZE, at)
            if self._refused_rungs[change] == _ENOUGH_REFUSALS:
                self.untried.setdefault(change, f"{rung[0]:,} or more {self._free[at].unit}, since it refuses fewer")
                continue
            for size in rung:
                if not self._is_affordable({**narrow, change: size}):
                    which = f"{size:,} or more" if size > self._free[at].size else "most other numbers of"
                    self.untried.setdefault(change, f"{which} {self._free[at].unit}")
                    break
                if (verdict := self._try(narrow, {change: size})) == Verdict.PASS:
                    longest[change] = size
                if verdict not in (None, Verdict.UNSUPPORTED):
                    self._refused_rungs[change] = 0
                    break
            else:
                self._refused_rungs[change] += verdict == Verdict.UNSUPPORTED and rung[0] > max(
                    1000, self._free[at].size
                )
        return longest

    def _pairs_of_sizes(self) -> Iterator[Trial]:
        """Several tiles in two dimensions at once."""
        for pair in itertools.islice(itertools.combinations(range(len(self._free)), 2), 6):
            for sizes in ((131, 67), (192, 320)):
                yield {Change(Aspect.SIZE, at): size for at, size in zip(pair, sizes, strict=True)}

    def _all_sizes(self, start: Trial) -> Iterator[Trial]:
        sizes = self._checker.sizes(start)
        for step in (3, 2, -1):
            yield self._sized(start, [max(1, size + step) for size in sizes])
        yield self._sized(start, [2 * size for size in sizes] if len(sizes) < 5 else sizes)
        yield self._sized(start, [1] * len(sizes))

    def _many_elements(self, start: Trial) -> Trial:
        sizes = self._checker.sizes(start)
        while self._bytes(self._sized({}, sizes)) < self._most_elements * 2 and min(sizes) < 2**24:
            sizes[sizes.index(min(sizes))] *= 2
        return self._sized(start, sizes)

    def _values(self, names: Sequence[str], alone: int = _FEW_INPUTS) -> Iterator[Trial]:
        """In all float inputs, and in each of the first few `alone`."""
        tensors = self._example.tensors
        floats = [leaf for leaf, each in tensors.items() if each.is_floating_point() and each.element_size() > 1]
        for name in names:
            leaves = [leaf for leaf in (tensors if name == DRAWN else floats) if tensors[leaf].dim()]
            singles = [[leaf] for leaf in leaves[:alone]] if name != DRAWN else []
            for some in [leaves[:1]] if name in _FIRST_INPUT_ONLY else [leaves, *singles]:
                yield {Change(Aspect.VALUES, leaf): name for leaf in some}

    def _negative_integers(self) -> Trial:
        """Only in integer arithmetic. Beside floats, integers are positions or lengths."""
        tensors, bounds = self._example.tensors, self._checker.task.dimensions.bounds
        if bounds or not all(map(is_integer, tensors.values())):
            return {}
        return {Change(Aspect.VALUES, leaf): NEGATED for leaf, each in tensors.items() if each.is_signed()}

    def _numbers(self) -> Iterator[Trial]:
        sizes = {slot.leaf for each in self._free for slot in each.factors}
        for leaf, value in enumerate(self._example.leaves):
            others = []
            if type(value) is float and value and math.isfinite(value):
                others = [0.1 if abs(value) < 0.01 else value / 2, 1.5]
            elif type(value) is int and leaf not in sizes:
                # One that the reference ignores is the kernel's own matter, such as a block size.
                other = 2 * value if value > 1 else value + 1
                others = [other] if self._example.result_depends_on(leaf, other) else []
            yield from ({Change(Aspect.NUMBER, leaf): other} for other in others)

    def _try_each(self, start: Trial, trials: Any, what: str) -> list[Trial]:
        """Returns those that pass."""
        passing = []
        for changes in filter(None, trials):
            if not self._is_affordable({**start, **changes}):
                self.untried[what] = f"some {what}" + (
                    ", for lack of time" if what != "sizes" else " in several dimensions at once"
                )
            elif self._passes(start, changes):
                passing.append(changes)
        return passing

    def _passes(self, start: Trial, changes: Trial) -> bool:
        return self._is_affordable({**start, **changes}) and self._try(start, changes) == Verdict.PASS

    def _why_not(self, start: Trial, changes: Trial) -> str:
        if not self._is_affordable({**start, **changes}):
            return "time ran out"
        verdict = self._try(start, changes)
        reasons = {None: "the reference does not take them", Verdict.UNSUPPORTED: "the kernel refuses them"}
        return reasons.get(verdict, "no result could be judged" if verdict == Verdict.SKIPPED else "it fails there")

    @property
    def _most_elements(self) -> float:
        return min(_MOST_ELEMENTS_EVER, _MOST_ELEMENTS * max(1, self._seconds / DEFAULT_SECONDS) ** 2)

    def _is_affordable(self, trial: Trial, overtime: float = 0.0) -> bool:
        if frozenset(trial.items()) in self._verdicts and not overtime:
            return True
        cost, left = self._checker.cost(trial), self._deadline + overtime - time.monotonic()
        most = max(self._most_elements, self._checker.cost({}).elements if "example" not in self.untried else 0)
        return cost.seconds < left / 3 and cost.elements <= most and self._bytes(trial) <= _LARGEST_EXAMPLE

    def _try(self, start: Trial, changes: Trial) -> Verdict | None:
        """None if the reference does not take it. The kernel is right on `start`."""
        trial = {**start, **changes}
        if (key := frozenset(trial.items())) in self._verdicts:
            return self._verdicts[key]
        known = next((each for each in self._failures if each.accounts_for(changes)), None)
        if known or len(self._failures) >= _MOST_FAILURES:
            self.untried["known"] = "more inputs like those that fail"
            return (known or self._failures[0]).result.verdict
        self._verdicts[key] = None
        try:
            result = self._checker.check(trial)
        except NotValid:
            return None
        if result.verdict == Verdict.TIMEOUT and self._checker.cost(trial).seconds * 20 > (self._checker.timeout or 0):
            self.untried[key] = f"the sizes {self._checker.sizes(trial)}, which gave no answer in time"
            return Verdict.SKIPPED
        return self._take(start, changes, result)

    def _take(self, start: Trial, changes: Trial, result: Result) -> Verdict:
        trial = {**start, **changes}
        self._verdicts[key := frozenset(trial.items())] = result.verdict
        if result.outcome and result.outcome.call_seconds:
            self._kernel_seconds[key] = result.outcome.call_seconds[-1]
        if result.verdict != Verdict.UNSUPPORTED:
            self.accepted_sizes.add(tuple(self._checker.sizes(trial)))
        if not result.verdict.is_failure or (result.verdict == Verdict.UNSUPPORTED and changes):
            self._on_result(trial, result)
        elif result.verdict == Verdict.UNSUPPORTED:
            self._add(Failure(trial, result, {}, {}))
        elif not any(_is_like(each, changes, result) for each in self._failures):
            diagnosis = Diagnosis(self._checker, lambda other: self._is_affordable(other, self._seconds / 2 or -1))
            self._add(diagnosis.of(start, changes, result))
        return result.verdict

    def _add(self, failure: Failure) -> None:
        self._failures.append(failure)
        self._on_failure(failure)


def _is_like(failure: Failure, changes: Trial, result: Result) -> bool:
    """Whether it is at another size of a dimension whose failures follow no rule."""
    without_rule = {
        change for change in failure.culprits if change.aspect == Aspect.SIZE and change not in failure.rules
    }
    return bool(without_rule) and failure.culprits.keys() <= changes.keys() and result.verdict == failure.result.verdict


def _halved_to(most: float, size: int) -> int:
    """So that it stays a multiple of a tile for as long as it can."""
    while size > most:
        size = size // 2 if size % 2 == 0 else int(most)
    return size
