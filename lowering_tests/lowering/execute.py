"""Runs one job on a backend, in this process."""

import contextlib
import re
import traceback
import warnings
from collections.abc import Iterator

import torch

from lowering_tests.backends.base import Backend
from lowering_tests.backends.lost import BackendLost
from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import StrayWrite, Unsupported, is_python_error, summarize
from lowering_tests.lowering import aoti_libraries, as_written
from lowering_tests.lowering.group import WrongStructure
from lowering_tests.lowering.job import Job, Outcome, Variant
from lowering_tests.lowering.repeats import repeat_calls
from lowering_tests.lowering.split_run import SplitRun
from lowering_tests.lowering.training import TrainedRun

# After one of these, every later call of CUDA in the process fails too.
_STICKY = re.compile("device-side assert|illegal memory access|illegal instruction|misaligned address|launch failure")


@contextlib.contextmanager
def _varied(backend: Backend, variant: Variant) -> Iterator[None]:
    if variant.optimizes and not variant.disabled_passes:
        yield
        return
    before = backend.optimizes, backend.disabled_passes
    backend.optimizes, backend.disabled_passes = variant.optimizes, variant.disabled_passes
    try:
        yield
    finally:
        backend.optimizes, backend.disabled_passes = before


def execute(job: Job, backend: Backend) -> Outcome:
    outcome = Outcome()
    lowering = None
    refusals: tuple[type[Exception], ...] = (Unsupported, *backend.refusing_errors)
    with torch.no_grad(), warnings.catch_warnings(), as_written.configured(job.configs), _varied(backend, job.variant):
        warnings.simplefilter("ignore")
        try:
            backend.reset()
            lowering = (TrainedRun if job.program.is_trained else SplitRun)(job, backend, outcome)
            outcome.started = True
            for inputs in job.input_sets:
                outcome.results.append(lowering.run(inputs))
            if not job.rejected:
                lowering.gather_evidence()
                repeat_calls(job, lowering.run_again, outcome)
        except refusals as error:
            outcome.failure, outcome.message = Verdict.UNSUPPORTED, summarize(error).removeprefix("Unsupported: ")
        except BackendLost as lost:
            outcome.failure, outcome.message, outcome.needs_restart = lost.verdict, str(lost), True
        except (WrongStructure, StrayWrite) as error:
            outcome.failure, outcome.message = Verdict.MISMATCH, str(error)
            outcome.wrote_astray = isinstance(error, StrayWrite)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{frame.filename.rpartition('/')[2]}:{frame.lineno}"
            outcome.failure, outcome.message = Verdict.ERROR, f"{summarize(error)}\n(raised at {where})"
            outcome.python_error = type(error).__name__ if is_python_error(error) else ""
            outcome.needs_restart = bool(_STICKY.search(str(error)))
    if job.variant.hands_over_files and outcome.failure not in (Verdict.CRASH, Verdict.TIMEOUT):
        outcome.files = {
            name: each.encode() if isinstance(each, str) else each for name, each in backend.files().items()
        }
    if job.variant.disabled_passes:
        outcome.workaround = backend.workaround(job.variant.disabled_passes)
    outcome.passes = lowering.passes if lowering else []
    outcome.needs_restart |= aoti_libraries.needs_restart()
    for group in lowering.groups.values() if lowering else ():
        outcome.compile_seconds += group.compile_seconds
        outcome.run_seconds += group.run_seconds
        outcome.aliased |= group.memory.aliased
        outcome.overwritten |= group.memory.overwritten
    return outcome
