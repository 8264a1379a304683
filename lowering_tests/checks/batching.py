"""Settles many prepared checks with few compiles. No failure is taken from a shared compile."""

import time
from collections.abc import Collection, Hashable, Sequence

from lowering_tests.checks.check import Check
from lowering_tests.checks.plan import op_sources, twin_of
from lowering_tests.lowering.batch import can_share_a_compile
from lowering_tests.lowering.executors import Executor
from lowering_tests.verdicts import Verdict


class Batcher:
    def __init__(self, executor: Executor, allow: Collection[Verdict]) -> None:
        self._executor = executor
        # Where `fallback` is allowed it is no failure, and most of the suite falls back on some backends.
        self._final = {Verdict.PASS} | ({Verdict.FALLBACK} & set(allow))
        # Whether the backend took this kind of case before. One that it declines would spoil every batch it joins.
        self._takes: dict[Hashable, bool] = {}

    def settle(self, calls: Sequence[Sequence[Check]]) -> None:
        """`calls` holds the checks of each helper call. Those left without an outcome are to be run alone."""
        pending = [
            check
            for checks in calls
            for position, check in enumerate(checks)
            if check.job and can_share_a_compile(check.job) and not twin_of(check, checks[:position])
        ]
        pending = [check for check in pending if not op_sources(check)]
        scouts = {_kind(check): check for check in reversed(pending) if _kind(check) not in self._takes}
        self._run(list(scouts.values()))
        self._run([check for check in pending if check not in scouts.values() and self._takes[_kind(check)]])

    def _run(self, checks: Sequence[Check]) -> None:
        count = -(-len(checks) // self._executor.info.batch_size)
        for batch in (checks[start::count] for start in range(count)):
            started = time.perf_counter()
            outcomes = self._executor.run([check.job for check in batch if check.job])
            share = (time.perf_counter() - started) / len(batch)
            for check, outcome in zip(batch, outcomes, strict=True):
                check.take(outcome, share)
                verdict = check.record.verdict
                self._takes.setdefault(_kind(check), verdict in (*self._final, Verdict.MISMATCH))
                # A crash or a hang may be any neighbour's.
                if verdict in (Verdict.CRASH, Verdict.TIMEOUT) or (
                    outcome.shared_compile and verdict not in self._final
                ):
                    check.reopen()


def _kind(check: Check) -> Hashable:
    assert check.job is not None
    ops = frozenset(str(node.target) for node in check.job.program.ops)
    return ops, frozenset(tensor.dtype for tensor in check.job.input_sets[0])
