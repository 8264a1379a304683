"""The int8 cases of a helper call."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from torch import Tensor

from lowering_tests.capture.export import exported_program, from_exported
from lowering_tests.capture.quantize import Recipe, quantize
from lowering_tests.common import opnames
from lowering_tests.common.verdicts import int8_dtype
from lowering_tests.engine import placement
from lowering_tests.engine.case import Calls, Case, Expected, Label, Obstacle, Origin
from lowering_tests.engine.plan import Plan, dynamic_dims
from lowering_tests.engine.request import Request
from lowering_tests.errors import CaptureError
from lowering_tests.graph.aliasing import depends_on_inputs
from lowering_tests.graph.custom_ops import op_sources
from lowering_tests.graph.int8 import converts
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.tensors import is_plain, tensors_in


def int8_cases(plan: Plan, recipes: list[Recipe], selected: Sequence[str] = ()) -> Iterator[Case]:
    """One for each recipe that quantizes some op. Eager's own exceptions come through.

    Where `--op` has `selected` an op that a recipe gives no check, a skipped case says why.
    """
    first, input_sets = plan.subjects[0], [subject.tensors for subject in plan.subjects]
    if plan.rejection or not first.has_float32() or plan.request.eager_ops:
        return
    in_float = plan.run_as_written()
    # No scale suits an infinity, or a tensor with no elements.
    if not all(map(_has_a_range, tensors_in([in_float, input_sets]))):
        return
    try:
        exported = exported_program(first, dynamic_dims(input_sets))
        before = from_exported(exported)
    except Exception:
        return
    named = _named_ops(plan.request, before)
    for recipe in recipes:
        label = Label(dtype=int8_dtype(recipe.scheme), is_cast=True)
        case = Case(before, Calls(input_sets), label=label, expected=Expected(uncast=in_float))
        try:
            program = quantize(exported, input_sets, recipe)
        except CaptureError as error:
            yield _skipped(case, named, str(error))
            continue
        if program:
            sources = op_sources(program.ops, [first.function or type(first.module)])
            request = _request_for(program, before, named, plan.request)
            case = replace(case, program=program, request=request, origin=Origin(imports=sources))
        wanted = [op for op in named if any(opnames.same_op(op, each) for each in selected)]
        if program and (not selected or any(opnames.same_op(op, each) for op in case.ops for each in selected)):
            yield case
        elif wanted:
            deed = "folds it into another op, or drops it" if program else "leaves the whole graph in float"
            reason = f"{type(recipe.quantizer()).__name__} {deed}"
            is_exported = any(placement.matches(node, wanted) for node in before.ops)
            yield _skipped(case, wanted, reason if is_exported else "export gives a graph without it")


def _skipped(case: Case, ops: Iterable[str], reason: str) -> Case:
    return replace(case, request=Request(list(ops)), obstacle=Obstacle(reason))


def _named_ops(request: Request, program: Program) -> list[str]:
    with contextlib.suppress(placement.MissingOp):
        return request.fusible_ops or list(placement.ops_under_test(program, request))
    return []


def _request_for(program: Program, before: Program, named: Sequence[str], asked: Request) -> Request:
    """The named ops that the quantizer has left, and the parts of those that it has decomposed."""
    kept = [op for op in named if any(placement.matches(node, [op]) for node in program.ops)]
    parts = _parts(program, before, [op for op in named if op not in kept])
    ops = sorted({*kept, *(part for each in parts.values() for part in each)}) if asked.fusible_ops else []
    names = {opnames.canonical(op): [opnames.canonical(op)] for op in kept} | parts if parts else {}
    return Request(ops, asked.blocklist, decomposed=names)


def _parts(program: Program, before: Program, gone: Sequence[str]) -> dict[str, list[str]]:
    """What has come in the place of each op that is gone. One that was folded, as a batch norm is, has no parts."""
    varying = depends_on_inputs(program.graph)
    gained = Counter(map(op_name, program.ops)) - Counter(map(op_name, before.ops))
    new = [node for node in program.ops if op_name(node) in gained and node in varying and not converts(node)]
    # A view may be compiled away, which the op under test may not.
    new = [node for node in new if not opnames.is_foldable(op_name(node))] or new
    # Most passes give the new nodes the stack trace of the old one. The others' may be from any op.
    traces = {node.meta.get("stack_trace") for node in before.ops} - {None}
    untraced = [node for node in new if node.meta.get("stack_trace") not in traces]
    parts = {}
    for op in gone:
        if old := [node for node in before.ops if placement.matches(node, [op])]:
            own = {node.meta.get("stack_trace") for node in old} & traces
            if nodes := [node for node in new if node.meta.get("stack_trace") in own] + untraced:
                parts[opnames.canonical(op)] = sorted(set(map(op_name, nodes)))
    return parts


def _has_a_range(tensor: Tensor) -> bool:
    return is_plain(tensor) and tensor.numel() > 0 and bool(tensor.isfinite().all())
