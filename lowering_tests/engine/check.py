"""The engine: it owns the backend, and turns Cases into Results."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lowering_tests.backends import registry
from lowering_tests.common.traits import trait_names
from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.settings import Settings
from lowering_tests.errors import UsageError
from lowering_tests.errors.masking import SECRETS
from lowering_tests.lowering.executors import Executor, InProcessExecutor, IsolatedExecutor

# These import torch, which waits so that the backend's process can start first.
if TYPE_CHECKING:
    from lowering_tests.backends.base import Backend
    from lowering_tests.capture.quantize import Recipe
    from lowering_tests.engine.batch import Batch, Batched, Batcher
    from lowering_tests.engine.case import Case
    from lowering_tests.engine.plan import Plan
    from lowering_tests.engine.result import Result
    from lowering_tests.engine.shared import SharedFault
    from lowering_tests.lowering.job import Job, Outcome, Variant


class Engine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        SECRETS.add(settings.backend_options)
        self._executor: Executor | None = None
        self._shared_faults: list[SharedFault] = []
        #: Whether any check has ended in another verdict than `skipped`.
        self.has_verdicts = False

    def start(self) -> Executor:
        """Starts the backend if it is not running. In a process of its own, it loads while this one goes on."""
        if self._executor is None:
            chosen = self._settings
            options = dict(chosen.backend_options)
            loading = registry.Loading(chosen.backend, options, chosen.shortcuts, chosen.remote, chosen.timeout)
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
        has_floats = settings.float_dtypes or not settings.schemes
        info = self.start().info
        cases = plan.cases(settings, info.compiles_python, info.is_eager) if has_floats else []
        if settings.grad or plan.request.asks_for_gradients:
            cases = with_backward_cases(cases, settings.grad, info.differentiates, settings.seed)
        if settings.schemes:
            from lowering_tests.engine.int8 import int8_cases

            schemes = [scheme for scheme in settings.schemes if scheme in info.schemes] or settings.schemes
            cases += int8_cases(plan, list(map(self.recipe, schemes)), settings.ops)
        return cases

    def recipe(self, scheme: str) -> "Recipe":
        """How to quantize for this backend."""
        from lowering_tests.capture.quantize import Recipe

        def vendors() -> Any:
            self._backend_here.scheme = scheme
            return self._backend_here.quantizer()

        info = self.start().info
        if scheme not in info.schemes:
            raise UsageError(f"backend {info.name} has no scheme {scheme}. Choose from: {', '.join(info.schemes)}")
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

    @property
    def diagnoses(self) -> bool:
        return self._settings.diagnosis

    def experiment(self, case: "Case", variant: "Variant | None" = None, timeout: float | None = None) -> "Result":
        """To learn about a failure, from another case or another compile. A crash is not tried twice."""
        from lowering_tests.engine.judge import judge
        from lowering_tests.engine.references import job_of

        if variant is None:
            return next(self.check_each([case], is_experiment=True))
        job = replace(job_of(case), variant=variant, asks_for_kernels=False, repeats=0, timeout=timeout)
        return self._also_in_grad_mode(judge(case, self._run(job, retry=False), self.precision), job)

    def _also_in_grad_mode(self, result: "Result", job: "Job | None" = None) -> "Result":
        """`torch.compile` handles a write to a weight in another way there. Only a wrong result counts."""
        from lowering_tests.engine.judge import judge
        from lowering_tests.engine.references import job_of, references

        case, outcome = result.case, result.outcome
        is_right = outcome and outcome.is_as_written and not outcome.failure and not result.symptoms
        if not is_right or case.origin.needs_module or not references(case).holds_in_grad_mode:
            return result
        other = judge(case, self._run(replace(job or job_of(case), in_grad_mode=True)), self.precision)
        return other if other.symptoms else result

    def look_ahead(self, cases: Sequence["Case"]) -> "Batch":
        """Compiles cases together now. `check_each` takes the outcomes later."""
        cases = [case for case in cases if not self._skipped_traits(case)]
        return {case: batched for batch in self._batcher.batches(cases) for case, batched in batch.items()}

    def check_together(
        self, cases: Sequence["Case"], joins_identical: bool = False, is_experiment: bool = False
    ) -> Iterator["Result"]:
        """With as few compiles as possible, and in any order. The caller also has to `take_shared_faults`."""
        done: set[Case] = set()
        for batch in self._batcher.batches([case for case in cases if not self._skipped_traits(case)], joins_identical):
            done.update(batch)
            yield from self.check_each(list(batch), batch)
        yield from self.check_each([case for case in cases if case not in done], is_experiment=is_experiment)

    def take_shared_faults(self) -> list["SharedFault"]:
        """The wrong results in shared compiles that no Result has shown, since this was last called."""
        faults, self._shared_faults = self._shared_faults, []
        return faults

    def check_each(
        self,
        cases: Sequence["Case"],
        ahead: Mapping["Case", "Batched"] = {},
        is_waived: Callable[["Result"], bool] = lambda _: False,
        is_experiment: bool = False,
    ) -> Iterator["Result"]:
        """In order. A failure in a shared compile may be a neighbour's, so it is tried again alone."""
        from lowering_tests.engine.batch import duplicate_key
        from lowering_tests.engine.judge import judge, without_backend
        from lowering_tests.engine.references import references
        from lowering_tests.engine.result import Result
        from lowering_tests.engine.shared import shared_fault

        # Kept only for as long as a duplicate is still to come, since an outcome holds every result.
        waiting, earlier = Counter(map(duplicate_key, cases)), dict[Hashable, "Outcome"]()
        confirmed: set[tuple[str | None, Verdict]] = set()
        for case in cases:
            if not references(case).is_runnable:
                yield without_backend(case)
                continue
            if traits := self._skipped_traits(case):
                yield Result(case, Verdict.SKIPPED, f"--skip leaves out the cases with the trait {traits[0]}")
                continue
            batched, key = ahead.get(case), duplicate_key(case)
            batch_key = batched.batch_key if batched else None
            if (outcome := earlier.pop(key, None)) is None:
                outcome = _charged(case, batched.outcome if batched else self._run_alone(case, is_experiment))
            result = judge(case, outcome, self.precision)
            is_doubtful = outcome.sharers > 1 and self._is_doubtful(result)
            is_excused = is_doubtful and result.symptoms and not outcome.failure and is_waived(result)
            if is_doubtful and not is_excused and (batch_key, result.verdict) not in confirmed:
                shared, raised = result, outcome.failure in (Verdict.ERROR, Verdict.CRASH)
                result = judge(case, outcome := _charged(case, self._run_alone(case)), self.precision)
                # One call that raises or crashes ends the job for all, and says nothing about the others.
                if batch_key and result.verdict == shared.verdict and not raised:
                    confirmed.add((batch_key, shared.verdict))
            if batched and (fault := shared_fault(result, batched.parts, self.precision)):
                self._shared_faults.append(fault)
            self.has_verdicts |= result.verdict != Verdict.SKIPPED
            waiting[key] -= 1
            # A crash may be down to what the process did before, so each duplicate gets its own chance.
            if waiting[key] and self._settings.shortcuts and outcome.failure not in (Verdict.CRASH, Verdict.TIMEOUT):
                earlier[key] = outcome
            yield self._also_in_grad_mode(result)

    def _skipped_traits(self, case: "Case") -> list[str]:
        from lowering_tests.engine.references import references

        skip = trait_names(self._settings.skip)
        return sorted(skip.intersection(references(case).traits)) if skip else []

    def _run_alone(self, case: "Case", is_experiment: bool = False) -> "Outcome":
        from lowering_tests.engine.references import job_of

        job = job_of(case)
        return self._run(replace(job, asks_for_kernels=False), retry=False) if is_experiment else self._run(job)

    def _is_doubtful(self, result: "Result") -> bool:
        from lowering_tests.engine.batch import fallback_needs_no_retry

        if result.verdict != Verdict.FALLBACK or result.outcome is None:
            return result.verdict.is_failure
        return not fallback_needs_no_retry(result.outcome, self._settings.allow)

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
        if outcome.unsent:
            from lowering_tests.lowering.execute import execute

            # The user's module, pass or op cannot leave this process, which is no fault of the backend's.
            outcome = replace(execute(job, self._backend_here), unsent=outcome.unsent)
        outcome.seconds = time.perf_counter() - started
        outcome.message, outcome.reasons = SECRETS.masked([outcome.message, outcome.reasons])
        return outcome


def _charged(case: "Case", outcome: "Outcome") -> "Outcome":
    from lowering_tests.engine.timing import seconds_of

    seconds = seconds_of(case)
    seconds["compile"] += outcome.compile_seconds
    seconds["run"] += outcome.run_seconds
    seconds["partition and evidence"] += max(0.0, outcome.seconds - outcome.compile_seconds - outcome.run_seconds)
    return outcome
