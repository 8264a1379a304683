"""Runs a helper call in the current session, and turns its records into a test's pass or failure."""

import itertools
import textwrap
import traceback
import unittest
from collections.abc import Sequence

from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.plan import Plan
from lowering_tests.errors import BackendFailed, CheckFailed, summarize
from lowering_tests.records.record import Record
from lowering_tests.run import other_torch, session

__tracebackhide__ = True


def enforce(plan: Plan) -> None:
    run = session.current()
    call, run.calls = run.calls, run.calls + 1
    if not plan.is_selected(run.settings):
        return
    plan.is_users_own = not run.is_built_in
    plan.may_be_refused = other_torch.is_down_to_torch()
    if run.takes_plans:
        return run.takes_plans(plan)
    early = run.prepared.pop((run.test, call), None)
    try:
        cases = early.cases if early and early.serves(plan) else run.engine.cases(plan)
    except Exception as error:
        if any(frame.f_code is Plan.run_as_written.__code__ for frame, _ in traceback.walk_tb(error.__traceback__)):
            other_torch.skip_if_down_to_torch(summarize(error, 200))
        raise
    objections = []
    for result in run.engine.check_each(cases, run.ahead, lambda result: run.record(result, call).waived):
        record = run.publish(result, call)
        objections.append((record, "" if result.is_mistake else run.objection(record)))
    for record, reproducer in run.shared_records(run.test_of.__getitem__, call):
        run.add(record, reproducer)
        objections.append((record, run.objection(record)))
    if failures := [(record, objection) for record, objection in objections if objection is not None]:
        plain = not any(objection or record.could_not_capture for record, objection in failures)
        raise (BackendFailed if plain else CheckFailed)(_describe(failures))
    # The plugin does the same once the test has ended, which lets the test's later calls run.
    if run.sink is None and objections and all(record.verdict == Verdict.SKIPPED for record, _ in objections):
        raise unittest.SkipTest(objections[0][0].message)


def _describe(failures: Sequence[tuple[Record, str]]) -> str:
    """One heading per check. Checks that fail alike share the text under it."""
    lines = []
    for body, alike in itertools.groupby(failures, lambda each: f"{each[0].message}\n{each[1]}".strip()):
        lines += [record.heading for record, _ in alike]
        lines.append(textwrap.indent(body, "  "))
    return "\n".join(lines)
