"""Writes a model's distinct calls as ordinary node files, with stand-ins for its weights and activations."""

import io
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import jinja2
import torch

from lowering_tests import capture
from lowering_tests.checks import placement
from lowering_tests.errors import CaptureError
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.tensors import copy_tensors, is_plain
from lowering_tests.model import stand_ins
from lowering_tests.model.origin import origin_of
from lowering_tests.model.pieces import Piece
from lowering_tests.model.report import Culprit
from lowering_tests.model.trials import Bench, Progress, Trial
from lowering_tests.results.script_text import literal, statement, tuple_text
from lowering_tests.results.wording import count, printable
from lowering_tests.results.writer import RunWriter

FOLDER = "nodes"
# Short runs of rising integers are positions, offsets or lengths, whose order is part of the call.
_LONGEST_SEQUENCE = 512
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lowering_tests.model"),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)


@dataclass
class _Case:
    """One test. The template knows these names."""

    name: str
    comment: list[str]
    weights: list[str]
    parameters: list[str]
    body: list[str]
    #: Whether a trace of the call holds the op under the same name.
    names_ops: bool
    #: Either each tensor's source, or the file that holds them all.
    tensors: dict[str, str] = field(default_factory=dict)
    data_file: str = ""


class NodeFiles:
    def __init__(self, bench: Bench, writer: RunWriter, culprits: Mapping[Trial, Culprit]) -> None:
        self._bench, self._writer, self._culprits = bench, writer, culprits

    def write(self, trials: Sequence[Trial], progress: Progress) -> None:
        """One file per op, or per set of ops that fail together, with one test per distinct call."""
        files: dict[tuple[str, ...], dict[str, list[Trial]]] = {}
        for trial in dict.fromkeys(trials):
            ops = tuple(map(op_name, trial.piece.nodes))
            files.setdefault(ops, {}).setdefault(trial.piece.signature, []).append(trial)
        for done, (ops, calls) in enumerate(files.items()):
            progress("writing tests", done, len(files))
            self._write_file(ops, list(calls.values()))

    def _write_file(self, ops: Sequence[str], calls: Sequence[list[Trial]]) -> None:
        words = re.findall(r"[A-Za-z0-9]+", " ".join(op.removeprefix("aten::") for op in ops[:4]))
        stem = "_".join(words).lower()
        cases = [self._case(alike, stem, number) for number, alike in enumerate(calls, 1)]
        sources = "\n".join(source for case in cases for source in case.tensors.values())
        namespaces = {op.partition("::")[0] for op in ops} - {"aten", "prims", "quantized"}
        text = _TEMPLATES.get_template("node_test.py.j2").render(
            ops=list(dict.fromkeys(ops)),
            title="".join(word.capitalize() for word in words),
            cases=cases,
            makers=[name for name in ("bools", "floats", "integers") if f"{name}(" in sources],
            imports=sorted(namespaces & sys.modules.keys()),
            custom=[op.split("::") for op in ops if op.partition("::")[0] in namespaces - sys.modules.keys()],
        )
        path = self._writer.add_file(f"{FOLDER}/{stem}_test.py", text)
        for case, alike in zip(cases, calls, strict=True):
            for culprit in filter(None, map(self._culprits.get, alike)):
                culprit.test = f"{path}::Test{''.join(word.capitalize() for word in words)}::test_{case.name}"

    def _case(self, alike: Sequence[Trial], stem: str, number: int) -> _Case:
        guilty = [trial for trial in alike if trial in self._culprits]
        piece = (guilty or alike)[0].piece
        program, weights = piece.program, list(piece.program.constants)
        parameters = [node.name for node in program.placeholders]
        names = [*parameters, *weights]
        if not parameters and not guilty:
            # With constants alone, a backend would fold the op away and the test would prove nothing.
            parameters, weights = weights, []
        held = {node: f"self.{node.name}" for node in program.graph.nodes if node.name in weights}
        outputs = literal(program.outputs[0]) if len(program.outputs) == 1 else tuple_text(program.outputs)
        body = [*(statement(node, held) for node in program.calls), f"return {outputs if program.outputs else 'x0'}"]
        where = origin_of(piece.nodes[0]).module or "the top-level module"
        case = _Case(f"call_{number}", [], weights, parameters, body, _trace_names_the_ops(piece))
        if guilty:
            tensors, contents = self._inputs_that_fail(guilty[0])
            case.name += "_culprit"
            comment = (
                f"{guilty[0].verdict} in {len(guilty)} of {count(len(alike), 'call')}, first in {where}. {contents}"
            )
        else:
            case.tensors = dict(zip(names, _sources(piece), strict=False))
            tensors = piece.tensors
            comment = f"{count(len(alike), 'call')}, first in {where}."
        if len(case.tensors) < len(names):
            case.data_file = self._save(f"{stem}_{case.name}.pt", dict(zip(names, tensors, strict=True)))
        # A module's name may hold anything, and must stay inside the comment.
        case.comment = textwrap.wrap(" ".join(printable(comment).split()), 108)
        return case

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
        traced = capture.capture(piece.subject(), "trace")
    except CaptureError:
        return True
    return all(any(placement.matches(each, [op_name(node)]) for each in traced.ops) for node in piece.nodes)
