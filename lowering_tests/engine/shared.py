"""Wrong results that a case has in a compile that it shares with others, and not alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.case import Calls, Case, Label, Origin
from lowering_tests.engine.judge import judge
from lowering_tests.engine.result import Result
from lowering_tests.graph.tensors import identical
from lowering_tests.lowering.job import Job, Outcome
from lowering_tests.oracle.compare import Tolerance

# A known failure leaves at least this much room above the error that it was written for.
_MUCH_LARGER = 10


@dataclass(eq=False)
class Part:
    """What one shared compile gave one of its cases."""

    outcome: Outcome
    #: All the cases of that compile, the job that held them, and its outcome.
    batch: Sequence[Case]
    job: Job
    whole: Outcome
    #: Where each of the case's results is among the job's, and which of the job's calls was the case's first.
    positions: Sequence[int]
    first_call: int = 0


@dataclass
class SharedFault:
    #: The case's `mismatch` in the shared compile.
    result: Result
    part: Part
    #: Its verdict with a compile of its own, or in the last one that it shared.
    verdict: Verdict

    def replay(self) -> Result:
        """The same failure, as one of the job that held all the cases."""
        part, case = self.part, self.result.case
        calls, origin = Calls(part.job.input_sets, adds_one=False), Origin(imports=part.job.sources)
        whole = Case(part.job.program, calls, label=Label(case.label.capture, case.label.dtype), origin=origin)
        return replace(
            self.result,
            case=whole,
            tolerance=Tolerance(precision=self.result.tolerance.precision),
            outcome=part.whole,
            symptoms=[replace(each, position=part.positions[each.position]) for each in self.result.symptoms],
            failed_set=part.first_call + self.result.failed_set,
        )


def shared_fault(final: Result, parts: Sequence[Part], precision: str | None) -> SharedFault | None:
    """The first wrong result in a case's shared compiles that its `final` result does not show too."""
    for part in parts:
        if part.outcome is not final.outcome and (part.outcome.results or part.outcome.failure == Verdict.MISMATCH):
            shared = judge(final.case, part.outcome, precision)
            if shared.verdict == Verdict.MISMATCH and not _shows_in(final, shared):
                return SharedFault(shared, part, final.verdict)
    return None


def _shows_in(final: Result, shared: Result) -> bool:
    if final.verdict == Verdict.MISMATCH:
        return shared.signature == final.signature and _size(shared) <= _MUCH_LARGER * _size(final)
    # A job that was cut short has no placements, and without them a folded op looks like a wrong one.
    if final.verdict == Verdict.FALLBACK and final.outcome and shared.outcome and shared.outcome.failure:
        calls = list(zip(shared.outcome.results, final.outcome.results, strict=False))
        return bool(calls) and all(all(map(identical, *call)) for call in calls)
    return False


def _size(result: Result) -> float:
    return max((symptom.size or math.inf for symptom in result.symptoms), default=math.inf)
