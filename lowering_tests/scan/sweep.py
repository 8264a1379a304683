"""A whole `lowering-tests scan` run."""

import contextlib
import warnings
from collections.abc import Iterator, Sequence

import torch

from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError, summarize
from lowering_tests.run.lifecycle import RunLog
from lowering_tests.run.progress import progress_bar
from lowering_tests.run.session import Session
from lowering_tests.scan import opinfo, report
from lowering_tests.scan.discovery import Declared
from lowering_tests.scan.search import Search
from lowering_tests.scan.trial import Tally

Target = Declared | opinfo.Entry


def run_all(targets: Sequence[Target], run: Session, examples: int, log: RunLog) -> list[Tally]:
    """Prints each scan's findings as it ends. An interrupted run keeps what it has found."""
    run.sink = log.add
    tallies: list[Tally] = []
    with progress_bar() as bar, warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        task = bar.add_task("", total=len(targets))
        for target in targets:
            declared = target if isinstance(target, Declared) else None
            tallies.append(tally := Tally(target.name if declared else f"opinfo::{target.name}"))
            bar.update(task, description=tally.name.replace("[", r"\["))
            try:
                with _charged_to(tally):
                    _explore(target, tally, run, examples)
            finally:
                with _charged_to(tally):
                    report.publish(tally, declared, run, log.writer)
                if tally.problem:
                    run.begin_test(tally.name)
                    run.note(Verdict.ERROR, tally.problem)
                log.closing.setdefault("scans", []).append(report.to_json(tally))
                if text := report.describe(tally, log.folder):
                    bar.stop()
                    print(text, flush=True)
                    bar.start()
            bar.advance(task)
    return tallies


def _explore(target: Target, tally: Tally, run: Session, examples: int) -> None:
    if isinstance(target, Declared):
        Search(target.scan, tally, run).explore(examples)
    else:
        opinfo.sweep(target, tally, run, examples)


@contextlib.contextmanager
def _charged_to(tally: Tally) -> Iterator[None]:
    """A mistake in one declaration fails that scan, and must not cost the others their run."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        tally.problem = summarize(error)
