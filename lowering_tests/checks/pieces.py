"""The two halves of a check, for tests that want one alone."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from lowering_tests.capture import Subject
from lowering_tests.capture.subject import flatten_outputs
from lowering_tests.checks.plan import Plan
from lowering_tests.checks.request import Request, op_list
from lowering_tests.checks.verdict import enforce
from lowering_tests.errors import CheckFailed
from lowering_tests.oracle import budget
from lowering_tests.oracle.compare import Tolerance, compare

__tracebackhide__ = True


def assert_fused(
    module: Callable[..., Any],
    inputs: Any,
    fusible_ops: Iterable[Any] | None = None,
    *,
    fusion_blocklist: Iterable[Any] | None = None,
    expected_groups: int | None = None,
    scripted: bool = False,
) -> None:
    """Proves that `fusible_ops` are lowered, in one capture and as written. A wrong value still fails it."""
    if isinstance(inputs, str | set):
        raise TypeError("assert_fused takes (module, inputs, fusible_ops): only a run shows where an op went")
    method = "script" if scripted else "trace"
    request = Request(op_list(fusible_ops), op_list(fusion_blocklist, must_exist=True), expected_groups)
    request.required_capture = method
    enforce(Plan([Subject.of(module, inputs if isinstance(inputs, tuple | list) else (inputs,))], request, (method,)))


def assert_equivalent(*arguments: Any, atol: float | None = None, rtol: float | None = None) -> None:
    """Compares `(expected, got)`, or `(name, expected, other_name, got)` as in Glow. Results may be nested.

    With no graph to derive a budget from, floats get the rounding of one op.
    """
    if len(arguments) >= 4 and isinstance(arguments[0], str):
        against, expected, _, got, *tolerances = arguments
    elif len(arguments) >= 2:
        against, (expected, got, *tolerances) = "expected", arguments
    else:
        raise TypeError("assert_equivalent takes (expected, got) or (name, expected, other_name, got)")
    tolerance = Tolerance(*tolerances, *(atol, rtol)[len(tolerances) :])
    ours, theirs = flatten_outputs(got), flatten_outputs(expected)
    if len(ours) != len(theirs) or not ours:
        raise CheckFailed(f"got {len(ours)} tensors or numbers to compare, {against} {len(theirs)}")
    for position, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        wanted = budget.as_tensor(other).detach()

        def allowance(wanted: torch.Tensor = wanted) -> budget.Budget:
            return tolerance.budget(wanted, lambda: budget.of_one_op(wanted))

        if problem := compare(one.detach() if torch.is_tensor(one) else one, other, allowance, against=against).problem:
            raise CheckFailed(f"output {position}: " * (len(ours) > 1) + problem)
