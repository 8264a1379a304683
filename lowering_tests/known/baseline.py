"""Which release of the suite a known-failures file has met. The file lists no passes, so this stands for them."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import msgspec
import tomlkit

from lowering_tests.common.limits import QUICK_FALLBACK
from lowering_tests.common.opnames import same_op
from lowering_tests.common.verdicts import DTYPES
from lowering_tests.errors import UsageError
from lowering_tests.known import releases
from lowering_tests.records.record import Record

KEYS = ("suite", "upgraded")
# The types in which tests run unless `--dtype` names others.
_USUAL_DTYPES = ("float32", "float16")


@dataclass(frozen=True)
class Scope:
    """The checks that a run takes. An empty tuple means what it does on the command line: no choice was made."""

    files: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()
    captures: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    quick: bool = False
    grad: bool = False

    def holds(self, record: Record, origin: "Scope") -> bool:
        """Whether such a run has this check, which comes from a run of the scope `origin`."""
        return (
            (not self.files or record.test.partition("::")[0] in self.files)
            and (not self.ops or any(same_op(ours, op) for ours in self.ops for op in record.ops))
            and (not self.captures or record.capture in self.captures)
            and (self.dtypes == origin.dtypes or self._has_dtype(record.dtype, origin))
            and (not self.quick or origin.quick or not record.built_in or _is_quick(record.own_test))
            and (self.grad or not origin.grad or not record.is_backward)
        )

    def _has_dtype(self, dtype: str, origin: "Scope") -> bool:
        if self.dtypes:
            # A test with no float32 runs as it is written.
            return dtype in self.dtypes or dtype not in (*DTYPES, *origin.dtypes)
        return dtype in _USUAL_DTYPES or dtype not in origin.dtypes


def _is_quick(test: str) -> bool:
    return "ordinary" in test.rpartition("::")[2] or test in _quick_without_ordinary(test.partition("::")[0])


@functools.cache
def _quick_without_ordinary(file: str) -> list[str]:
    tests = sorted(test for test in releases.tests_of(releases.current()) if test.startswith(f"{file}::"))
    return [] if any("ordinary" in test.rpartition("::")[2] for test in tests) else tests[:QUICK_FALLBACK]


@dataclass(frozen=True)
class Upgrade:
    """The file explains all the checks of this scope, as this release has them."""

    suite: str
    scope: Scope
    #: The built-in tests that ran and that the release does not list, as in a checkout between two releases.
    unreleased: tuple[str, ...] = ()


@dataclass(frozen=True)
class Baseline:
    #: The release that created the file.
    suite: str = releases.FIRST
    upgrades: tuple[Upgrade, ...] = ()

    def release_for(self, record: Record, scope: Scope) -> str:
        """The latest release in which the file can have met this check."""
        later = (each.suite for each in self.upgrades if each.scope.holds(record, scope))
        return max([self.suite, *later], key=releases.order)

    def is_new_test(self, record: Record, scope: Scope) -> bool:
        if not record.built_in or record.own_test in releases.tests_of(self.release_for(record, scope)):
            return False
        return not any(record.own_test in each.unreleased and each.scope.holds(record, scope) for each in self.upgrades)

    def after(self, scope: Scope, records: Iterable[Record]) -> "Baseline":
        """Once the file explains this run."""
        now, records = releases.current(), list(records)
        unlisted = {record.own_test for record in records if record.built_in} - releases.tests_of(now)
        alike = [each for each in self.upgrades if each.scope == scope]
        is_current = all(releases.order(self.release_for(each, scope)) >= releases.order(now) for each in records)
        if is_current and not any(self.is_new_test(record, scope) for record in records):
            return self
        unlisted.update(test for each in alike if each.suite == now for test in each.unreleased)
        others = (each for each in self.upgrades if each not in alike)
        return replace(self, upgrades=(*others, Upgrade(now, scope, tuple(sorted(unlisted)))))

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "Baseline":
        try:
            upgrades = tuple(map(_parse_upgrade, msgspec.convert(document.get("upgraded", []), list[dict])))
        except msgspec.ValidationError as error:
            raise UsageError(f'upgraded must be a list such as [{{suite = "0.2.0", quick = true}}]: {error}') from None
        return cls(_version(document.get("suite", releases.FIRST)), upgrades)

    def written_into(self, preamble: str) -> str:
        """The text above a file's first entry, with these keys in place of its own."""
        document = tomlkit.parse(preamble)
        for key in KEYS:
            document.pop(key, None)
        lines = [f'suite = "{self.suite}"\n']
        if self.upgrades:
            lines += ["upgraded = [\n", *(f"    {_inline(each)},\n" for each in self.upgrades), "]\n"]
        return "".join([*lines, "\n", tomlkit.dumps(document).lstrip("\n")])


def _inline(upgrade: Upgrade) -> str:
    table = tomlkit.inline_table()
    values = {"suite": upgrade.suite, **asdict(upgrade.scope), "unreleased": upgrade.unreleased}
    table.update({key: list(value) if isinstance(value, tuple) else value for key, value in values.items() if value})
    return table.as_string()


def _version(value: object) -> str:
    try:
        releases.order(str(value))
    except ValueError:
        raise UsageError(f'suite must be a release of lowering-tests such as "0.2.0", not {value!r}') from None
    return str(value)


def _parse_upgrade(row: Mapping[str, Any]) -> Upgrade:
    keys = ["suite", "unreleased", *(each.name for each in fields(Scope))]
    if unknown := sorted(row.keys() - keys):
        raise UsageError(f"unknown key {unknown[0]!r} in upgraded; choose from {', '.join(keys)}")
    return msgspec.convert({**row, "suite": _version(row.get("suite")), "scope": row}, Upgrade)
