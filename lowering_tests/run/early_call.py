"""A helper call that the look ahead has captured, and whether the test's real run makes the same one."""

import contextlib
from typing import Any

import torch
from torch.utils._pytree import tree_flatten

from lowering_tests.capture.one_run import recorded
from lowering_tests.engine.case import Case
from lowering_tests.engine.plan import Plan
from lowering_tests.graph.cut import signature
from lowering_tests.graph.tensors import copy_tensors, identical


class EarlyCall:
    def __init__(self, plan: Plan, cases: list[Case]) -> None:
        self.cases = cases
        self._demands = _demands_of(plan) if plan.is_users_own else None

    def serves(self, plan: Plan) -> bool:
        """A user's test may make another call than it did early, as when it depends on a fixture."""
        if not plan.is_users_own:
            return True
        (early, early_form), (real, real_form) = tree_flatten(self._demands), tree_flatten(_demands_of(plan))
        are_alike = early_form == real_form and all(each is True for each in map(identical, early, real))
        return are_alike and self._demands is not None


def _demands_of(plan: Plan) -> list[Any] | None:
    """What the module computes, on what, and what is asked of that. None if it cannot be recorded."""
    demands: list[Any] = [vars(plan) | {"subjects": None, "request": vars(plan.request)}]
    with contextlib.suppress(Exception), torch.random.fork_rng(devices=[]):
        for subject in plan.subjects:
            program, tensors = recorded(subject), subject.tensors
            # The test may go on to change its tensors, so they count both as they are now and as they will be.
            demands += [program.text, signature(program, tensors), program.constants, program.state]
            demands += [tensors, copy_tensors(tensors)]
        return demands
    return None
