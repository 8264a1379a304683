"""Skips what the installed torch cannot do, which says nothing about the backend."""

import unittest
from collections.abc import Iterable

import torch

from lowering_tests.common import opnames
from lowering_tests.graph.schema import is_known_op
from lowering_tests.run import session

#: On this version a test proves that eager and the captures take every built-in test.
PROVEN_ON = "2.13.0"


def skip_for_missing_ops(ops: Iterable[str]) -> None:
    for op in opnames.NOT_IN_EVERY_TORCH.intersection(map(opnames.canonical, ops)):
        if not is_known_op(op):
            raise unittest.SkipTest(f"torch {torch.__version__} has no {op}")


def is_down_to_torch() -> bool:
    """Whether it is no mistake of the current test's if PyTorch, with no backend, does not do what that expects."""
    return session.current().is_built_in and torch.__version__.partition("+")[0] != PROVEN_ON


def skip_if_down_to_torch(problem: str) -> None:
    if is_down_to_torch():
        raise unittest.SkipTest(f"torch {torch.__version__} cannot run this test: {problem}")
