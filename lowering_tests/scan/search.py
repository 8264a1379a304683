"""Runs one scan: samples programs, shrinks the failures, and keeps one finding per cause."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random

from lowering_tests.common.verdicts import Mode, Verdict
from lowering_tests.engine.result import Result
from lowering_tests.run.session import Session
from lowering_tests.scan import identities, sampler
from lowering_tests.scan.declaration import Values
from lowering_tests.scan.exhaustive import Scan
from lowering_tests.scan.identities import Identity
from lowering_tests.scan.spaces import Chooser, Discarded
from lowering_tests.scan.trial import Failure, Finding, Tally, attempt, is_excused, note

_DRAWS_PER_EXAMPLE = 20
_FEWEST_DRAWS = 200
# Counted, not timed, so that a seed gives the same findings on every machine.
_SHRINKS_PER_SCAN = 12
_CHECKS_PER_SHRINK = 200
#: What a check counts for where it takes a new worker, or the whole timeout.
_COSTS = {Verdict.CRASH: 8, Verdict.TIMEOUT: 40}


class Search:
    def __init__(self, scan: Scan, tally: Tally, run: Session) -> None:
        self._scan, self._tally, self._run = scan, tally, run
        # From the scan's own name, so that no other scan, nor the folder it is run from, changes its programs.
        self._random = Random(f"{run.settings.seed} {tally.name.rpartition('/')[2]}")
        self._seed = self._random.getrandbits(31)
        self._shrinks = 0
        self._simplest: Values = {}
        with contextlib.suppress(Discarded):
            self._simplest = sampler.sample(scan.draw_unchecked, None)[0]

    def explore(self, examples: int) -> None:
        """Runs `examples` valid programs, or all that there are."""
        tally, seen = self._tally, set()
        for draw in self._draws(examples):
            try:
                values, choices = draw()
                if repr(values) in seen:
                    continue
                seen.add(repr(values))
                sample = self._scan.build(values, self._seed)
                results = attempt(sample, self._run)
            except Discarded as reason:
                tally.discarded[str(reason)] += 1
                continue
            for result in note(results, tally, self._run):
                self._file(Failure(sample, result, self._identity(values, result)), choices)
            if tally.valid == examples:
                return
        tally.insist_on_valid_programs()

    def _draws(self, examples: int) -> Iterator[Callable[[], tuple[Values, sampler.Choices]]]:
        if (everything := self._scan.all_choices) is None:
            for _ in range(max(examples * _DRAWS_PER_EXAMPLE, _FEWEST_DRAWS)):
                yield lambda: sampler.sample(self._scan.draw, self._random)
            return
        for choices in self._random.sample(everything, len(everything)) if examples < len(everything) else everything:
            yield lambda choices=choices: (self._scan.draw(Chooser(choices)), choices)  # type: ignore[misc]

    def _identity(self, values: Values, result: Result) -> Identity:
        marks = identities.marks(values, self._simplest, self._scan.parameters)
        settings, case = self._run.settings, result.case
        if settings.captures and case.label.capture != settings.captures[0]:
            marks["capture"] = case.label.capture
        if case.label.is_cast and case.label.dtype != settings.dtypes[0]:
            marks["precision"] = case.label.dtype
        if case.label.mode == Mode.BACKWARD:
            marks["backward"] = ""
        return Identity(result.signature, marks, identities.longest_dim(case.origin.subjects), result.causes or ())

    def _file(self, failure: Failure, choices: sampler.Choices) -> None:
        findings, excused = self._tally.findings, is_excused(failure.result, self._run)
        alike = [finding for finding in findings if finding.excused == excused]
        if finding := next((each for each in alike if each.explains(failure.identity)), None):
            finding.count += 1
            return
        if excused or self._shrinks == _SHRINKS_PER_SCAN:
            # Unshrunk, its marks are mostly chance, so it stands for every further failure with its symptom.
            findings.append(Finding(failure, variants=[Identity(failure.identity.symptom, {})], excused=excused))
            return
        shrunk = self._shrink(failure, choices)
        # The marks that mattered, in the kinds that this program had before they were simplified.
        variant = replace(shrunk.identity, marks={name: failure.identity.marks[name] for name in shrunk.identity.marks})
        finding = next((each for each in alike if each.explains(shrunk.identity)), None)
        if finding is None:
            narrower = [each for each in alike if shrunk.identity.explains(each.failure.identity)]
            finding = Finding(shrunk, sum(each.count for each in narrower))
            finding.variants = [identity for each in narrower for identity in each.variants]
            findings[:] = [*(each for each in findings if not any(each is other for other in narrower)), finding]
        finding.count += 1
        finding.variants.append(variant)

    def _shrink(self, original: Failure, choices: sampler.Choices) -> Failure:
        self._shrinks += 1
        budget = _CHECKS_PER_SHRINK
        tried: dict[str, Failure | None] = {}

        def failure_of(chooser: Chooser) -> Failure | None:
            nonlocal budget
            values = self._scan.draw(chooser)
            if not tried:
                # The first call replays the original, which need not run (or crash) again.
                tried[repr(values)] = original
            # A new mark could lead over to another cause, and this one would go unreported.
            gains_marks = self._identity(values, original.result).marks.keys() - original.identity.marks.keys()
            if repr(values) not in tried and not gains_marks:
                if budget <= 0:
                    raise sampler.StopShrinking
                sample = self._scan.build(values, self._seed)
                result = attempt(sample, self._run, like=original.result.case)[0]
                budget -= _COSTS.get(result.verdict, 1)
                identity = self._identity(values, result)
                same = identity.symptom == original.identity.symptom and not is_excused(result, self._run)
                tried[repr(values)] = Failure(sample, result, identity) if same else None
            return tried.get(repr(values))

        shrunk = sampler.shrink(failure_of, choices) or original
        result = self._run.explain(shrunk.result, with_stage=False)
        return Failure(shrunk.sample, result, replace(shrunk.identity, causes=result.causes or ()))
