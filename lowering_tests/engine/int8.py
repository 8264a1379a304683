"""The int8 cases of a helper call."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor

from lowering_tests.capture.export import exported_program
from lowering_tests.capture.quantize import Recipe, quantize
from lowering_tests.engine import placement
from lowering_tests.engine.case import Case
from lowering_tests.engine.plan import Plan, dynamic_dims
from lowering_tests.engine.request import Request
from lowering_tests.errors import CaptureError
from lowering_tests.graph.schema import op_sources
from lowering_tests.graph.tensors import is_plain, tensors_in
from lowering_tests.verdicts import int8_dtype


def int8_cases(plan: Plan, recipes: list[Recipe]) -> Iterator[Case]:
    """One for each recipe that quantizes some op. Eager's own exceptions come through."""
    first, input_sets = plan.subjects[0], [subject.tensors for subject in plan.subjects]
    if plan.rejection or not first.has_float32() or plan.request.eager_ops:
        return
    in_float = plan.run_as_written()
    # No scale suits an infinity, or a tensor with no elements.
    if not all(map(_has_a_range, tensors_in([in_float, input_sets]))):
        return
    try:
        exported = exported_program(first, dynamic_dims(input_sets))
    except Exception:
        return
    for recipe in recipes:
        with contextlib.suppress(CaptureError):
            if program := quantize(exported, input_sets, recipe):
                # Quantizers fold a batch norm into its convolution.
                ops = [op for op in plan.request.fusible_ops if any(placement.matches(n, [op]) for n in program.ops)]
                case = Case(program, input_sets, Request(ops, plan.request.blocklist), dtype=int8_dtype(recipe.scheme))
                sources = op_sources(program.ops, [first.function or type(first.module)])
                yield replace(case, uncast=in_float, sources=sources, as_written=False)


def _has_a_range(tensor: Tensor) -> bool:
    return is_plain(tensor) and tensor.numel() > 0 and bool(tensor.isfinite().all())
