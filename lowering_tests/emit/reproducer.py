"""A script that shows one failed check with nothing but torch and the vendor's package."""

from typing import Any

import jinja2
import torch
from torch.fx import Node

from lowering_tests.backends.registry import BUILT_IN, BackendInfo
from lowering_tests.emit.module import attributes, module_class
from lowering_tests.emit.source import literal, preamble, statement, tensor_text, tuple_text
from lowering_tests.engine.case import Result
from lowering_tests.graph.tensors import as_tensor, is_scalar, scalar_dtype, storage_id
from lowering_tests.lowering.partition import Segment, partition
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact, rounding_unit, units
from lowering_tests.oracle.symptom import Kind
from lowering_tests.records.record import Record

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lowering_tests.emit"),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters["repr"] = repr


def write_reproducer(result: Result, record: Record, backend: BackendInfo) -> str | None:
    """None if the backend had no part in the failure, or if the graph holds control flow, which has no source here."""
    job, outcome = result.case.job, result.outcome
    if outcome is None or any(hasattr(node.target, "statement") for node in job.program.ops):
        return None
    program, index = job.program, result.failed_set
    values = {} if job.rejected else result.case.expectations[index].values
    declined = [name for name, reason in outcome.reasons.items() if "supports()" in reason]
    modules: list[str] = []
    steps: list[str] = []
    for segment in partition(program, {*job.eager_nodes, *declined}):
        if segment.lowered:
            name = f"Graph{len(modules) or ''}"
            modules.append(_module_text(segment, name, program.constants, values))
            steps += _call_text(segment, name, values)
        else:
            steps += [statement(node, _weights_inline(segment.nodes, program.constants)) for node in segment.nodes]
    steps.append(
        f"return {literal(program.outputs, _weights_inline([program.graph.output_node()], program.constants))}"
    )

    # The failure may need a compile that was made for other inputs, or that left some sizes open.
    shapes = [[tensor.shape for tensor in inputs] for inputs in job.input_sets]
    example = 0 if index else next((each for each, other in enumerate(shapes) if other != shapes[0]), 0)
    of_memory = any(symptom.kind in (Kind.ALIASING, Kind.OVERWRITTEN) for symptom in result.symptoms)
    if of_memory or any(symptom.kind == Kind.REPEATS for symptom in result.symptoms):
        index = 1
    input_sets = [[*job.input_sets[each], *program.state] for each in dict.fromkeys((example, index))]
    text = _TEMPLATES.get_template("reproducer.py.j2").render(
        vendor=backend.reproducer if len(input_sets) == 1 and not of_memory else None,
        spec=backend.spec,
        options=backend.options,
        own_backend=backend.spec is not None and backend.spec not in BUILT_IN,
        modules=modules,
        parameters=[node.name for node in program.placeholders],
        steps=steps,
        inputs=_inputs_text(program.placeholders, input_sets[-1]),
        example=_inputs_text(program.placeholders, input_sets[0]) if len(input_sets) > 1 else None,
        rejected=job.rejected,
        tolerances=[] if job.rejected else _tolerances(result),
    )
    return f"{_comment(record, backend)}\n{preamble(text)}{text}" if modules else None


def _comment(record: Record, backend: BackendInfo) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in backend.versions.items() if name != "lowering-tests")
    text = "\n".join([record.heading, record.message, f"test: {record.test}", versions])
    # No character of a test's name or a vendor's message may end the comment.
    lines = ("".join(c if c.isprintable() else " " for c in line) for line in text.splitlines())
    # Python looks for an encoding in the first two lines.
    return "# A failed check, reproduced.\n#\n" + "\n".join(f"# {line}".rstrip() for line in lines)


def _weights_inline(nodes: list[Node], constants: dict[str, Any]) -> dict[Node, str]:
    sources = (source for node in nodes for source in node.all_input_nodes if source.op == "get_attr")
    return {source: literal(constants[source.name]) for source in sources}


def _module_text(segment: Segment, name: str, constants: dict[str, Any], values: dict[Node, Any]) -> str:
    weights = _weights_inline(segment.nodes, constants)
    names = attributes(weights)
    body = [f"{node.name} = {node.name}.item()" for node in segment.sources() if is_scalar(values.get(node))]
    body += [statement(node, names) for node in segment.nodes]
    names |= {
        node: f"torch.scalar_tensor({node.name}, dtype={scalar_dtype(values[node])})"
        for node in segment.products()
        if is_scalar(values.get(node))
    }
    body.append(f"return {tuple_text(segment.products(), names)}")
    return module_class(name, weights, segment.sources(), body)


def _call_text(segment: Segment, module: str, values: dict[Node, Any]) -> list[str]:
    wrapped = {node: f"torch.tensor({node.name})" for node in segment.sources() if is_scalar(values.get(node))}
    steps = [f"{literal(segment.products())} = run({module}(), {literal(segment.sources(), wrapped)})"]
    used_later = [node for node in segment.products() if any(user.op != "output" for user in node.users)]
    return steps + [f"{node.name} = {node.name}.item()" for node in used_later if is_scalar(values.get(node))]


def _inputs_text(nodes: list[Node], inputs: list[torch.Tensor]) -> list[str]:
    lines = []
    owners: dict[tuple[int, torch.dtype], int] = {}
    for position, tensor in enumerate(inputs):
        owner = owners.setdefault((storage_id(tensor), tensor.dtype), position)
        whole = owner != position and inputs[owner].numel() * tensor.element_size() >= tensor.untyped_storage().nbytes()
        view = (
            f"{nodes[owner].name}.as_strided({list(tensor.shape)}, {list(tensor.stride())}, {tensor.storage_offset()})"
        )
        lines.append(f"{nodes[position].name} = {view if whole else tensor_text(tensor)}")
    return lines


def _tolerances(result: Result) -> list[str]:
    """For each result, the `(rtol, atol)` that passes whatever the budget passes, and fails what the backend gave."""
    assert result.outcome is not None
    expectation, results = result.case.expectations[result.failed_set], result.outcome.results[result.failed_set :]
    texts = []
    for position, expected in enumerate(map(as_tensor, expectation.expected)):
        untouched = position >= len(expectation.program.outputs) and not expectation.program.mutates
        if expectation.is_random(position):
            texts.append('"random"')
        elif not expectation.is_specified(position):
            texts.append("None")
        elif not is_inexact(expected) or not expected.numel() or untouched:
            texts.append("(0, 1)" if expected.is_quantized else "(0, 0)")
        else:
            limits, wide = expectation.budget_at(position, result.case.tolerance), widen(expected)
            allowed = limits.allowed + (0 if limits.exact is None else (limits.exact - wide).abs().nan_to_num(0, 0))
            rtol = float(f"{units(expected.dtype) * rounding_unit(expected.dtype):.1e}") * bool(allowed.any())
            rest = (allowed - rtol * wide.abs().nan_to_num(0, 0)).clamp(min=0)
            atol = float(f"{rest.max() * 1.1:.1e}")
            got = as_tensor(results[0][position]) if results else None
            if got is not None and got.shape == expected.shape and is_inexact(got):
                error = (widen(got) - wide).abs()
                if (error > allowed).any() and not (error > atol + rtol * wide.abs()).any():
                    texts.append(f"(0, {tensor_text(allowed.expand(expected.shape).contiguous())})")
                    continue
            texts.append(f"({rtol}, {atol})")
    return texts
