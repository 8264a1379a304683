"""A Result in words, and as a record."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from torch._ops import OpOverload
from torch.fx import Node

from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine import placement
from lowering_tests.engine.case import Case
from lowering_tests.engine.references import references
from lowering_tests.engine.result import Result
from lowering_tests.engine.shared import SharedFault
from lowering_tests.engine.timing import seconds_of
from lowering_tests.graph.int8 import converts, is_int8
from lowering_tests.graph.program import Values, resolve
from lowering_tests.graph.schema import bound_arguments, op_name, source_name
from lowering_tests.graph.tensors import describe
from lowering_tests.lowering.job import Outcome
from lowering_tests.oracle.distance import distance, worst
from lowering_tests.records.record import SHARED_COMPILE, SHARED_SUFFIX, Difference, Record
from lowering_tests.records.wording import count, eager_bug_text, stage_text

_CALLS_SHOWN = 3


def record_of(result: Result, test: str = "", backend: str = "", call: int = 0) -> Record:
    case, outcome = result.case, result.outcome
    given = case.expected.interpreter_tolerance.given
    against_interpreter = {f"fp16vfp16_{name}": value for name, value in given.items()}
    ran = outcome if not case.expected.rejection else None
    return Record(
        test=test,
        backend=backend,
        capture=case.label.capture,
        dtype=case.label.dtype,
        ops=case.ops,
        placement=placement.placement_by_op(case.program, case.under_test, ran) if ran and ran.placement else {},
        verdict=result.verdict,
        message="\n".join([problem_text(result), *(f"call: {each}" for each in _calls_shown(result))]),
        budget_used=result.budget_used,
        tolerance="explicit" if case.expected.tolerance.given else "derived",
        seconds=round(sum(seconds_of(case).values()), 4),
        call=call,
        mode=case.label.mode,
        kind="rejects" if case.expected.rejection else "values",
        overloads=placement.placement_by_overload(case.program, case.under_test, ran) if ran else {},
        captured_ops=placement.captured_ops(case.program),
        capture_matches=result.capture_matches,
        groups=outcome.groups if outcome else None,
        former_dtype=case.label.former_dtype,
        adapted=sorted(set().union(*outcome.adapted.values())) if outcome else [],
        symptom=_symptom(result),
        traits=references(case).traits,
        cause=result.causes[0] if result.causes else None,
        other_causes=list(result.causes[1:]) if result.causes else [],
        example=example_text(result) if result.verdict.is_failure else None,
        stage=result.stage,
        passes=list(result.passes),
        workaround=result.workaround,
        at_fault=ops_at_fault(result) if result.is_isolated else [],
        ran_on=_ran_on(result),
        recurs=outcome.recurs if outcome else True,
        eager_bugs=list(result.eager_bugs),
        quantization=_quantization(result) if is_int8(case.program) else None,
        tolerance_values=case.expected.tolerance.given | against_interpreter,
    )


def ops_at_fault(result: Result) -> list[str]:
    """For a shrunk failure: the ops that its example and its reproducer show."""
    return [] if result.verdict == Verdict.FALLBACK else result.case.ops


def _ran_on(result: Result) -> dict[str, list[str]]:
    by_node = result.outcome.ran_on if result.outcome else {}
    by_op = {
        op: {each for node in nodes for each in by_node.get(node.name, ())}
        for op, nodes in result.case.under_test.items()
    }
    return {op: sorted(libraries) for op, libraries in by_op.items() if libraries}


def _quantization(result: Result) -> dict[str, Any] | None:
    case, outcome = result.case, result.outcome
    if not outcome or not outcome.results or not case.request.proves_placement:
        return None
    quantized = result.expectations[0].expected[: len(case.program.outputs)]
    return {
        "cost": worst(list(map(distance, quantized, case.expected.uncast[0]))) if case.expected.uncast else None,
        "added": worst(list(map(distance, outcome.results[0], quantized))),
        "kernels": kernel_counts(outcome),
    }


def kernel_counts(outcome: Outcome | None) -> dict[str, dict[str, int]] | None:
    """How often each kernel ran, under `int8` and `float`."""
    if outcome is None or outcome.kernels is None:
        return None
    return {
        kind: dict(Counter(name for name, in_int8 in outcome.kernels if in_int8 == (kind == "int8")))
        for kind in ("int8", "float")
    }


def _symptom(result: Result) -> Difference | None:
    if not result.symptoms:
        return {"kind": result.verdict.value, "size": None} if result.verdict.is_failure else None
    sizes = [symptom.size for symptom in result.symptoms]
    return {"kind": result.symptoms[0].kind.value, "size": None if None in sizes else max(filter(None, sizes))}


def shared_compile_record(fault: SharedFault, name_of: Callable[[Case], str], backend: str, call: int) -> Record:
    """`name_of` gives the test that a case belongs to."""
    record = record_of(fault.result, name_of(fault.result.case) + SHARED_SUFFIX, backend, call)
    record.kind, record.batch = SHARED_COMPILE, list(dict.fromkeys(map(name_of, fault.part.batch)))
    # An entry can name it by nothing else.
    record.ops = record.ops or sorted(set(map(op_name, fault.result.case.program.ops)))
    otherwise = {Verdict.PASS: "it is right", Verdict.MISMATCH: "it is wrong in another way"}
    record.message += f"\nthat was in one compile with {count(len(fault.part.batch) - 1, 'other case')}; tried again, "
    record.message += otherwise.get(fault.verdict, f"its verdict is {fault.verdict}")
    return record


def example_text(result: Result, call: str = "") -> str:
    """`avg_pool2d(float32[1, 1, 2, 2], kernel_size=[2, 2], divisor_override=3) gives 1.5; eager gives 2.0`."""
    return _failure_in_a_line(result, call or _calls_in_a_line(result)) + (f"; {result.sizes}" if result.sizes else "")


def _calls_in_a_line(result: Result) -> str:
    calls = ", ".join(_calls_shown(result))
    if calls and (hidden := sum(map(len, result.case.under_test.values())) - _CALLS_SHOWN) > 0:
        calls += f" and {count(hidden, 'more op')}"
    return calls


def _failure_in_a_line(result: Result, calls: str) -> str:
    symptom = next(iter(result.symptoms), None)
    if symptom is None or not symptom.got:
        problem = problem_text(result).partition("\n")[0]
        return f"{calls}: {problem}" if calls else problem
    aspect = "" if symptom.total else f"{symptom.kind} "
    where = f" ({symptom.place.removesuffix(': ')})" if symptom.place else ""
    return f"{calls} gives {aspect}{symptom.got}{where}; {symptom.against} gives {symptom.expected}"


def problem_text(result: Result) -> str:
    blame = f"the {result.case.label.capture} capture is to blame: its graph differs from eager with no backend"
    lines = [blame] if result.capture_matches is False else []
    cause = f"cause: {result.causes[0]}" if result.causes else ""
    lines += [*map(str, result.symptoms), result.reason, *result.unlowered, _which_inputs(result), cause]
    if result.outcome and result.outcome.in_grad_mode:
        lines.append("this is with grad mode on; under no_grad the result is right")
    lines += [f"where: {stage_text(result.stage, result.passes)}"] if result.stage and result.symptoms else []
    lines += [f"workaround: {result.workaround}"] if result.workaround else []
    if result.symptoms and (libraries := sorted({each for found in _ran_on(result).values() for each in found})):
        lines.append(f"it ran on {' and '.join(libraries)}")
    for op in result.without_float64:
        lines.append(f"{op} takes no float64, so its budget is derived from its own type alone")
    lines += map(eager_bug_text, result.eager_bugs)
    return "\n".join(filter(None, lines))


def _which_inputs(result: Result) -> str:
    if result.unsteadiness or not result.failed_set:
        return result.unsteadiness
    case = result.case
    if references(case).is_row:
        return f"this is call {result.failed_set + 1} in a row, on the state that the earlier ones have left"
    if result.failed_set >= len(case.input_sets):
        same = result.failed_call is result.expectations[0]
        inputs = "the test's inputs again" if same else "inputs that lowering_tests made from the test's"
        return f"this is call {result.failed_set + 1}, on {inputs}; the first call gave the right result"
    example, failed = (describe(case.input_sets[index]) for index in (0, result.failed_set))
    if example == failed:
        return f"this is input set {result.failed_set}; the compile's example inputs gave the right result"
    return f"at inputs {failed}, though right at the compile's example {example}: the backend may fix the size"


def _calls_shown(result: Result) -> list[str]:
    case = result.case
    if not (result.verdict.is_failure and result.capture_matches):
        return []
    expectation = result.failed_call
    names = {node.name for nodes in case.under_test.values() for node in nodes}
    nodes = [node for node in expectation.program.ops if node.name in names]
    return [describe_call(node, expectation.values) for node in nodes[:_CALLS_SHOWN]]


def describe_call(node: Node, values: Values) -> str:
    """`avg_pool2d(float32[1, 1, 4, 4], kernel_size=[2, 2], divisor_override=3)`."""
    name = source_name(node).removeprefix("aten::")
    if not isinstance(node.target, OpOverload):
        return name
    name += f".{node.target._overloadname}".removesuffix(".default")
    words: list[str] = []
    for parameter, (key, argument) in zip(node.target._schema.arguments, bound_arguments(node).items(), strict=True):
        value = resolve(argument, values)
        if key == "scale" and type(value) is float and converts(node):
            # It was measured on a model's data.
            value = float(f"{value:.2g}")
        given = not parameter.kwarg_only or key in node.kwargs
        if given and (not parameter.has_default_value() or describe(value) != describe(parameter.default_value)):
            leading = "Tensor" in str(parameter.type) and not any("=" in word for word in words) and value is not None
            words.append(describe(value) if leading else f"{key}={describe(value)}")
    return f"{name}({', '.join(words)})"
