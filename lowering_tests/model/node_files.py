"""Writes a model's distinct calls as ordinary node files, with stand-ins for its weights and activations."""

import io
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import torch
from torch.fx import GraphModule

from lowering_tests import capture, opnames
from lowering_tests.capture import Subject
from lowering_tests.emit.module import program_class
from lowering_tests.emit.node_test import test_file, test_method
from lowering_tests.engine import placement
from lowering_tests.engine.request import Request
from lowering_tests.errors import CaptureError
from lowering_tests.graph.branches import branches
from lowering_tests.graph.cut import Piece
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.source import literal
from lowering_tests.graph.tensors import copy_tensors, is_plain
from lowering_tests.model import stand_ins
from lowering_tests.model.origin import origin_of
from lowering_tests.model.report import Culprit
from lowering_tests.model.trials import BackwardBench, Bench, Progress, Trial
from lowering_tests.records.wording import count
from lowering_tests.records.writer import RunWriter

FOLDER = "nodes"
# Short runs of rising integers are positions, offsets or lengths, whose order is part of the call.
_LONGEST_SEQUENCE = 512


class NodeFiles:
    def __init__(self, bench: Bench, writer: RunWriter, culprits: Mapping[Trial, Culprit]) -> None:
        self._bench, self._writer, self._culprits = bench, writer, culprits

    def write(self, trials: Sequence[Trial], progress: Progress) -> None:
        """One file per op, or per set of ops that fail together, with one test per distinct call."""
        files: dict[tuple[str, ...], dict[str, list[Trial]]] = {}
        for trial in dict.fromkeys(trials):
            if branches(trial.piece.program):
                continue  # They have no source here.
            ops = tuple(map(op_name, trial.piece.own))
            files.setdefault(ops, {}).setdefault(trial.piece.signature, []).append(trial)
        for done, (ops, calls) in enumerate(files.items()):
            progress("writing tests", done, len(files))
            self._write_file(ops, list(calls.values()))

    def _write_file(self, ops: Sequence[str], calls: Sequence[list[Trial]]) -> None:
        words = re.findall(r"[A-Za-z0-9]+", " ".join(op.removeprefix("aten::") for op in ops[:4]))
        words += ["backward"] * isinstance(self._bench, BackwardBench)
        stem, title = "_".join(words).lower(), "".join(word.capitalize() for word in words)
        names = [
            f"call_{number}" + "_culprit" * any(map(self._culprits.get, alike)) for number, alike in enumerate(calls, 1)
        ]
        modules, methods = zip(
            *(self._test(alike, stem, name) for alike, name in zip(calls, names, strict=True)), strict=True
        )
        used = [name for name in ("bools", "floats", "integers", "saved") if f"{name}(" in "".join(modules + methods)]
        imports = [f"from lowering_tests.model.stand_ins import {', '.join(used)}"] * bool(used)
        guards = []
        for namespace, name in (op.split("::") for op in dict.fromkeys(ops)):
            if namespace in sys.modules:
                imports.append(f"import {namespace}  # noqa: F401 (registers the op)")
            elif namespace not in opnames.TORCH_NAMESPACES:
                imports.append("import pytest")
                reason = f"import what registers {namespace}::{name} here"
                guards = [
                    f"pytestmark = pytest.mark.skipif(not hasattr(torch.ops.{namespace}, {name!r}), reason={reason!r})"
                ]
        summary = f"{', '.join(dict.fromkeys(ops))}, with the shapes and arguments of a model."
        text = f'"""{summary} Written by `lowering-tests model`."""\n\n'
        path = self._writer.add_file(
            f"{FOLDER}/{stem}_test.py", text + test_file(title, methods, [*guards, *modules], imports)
        )
        for name, alike in zip(names, calls, strict=True):
            for culprit in filter(None, map(self._culprits.get, alike)):
                culprit.test = f"{path}::Test{title}::test_{name}"

    def _test(self, alike: Sequence[Trial], stem: str, name: str) -> tuple[str, str]:
        """The module's class and the test's method."""
        guilty = [trial for trial in alike if trial in self._culprits]
        piece = (guilty or alike)[0].piece
        nodes = [*piece.program.placeholders, *piece.program.weights]
        comment = f"{count(len(alike), 'call')}, first in {origin_of(piece.own[0]).module or 'the top-level module'}."
        tensors, sources = piece.tensors, [] if guilty else list(_sources(piece))
        if guilty:
            tensors, contents = self._inputs_that_fail(guilty[0])
            comment = f"{guilty[0].verdict} in {len(guilty)} of {comment} {contents}"
        if len(sources) < len(nodes):
            file = self._save(f"{stem}_{name}.pt", {node.name: each for node, each in zip(nodes, tensors, strict=True)})
            sources = [f'saved(__file__, "{file}")["{node.name}"]' for node in nodes]
        source_of = dict(zip(nodes, sources, strict=True))
        # With constants alone, a backend would fold the op away and the test would prove nothing.
        gradients = isinstance(self._bench, BackwardBench)
        kept = [node for node in piece.program.weights if not (gradients and "parameter" in node.meta)]
        weights = {node: source_of.pop(node) for node in kept if piece.inputs or guilty}
        ops = sorted(set(map(op_name, piece.own))) if _trace_names_the_ops(piece) else []
        request = Request(ops, gradients=gradients)
        title, inputs = name.title().replace("_", ""), {node.name: source for node, source in source_of.items()}
        method = test_method(name, [f"module = {title}()"], inputs, request, comment=comment)
        return program_class(title, piece.program, weights), method

    def _inputs_that_fail(self, trial: Trial) -> tuple[list[torch.Tensor], str]:
        """As little of the model's own data as the failure needs."""
        piece = trial.piece
        real, made_up = piece.tensors, [_stand_in(tensor) for tensor in piece.tensors]
        split = len(piece.inputs)
        choices = [(made_up, "The data is random.")]
        if 0 < split < len(real):
            choices.append(
                ([*real[:split], *made_up[split:]], "The data holds the model's activations, and random weights.")
            )
        for tensors, contents in choices:
            if self._bench.alone(_with_tensors(piece, tensors)).verdict == trial.verdict:
                return tensors, contents
        return real, f"The data holds the model's own activations{' and weights' * (split < len(real))}."

    def _save(self, name: str, tensors: dict[str, torch.Tensor]) -> str:
        file = io.BytesIO()
        torch.save(dict(zip(tensors, copy_tensors(tensors.values()), strict=True)), file)
        return PurePosixPath(self._writer.add_file(f"{FOLDER}/{name}", file.getvalue())).name


def _with_tensors(piece: Piece, tensors: Sequence[torch.Tensor]) -> Piece:
    split = len(piece.inputs)
    constants = dict(zip(piece.program.constants, tensors[split:], strict=True))
    return Piece(piece.nodes, replace(piece.program, constants=constants), list(tensors[:split]))


def _is_sequence(tensor: torch.Tensor) -> bool:
    counts = tensor.dtype in (torch.int64, torch.int32) and tensor.is_contiguous() and not tensor.storage_offset()
    return counts and tensor.numel() <= _LONGEST_SEQUENCE and bool((tensor.flatten().diff() >= 0).all())


def _stand_in(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if not is_plain(tensor) or _is_sequence(tensor) else stand_ins.recipe(tensor)()


def _sources(piece: Piece) -> Iterator[str]:
    """The source of a stand-in for each tensor. It ends early where only the real ones will do."""
    if not all(map(is_plain, piece.tensors)):
        return
    # Only integers and masks can be invalid for an op, as lengths that do not add up are.
    as_they_are = not all(tensor.is_floating_point() for tensor in piece.tensors) and not _takes_stand_ins(piece)
    for tensor in piece.tensors:
        if _is_sequence(tensor) or (as_they_are and not tensor.is_floating_point()):
            yield _listed(tensor)
        else:
            made = stand_ins.recipe(tensor)
            arguments = [*map(literal, made.args), *(f"{key}={literal(value)}" for key, value in made.keywords.items())]
            yield f"{made.func.__name__}({', '.join(arguments)})"


def _listed(tensor: torch.Tensor) -> str:
    numbers = tensor.flatten().tolist()
    counts_up = len(numbers) > 1 and tensor.dtype != torch.bool and bool((tensor.flatten().diff() == 1).all())
    start = f"torch.arange({numbers[0]}, {numbers[-1] + 1}" if counts_up else f"torch.tensor({numbers}"
    return f"{start}, dtype={tensor.dtype}).reshape({list(tensor.shape)})"


def _takes_stand_ins(piece: Piece) -> bool:
    made_up = _with_tensors(piece, [each if each.is_floating_point() else _stand_in(each) for each in piece.tensors])
    try:
        made_up.program.evaluate(made_up.inputs)
    except (RuntimeError, IndexError, ValueError):
        return False
    return True


def _trace_names_the_ops(piece: Piece) -> bool:
    try:
        traced = capture.capture(
            Subject(GraphModule(piece.program.constants, piece.program.graph), tuple(piece.inputs)), "trace"
        )
    except CaptureError:
        return True
    return all(any(placement.matches(each, [op_name(node)]) for each in traced.ops) for node in piece.nodes)
