"""The check from start to end, for Python callers and for the command."""

import contextlib
import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from lowering_tests.engine.backward import NoGradient
from lowering_tests.engine.wording import shared_compile_record
from lowering_tests.errors import UsageError
from lowering_tests.graph.tensors import bytes_in
from lowering_tests.model.diagnosis import Investigation
from lowering_tests.model.findings import Findings
from lowering_tests.model.node_files import NodeFiles
from lowering_tests.model.report import ModelReport
from lowering_tests.model.target import Model, capture_model, load_target
from lowering_tests.model.trials import BackwardBench, Bench, Progress
from lowering_tests.records.reader import MODEL_FILE
from lowering_tests.records.writer import RunWriter
from lowering_tests.run import session
from lowering_tests.run.lifecycle import Ledger
from lowering_tests.verdicts import Verdict

# A reproducer holds its tensors as text. Past this many bytes of them, the generated test has to do.
_REPRODUCER_BYTES = 16 * 2**20


def check_model(
    module: Any,
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    backend: Any = None,
    backend_options: Mapping[str, str] | None = None,
    allow: Iterable[str] | str = (),
    out: str | os.PathLike[str] | None = None,
    gradients: bool = False,
) -> ModelReport:
    """Checks `module(*args, **kwargs)` end to end and op by op. The report is true if there is no finding.

    `module` is a `torch.nn.Module`, an `ExportedProgram`, or a target as the command takes it. `backend` is a name or
    an object, and defaults to that of the test run. Verdicts in `allow` are no findings. `out` is a run folder to
    write. With `gradients`, the report's `backward` tells the same of the backward pass. A model that cannot be
    checked raises `UsageError`.
    """
    ambient = session.current()
    try:
        allowed = ambient.settings.allow | set(map(Verdict, [allow] if isinstance(allow, str) else allow))
    except ValueError as error:
        raise UsageError(f"allow: {error}. Choose from {', '.join(Verdict)}") from None
    is_target = isinstance(module, str | os.PathLike)
    if is_target and (args is not None or kwargs is not None):
        raise UsageError(f"{module} brings its own inputs, so it takes no args or kwargs")
    with torch.random.fork_rng(devices=[]):
        model = load_target(os.fspath(module)) if is_target else capture_model(module, args, kwargs)
    for warning in model.warnings:
        warnings.warn(warning, stacklevel=2)
    with _session_for(ambient, backend, backend_options) as run:
        return examine(model, run, allowed, Path(out) if out else None, gradients=gradients or ambient.settings.grad)[0]


def _session_for(
    ambient: session.Session, backend: Any, options: Mapping[str, str] | None
) -> contextlib.AbstractContextManager[session.Session]:
    if backend is None and not options:
        return contextlib.nullcontext(ambient)
    settings = ambient.settings
    return session.using(
        settings.backend if backend is None else backend,
        backend_options={**(settings.backend_options if backend is None else {}), **(options or {})},
        **{name: getattr(settings, name) for name in ("seed", "timeout", "waive", "shortcuts", "isolation")},
    )


def examine(
    model: Model,
    run: session.Session,
    allow: frozenset[Verdict],
    out: Path | None,
    progress: Progress = lambda *_: None,
    arguments: Sequence[str] = (),
    gradients: bool = False,
) -> tuple[ModelReport, Ledger]:
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(run.settings.seed)
        bench = Bench(model, run.engine)
        try:
            backward = BackwardBench(bench) if gradients else None
        except NoGradient as reason:
            raise UsageError(f"cannot check the gradients of {model.name}: {reason}") from None
        with Ledger(run, "model", arguments, out) as ledger:

            def report_of(model: Model, bench: Bench) -> ModelReport:
                diagnosis = Investigation(bench, progress).run()
                findings = Findings(model, bench, diagnosis, run, allow)
                _write_records(findings, ledger, run)
                if ledger.writer:
                    # `run --grad` checks the gradients of the forward pass's tests.
                    trials = [*(() if bench is backward else diagnosis.alone.values()), *findings.culprits]
                    NodeFiles(bench, ledger.writer, findings.culprits).write(trials, progress)
                return findings.report

            report = report_of(model, bench)
            if backward:
                report.backward = report_of(
                    replace(model, name=f"The gradients of {model.name}", warnings=[]), backward
                )
            if ledger.writer:
                _write_report(report, ledger.writer)
    return report, ledger


def _write_records(findings: Findings, ledger: Ledger, run: session.Session) -> None:
    # Identical calls share the first one's reproducer.
    firsts = {trial.piece.signature: trial for trial in reversed(findings.culprits)}
    shown = [trial.result for trial in firsts.values() if bytes_in(trial.piece.tensors) <= _REPRODUCER_BYTES]
    for result, record in findings.records.items():
        ledger.add(record, run.reproducer(result, record) if ledger.writer and result in shown else None)
        if result.in_company:
            ledger.add(shared_compile_record(result.in_company, record))


def _write_report(report: ModelReport, writer: RunWriter) -> None:
    stored = writer.add_file(MODEL_FILE, json.dumps(report.to_json(), indent=1, allow_nan=False) + "\n")
    if stored != MODEL_FILE:
        report.warnings.append(f"{writer.folder / MODEL_FILE} is not from an earlier run, so this one's is {stored}")
