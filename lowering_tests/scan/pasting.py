"""Writes a finding as a node test. Tensors are spelled out, so the test fails under every `--seed`."""

import re
from typing import Any

import torch

from lowering_tests.capture.subject import weights_of
from lowering_tests.emit.module import program_class
from lowering_tests.emit.node_test import test_file, test_method
from lowering_tests.graph.source import as_tuple, helpers_for, indented, literal
from lowering_tests.run.selection import is_built_in
from lowering_tests.scan.discovery import Declared
from lowering_tests.scan.trial import Failure


def _source(value: Any) -> str:
    """Keeps tuples, which `literal` turns into lists, and which a module may tell from them."""
    if isinstance(value, tuple):
        return as_tuple(list(map(_source, value)))
    return literal(value)


def _module_name(declared: Declared) -> str:
    module = declared.scan.module
    return f"torch.nn.{module.__name__}" if getattr(torch.nn, module.__name__, None) is module else module.__name__


def _module(failure: Failure, declared: Declared | None) -> list[str]:
    sample, case = failure.sample, failure.result.case
    if declared is None:
        program = case.program.forward
        weights = {node: literal(value) for node, value in program.weights.items()}
        return [program_class("Sample", program, weights), "", "module = Sample()"]
    if not isinstance(declared.scan.module, type):
        return [f"module = {_module_name(declared)}"]
    arguments = ", ".join(f"{name}={_source(value)}" for name, value in sample.arguments.items())
    made = f"module = {_module_name(declared)}({arguments})"
    if next(weights_of(sample.subjects[0].module), None) is None:
        return [made]
    return [
        f"torch.manual_seed({sample.seed})",
        made + (f".to(torch.{case.label.dtype})" if case.label.is_cast else ""),
    ]


def method(failure: Failure, declared: Declared | None) -> str:
    """A test method for the class that declares the scan; for an OpInfo sample, for any test class."""
    result, setup = failure.result, _module(failure, declared)
    example, *others = (subject.args for subject in result.case.origin.subjects)
    inputs = {f"x{position}": _source(value) for position, value in enumerate(example)}
    if others:
        setup += ["other_sizes = [", indented([f"{_source(each)}," for each in others]), "]"]
    # Inside the method, so that it can be pasted alone.
    setup = [*helpers_for("".join([*setup, *inputs.values()])), *setup]
    name = "_".join(re.findall(r"\w+", f"{result.verdict} {failure.identity.label}", re.ASCII))
    return test_method(name, setup, inputs, result.case.request, ["extra_inputs=other_sizes"] if others else [])


def whole_file(method: str, declared: Declared | None) -> str:
    """A file that runs as it is."""
    if not declared or not (name := _module_name(declared)).isidentifier():
        return test_file("Finding", [method])
    if is_built_in(declared.file):
        return test_file("Finding", [method], imports=[f"from {declared.scan.module.__module__} import {name}"])
    loading = f"{name} = load_file({str(declared.file)!r}).{name}"
    return test_file("Finding", [method], [loading], ["from lowering_tests.scan.discovery import load_file"])
