"""Writes a finding as a node test. Tensors are spelled out, so the test fails under every `--seed`."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import torch

from lowering_tests.capture.subject import weights_of
from lowering_tests.checks.request import Request
from lowering_tests.graph.program import Program
from lowering_tests.results.script_text import SUPPORT, literal, statement, tuple_text
from lowering_tests.runner.selection import is_built_in
from lowering_tests.scan.discovery import Declared
from lowering_tests.scan.trial import Failure

_INDENT = "    "


def _source(value: Any) -> str:
    """Keeps tuples, which `literal` turns into lists, and which a module may tell from them."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_source, value))}{',' * (len(value) == 1)})"
    return literal(value)


def _module_name(declared: Declared) -> str:
    module = declared.scan.module
    return f"torch.nn.{module.__name__}" if getattr(torch.nn, module.__name__, None) is module else module.__name__


def _declared_module(failure: Failure, declared: Declared) -> list[str]:
    case, variant = failure.case, failure.check.variant
    if not isinstance(declared.scan.module, type):
        return [f"module = {_module_name(declared)}"]
    arguments = ", ".join(f"{name}={_source(value)}" for name, value in case.arguments.items())
    made = f"module = {_module_name(declared)}({arguments})"
    if next(weights_of(case.subjects[0].module), None) is None:
        return [made]
    return [f"torch.manual_seed({case.seed})", made + ("" if variant.as_written else f".to(torch.{variant.dtype})")]


def _captured_module(program: Program, inputs: int) -> list[str]:
    """The graph as a function, where no node file has a module for it."""
    parameters = [node.name for node in program.placeholders]
    weights = program.constants | dict(zip(parameters[inputs:], program.state, strict=True))
    steps = [f"{name} = {literal(value)}" for name, value in weights.items()]
    steps += [*map(statement, program.calls), f"return {tuple_text(program.outputs)}"]
    imports = ["import operator"] * any("= operator." in step for step in steps)
    return [*imports, f"def module({', '.join(parameters[:inputs])}):", *(_INDENT + step for step in steps), ""]


def _ops(names: Sequence[str]) -> str:
    return "{" + ", ".join(map(repr, names)) + "}" if names else "()"


def _options(request: Request) -> list[str]:
    return [
        *[f"fusible_ops={_ops(request.fusible_ops)}"] * bool(request.fusible_ops),
        *[f"fusion_blocklist={_ops(request.blocklist)}"] * bool(request.blocklist),
        *[f"expected_groups={request.expected_groups}"] * (request.expected_groups is not None),
        *[f"eager_ops={_ops(request.eager_ops or ())}"] * (request.eager_ops is not None),
    ]


def method(failure: Failure, declared: Declared | None) -> str:
    """A test method for the class that declares the scan; for an OpInfo sample, for any test class."""
    check, options = failure.check, _options(failure.case.request)
    assert check.program is not None
    example, *others = (tuple(subject.args) for subject in check.variant.subjects)
    body = _declared_module(failure, declared) if declared else _captured_module(check.program, len(example))
    inputs = {f"x{position}": value for position, value in enumerate(example)}
    body += [f"{name} = {_source(value)}" for name, value in inputs.items()]
    if others:
        body += ["other_sizes = [", *(f"{_INDENT}{_source(each)}," for each in others), "]"]
        options.append("extra_inputs=other_sizes")
    body.append(f"utils.compare_tracing_methods({', '.join(['module', *inputs, *options])})")
    text = "\n".join(body)
    support = "".join(f"{source}\n" for call, source in SUPPORT.items() if call in text)
    name = "_".join(re.findall(r"\w+", f"{check.record.verdict} {failure.cause.label}", re.ASCII))
    return f"def test_{name}(self):\n{textwrap.indent(support + text, _INDENT)}\n"


def whole_file(test_method: str, declared: Declared | None) -> str:
    """A file that runs as it is."""
    header = ["import torch", "", "from lowering_tests import utils"]
    if declared and (name := _module_name(declared)).isidentifier():
        if is_built_in(declared.file):
            header.append(f"from {declared.scan.module.__module__} import {name}")
        else:
            header += ["from lowering_tests.scan.discovery import load_file", ""]
            header.append(f"{name} = load_file({str(declared.file)!r}).{name}")
    header += ["", "", "class TestFinding(utils.LoweringTestCase):", textwrap.indent(test_method, _INDENT)]
    return "\n".join(header)
