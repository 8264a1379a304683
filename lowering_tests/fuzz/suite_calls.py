"""The calls of the node tests, as seeds of graphs. They reach the ops that no rule calls, with valid arguments."""

import unittest
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import Tensor

from lowering_tests.capture import Subject
from lowering_tests.engine.plan import Plan
from lowering_tests.fuzz.tape import MOST_ELEMENTS, Tape
from lowering_tests.graph.tensors import is_plain
from lowering_tests.run import session
from lowering_tests.run.seeding import seed_everything
from lowering_tests.scan.discovery import load_seeded
from lowering_tests.scan.spaces import Discarded


def called(t: Tape, file: Path) -> None:
    """One test of the file, whose first input another op computes."""
    with t.paused(), session.using("interpreter", seed=session.current().settings.seed):
        subject = _subject(t.rng.among(_tests_in(file)), file)
    if not subject.tensors or not all(is_plain(each) and 0 < each.numel() <= MOST_ELEMENTS for each in subject.tensors):
        raise Discarded("it takes no tensor, or one that is empty or large")
    inputs = [_computed(t, subject.tensors[0]), *t.inputs(subject.tensors[1:])]
    subject.module(*subject.args_with(inputs))


def _tests_in(file: Path) -> list[unittest.TestCase]:
    try:
        suite: Any = unittest.defaultTestLoader.loadTestsFromModule(load_seeded(file))
    except unittest.SkipTest:
        raise Discarded("its package is missing") from None
    return [test for tests in suite for test in tests]


def _subject(test: unittest.TestCase, file: Path) -> Subject:
    plans: list[Plan] = []
    session.current().takes_plans = plans.append
    seed_everything(file.name, test.id())
    try:
        test.run(unittest.TestResult())
    except pytest.skip.Exception:
        raise Discarded("this torch cannot run it") from None
    if not plans or plans[0].rejection:
        raise Discarded("it has no valid call")
    return plans[0].subjects[0].copy()


def _computed(t: Tape, x: Tensor) -> Tensor:
    """With the values of `x`, which may have to be sorted, symmetric or in a range."""
    way = t.rng.among(["neg", "slice", "transpose"][: 1 + x.dim()])
    with t.paused():
        if way == "transpose":
            source = x.mT.contiguous()
        else:
            source = x.repeat_interleave(2, -1) if way == "slice" else ~x if x.dtype == torch.bool else -x
    source = t.input(source)
    if way == "neg":
        return ~source if x.dtype == torch.bool else -source
    return source.clone().transpose(-1, -2) if way == "transpose" else source.clone()[..., ::2]
