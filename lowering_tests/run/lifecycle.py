"""How every command's run starts, keeps its records, and ends."""

import contextlib
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from lowering_tests.backends import registry
from lowering_tests.errors import UsageError
from lowering_tests.findings import findings_of
from lowering_tests.known import releases
from lowering_tests.known.file import KnownFailures
from lowering_tests.records.folder import replaceable_files
from lowering_tests.records.record import Record
from lowering_tests.records.wording import count, eager_bug_text
from lowering_tests.records.writer import RunWriter
from lowering_tests.reports.findings_text import finding_lines, headline
from lowering_tests.run.options import given, settings_from
from lowering_tests.run.session import Session, activated

_FINDINGS_SHOWN = 10


@contextlib.contextmanager
def started(options: Any, echo: bool = True) -> Iterator[Session]:
    """The session that a command line asks for."""
    settings, path, updating = settings_from(options), given(options, "known"), bool(given(options, "update-known"))
    settings.echo = echo
    registry.check_name(settings.backend)
    if updating and not path:
        raise UsageError("--update-known needs --known FILE")
    if given(options, "accept-new") and (updating or not path):
        raise UsageError("--accept-new needs --known FILE, and does not go with --update-known, which accepts all")
    with activated(Session(settings, KnownFailures.load(Path(path), missing_ok=updating) if path else None)) as run:
        run.reading += [path] if path else []
        run.wants_reproducers = bool(given(options, "out"))
        run.folder = Path(given(options, "out")).absolute() if run.wants_reproducers else None
        if not settings.diagnosis and run.known:
            _refuse_causes(run.known, updating or bool(given(options, "accept-new")))
        yield run


def _refuse_causes(known: KnownFailures, is_rewritten: bool) -> None:
    if is_rewritten:
        raise UsageError("--no-diagnosis finds no causes, so it does not go with --update-known or --accept-new")
    if entry := next((each for each in known.entries if each.cause), None):
        raise UsageError(f"{entry.describe()} names a cause, and with --no-diagnosis no failure has one")


def check_folder(run: Session, command: str, folder: Path, reading: Iterable[str] = ()) -> None:
    """Refuses, before any work is done, a folder that the run's `RunLog` would refuse."""
    replaceable_files(folder, command, _inputs(run, reading))


def _inputs(run: Session, reading: Iterable[str]) -> list[str]:
    """Whatever may name a file that the run reads. A test id and `file.py:name` start with theirs."""
    names = [*reading, *run.reading, *map(str, run.settings.backend_options.values())]
    if isinstance(run.settings.backend, str):
        names.append(run.settings.backend)
    paths = (path for name in names for path in (name.partition("::")[0], name.rpartition(":")[0]))
    return [path for path in paths if path and "\0" not in path]


class RunLog:
    """All the records of a run, and its folder if it has one. An exception in its context leaves it incomplete."""

    def __init__(
        self,
        run: Session,
        command: str,
        arguments: Sequence[str],
        folder: Path | None,
        reading: Iterable[str] = (),
        **header: Any,
    ) -> None:
        """`reading` are the tests or the target that the run was given."""
        self._run, self.folder = run, folder
        self.records: list[Record] = []
        #: Keys of `run.json` that are only known at the end, such as `scans`, or a fuzzer's counts under `graphs`.
        self.closing: dict[str, Any] = {}
        self._mark: tuple[int, int] | None = None
        header = {
            "command": command,
            "suite": releases.current(),
            "backend": run.backend.name,
            "backend_options": run.backend.options,
            "versions": run.backend.versions,
            "seed": run.settings.seed,
            "arguments": list(arguments),
            "shard": None,
            "waives": sorted(run.waives),
            "grad": run.settings.grad,
            "remote": run.backend.remote,
            # Not the engine's, which would start a backend again in xdist's controller.
            "precision": run.settings.precision or run.backend.precision,
            **header,
        }
        self.writer = RunWriter(folder, header, _inputs(run, reading)) if folder else None

    def add(self, record: Record, reproducer: str | None = None) -> None:
        self.records.append(record)
        if self.writer:
            self.writer.add(record, reproducer)

    def add_for_now(self, record: Record) -> None:
        """Stores what is known so far, in case the run is interrupted before its final records."""
        if self.writer:
            self._mark = self._mark or self.writer.mark()
            self.writer.add(record)

    def drop_those_for_now(self) -> None:
        if self.writer and self._mark:
            self.writer.rewind(self._mark)
        self._mark = None

    def finish(self, complete: bool) -> None:
        if self.writer:
            stages = {stage: round(seconds, 3) for stage, seconds in self._run.seconds_by_stage.items()}
            self.writer.finish(complete, seconds_by_stage=stages, **self.closing)

    def summary(self, shown: str | None) -> str:
        """The worst new findings, and where the rest are. `shown` is the folder as the user named it."""
        allowed = self._run.settings.allow
        failures = [record for record in self.records if record.verdict.is_failure]
        news = [record for record in failures if not record.is_expected and record.verdict not in allowed]
        findings = findings_of(news)
        lines = [headline(findings), ""] if findings else []
        for number, finding in enumerate(findings[:_FINDINGS_SHOWN], 1):
            lines += finding_lines(finding, number, lambda each: each.repro and os.path.join(shown or "", each.repro))
            lines.append("")
        if rest := len(findings[_FINDINGS_SHOWN:]):
            triage = f"lowering-tests triage {shlex.quote(shown or 'DIR')}"
            how = triage if shown else f"run with --out DIR, then {triage}"
            lines.append(f"For the other {count(rest, 'finding')}: {how}")
        eager_bugs = sorted({call for record in self.records for call in record.eager_bugs})
        lines += map(eager_bug_text, eager_bugs[:_FINDINGS_SHOWN])
        if waived := sum(record.waived for record in failures):
            lines.append(f"{count(waived, 'failed check')} waived")
        if in_float := sum(record.ran_int8_in_float for record in self.records):
            lines.append(f"note: in {count(in_float, 'int8 check')}, float kernels ran a convolution or matrix product")
        lines += [f"note: {each}" for each in self._run.backend.departures]
        return "\n".join([*lines, f"run folder: {shown}"] if shown else lines)

    def __enter__(self) -> "RunLog":
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        self.finish(complete=error_type is None)
