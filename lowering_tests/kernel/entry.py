"""A kernel's check from start to end, for Python callers and for the command."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from lowering_tests.common.traits import trait_names
from lowering_tests.common.verdicts import DTYPE_SPELLINGS, DTYPES, PRECISIONS, Verdict
from lowering_tests.diagnose.shrink import unseeded_tensors
from lowering_tests.engine.result import Result
from lowering_tests.engine.settings import Settings
from lowering_tests.errors import UsageError
from lowering_tests.findings import findings_of
from lowering_tests.graph.tensors import are_large, dtype_name
from lowering_tests.kernel import script
from lowering_tests.kernel.backend import Parcel
from lowering_tests.kernel.checker import Checker, Task
from lowering_tests.kernel.diagnosis import STATEFUL, Failure
from lowering_tests.kernel.dimensions import Dimensions, Slot
from lowering_tests.kernel.example import Example
from lowering_tests.kernel.files import KernelFile
from lowering_tests.kernel.memory import determinism_restored
from lowering_tests.kernel.report import KernelReport, record_of_failure, record_of_trial, where_it_ran
from lowering_tests.kernel.search import DEFAULT_SECONDS, Search
from lowering_tests.kernel.trials import Trial
from lowering_tests.records.record import Record
from lowering_tests.run import session
from lowering_tests.run.lifecycle import RunLog, check_folder
from lowering_tests.run.progress import Stages, stages

BACKEND = "lowering_tests.kernel.backend:KernelBackend"
Argument = int | str


def check_kernel(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    *inputs: Any,
    fixed: Mapping[Argument, int | Iterable[int]] | Iterable[tuple[Argument, int]] = (),
    dtypes: Iterable[torch.dtype | str] | torch.dtype | str = (),
    writes: Iterable[Argument] | Argument = (),
    gradients: bool = False,
    waive: Iterable[str] | str = (),
    precision: str | None = None,
    seconds: float = DEFAULT_SECONDS,
    out: str | os.PathLike[str] | None = None,
) -> KernelReport:
    """Compares `kernel(*inputs)` with `reference(*inputs)`, on this example and on many inputs derived from it.

    An input is named by its position, or by the reference's name for it. `fixed={"x": -1}` keeps that dimension, and
    those tied to it, at the example's size. `dtypes` are the float types to try, by default the example's. `writes` are
    the inputs that the kernel may overwrite although the reference does not. With `gradients`, the backward pass is
    checked too. A failure on inputs with a trait in `waive` is no finding. `precision="tf32"` says that the kernel
    computes float32 in that. `seconds` is the time for other inputs than the example, and `out` a run folder to write.
    """
    for role, function in (("kernel", kernel), ("reference", reference)):
        if not callable(function) or isinstance(function, type):
            raise UsageError(f"the {role} is {function!r:.60}, and has to be a function or a module")
    example, ambient = Example(reference, inputs), session.current()
    settings = Settings(
        BACKEND,
        {"device": example.device},
        seed=ambient.settings.seed,
        timeout=ambient.settings.timeout,
        waive=trait_names(waive) | ambient.settings.waive,
        isolation=ambient.settings.isolation,
        precision=precision and _type_name("precision", precision, PRECISIONS),
        echo=False,
    )
    options = Options(fixed, dtypes, writes, gradients, seconds)
    setup = [*script.lines_for("kernel", kernel), *script.lines_for("reference", reference)]
    with session.activated(session.Session(settings, ambient.known)) as run, stages() as display:
        reading = [source for each in (kernel, reference) if (source := getattr(each, "__code__", None))]
        files = [code.co_filename for code in reading]
        if out:
            check_folder(run, "kernel", Path(out), files)
        # The worker starts while the reference is asked about its dimensions.
        run.engine.start()
        task = options.task(_name_of(kernel), Parcel(kernel), example, run)
        with RunLog(run, "kernel", [], Path(out) if out else None, files) as log:
            report = KernelCheck(run, task, options, list(dict.fromkeys(setup)), log, display).report()
    report.folder = os.fspath(out or "")
    if report.findings and "PYTEST_CURRENT_TEST" in os.environ:
        # pytest cuts the repr in a failed `assert` short, and shows all that the test has printed.
        print(report)
    return report


def check_file(
    run: session.Session, path: Path, name: str, device: str | None, options: "Options", log: RunLog, display: Stages
) -> KernelReport:
    file = KernelFile(path, device, run.settings.seed)
    example = Example(file.reference, file.inputs)
    if torch.device(example.device).type != torch.device(run.backend.options["device"]).type:
        raise UsageError(f"the inputs of {path} are on {example.device}, so pass --device {example.device}")
    task = options.task(name.replace("::", "_"), Parcel(file.kernel, file.load), example, run)
    # No kernel meets what another has left behind.
    run.engine.start().restart()
    return KernelCheck(run, task, options, file.setup, log, display).report()


def _name_of(kernel: Any) -> str:
    function = kernel.func if isinstance(kernel, functools.partial) else kernel
    # `Function.apply` is a method of the class.
    owner = getattr(function, "__self__", None)
    name = (
        owner.__name__
        if isinstance(owner, type)
        else getattr(function, "_name", None) or getattr(function, "__name__", "")
    )
    return "kernel" if name == "<lambda>" else re.sub(r"\W+", "_", str(name) or type(function).__name__)


def _type_name(keyword: str, given: Any, choices: Sequence[str]) -> str:
    name = str(given).strip().lower().removeprefix("torch.")
    if (name := DTYPE_SPELLINGS.get(name, name)) not in choices:
        raise UsageError(f"{keyword} has {given!r}, which is not one of {', '.join(choices)}")
    return name


def _listed(given: Any) -> list[Any]:
    return [] if given is None else [given] if isinstance(given, int | str | torch.dtype) else list(given)


@dataclass(frozen=True)
class Options:
    """As the user gives them."""

    fixed: Any = ()
    dtypes: Any = ()
    writes: Any = ()
    gradients: bool = False
    seconds: float = DEFAULT_SECONDS

    def task(self, name: str, parcel: Parcel, example: Example, run: session.Session) -> Task:
        if not isinstance(self.seconds, int | float) or not self.seconds >= 0:
            raise UsageError(f"seconds is {self.seconds!r}, and has to be a number from 0")
        writes = [leaf for argument in _listed(self.writes) for leaf in example.leaves_of(argument, "writes")]
        fixed = self._fixed_slots(example)
        self.types(example)
        example.insist_that_it_runs()
        return Task(name, parcel, example, Dimensions(example, fixed), writes, self.gradients, run.settings.seed)

    def types(self, example: Example) -> list[torch.dtype]:
        names = [_type_name("dtypes", each, DTYPES) for each in _listed(self.dtypes)]
        if names and not example.dtype.is_floating_point:
            raise UsageError("dtypes are the types to give the example's floats, and it has none")
        return [getattr(torch, name) for name in dict.fromkeys(names)] or [example.dtype]

    def _fixed_slots(self, example: Example) -> list[Slot]:
        pairs = list(self.fixed.items()) if isinstance(self.fixed, Mapping) else _listed(self.fixed)
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise UsageError(
                f"fixed is {self.fixed!r}, and has to say of which input: fixed={{0: -1}} is the first's last"
            )
        slots = []
        for argument, dims in pairs:
            leaves = [leaf for leaf in example.leaves_of(argument, "fixed") if leaf in example.tensors]
            for dim in _listed(dims):
                ranks = [example.tensors[leaf].dim() for leaf in leaves]
                if type(dim) is not int or not ranks or not all(-rank <= dim < rank for rank in ranks):
                    raise UsageError(f"fixed names the dimension {dim!r} of input {argument!r}, which has no such one")
                slots += [Slot(leaf, dim % rank) for leaf, rank in zip(leaves, ranks, strict=True)]
        return slots


class KernelCheck:
    def __init__(
        self, run: session.Session, task: Task, options: Options, setup: list[str], log: RunLog, display: Stages
    ) -> None:
        """The lines of `setup` give a reproducer the kernel and the reference."""
        self._run, self._task, self._options, self._setup = run, task, options, setup
        self._log, self._display, self._report = log, display, KernelReport(task.name)

    def report(self) -> KernelReport:
        task, report = self._task, self._report
        checker = Checker(self._run.engine, task)
        search = Search(checker, self._options.seconds, self._add_result, self._add_failure)
        self._display.show(f"checking {task.name}: its example", 0, None)
        with torch.random.fork_rng(devices=[]), torch.no_grad(), determinism_restored():
            search.run(self._options.types(task.example))
        report.notes += where_it_ran(checker.first)
        if checker.first.outcome and checker.first.outcome.unsent:
            reason = checker.first.outcome.unsent
            report.notes.append(
                f"it ran in the caller's process, where a crash ends all, since it cannot be sent to another ({reason})"
            )
        report.untried += search.untried.values()
        report.untried += [
            f"other numbers of {unit}, which the reference does not take" for unit in task.dimensions.held
        ]
        report.untried += [f"some gradients: {reason}" for reason in dict.fromkeys(checker.without_gradients)]
        if not _listed(self._options.dtypes) and task.example.dtype.is_floating_point and not report.failures:
            report.untried.append(f"other types than {dtype_name(task.example.dtype)}, since none was listed")
        if not checker.adds_margins:
            report.untried.append("writes past the end of its own tensors, since it raises if their storage is longer")
        report.takes_one_shape = len(search.accepted_sizes) == 1 and not report.failures and self._options.seconds > 0
        return report

    def _add_result(self, trial: Trial, result: Result) -> None:
        self._add(record_of_trial(self._run, self._task, trial, result, len(self._report.records)))

    def _add_failure(self, failure: Failure) -> None:
        record = record_of_failure(self._run, self._task, failure, self._report.failures)
        self._report.failures.append(record)
        self._add(record, self._reproducer(failure, record) if self._log.writer else None)

    def _reproducer(self, failure: Failure, record: Record) -> str | None:
        if record.cause == STATEFUL or are_large(unseeded_tensors(failure.result.case)):
            return None
        keywords = {
            "writes": _listed(self._options.writes),
            "gradients": record.is_backward,
            "precision": self._run.settings.precision,
        }
        headings = [findings_of([record])[0].title, record.example or ""]
        return script.reproducer(self._task, failure, headings, self._setup, keywords)

    def _add(self, record: Record, reproducer: str | None = None) -> None:
        report = self._report
        report.records.append(record)
        report.refused += record.verdict == Verdict.UNSUPPORTED
        report.accepted += record.verdict != Verdict.UNSUPPORTED
        self._log.add(record, reproducer)
        self._display.show(
            f"checking {report.name}: {len(report.records)} inputs, {len(report.failures)} failed", 0, None
        )
