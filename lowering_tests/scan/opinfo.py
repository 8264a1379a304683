"""PyTorch's own OpInfo samples, as programs."""

import contextlib
import importlib.util
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from torch.utils import _pytree as pytree

from lowering_tests.capture import Subject
from lowering_tests.common import opnames
from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.request import Request
from lowering_tests.errors import UsageError, summarize
from lowering_tests.run.seeding import seed_everything
from lowering_tests.run.session import Session
from lowering_tests.scan.declaration import Sample, insist_on_eager
from lowering_tests.scan.identities import Identity
from lowering_tests.scan.spaces import Discarded
from lowering_tests.scan.trial import Failure, Finding, Tally, attempt, is_excused, note

#: An entry's samples come in the first of these types that it takes.
_DTYPES = torch.float32, torch.int64, torch.complex64, torch.float64, torch.bool
# A backend that declines this many samples of an entry, and takes none, lacks the op.
_REFUSALS = 3
Call = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass
class Entry:
    name: str
    #: What `--op` may call it.
    ops: list[str]
    function: Callable[..., Any]
    calls: Callable[[], list[Call]]


def read_entries() -> list[Entry]:
    """The only use of `torch.testing._internal`."""
    if importlib.util.find_spec("expecttest") is None:
        raise UsageError('--opinfo needs expecttest, which PyTorch\'s samples import: pip install ".[opinfo]"')

    def calls(info: Any) -> list[Call]:
        dtype = next((each for each in _DTYPES if info.supports_dtype(each, "cpu")), None)
        samples = info.sample_inputs("cpu", dtype, set_seed=False) if dtype else ()
        return [((sample.input, *sample.args), dict(sample.kwargs)) for sample in samples]

    def entry(info: Any) -> Entry:
        plain = info.name.removeprefix("nn.functional.").removeprefix("torch.ops.aten.")
        names = [plain.replace(".", "_"), *filter(None, [info.aten_name])]
        name = ".".join(filter(None, [info.name, info.variant_test_name]))
        return Entry(name, names, info.op, lambda: calls(info))

    # The import seeds torch's generator, and forbids changes to `torch.backends` flags for good.
    restoring_flags = torch.backends.__allow_nonbracketed_mutation()  # type: ignore[attr-defined]
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]), restoring_flags:
            from torch.testing._internal.common_methods_invocations import op_db

        return [entry(info) for info in op_db]
    except (ImportError, AttributeError) as error:
        raise UsageError(f"cannot read the OpInfo samples of torch {torch.__version__}: {summarize(error)}") from None


def select(ops: Sequence[str]) -> list[Entry]:
    entries = read_entries()
    if not entries:
        raise UsageError(f"torch {torch.__version__} has no OpInfo samples")
    for op in ops:
        if not any(_covers(entry, op) for entry in entries):
            raise UsageError(f"no OpInfo entry covers {op}")
    return [entry for entry in entries if not ops or any(_covers(entry, op) for op in ops)]


def _covers(entry: Entry, op: str) -> bool:
    with contextlib.suppress(UsageError):
        return any(opnames.same_op(name, op) for name in entry.ops)
    return False


def sweep(entry: Entry, tally: Tally, run: Session, examples: int) -> None:
    """Samples cannot be shrunk, so the smallest that fails stands for each cause."""
    seed_everything(tally.name)
    try:
        calls = entry.calls()
    except Exception as error:
        tally.problem = f"PyTorch cannot make its samples: {summarize(error)}"
        return
    Random(f"{run.settings.seed} {tally.name}").shuffle(calls)
    for call in calls:
        try:
            sample = _sample(entry.function, call)
            results = attempt(sample, run)
        except Discarded as reason:
            tally.discarded[str(reason)] += 1
        else:
            for result in note(results, tally, run):
                _file(Failure(sample, result, Identity(result.signature, {}, causes=result.causes or ())), tally, run)
        lacks_op = tally.valid >= _REFUSALS and set(tally.verdicts) == {Verdict.UNSUPPORTED}
        if lacks_op or tally.valid == examples or (not tally.valid and tally.discarded.total() == examples):
            return


def _sample(function: Callable[..., Any], call: Call) -> Sample:
    leaves, structure = pytree.tree_flatten(call, is_leaf=lambda item: isinstance(item, torch.Size))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    if any(tensor.layout != torch.strided for tensor in tensors):
        raise Discarded("it takes a sparse tensor")

    def forward(*inputs: torch.Tensor) -> Any:
        remaining = iter(inputs)
        filled = [next(remaining) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        args, kwargs = pytree.tree_unflatten(filled, structure)
        return function(*args, **kwargs)

    subjects = [Subject.of(forward, [tensor.detach() for tensor in tensors])]
    insist_on_eager(subjects)
    return Sample(subjects, Request(), {})


def _size(failure: Failure) -> int:
    return sum(tensor.numel() for tensor in failure.sample.subjects[0].tensors)


def _file(failure: Failure, tally: Tally, run: Session) -> None:
    excused = is_excused(failure.result, run)
    for finding in tally.findings:
        if finding.excused == excused and finding.explains(failure.identity):
            finding.count += 1
            finding.failure = min(finding.failure, failure, key=_size)
            return
    tally.findings.append(Finding(failure, excused=excused))
