"""The check from start to end, for Python callers and for the command."""

import contextlib
import json
import os
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from lowering_tests.common.verdicts import DTYPES, PRECISIONS, SCHEMES, Verdict, int8_dtype
from lowering_tests.diagnose.blame import Trial
from lowering_tests.diagnose.explain import cause_in_the_state
from lowering_tests.engine.backward import NoGradient
from lowering_tests.engine.result import Result
from lowering_tests.engine.wording import record_of
from lowering_tests.errors import UsageError
from lowering_tests.graph.tensors import bytes_in, dtype_name
from lowering_tests.model.capturing import Model, capture_model
from lowering_tests.model.diagnosis import CulpritSearch
from lowering_tests.model.findings import Findings, test_of
from lowering_tests.model.gradients import GradientTrials
from lowering_tests.model.node_files import NodeFiles
from lowering_tests.model.privacy import Witnesses
from lowering_tests.model.shared import add_shared_faults
from lowering_tests.model.steps import step_of, stretches, tokens_agree
from lowering_tests.model.target import Target, load_target
from lowering_tests.model.text import ModelReport, budget_share
from lowering_tests.model.trials import ModelTrials, Progress
from lowering_tests.records.reader import MODEL_FILE
from lowering_tests.records.record import END_TO_END
from lowering_tests.records.writer import RunWriter
from lowering_tests.run import session
from lowering_tests.run.lifecycle import RunLog, check_folder

# A reproducer holds its tensors as text. Past this many bytes of them, the generated test has to do.
_REPRODUCER_BYTES = 16 * 2**20

#: Any other verdict is worse. No flag allows a model that is skipped.
_RANKS = {Verdict.PASS: 0, Verdict.FALLBACK: 1, Verdict.UNSUPPORTED: 2, Verdict.SKIPPED: 3}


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
    dtype: torch.dtype | str | None = None,
    quantize: bool | str = False,
    precision: str | None = None,
    end_to_end: bool = False,
) -> ModelReport:
    """Checks `module(*args, **kwargs)` end to end and op by op. The report is true if that proves it right.

    `module` is a `torch.nn.Module`, an `ExportedProgram`, a `Target`, or a target's name as the command takes it.
    `backend` is a name or an object, and defaults to that of the test run. Verdicts in `allow` are no findings. `out`
    is a run folder to write. With `gradients`, the report's `backward` tells the same of the backward pass. `quantize`
    is True or a scheme, and the rest are the command's flags. A model that cannot be checked raises `UsageError`.
    """
    ambient = session.current()
    try:
        allowed = ambient.settings.allow | set(map(Verdict, [allow] if isinstance(allow, str) else allow))
    except ValueError as error:
        raise UsageError(f"allow: {error}. Choose from {', '.join(Verdict)}") from None
    is_named = isinstance(module, str | os.PathLike)
    if (is_named or isinstance(module, Target)) and (args is not None or kwargs is not None):
        raise UsageError(f"{module if is_named else 'a Target'} brings its own inputs, so it takes no args or kwargs")
    dtypes = _dtypes(dtype, quantize)
    _insist("precision", precision, PRECISIONS)
    with _session_for(ambient, backend, backend_options, precision) as run:
        if out:
            check_folder(run, "model", Path(out), [os.fspath(module)] if is_named else [])
        with torch.random.fork_rng(devices=[]):
            target = load_target(os.fspath(module)) if is_named else module
            models = captured_for(run, target if isinstance(target, Target) else Target(module, args, kwargs), dtypes)
        for warning in dict.fromkeys(warning for each in models for warning in each.warnings):
            warnings.warn(warning, stacklevel=2)
        check = ModelCheck(run, allowed, gradients or ambient.settings.grad, end_to_end)
        return check.of(models, Path(out) if out else None)[0]


def _insist(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(f"{name}={value!r} is not one of {', '.join(choices)}")


def _dtypes(dtype: torch.dtype | str | None, quantize: bool | str) -> tuple[str, ...]:
    name = dtype_name(dtype) if isinstance(dtype, torch.dtype) else dtype
    scheme = SCHEMES[0] if quantize is True else quantize or None
    _insist("dtype", name, DTYPES)
    _insist("quantize", scheme, SCHEMES)
    if name and scheme:
        raise UsageError("a model is checked in one type at a time, so give either dtype or quantize")
    return tuple(filter(None, [name, scheme and int8_dtype(scheme)]))


def _session_for(
    ambient: session.Session, backend: Any, options: Mapping[str, str] | None, precision: str | None
) -> contextlib.AbstractContextManager[session.Session]:
    if backend is None and not options and not precision:
        return contextlib.nullcontext(ambient)
    settings = ambient.settings
    return session.using(
        settings.backend if backend is None else backend,
        backend_options={**(settings.backend_options if backend is None else {}), **(options or {})},
        remote=settings.remote if backend is None else None,
        precision=precision or (settings.precision if backend is None else None),
        **{name: getattr(settings, name) for name in ("seed", "timeout", "waive", "shortcuts", "isolation")},
    )


def captured_for(run: session.Session, target: Target, dtypes: tuple[str, ...] | None = None) -> list[Model]:
    """One model, or one for each stretch of its steps."""
    settings = run.settings if dtypes is None else replace(run.settings, dtypes=dtypes)
    recipe = run.engine.recipe(settings.schemes[0]) if settings.schemes else None
    dtype = next(iter(settings.float_dtypes), "float32")

    def capture(part: Target, modules: Sequence[torch.nn.Module] = ()) -> Model:
        return capture_model(part, dtype, recipe, not run.backend.compiles_python, modules)

    has_steps = not isinstance(target.steps, list | tuple) or len(target.steps) > 0
    models = [capture(target)] if target.samples or not has_steps else []
    return [*models, *(stretches(target, capture) if has_steps else ())]


@dataclass
class ModelCheck:
    run: session.Session
    allow: frozenset[Verdict]
    gradients: bool = False
    #: Whether to stop if the whole model is right.
    end_to_end: bool = False
    progress: Progress = lambda *_: None
    #: Takes the end-to-end verdict as a line, as soon as it is known.
    say: Callable[[str], None] = lambda _: None

    def of(
        self, models: Sequence[Model], out: Path | None, arguments: Sequence[str] = ()
    ) -> tuple[ModelReport, RunLog]:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(self.run.settings.seed)
            self.progress("running in eager", 0, None)
            model, model_trials, whole, tokens = self._most_telling(models)
            try:
                backward = GradientTrials(model_trials) if self.gradients else None
            except NoGradient as reason:
                raise UsageError(f"cannot check the gradients of {model.name}: {reason}") from None
            with RunLog(self.run, "model", arguments, out, model=model.name) as log:
                report = self._report(model, model_trials, log)
                _note_the_steps(report, model, whole or model_trials.whole({}), tokens)
                if backward:
                    gradients = replace(model, name=f"The gradients of {model.name}", warnings=[])
                    report.backward = self._report(gradients, backward, log)
                if log.writer:
                    _write_report(report, log.writer)
        return report, log

    def _most_telling(self, models: Sequence[Model]) -> tuple[Model, ModelTrials, Result | None, dict[int, bool]]:
        """Of the stretches of a row: the first with the worst verdict, or else the last. Also each step's tokens."""
        if len(models) == 1 and models[0].first_step is None:
            return models[0], ModelTrials(models[0], self.run.engine), None, {}
        checked = []
        tokens: dict[int, bool] = {}
        for model in models:
            self.progress(f"checking step {model.first_step or 0} and those that share its compile", 0, None)
            model_trials = ModelTrials(model, self.run.engine)
            first = whole = model_trials.whole({})
            if first.verdict == Verdict.UNSUPPORTED:
                # That may be allowed, and must not hide what the rest of this stretch gets wrong.
                whole = CulpritSearch(model_trials, self.progress, lambda _: None, lambda _: None).run().whole
            tokens |= tokens_agree(model, model_trials.judged(whole))
            results = filter(None, (model_trials.capture_result, first, whole))
            rank = max(_RANKS.get(each.verdict, len(_RANKS)) for each in results)
            checked.append((rank, model, model_trials, whole))
        worst = max(checked, key=lambda each: each[0])
        return *(worst if worst[0] else checked[-1])[1:], tokens

    def _report(self, model: Model, model_trials: ModelTrials, log: RunLog) -> ModelReport:
        backend = self.run.backend.name

        def on_whole(result: Result) -> None:
            log.add_for_now(record_of(result, END_TO_END, backend))
            self.say(f"{model.name} on {backend}, end to end: {result.verdict}{budget_share(result.budget_used)}")
            if result.verdict.is_failure and result.reason:
                self.say(textwrap.indent(result.reason, "  "))

        def on_trial(trial: Trial) -> None:
            if log.writer:
                log.add_for_now(record_of(trial.result, test_of(trial), backend))

        diagnosis = CulpritSearch(model_trials, self.progress, on_whole, on_trial).run(self.end_to_end)
        if diagnosis.blamed:
            self.progress("explaining the failures", 0, None)
        findings = Findings(model, model_trials, diagnosis, self.run, self.allow)
        witnesses = Witnesses(model_trials, self.run.engine)
        self._write_records(findings, log, witnesses)
        add_shared_faults(findings.report, diagnosis, self.run, self.allow, log)
        if log.writer and diagnosis.checked_alone:
            # `run --grad` checks the gradients of the forward pass's tests.
            trials = [
                *(() if isinstance(model_trials, GradientTrials) else diagnosis.alone.values()),
                *findings.culprits,
            ]
            if ops := NodeFiles(model_trials, log.writer, findings.culprits, witnesses).write(trials, self.progress):
                findings.report.notes.append(f"some calls of {', '.join(ops)} take no random data, and so get no test")
        return findings.report

    def _write_records(self, findings: Findings, log: RunLog, witnesses: Witnesses) -> None:
        """Each culprit has a test. Of those with one cause, the smallest also gets a reproducer."""
        largest_first = sorted(findings.culprits, key=lambda trial: bytes_in(trial.piece.tensors))[::-1]
        shown = {(trial.result.causes or [trial.piece.signature])[0]: trial for trial in largest_first}
        reproducers = {}
        for trial in shown.values():
            if log.writer and bytes_in(trial.piece.tensors) <= _REPRODUCER_BYTES:
                witness, record = witnesses.of(trial), findings.records[trial.result]
                reproducers[trial.result] = self.run.reproducer(witness.result, record, log.folder)
                record.private = witness.is_private
        log.drop_those_for_now()
        for result, record in findings.records.items():
            log.add(record, reproducers.get(result))


def _note_the_steps(report: ModelReport, model: Model, whole: Result, tokens: Mapping[int, bool]) -> None:
    def named(step: int) -> str:
        return f"step {step + 1} of {model.all_steps} (steps[{step}])"

    if cause := cause_in_the_state(whole):
        report.notes.append(f"cause: the backend {cause}")
    if not model.all_steps:
        return
    report.steps, report.first_wrong_step = model.all_steps, step_of(model, whole)
    if report.first_wrong_step is not None:
        where = (
            f", and its first wrong layer is {report.culprits[0].modules[0] or 'the top level'}"
            if report.culprits
            else ""
        )
        report.notes.append(f"the first to fail is {named(report.first_wrong_step)}{where}")
    elif whole.verdict in (Verdict.PASS, Verdict.FALLBACK) and not report.culprits:
        report.notes.append(f"all {model.all_steps} steps are right")
    if differing := [step for step, agrees in tokens.items() if not agrees]:
        report.notes.append(f"the chosen tokens differ from eager's, first at {named(differing[0])}")
    elif tokens:
        report.notes.append(f"the chosen tokens agree with eager's in {len(tokens)} of {model.all_steps} steps")
    report.tokens_agree = not differing if tokens else None


def _write_report(report: ModelReport, writer: RunWriter) -> None:
    stored = writer.add_file(MODEL_FILE, json.dumps(report.to_json(), indent=1, allow_nan=False) + "\n")
    if stored != MODEL_FILE:
        report.warnings.append(f"{writer.folder / MODEL_FILE} is not from an earlier run, so this one's is {stored}")
