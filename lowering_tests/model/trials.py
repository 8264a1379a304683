"""Runs a model, and pieces of it, on the backend, and judges their values."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch.fx import Node

from lowering_tests.capture.subject import Subject
from lowering_tests.checks.check import Check
from lowering_tests.checks.request import Request, Variant
from lowering_tests.errors import UsageError
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.tensors import dtype_name
from lowering_tests.lowering.executors import Executor
from lowering_tests.lowering.job import Job, Outcome
from lowering_tests.model.pieces import Activations, Piece
from lowering_tests.model.target import Model
from lowering_tests.verdicts import Verdict

#: Takes what is going on, how much of it is done, and how much there is, if that is known.
Progress = Callable[[str, int, int | None], None]

# Inputs and weights that go to the backend at once, unless identical calls need more.
_BATCH_BYTES = 64 * 2**20


@dataclass(eq=False)
class Trial:
    """A piece, and the check of its values. Where its ops run is for the whole model to say."""

    piece: Piece
    check: Check

    @property
    def verdict(self) -> Verdict:
        return self.check.record.verdict


def _drop_calls(check: Check) -> None:
    """The report lists the calls itself, with their modules."""
    lines = check.record.message.splitlines()
    check.record.message = "\n".join(line for line in lines if not line.startswith("call: "))


def _dtype(tensors: Sequence[torch.Tensor]) -> str:
    floats = [tensor for tensor in tensors if tensor.is_floating_point()]
    return dtype_name((floats or tensors)[0].dtype) if tensors else "float32"


class Bench:
    def __init__(self, model: Model, executor: Executor) -> None:
        self._model, self._executor = model, executor
        #: How the exported graph differs from the module with no backend involved, if it does.
        self.capture_check: Check | None = None
        self._reference = self._whole_check(model.eager)
        if self._reference.job is None:
            self.capture_check, self._reference = self._reference, self._whole_check(None)
        if self._reference.job is None:
            raise UsageError(
                f"{model.name} does not run on its inputs: {self._reference.expectations[0].capture_problem}"
            )
        self.activations = Activations(model.program, model.inputs)

    def _whole_check(self, eager: list | None, twin: Check | None = None) -> Check:
        model = self._model
        dtype = _dtype([*model.inputs, *filter(torch.is_tensor, model.program.constants.values())])
        subject = Subject(torch.nn.Identity(), tuple(model.inputs))  # Only its tensors are read.
        check = Check(Variant([subject], dtype, [eager]), "export", Request())  # type: ignore[list-item]
        check.use(model.program)
        check.prepare(twin)
        return check

    def whole(self, in_eager: Mapping[Node, str]) -> Check:
        """The model end to end. `in_eager` holds the nodes to keep from the backend, each with the reason."""
        check = self._whole_check(None, twin=self._reference)
        assert check.job is not None
        check.job.eager_nodes = {node.name: reason for node, reason in in_eager.items()}
        with check.timed():
            check.conclude(self._run([check.job])[0])
        _drop_calls(check)
        return check

    def alone(self, piece: Piece) -> Trial:
        """A piece with a compile of its own."""
        trial = self._prepare(piece)
        if trial.check.job:
            self._conclude(trial, self._run([trial.check.job])[0])
        return trial

    def each_node(self, progress: Progress) -> dict[Node, Trial]:
        """Every op alone, on its own activations."""
        nodes = self._model.program.ops
        identical: dict[str, list[Piece]] = {}
        for node in nodes:
            piece = self.activations.cut([node])
            identical.setdefault(piece.signature, []).append(piece)
        trials: dict[Node, Trial] = {}
        for batch in self._batches(list(identical.values())):
            progress("each op alone", len(trials), len(nodes))
            outcomes = self._run([self._one_job(pieces) for pieces in batch])
            for pieces, outcome in zip(batch, outcomes, strict=True):
                trials |= {trial.piece.nodes[0]: trial for trial in self._judge(pieces, outcome, len(batch) > 1)}
        return {node: trials[node] for node in nodes}

    def _run(self, jobs: Sequence[Job]) -> list[Outcome]:
        return self._executor.run(jobs, self._model.sources)

    def _batches(self, groups: Sequence[list[Piece]]) -> Iterator[list[list[Piece]]]:
        batch: list[list[Piece]] = []
        for group in groups:
            size = sum(piece.size for pieces in (*batch, group) for piece in pieces)
            if batch and (len(batch) >= self._executor.info.batch_size or size > _BATCH_BYTES):
                yield batch
                batch = []
            batch.append(group)
        yield batch

    def _one_job(self, pieces: Sequence[Piece]) -> Job:
        """Identical calls, for one compile.

        Backends treat a constant weight differently from an input: they pack it, fold it, or take the op only then.
        So calls with weights stand side by side in one graph, and the others take turns in one call.
        """
        if not pieces[0].program.constants:
            return Job(pieces[0].program, [piece.inputs for piece in pieces])
        together = self.activations.side_by_side([piece.nodes for piece in pieces])
        return Job(together.program, [together.inputs])

    def _judge(self, pieces: Sequence[Piece], outcome: Outcome, batched: bool) -> Iterator[Trial]:
        """A failure in a shared compile may be a neighbour's, so it is tried again alone until one is confirmed."""
        # A worker that dies takes its whole batch along.
        shared = len(pieces) > 1 or outcome.shared_compile or (batched and outcome.failure is not None)
        confirmed: Trial | None = None
        for piece, part in zip(pieces, _split(outcome, pieces), strict=True):
            trial = self._prepare(piece)
            if trial.check.job:
                self._conclude(trial, part)
            if shared and trial.verdict.is_failure and not (confirmed and confirmed.verdict == trial.verdict):
                doubted, trial = trial.verdict, self.alone(piece)
                # One call that raises or crashes ends the job for all, and says nothing about the others.
                if trial.verdict == doubted and (not part.failure or doubted in (Verdict.UNSUPPORTED, Verdict.TIMEOUT)):
                    confirmed = trial
            if not trial.verdict.is_failure:
                # Reference values and budgets take several times the memory of the activations.
                trial.check.expectations, trial.check.outcome = [], None
            yield trial

    def _prepare(self, piece: Piece) -> Trial:
        request = Request(sorted(set(map(op_name, piece.nodes))), required_capture=None)
        check = Check(Variant([piece.subject()], _dtype(piece.tensors), [None]), "export", request)  # type: ignore[list-item]
        with check.timed():
            check.use(piece.program)
            check.prepare()
        if check.job is None:
            check.decide(Verdict.SKIPPED, f"eager cannot run it apart from the model: {check.record.message}")
        return Trial(piece, check)

    def _conclude(self, trial: Trial, outcome: Outcome) -> None:
        trial.check.record.seconds += outcome.compile_seconds + outcome.run_seconds
        with trial.check.timed():
            trial.check.conclude(replace(outcome, placement={}))
        _drop_calls(trial.check)


def _split(outcome: Outcome, pieces: Sequence[Piece]) -> Iterator[Outcome]:
    """Each call's share of the outcome of `_one_job`."""
    program, count = pieces[0].program, len(pieces)
    results = outcome.results
    if program.constants and results:
        outputs, inputs = len(program.outputs), len(program.placeholders)
        given, after = results[0][: outputs * count], results[0][outputs * count :]
        results = [
            [*given[index * outputs : (index + 1) * outputs], *after[index * inputs : (index + 1) * inputs]]
            for index in range(count)
        ]
    each = replace(outcome, compile_seconds=outcome.compile_seconds / count, run_seconds=outcome.run_seconds / count)
    for index in range(count):
        finished = index < len(results)
        yield replace(each, results=[results[index]], failure=None) if finished else replace(each, results=[])
