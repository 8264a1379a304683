"""What comes out of the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from lowering_tests.common.verdicts import Stage, Verdict
from lowering_tests.engine.case import Case
from lowering_tests.engine.references import references
from lowering_tests.lowering.job import Outcome
from lowering_tests.oracle.compare import Tolerance
from lowering_tests.oracle.expectation import Expectation
from lowering_tests.oracle.symptom import Symptom
from lowering_tests.records.wording import complaint


@dataclass(frozen=True, eq=False)
class Result:
    case: Case
    verdict: Verdict
    #: What the backend raised, how it died, or why nothing could be checked.
    reason: str = ""
    #: What the backend did. None if it was never asked.
    outcome: Outcome | None = None
    symptoms: Sequence[Symptom] = ()
    #: The ways in which the placement is not the one asked for.
    unlowered: Sequence[str] = ()
    #: The case's own, with the precision that the backend declares.
    tolerance: Tolerance = Tolerance()
    budget_used: float | None = None
    #: Which of the case's calls was the first to fail.
    failed_set: int = 0
    #: If the same inputs gave a right result too: which calls gave which.
    unsteadiness: str = ""
    capture_matches: bool | None = None
    #: The custom ops whose budget was derived with no float64 reference.
    without_float64: Sequence[str] = ()
    #: The calls on which eager is wrong, so that its result on dense copies was expected instead.
    eager_bugs: Sequence[str] = ()
    #: Each hypothesis under which eager gives the backend's wrong result, the likeliest first. None before `explain`.
    causes: Sequence[str] | None = None
    #: The same as `explain.Theory`s, which can be run.
    theories: Sequence[Any] = ()
    #: Where it goes wrong, a smallest set of passes without which it is right, and how a user leaves those out.
    stage: Stage | None = None
    passes: Sequence[str] = ()
    workaround: str | None = None
    #: At which sizes it fails, in words, if shrinking has shown that.
    sizes: str = ""
    #: Whether the failure is known to need each of the case's ops.
    is_isolated: bool = False

    @property
    def expectations(self) -> list[Expectation]:
        return references(self.case).expectations

    @property
    def failed_call(self) -> Expectation:
        return self.expectations[self.failed_set]

    @property
    def signature(self) -> str:
        """The same for two failures that differ only in sizes and values."""
        if self.symptoms:
            return f"{self.verdict} {self.symptoms[0].signature}"
        return f"{self.verdict} {complaint(self.verdict, self.reason or ''.join(self.unlowered[:1]))}"

    def diagnosed_as(self, other: "Result") -> "Result":
        """With the cause and the stage of a result that fails in the same way."""
        result = replace(self, causes=other.causes, theories=other.theories)
        return replace(result, stage=other.stage, passes=other.passes, workaround=other.workaround)

    @property
    def is_mistake(self) -> bool:
        return bool(self.case.obstacle and self.case.obstacle.is_mistake)
