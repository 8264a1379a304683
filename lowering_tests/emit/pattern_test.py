"""A failed graph as a test file to keep. Tensors are spelled out, so the test fails under every `--seed`."""

import re

from lowering_tests.common.verdicts import Placement, Verdict
from lowering_tests.emit.module import program_class
from lowering_tests.emit.node_test import test_file, test_method
from lowering_tests.engine.references import references
from lowering_tests.engine.request import Request
from lowering_tests.engine.result import Result
from lowering_tests.graph.source import input_lines, literal
from lowering_tests.records.record import Record


def pattern_test(result: Result, record: Record) -> str:
    case, program = result.case, result.case.program
    words = re.findall(r"[a-z0-9]+", " ".join(op.partition("::")[2] for op in record.ops))
    title = "".join(map(str.title, words)) or "Graph"
    calls = references(case).inputs[: max(len(case.input_sets), result.failed_set + 1)]
    leaves: list[int] = []
    if derivation := program.derivation:
        program, calls = derivation.forward, [inputs[: len(derivation.inputs)] for inputs in calls]
        leaves = [position for position, name in enumerate(derivation.inputs) if name in derivation.leaves]
    prefixes = ["", *(f"call{number}_" for number in range(2, len(calls) + 1))]
    names = [[f"{prefix}x{position}" for position in range(len(calls[0]))] for prefix in prefixes]
    setup = [f"module = Simple{title}Module()"]
    setup += [line for each, inputs in zip(names, calls, strict=True) for line in input_lines(each, inputs)]
    setup += [f"x{position}.requires_grad_()" for position in leaves]
    later = ", ".join(f"[{', '.join(each)}]" for each in names[1:])
    options = [f"extra_inputs=[{later}]"] if later else []
    # An op that the backend leaves in eager would make the test fail for another reason, and after the fix too.
    lowered = [op for op in record.ops if record.placement.get(op, Placement.LOWERED) == Placement.LOWERED]
    method = test_method(
        record.symptom["kind"] if record.verdict == Verdict.MISMATCH and record.symptom else record.verdict.value,
        setup,
        dict.fromkeys(names[0]),
        Request(lowered),
        options,
        f"On {record.backend}: {record.example}",
    )
    weights = {node: literal(value) for node, value in program.weights.items()}
    return test_file(title, [method], [program_class(f"Simple{title}Module", program, weights)])
