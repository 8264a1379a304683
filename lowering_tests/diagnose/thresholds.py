"""Finds at which sizes of one dimension something fails: past a threshold, or at certain remainders of a tile."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

#: Whether it fails at this size. None if the size cannot be tried.
Probe = Callable[[int], bool | None]

_TILES = [2**power for power in range(1, 11)]
_MOST_PROBES = 20
_SURE = 0.98
_ROUNDS = 3


@dataclass(frozen=True)
class Rule:
    """It fails from `first` on, wherever the size leaves `remainder` over whole tiles, or wherever it does not."""

    first: int = 1
    tile: int = 1
    remainder: int = 0
    is_inverse: bool = False
    #: For a plain threshold: the largest size below it that was right.
    last_right: int = 0
    #: Whether it is right for powers of two, and for no other size.
    needs_a_power: bool = False

    def fails(self, size: int) -> bool:
        if self.needs_a_power:
            return size.bit_count() > 1
        return size >= self.first and (size % self.tile == self.remainder) != self.is_inverse

    def words(self, unit: str, right: str = "right", wrong: str = "wrong") -> str:
        if self.tile == 1:
            return f"{right} up to {self.last_right:,} {unit}, and {wrong} from {self.first:,}"
        subject = f"the number of {unit} is"
        if self.needs_a_power:
            return f"{right} only when {subject} a power of two"
        if self.is_inverse:
            below = f", or below {self.first:,}" if self.first > 1 else ""
            return f"{right} when {subject} a multiple of {self.tile:,}{below}"
        offset = {0: "", 1: "one more than "}.get(self.remainder, "one less than ")
        start = f", from {self.first:,} on" if self.first > 1 else ""
        return f"{wrong} only when {subject} {offset}a multiple of {self.tile:,}{start}"


def unit_of(dim: int, rank: int) -> str:
    if rank == 1:
        return "elements"
    return {rank - 1: "columns", rank - 2: "rows"}.get(dim, f"entries in dimension {dim}")


def _landmarks(largest: int) -> list[int]:
    bases = [factor * 2**power for factor in (1, 3, 5) for power in range(largest.bit_length())]
    near = {base + step for base in (*bases, largest) for step in (-1, 0, 1)}
    return sorted(size for size in near if 0 < size <= largest + 1)


def _likely_rules(sizes: list[int]) -> Iterator[tuple[Rule, float]]:
    """Each with a weight. Kernels change their way at powers of two, and a simple rule is likelier than a mixed one."""
    patterns = [Rule(tile=tile, is_inverse=True) for tile in _TILES]
    patterns += dict.fromkeys(Rule(1, tile, remainder % tile) for tile in _TILES for remainder in (0, 1, -1))
    for pattern, first in itertools.product([Rule(), *patterns], sizes):
        weight = 8.0 if first.bit_count() == 1 or (first - 1).bit_count() == 1 else 1.0
        yield replace(pattern, first=first), weight if pattern.tile == 1 or first == 1 else weight / 100
    yield Rule(tile=2, needs_a_power=True), 8.0


def find_rule(probe: Probe, seen: dict[int, bool], largest: int | None = None) -> Rule | None:
    """`seen` holds the sizes that have been tried, one of which fails, and gets the others. None if no rule fits."""
    landmarks = _landmarks(largest or max(seen))
    for _ in range(_ROUNDS):
        # One that its last tries refute has at least narrowed the choice.
        if (rule := _likeliest(probe, seen, sorted({*landmarks, *seen}))) is None or _fits(rule, seen):
            return rule
    return None


def _likeliest(probe: Probe, seen: dict[int, bool], sizes: list[int]) -> Rule | None:
    rules, untried = dict(_likely_rules(sizes)), [size for size in sizes if size not in seen]

    def tried(size: int) -> bool | None:
        if size not in seen and (fails := probe(size)) is not None:
            seen[size] = fails
        return seen.get(size)

    def chance(size: int) -> float:
        return sum(weight for rule, weight in rules.items() if rule.fails(size)) / sum(rules.values())

    for _ in range(_MOST_PROBES):
        rules = {rule: weight for rule, weight in rules.items() if _fits(rule, seen)}
        size = min(untried, key=lambda size: abs(chance(size) - 0.5)) if rules and untried else None
        if size is None or abs(chance(size) - 0.5) > _SURE - 0.5:
            break
        untried.remove(size)
        tried(size)
    fitting = [rule for rule in rules if _fits(rule, seen)]
    if not fitting or all(seen.values()):
        return None
    rule = max(fitting, key=lambda rule: (rules[rule], rule.tile))
    rule = _narrowed(tried, seen) if rule.tile == 1 else _from_its_first_failure(rule, sizes, tried, seen)
    # Sizes that no choice of rule has steered, on either side.
    further = (size for size in range(min(_failing(seen)) + 1, sizes[-1] + 3) if size not in seen)
    for expected in (True, rule.tile == 1):
        if size := next((each for each in further if rule.fails(each) == expected), None):
            tried(size)
    # Most of the whole tiles that have been tried are powers of two as well.
    for size in (3 * rule.tile, 7 * rule.tile) if rule.is_inverse else ():
        if size <= sizes[-1]:
            tried(size)
    # Any one size has some remainder.
    return rule if rule.tile == 1 or len(_failing(seen)) > 1 else None


def _fits(rule: Rule, seen: dict[int, bool]) -> bool:
    return all(rule.fails(size) == fails for size, fails in seen.items())


def _failing(seen: dict[int, bool]) -> list[int]:
    return [size for size, fails in seen.items() if fails]


def _narrowed(tried: Probe, seen: dict[int, bool]) -> Rule:
    high = min(_failing(seen))
    low = max(size for size in seen if size < high)
    # Most thresholds lie at a landmark.
    for size in (high - 1, low + 1):
        if low < size < high and (fails := tried(size)) is not None:
            low, high = (low, size) if fails else (size, high)
    while high - low > 1 and (fails := tried(size := (low + high) // 2)) is not None:
        low, high = (low, size) if fails else (size, high)
    return Rule(high, last_right=low)


def _from_its_first_failure(rule: Rule, sizes: list[int], tried: Probe, seen: dict[int, bool]) -> Rule:
    tried(next(size for size in sizes if rule.fails(size)))
    everywhere = replace(rule, first=1)
    return everywhere if _fits(everywhere, seen) else replace(rule, first=min(_failing(seen)))
