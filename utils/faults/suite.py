"""The node suite's checks, each captured once and as cheaply as its overloads allow."""

import importlib
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import torch
from torch.overrides import TorchFunctionMode

from lowering_tests import session
from lowering_tests.common import opnames
from lowering_tests.engine.case import Case
from lowering_tests.engine.plan import Plan
from lowering_tests.engine.references import references
from lowering_tests.engine.settings import Settings
from lowering_tests.run.seeding import seed_everything


class _DirectCalls(TorchFunctionMode):
    """Notes the overloads that a module names itself, as in `torch.ops.aten.add.Scalar(x, 2)`."""

    def __init__(self) -> None:
        super().__init__()
        self.overloads: set[Any] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if isinstance(func, torch._ops.OpOverload):
            self.overloads.add(func)
        return func(*args, **kwargs or {})


class _Result(unittest.TestResult):
    def addError(self, test: unittest.TestCase, err: Any) -> None:
        if err[0] is not pytest.skip.Exception:
            super().addError(test, err)


def _prepare(plan: Plan, seed: int, dtypes: tuple[str, ...]) -> list[Case]:
    """The checks of the required capture, and those of export if that capture recorded the op as another."""

    def capture(method: str) -> list[Case]:
        return [
            check
            for check in plan.cases(Settings(captures=(method,), dtypes=dtypes, seed=seed))
            if references(check).is_runnable
        ]

    checks = capture(plan.request.required_capture or "trace")
    if "export" not in plan.captures:
        return checks
    with torch.random.fork_rng(devices=[]), _DirectCalls() as direct:
        plan.subjects[0].run_eager()
    held: set[Any] = {node.target for check in checks for node in check.program.ops}
    names = {opnames.canonical(op._schema.name) for op in held if isinstance(op, torch._ops.OpOverload)}
    renamed = not {opnames.canonical(op) for op in plan.request.fusible_ops} <= names
    return checks + capture("export") if renamed or not direct.overloads <= held else checks


def checks_of(file: Path, seed: int, broken: list[str], dtypes: tuple[str, ...] = ()) -> Iterator[tuple[str, Case]]:
    """Each test's name with each of its checks of values. Tests that raise are added to `broken`."""
    with session.using("interpreter", seed=seed) as run:
        seed_everything(file.name)
        try:
            module = importlib.import_module(f"lowering_tests.{file.parent.name}.{file.stem}")
        except unittest.SkipTest:
            return
        checks: list[Case] = []
        run.takes_plans = lambda plan: None if plan.rejection else checks.extend(_prepare(plan, seed, dtypes))
        cases: Any = unittest.defaultTestLoader.loadTestsFromModule(module)
        for case in cases:
            for test in case:
                name = f"{file.name}::{test._testMethodName}"
                if not test.run(_Result()).wasSuccessful():
                    broken.append(name)
                yield from ((name, check) for check in checks)
                checks.clear()
