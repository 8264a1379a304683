"""Runs a helper call in the current session, and turns its records into a test's pass or failure."""

import itertools
import textwrap
import unittest
from collections.abc import Sequence

from lowering_tests import session
from lowering_tests.checks.plan import Plan, carry_out
from lowering_tests.errors import CheckFailed
from lowering_tests.results.record import Record
from lowering_tests.verdicts import Verdict

__tracebackhide__ = True


def enforce(plan: Plan) -> None:
    run = session.current()
    call, run.calls = run.calls, run.calls + 1
    if not plan.is_selected(run.settings):
        return
    if run.rehearsal:
        return run.rehearsal(plan)
    checks = run.prepared.pop((run.test, call), None) or plan.prepare(run.settings)
    carry_out(checks, run.executor, run.settings.shortcuts, lambda check: run.publish(check, call))

    objections = [(check.record, "" if check.is_mistake else run.objection(check.record)) for check in checks]
    if failures := [(record, objection) for record, objection in objections if objection is not None]:
        raise CheckFailed(_describe(failures))
    # The plugin does the same once the test has ended, which lets the test's later calls run.
    if run.sink is None and checks and all(check.record.verdict == Verdict.SKIPPED for check in checks):
        raise unittest.SkipTest(checks[0].record.message)


def _describe(failures: Sequence[tuple[Record, str]]) -> str:
    """One heading per check. Checks that fail alike share the text under it."""
    lines = []
    for body, alike in itertools.groupby(failures, lambda each: f"{each[0].message}\n{each[1]}".strip()):
        lines += [record.heading for record, _ in alike]
        lines.append(textwrap.indent(body, "  "))
    return "\n".join(lines)
