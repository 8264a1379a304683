"""`Scan`, which turns into ordinary tests if it is small, one per combination."""

import contextlib
import re
import unittest
from collections.abc import Callable, Sequence
from typing import Any

import torch

from lowering_tests.common.verdicts import CAPTURES
from lowering_tests.engine.plan import Plan
from lowering_tests.errors import CheckFailed
from lowering_tests.run.enforce import enforce
from lowering_tests.scan.declaration import Declaration, Values, has_next_to_none
from lowering_tests.scan.spaces import Chooser, Discarded

__tracebackhide__ = True


class Scan(Declaration):
    """The space of an op's programs. Make it an attribute of the test class, named `scan_<something>`.

    Each keyword gives the space of a parameter of the module's constructor or of its `forward`, or of a helper value
    that later spaces depend on. They are drawn in the order written. `valid` takes any of them by name, and returns
    False for a program whose result PyTorch leaves undefined. `dynamic` is a space of None or of dicts, which give for
    an input either the dimensions that vary or its `utils.Shapes`.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        _add_tests(self, owner, name)


def _add_tests(scan: Scan, owner: type, name: str) -> None:
    """`scan_modes` with `mode=["nearest", ...]` gives `test_scan_modes_mode_nearest`, and so on."""
    if scan.all_choices is None:
        return
    combinations = {}
    for choices in scan.all_choices:
        with contextlib.suppress(Discarded):
            values = scan.draw(Chooser(choices))
            combinations[repr(values)] = values
    allowed = list(combinations.values())
    prefix = f"test_{name.removeprefix('test_')}"
    if has_next_to_none(len(allowed), len(scan.all_choices) - len(allowed)):
        setattr(owner, prefix, lambda _: _insist_on_valid_programs(scan, allowed))
    varying = [key for key in next(iter(allowed), ()) if len({repr(values[key]) for values in allowed}) > 1]
    for values in allowed:
        label = "_".join([prefix, *(f"{key}_{_word(values[key])}" for key in varying)])
        while label in vars(owner):
            label += "_"
        setattr(owner, label, _test_of(scan, values, allowed))


def _word(value: Any) -> str:
    text = repr(value).lower().replace("torch.", "")
    return "_".join(re.findall(r"\w+", re.sub(r"-(?=\d|inf)", "minus", text))) or "empty"


def _test_of(scan: Scan, values: Values, allowed: Sequence[Values]) -> Callable[[unittest.TestCase], None]:
    def test(_: unittest.TestCase) -> None:
        try:
            sample = scan.build(values, seed=int(torch.randint(2**31, ())))
        except Discarded as reason:
            _insist_on_valid_programs(scan, allowed)
            raise unittest.SkipTest(f"not a valid program: {reason}") from None
        enforce(Plan(sample.subjects, sample.request, CAPTURES))

    return test


def _insist_on_valid_programs(scan: Scan, allowed: Sequence[Values]) -> None:
    """Otherwise a scan of nothing but invalid programs would skip its way to green."""
    valid, reason = 0, "the predicate rules it out"
    for values in allowed:
        try:
            scan.build(values, seed=0)
            valid += 1
        except Discarded as discarded:
            reason = str(discarded)
    total = len(scan.all_choices or ())
    if has_next_to_none(valid, total - valid):
        raise CheckFailed(f"only {valid} of the scan's {total} programs are valid; for one of the others, {reason}")
