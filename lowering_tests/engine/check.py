"""The engine: it owns the backend, and turns Cases into Results."""

import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lowering_tests.backends import registry
from lowering_tests.engine.settings import Settings
from lowering_tests.lowering.executors import Executor, InProcessExecutor, IsolatedExecutor
from lowering_tests.masking import SECRETS
from lowering_tests.verdicts import Verdict

# These import torch, which waits so that the backend's process can start first.
if TYPE_CHECKING:
    from lowering_tests.backends.base import Backend
    from lowering_tests.capture.quantize import Recipe
    from lowering_tests.engine.batch import Batch, Batched, Batcher
    from lowering_tests.engine.case import Case, Result
    from lowering_tests.engine.plan import Plan
    from lowering_tests.engine.shared import SharedFault
    from lowering_tests.lowering.job import Job, Outcome


class Engine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        SECRETS.add(settings.backend_options)
        self._executor: Executor | None = None
        #: The latest, since the twins of its case come next.
        self._explained: Result | None = None
        self._shared_faults: list[SharedFault] = []
        #: Whether any check has ended in another verdict than `skipped`.
        self.has_verdicts = False

    def start(self) -> Executor:
        """Starts the backend if it is not running. In a process of its own, it loads while this one goes on."""
        if self._executor is None:
            chosen = self._settings
            loading = registry.Loading(
                chosen.backend, dict(chosen.backend_options), chosen.shortcuts, chosen.remote, chosen.timeout
            )
            isolated = isinstance(chosen.backend, str) and chosen.isolation
            self._executor = IsolatedExecutor(loading, chosen.echo) if isolated else InProcessExecutor(loading)
        return self._executor

    def close(self) -> None:
        if self._executor:
            self._executor.close()
            self._executor = None

    def cases(self, plan: "Plan", settings: Settings | None = None) -> list["Case"]:
        """Those of one helper call, with any backward ones last."""
        from lowering_tests.engine.backward import with_backward_cases

        settings = settings or self._settings
        cases = plan.cases(settings) if settings.float_dtypes or not settings.schemes else []
        if self.start().info.compiles_python:
            for case in cases:
                case.spell_as_its_module(compile_it=plan.is_users_own)
        if settings.grad or plan.request.asks_for_gradients:
            cases = with_backward_cases(cases, settings.grad, self.start().info.differentiates, settings.seed)
        if settings.schemes:
            from lowering_tests.engine.int8 import int8_cases

            cases += int8_cases(plan, list(map(self.recipe, settings.schemes)), settings.ops)
        return cases

    def recipe(self, scheme: str) -> "Recipe":
        """How to quantize for this backend."""
        from lowering_tests.capture.quantize import Recipe

        def vendors() -> Any:
            self._backend_here.scheme = scheme
            return self._backend_here.quantizer()

        info = self.start().info
        return Recipe(scheme, vendors if info.has_quantizer else lambda: None, info.folds_int8_weights)

    @cached_property
    def _backend_here(self) -> "Backend":
        """For what works on the user's own objects, as a quantizer does."""
        chosen = self._settings
        return registry.load(chosen.backend, chosen.backend_options, remote=chosen.remote)

    @property
    def precision(self) -> str | None:
        return self._settings.precision or self.start().info.precision

    def backward(self, case: "Case") -> "Case | None":
        """The check of its backward pass. None if there is no gradient; raises `NoGradient` if eager fails."""
        from lowering_tests.engine.backward import backward_case

        return backward_case(case, self.start().info.differentiates, self._settings.seed)

    def check(self, case: "Case") -> "Result":
        """With a compile of its own."""
        return next(self.check_each([case]))

    def explain(self, result: "Result") -> "Result":
        """The result with its `causes`."""
        from lowering_tests.engine.explain import explain

        last, twin = self._explained, result.case.twin
        if last and twin and twin in (last.case, last.case.twin) and _fail_alike(result, last):
            return replace(result, causes=last.causes, theories=last.theories)
        explained = explain(result, self.check)
        self._explained = explained if result.symptoms and not result.case.is_experiment else None
        return explained

    def isolate(self, result: "Result") -> "Result":
        """The fewest ops that fail in the same way, on the values that they had."""
        from lowering_tests.engine.shrink import isolate

        return isolate(result, self.check)

    def shrink(self, result: "Result") -> "Result":
        """The smallest case that fails in the same way."""
        from lowering_tests.engine.shrink import shrink

        return shrink(self.explain(result), self.check)

    def look_ahead(self, cases: Sequence["Case"]) -> "Batch":
        """Compiles cases together now. `check_each` takes the outcomes later."""
        return {case: batched for batch in self._batcher.batches(cases) for case, batched in batch.items()}

    def check_together(self, cases: Sequence["Case"]) -> Iterator["Result"]:
        """With as few compiles as possible, and in any order. The caller also has to `take_shared_faults`."""
        done: set[Case] = set()
        for batch in self._batcher.batches(cases):
            done.update(batch)
            yield from self.check_each(list(batch), batch)
        yield from self.check_each([case for case in cases if case not in done])

    def take_shared_faults(self) -> list["SharedFault"]:
        """The wrong results in shared compiles that no Result has shown, since this was last called."""
        faults, self._shared_faults = self._shared_faults, []
        return faults

    def check_each(
        self,
        cases: Sequence["Case"],
        ahead: Mapping["Case", "Batched"] = {},
        is_waived: Callable[["Result"], bool] = lambda _: False,
    ) -> Iterator["Result"]:
        """In order. A failure in a shared compile may be a neighbour's, so it is tried again alone."""
        from lowering_tests.engine.judge import judge, without_backend
        from lowering_tests.engine.shared import shared_fault

        twinned = {case.twin for case in cases}
        of_twins: dict[Case | None, Outcome] = {}
        confirmed: set[tuple[Hashable, Verdict]] = set()
        for case in cases:
            if not case.is_runnable:
                yield without_backend(case)
                continue
            case.tolerance = replace(case.tolerance, precision=self.precision)
            batched = ahead.get(case)
            outcome = of_twins.get(case.twin) or _charged(
                case, batched.outcome if batched else self._run(case.job, not case.is_experiment)
            )
            result = judge(case, outcome)
            if (
                outcome.sharers > 1
                and self._is_doubtful(result)
                and not (result.symptoms and not outcome.failure and is_waived(result))
                and (case.kin, result.verdict) not in confirmed
            ):
                shared, raised = result, outcome.failure in (Verdict.ERROR, Verdict.CRASH)
                result = judge(case, outcome := _charged(case, self._run(case.job)))
                # One call that raises or crashes ends the job for all, and says nothing about its kin.
                if case.kin and result.verdict == shared.verdict and not raised:
                    confirmed.add((case.kin, shared.verdict))
            if batched and (fault := shared_fault(result, batched.parts)):
                self._shared_faults.append(fault)
            self.has_verdicts |= result.verdict != Verdict.SKIPPED
            # A crash may be down to what the process did before, so each twin gets its own chance.
            if case in twinned and outcome.failure not in (Verdict.CRASH, Verdict.TIMEOUT):
                of_twins[case] = outcome
            yield result

    def _is_doubtful(self, result: "Result") -> bool:
        from lowering_tests.engine.batch import stands_in_company

        if result.verdict != Verdict.FALLBACK or result.outcome is None:
            return result.verdict.is_failure
        return not stands_in_company(result.outcome, self._settings.allow)

    @cached_property
    def _batcher(self) -> "Batcher":
        from lowering_tests.engine.batch import Batcher

        return Batcher(self._run, self.start().info.batch_size, self._settings.allow)

    def _run(self, job: "Job", retry: bool = True) -> "Outcome":
        started = time.perf_counter()
        if self.start().info.compiles_python:
            from lowering_tests.lowering.as_written import compiler_configs

            job = replace(job, configs=compiler_configs())
        outcome = self.start().run(job, retry)
        if not outcome.has_arrived and (job.module or any(job.configs.values())):
            from lowering_tests.lowering.execute import execute

            # The user's module, or their pass, cannot leave this process. Without it the verdict would be another.
            outcome = execute(job, self._backend_here)
        outcome.seconds = time.perf_counter() - started
        outcome.message, outcome.reasons = SECRETS.masked([outcome.message, outcome.reasons])
        return outcome


def _fail_alike(one: "Result", other: "Result") -> bool:
    return one.outcome is other.outcome and one.signature == other.signature and one.case.ops == other.case.ops


def _charged(case: "Case", outcome: "Outcome") -> "Outcome":
    rest = max(0.0, outcome.seconds - outcome.compile_seconds - outcome.run_seconds)
    case.seconds.update(
        {"compile": outcome.compile_seconds, "run": outcome.run_seconds, "partition and evidence": rest}
    )
    return outcome
