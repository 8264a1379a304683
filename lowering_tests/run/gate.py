"""What a finished run of tests makes of its known-failures file: it gates on it, updates it, or upgrades it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lowering_tests.known import releases
from lowering_tests.known.baseline import Scope
from lowering_tests.known.update import update_known
from lowering_tests.records.record import Record
from lowering_tests.records.wording import check_name, count, printable
from lowering_tests.run.session import Session

_CHECKS_SHOWN = 5


@dataclass(frozen=True)
class Extent:
    """How much a run saw."""

    scope: Scope
    #: Whether it took every test in its scope. A shard does not, nor do `-k` and the id of one test.
    fills_scope: bool
    #: Whether each test ran in all its captures and dtypes.
    whole_tests: bool
    #: That, and no test in its paths was left out.
    unfiltered: bool
    #: That, and its paths were the whole suite.
    is_full: bool


@dataclass
class Conclusion:
    #: For the summary.
    notes: list[str] = field(default_factory=list)
    #: Each fails the run, though no test has failed on it. By a name for the JUnit file.
    faults: dict[str, str] = field(default_factory=dict)
    #: Whether the file now expects every failure of the run.
    is_accepted: bool = False


class Gate:
    def __init__(self, run: Session, path: Path, records: Sequence[Record], extent: Extent) -> None:
        assert run.known is not None
        self._run, self._known, self._path, self._records, self._extent = run, run.known, path, records, extent
        failures = [each for each in records if each.verdict.is_failure and run.objection(each) is not None]
        self._new = [record for record in failures if record.new_because]
        self._others = [record for record in failures if not record.new_because]

    def check(self) -> Conclusion:
        conclusion = Conclusion()
        stale = self._known.unmatched(self._records, self._run.settings.grad) if self._extent.unfiltered else []
        if self._extent.is_full:
            for entry in stale:
                name = f"stale known failure {self._known.entries.index(entry) + 1}"
                conclusion.faults[name] = f"{entry.describe()} matches no check; remove it"
        elif not any(record.built_in for record in self._records):
            # They may be meant for tests outside these paths, so they fail nothing.
            conclusion.notes += [f"{entry.describe()} matches no check in these paths" for entry in stale]
        if self._new:
            remedy = "Repeat this command with --accept-new to add just these to the file."
            conclusion.notes += [f"{self._about_the_new()}\n{remedy}", *self._about_the_others()]
        elif release := self._earlier_release(self._records):
            reminder = f"{self._path} is from release {release}. Repeat this command with --accept-new to upgrade it."
            conclusion.notes += [*self._about_the_others(), reminder]
        return conclusion

    def update(self) -> Conclusion:
        extent, grad = self._extent, self._run.settings.grad
        summary = update_known(self._path, self._records, extent.is_full, extent.whole_tests, grad, self._seen_scope())
        failures = (record for record in self._records if record.verdict.is_failure)
        return Conclusion([summary], is_accepted=not any(map(_is_inexcusable, failures)))

    def accept_new(self) -> Conclusion:
        """An update that leaves out the tests with a failure that is not new."""
        extent, refused = self._extent, {record.own_test for record in self._others}
        records = [self._unless_allowed(record) for record in self._records if record.own_test not in refused]
        is_full = extent.is_full and not refused
        # With any refused, the rest of their tests' checks are still to be accepted.
        scope = None if refused else self._seen_scope()
        notes = [self._about_the_new()] if self._new else []
        notes.append(
            update_known(self._path, records, is_full, extent.whole_tests, self._run.settings.grad, scope, not is_full)
        )
        notes += self._about_the_others()
        if not extent.fills_scope and self._earlier_release(self._records):
            notes.append(f"To note the upgrade in {self._path}, repeat this with no --shard, -k or id of a test.")
        return Conclusion(notes, is_accepted=not refused)

    def _unless_allowed(self, record: Record) -> Record:
        """What `--allow` lets pass needs no entry, and may well be a regression."""
        is_allowed = record.verdict.is_failure and not record.is_expected and self._run.objection(record) is None
        return replace(record, waived=True) if is_allowed else record

    def _seen_scope(self) -> Scope | None:
        return self._extent.scope if self._extent.fills_scope and any(map(self._can_change, self._records)) else None

    def _can_change(self, record: Record) -> bool:
        """A release reaches a user's own test only through the backend's defaults."""
        return record.built_in or bool(releases.former_defaults(self._release_for(record), self._run.backend.name))

    def _release_for(self, record: Record) -> str:
        return self._known.baseline.release_for(record, self._extent.scope)

    def _earlier_release(self, records: Sequence[Record]) -> str | None:
        """The earliest in which the file has last met one of these checks, if that is not this one."""
        met = {self._release_for(record) for record in records if self._can_change(record)}
        earliest = min([*met, releases.current()], key=releases.order)
        return earliest if earliest != releases.current() else None

    def _about_the_new(self) -> str:
        lines = [f"New in this version of the suite: {count(len(self._new), 'failed check')}"]
        for reason in sorted({str(record.new_because) for record in self._new}):
            lines += [f"  {reason}:", *_listed([each for each in self._new if each.new_because == reason], "    ")]
        return "\n".join(lines)

    def _about_the_others(self) -> list[str]:
        if not self._others:
            return []
        lines = [f"Not new in the suite, so --accept-new leaves them failing: {count(len(self._others), 'check')}"]
        lines += _listed(self._others, "  ")
        if release := self._earlier_release(self._others):
            lines.append(
                "Take them for regressions. If you suspect the suite, run this gate with lowering-tests "
                f"{release} on the same build of the backend. If that passes, --update-known accepts no regression."
            )
        return ["\n".join(lines)]


def _is_inexcusable(record: Record) -> bool:
    return record.capture == "none" or record.could_not_capture


def _listed(records: Sequence[Record], indent: str) -> list[str]:
    ordered = sorted(records, key=lambda record: record.key)
    lines = [printable(f"{indent}{check_name(record)}: {record.verdict}") for record in ordered[:_CHECKS_SHOWN]]
    if rest := len(ordered[_CHECKS_SHOWN:]):
        lines.append(f"{indent}and {rest:,} more")
    return lines
