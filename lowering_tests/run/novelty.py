"""Tells a failure that a later release of the suite has brought from one that the backend has."""

from dataclasses import replace
from typing import TYPE_CHECKING

from lowering_tests.engine.check import Engine
from lowering_tests.known import releases
from lowering_tests.known.baseline import Baseline, Scope
from lowering_tests.records.record import Record
from lowering_tests.run.session import Session

if TYPE_CHECKING:
    from lowering_tests.engine.result import Result


def scope_of(run: Session, quick: bool) -> Scope:
    chosen = {name: tuple(sorted(getattr(run.settings, name))) for name in ("ops", "captures", "dtypes")}
    return Scope(**chosen, quick=quick, grad=run.settings.grad)


class Novelty:
    """A failure is new if the release that the file has met would not have failed on it, with today's backend."""

    def __init__(self, run: Session, baseline: Baseline, scope: Scope) -> None:
        self._run, self._baseline, self._scope = run, baseline, scope
        #: The backend with its former defaults, by release.
        self._engines: dict[str, Engine] = {}

    def reason(self, result: "Result", record: Record) -> str | None:
        """None if the failure is not new, or if nothing shows that it is."""
        release = self._baseline.release_for(record, self._scope)
        if record.could_not_capture:
            return None
        if self._baseline.is_new_test(record, self._scope):
            return f"the test was added after {release}"
        if record.is_shared:
            return None if releases.counts_shared_compiles(release) else f"{release} did not count shared compiles"
        former = releases.former_defaults(release, self._run.backend.name)
        changeable = self._run.backend.options.keys() - self._run.settings.backend_options.keys()
        options = {key: value for key, value in former.items() if key in changeable}
        if options and result.outcome and self._is_down_to(options, release, result, record):
            return f"it takes a default that {release} did not have (then: {' '.join(map('='.join, options.items()))})"
        return None

    def _is_down_to(self, options: dict[str, str], release: str, result: "Result", record: Record) -> bool:
        from lowering_tests.diagnose.explain import explain

        run = self._run
        if release not in self._engines:
            settings = replace(run.settings, backend_options=run.settings.backend_options | options)
            self._engines[release] = Engine(settings)
        engine = self._engines[release]
        # An entry may select a cause.
        before = run.record(explain(engine, engine.check(result.case)), record.call)
        if before.verdict.is_failure and run.objection(before) is not None:
            return False
        # A failure that comes and goes may have been spared there by chance.
        return run.engine.check(result.case).verdict == result.verdict

    def close(self) -> None:
        for engine in self._engines.values():
            engine.close()
