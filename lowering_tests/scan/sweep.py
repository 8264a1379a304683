"""A whole `lowering-tests scan` run."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from lowering_tests.errors import UsageError, summarize
from lowering_tests.results.writer import RunWriter
from lowering_tests.runner.progress import progress_bar
from lowering_tests.scan import opinfo, report
from lowering_tests.scan.discovery import Declared
from lowering_tests.scan.search import Search
from lowering_tests.scan.trial import Tally
from lowering_tests.session import Session

Target = Declared | opinfo.Entry


def run_all(
    targets: Sequence[Target], run: Session, examples: int, folder: Path | None, header: Mapping[str, Any]
) -> list[Tally]:
    """Prints each scan's findings as it ends. An interrupted run keeps what it has found."""
    writer = RunWriter(folder, header) if folder else None
    run.sink, run.wants_reproducers = writer.add if writer else None, writer is not None
    tallies: list[Tally] = []
    complete = False
    try:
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
                        report.publish(tally, declared, run, writer)
                    report.publish_problem(tally, run)
                    if text := report.describe(tally, folder):
                        bar.stop()
                        print(text, flush=True)
                        bar.start()
                bar.advance(task)
        complete = True
    finally:
        if writer:
            writer.finish(complete, scans=[report.to_json(tally) for tally in tallies])
    return tallies


def _explore(target: Target, tally: Tally, run: Session, examples: int) -> None:
    if isinstance(target, Declared):
        Search(target.scan, tally, run).explore(examples)
    else:
        opinfo.sweep(target, tally, run, examples)


@contextlib.contextmanager
def _charged_to(tally: Tally) -> Iterator[None]:
    """A slip in one declaration fails that scan, and must not cost the others their run."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        tally.problem = summarize(error)
