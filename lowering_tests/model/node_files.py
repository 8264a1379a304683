"""Writes a model's distinct calls as ordinary node files, with stand-ins for its weights and activations."""

import io
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import torch
from torch.fx import GraphModule

from lowering_tests import capture
from lowering_tests.capture import Subject
from lowering_tests.common import opnames
from lowering_tests.diagnose.blame import Trial
from lowering_tests.emit.module import program_class
from lowering_tests.emit.node_test import test_file, test_method
from lowering_tests.engine import placement
from lowering_tests.engine.request import Request
from lowering_tests.errors import CaptureError
from lowering_tests.graph.branches import branches
from lowering_tests.graph.cut import Piece
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.source import literal
from lowering_tests.graph.tensors import copy_tensors
from lowering_tests.model import stand_ins
from lowering_tests.model.gradients import GradientTrials
from lowering_tests.model.origin import origin_of
from lowering_tests.model.privacy import Contents, Witness, Witnesses, is_valid, made_up
from lowering_tests.model.report import Culprit
from lowering_tests.model.trials import ModelTrials, Progress
from lowering_tests.records.folder import PRIVATE_FOLDER
from lowering_tests.records.wording import count
from lowering_tests.records.writer import RunWriter

FOLDER = "nodes"
_MAKERS = ("bools", "floats", "integers", "saved", "saved_stand_ins")


class NodeFiles:
    def __init__(
        self, model_trials: ModelTrials, writer: RunWriter, culprits: Mapping[Trial, Culprit], witnesses: Witnesses
    ) -> None:
        self._trials, self._writer, self._culprits, self._witnesses = model_trials, writer, culprits, witnesses

    def write(self, trials: Sequence[Trial], progress: Progress) -> list[str]:
        """One file per op, or per set of ops that fail together, with one test per distinct call.

        Returns the ops of the calls that get none, because they are right and run only on the model's own data.
        """
        files: dict[tuple[str, ...], dict[str, list[Trial]]] = {}
        for trial in dict.fromkeys(trials):
            if branches(trial.piece.program):
                continue  # They have no source here.
            ops = tuple(map(op_name, trial.piece.own))
            files.setdefault(ops, {}).setdefault(trial.piece.signature, []).append(trial)
        left_out: set[str] = set()
        for done, (ops, calls) in enumerate(files.items()):
            progress("writing tests", done, len(files))
            by_folder: dict[str | None, list[list[Trial]]] = {}
            for alike in calls.values():
                by_folder.setdefault(self._folder_for(alike), []).append(alike)
            for folder, some in by_folder.items():
                if folder:
                    self._write_file(folder, ops, some)
                else:
                    left_out.update(ops)
        return sorted(left_out)

    def _folder_for(self, alike: Sequence[Trial]) -> str | None:
        if guilty := next((trial for trial in alike if trial in self._culprits), None):
            # The exact scales of int8 would stand in the test's own source.
            return PRIVATE_FOLDER if self._witnesses.of(guilty).contents == Contents.EVERYTHING else FOLDER
        piece = made_up(alike[0].piece, self._trials.activations)
        return FOLDER if piece and is_valid(piece) else None

    def _write_file(self, folder: str, ops: Sequence[str], calls: Sequence[list[Trial]]) -> None:
        words = re.findall(r"[A-Za-z0-9]+", " ".join(op.removeprefix("aten::") for op in ops[:4]))
        if isinstance(self._trials, GradientTrials):
            words.append("backward")
        stem, title = "_".join(words).lower(), "".join(word.capitalize() for word in words)
        names = [
            f"call_{number}_culprit" if any(map(self._culprits.get, alike)) else f"call_{number}"
            for number, alike in enumerate(calls, 1)
        ]
        tests = [self._test(alike, stem, name) for alike, name in zip(calls, names, strict=True)]
        modules, methods = zip(*tests, strict=True)
        used = [name for name in _MAKERS if f"{name}(" in "".join(modules + methods)]
        imports = [f"from lowering_tests.model.stand_ins import {', '.join(used)}"] if used else []
        guards = []
        for namespace, name in (op.split("::") for op in dict.fromkeys(ops)):
            if namespace in sys.modules:
                imports.append(f"import {namespace}  # noqa: F401 (registers the op)")
            elif namespace not in opnames.TORCH_NAMESPACES:
                imports.append("import pytest")
                reason = f"import what registers {namespace}::{name} here"
                is_missing = f"not hasattr(torch.ops.{namespace}, {name!r})"
                guards = [f"pytestmark = pytest.mark.skipif({is_missing}, reason={reason!r})"]
        summary = f"{', '.join(dict.fromkeys(ops))}, with the shapes and arguments of a model."
        text = f'"""{summary} Written by `lowering-tests model`."""\n\n'
        text += test_file(title, methods, [*guards, *modules], imports)
        path = self._writer.add_file(f"{folder}/{stem}_test.py", text)
        for name, alike in zip(names, calls, strict=True):
            for culprit in filter(None, map(self._culprits.get, alike)):
                culprit.test = f"{path}::Test{title}::test_{name}"

    def _test(self, alike: Sequence[Trial], stem: str, name: str) -> tuple[str, str]:
        """The module's class and the test's method."""
        guilty = [trial for trial in alike if trial in self._culprits]
        real = (guilty or alike)[0].piece
        comment = f"{count(len(alike), 'call')}, first in {origin_of(real.own[0]).module or 'the top-level module'}."
        witness = self._witnesses.of(guilty[0]) if guilty else None
        piece = witness.piece if witness else made_up(real, self._trials.activations)
        assert piece is not None
        nodes = [*piece.program.placeholders, *piece.program.weights]
        if witness:
            comment = f"{guilty[0].verdict} in {len(guilty)} of {comment} {witness.contents}"
            loaded = self._save(f"{stem}_{name}.pt", [node.name for node in nodes], witness)
            sources = [f'{loaded}["{node.name}"]' for node in nodes]
        else:
            sources = list(map(_source, real.tensors))
        source_of = dict(zip(nodes, sources, strict=True))
        # With constants alone, a backend would fold the op away and the test would prove nothing.
        gradients = isinstance(self._trials, GradientTrials)
        kept = [node for node in piece.program.weights if not (gradients and "parameter" in node.meta)]
        weights = {node: source_of.pop(node) for node in kept if piece.inputs or guilty}
        ops = sorted(set(map(op_name, piece.own))) if _trace_names_the_ops(real) else []
        request = Request(ops, gradients=gradients)
        title, inputs = name.title().replace("_", ""), {node.name: source for node, source in source_of.items()}
        method = test_method(name, [f"module = {title}()"], inputs, request, comment=comment)
        return program_class(title, piece.program, weights), method

    def _save(self, file_name: str, names: Sequence[str], witness: Witness) -> str:
        """Returns the source that loads them."""
        file = io.BytesIO()
        torch.save(dict(zip(names, copy_tensors(witness.piece.tensors), strict=True)), file)
        path = self._writer.add_file(f"{PRIVATE_FOLDER if witness.is_private else FOLDER}/{file_name}", file.getvalue())
        if witness.is_private:
            return f'saved(__file__, "../{path}")'
        return f'saved_stand_ins(__file__, "{PurePosixPath(path).name}")'


def _source(tensor: torch.Tensor) -> str:
    made = stand_ins.recipe(tensor)
    arguments = [*map(literal, made.args), *(f"{key}={literal(value)}" for key, value in made.keywords.items())]
    return f"{made.func.__name__}({', '.join(arguments)})"


def _trace_names_the_ops(piece: Piece) -> bool:
    try:
        module = GraphModule(piece.program.constants, piece.program.graph)
        traced = capture.capture(Subject(module, tuple(piece.inputs)), "trace")
    except CaptureError:
        return True
    return all(any(placement.matches(each, [op_name(node)]) for each in traced.ops) for node in piece.nodes)
