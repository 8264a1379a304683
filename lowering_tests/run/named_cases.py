"""Test cases whose inputs depend on nothing but their own name and `--seed`."""

import functools
import inspect
import re
import sys
import unittest
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from parameterized import parameterized

from lowering_tests.run.seeding import seed_everything

Test = Callable[..., Any]


def each(*tables: Mapping[str, Any], **cases: Any) -> Callable[[Test], Test]:
    """Makes one test per named case, in a `LoweringTestCase`: `test_inputs` and `nan` give `test_inputs_nan`.

    A case is the test's argument, a tuple of arguments, a dict of keyword arguments, or a function that returns one
    of those. A function is called inside the test, under the test's seed, so use one for anything random.
    """
    merged: dict[str, Any] = {}
    for table in (*tables, cases):
        if repeated := merged.keys() & table.keys():
            raise ValueError(f"cases named twice: {', '.join(sorted(repeated))}")
        merged.update(table)
    if not merged:
        raise ValueError("each() needs at least one case")

    def mark(test: Test) -> Test:
        test.cases = merged  # type: ignore[attr-defined]
        return test

    return mark


def _bind_case(test: Test, case: Any) -> Test:
    def bound(self: unittest.TestCase) -> None:
        arguments = case() if inspect.isfunction(case) or isinstance(case, functools.partial) else case
        if isinstance(arguments, dict):
            test(self, **arguments)
        else:
            test(self, *(arguments if isinstance(arguments, tuple) else (arguments,)))

    # Carries marks and skips over.
    vars(bound).update({key: value for key, value in vars(test).items() if key != "cases"})
    # pytest takes a test's file and line from there.
    bound.__wrapped__ = test  # type: ignore[attr-defined]
    return bound


class LoweringTestCase(unittest.TestCase):
    """Seeds torch, NumPy and `random` from the test's own name, before `setUp`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, test in list(vars(cls).items()):
            if inspect.isfunction(test) and hasattr(test, "cases"):
                delattr(cls, name)
                for case_name, case in test.cases.items():
                    full_name = f"{name}_{case_name}"
                    if full_name in vars(cls):
                        raise ValueError(f"{cls.__name__}.{full_name} is defined twice")
                    setattr(cls, full_name, _bind_case(test, case))

    def run(self, result: unittest.TestResult | None = None) -> unittest.TestResult | None:
        file = getattr(sys.modules.get(type(self).__module__), "__file__", None) or ""
        seed_everything(Path(file).name, type(self).__name__, self._name_without_position())
        return super().run(result)

    def _name_without_position(self) -> str:
        """`parameterized` numbers its cases, and inserting one must not reseed those after it."""
        name = self._testMethodName
        method = getattr(type(self), name, None)
        template = getattr(method, "place_as", None)
        if template is None:
            return name
        label = re.sub(r"^_\d+", "", name.removeprefix(template.__name__))
        if not label:
            # An unnamed case is known by its plain parameters.
            parameters = inspect.getclosurevars(method).nonlocals.get("p")  # type: ignore[arg-type]
            label = repr(_plain(parameters.args)) if parameters else name
        return template.__name__ + label


def _plain(value: Any) -> Any:
    """What of a value is the same in every process."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, torch.Tensor):
        return tuple(value.shape)
    return value if isinstance(value, int | float | str | torch.dtype | None) else type(value).__name__


def deterministic_expand(builders: Iterable[Callable[[], Any]]) -> Callable[[Test], Any]:
    """`parameterized.expand`, with each case built under a seed of its own."""
    class_body = sys._getframe(1)

    def expand(test: Test) -> Any:
        identity = Path(class_body.f_code.co_filename).name, test.__qualname__
        cases = []
        for build in builders:
            # A case's name is only known once it is built, so it is built twice.
            seed_everything(*identity)
            draft = build()
            named = isinstance(draft, list | tuple) and draft and isinstance(draft[0], str)
            seed_everything(*identity, draft[0] if named else _plain(draft))
            cases.append(build())
        return parameterized.expand(cases, namespace=class_body.f_locals)(test)

    return expand
