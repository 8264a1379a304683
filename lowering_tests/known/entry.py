"""One entry of a known-failures file: what it selects, how specific it is, and how it is written."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lowering_tests.common.opnames import canonical, same_op
from lowering_tests.common.verdicts import CAPTURES, DTYPES, SCHEMES, Mode, Verdict, int8_dtype
from lowering_tests.errors import UsageError, did_you_mean
from lowering_tests.records.record import CAUSE_SEPARATOR, SHARED_COMPILE, Record

TABLE = "known"
# Which cases share a compile, and what goes wrong in it, changes from run to run.
_NOT_FOR_SHARED_COMPILES = ("test", "call", "cause", "seen_in", "size")
_KEYS = ("op", "kind", *_NOT_FOR_SHARED_COMPILES, "capture", "dtype", "mode", "verdict", "strict", "reason")
_VERDICTS = [verdict.value for verdict in Verdict if verdict is not Verdict.SKIPPED]
# What a backend that lacks an op answers. It gives no value for invalid inputs either, so it passes "rejects" checks.
_LACKS_THE_OP = (Verdict.UNSUPPORTED, Verdict.FALLBACK, Verdict.ERROR)
# A check with no float32 input has the dtype of its first input, which can be any of torch's.
_OTHER_DTYPES = """
    bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 complex32 complex64 complex128 quint8 qint8 qint32 quint4x2
    quint2x4 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn_x2
"""
ALL_DTYPES = (*DTYPES, *_OTHER_DTYPES.split(), *map(int8_dtype, SCHEMES))
_MODES = tuple(mode.value for mode in Mode)
_FORWARD_ONLY = _MODES[:1]
_WILDCARD = re.compile(r"(?<!\\)([*?])")


def escape_pattern(text: str) -> str:
    """The pattern that matches exactly this text."""
    return re.sub(r"[*?]", r"\\\g<0>", text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\([*?])", r"\1", text)


def _plain(value: Any) -> Any:
    return value if not isinstance(value, tuple) else value[0] if len(value) == 1 else list(value)


def _plain_words(text: str) -> list[str]:
    return text.lower().split()


@dataclass(frozen=True)
class Entry:
    """Two entries are equal if they say the same, wherever they stand."""

    verdict: Verdict
    reason: str
    #: Empty means any.
    ops: tuple[str, ...] = ()
    #: One pattern, or several exact ids.
    tests: tuple[str, ...] = ()
    call: int | None = None
    captures: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    strict: bool = True
    #: The largest error that it accepts, as `Record.size` measures it. None accepts any.
    size: float | None = None
    #: It selects only the failures with this cause, and so no pass can contradict it.
    cause: str | None = None
    #: One check that has to show that cause whenever it runs, as `check_name` writes it.
    seen_in: str | None = None
    location: str = field(default="", compare=False)
    modes: tuple[str, ...] = _FORWARD_ONLY
    #: It selects the wrong results of shared compiles, which no other entry does, and no ordinary check.
    is_shared: bool = False

    def describe(self) -> str:
        """The file, the line and what the entry selects."""
        brief = {
            key: [*value[:3], "..."] if isinstance(value, list) and value[4:] else value
            for key, value in self.selectors().items()
        }
        return f"{self.location} ({', '.join(f'{key} = {value}' for key, value in brief.items())})"

    @property
    def selection(self) -> tuple[object, ...]:
        """Equal for two entries that select the same checks."""
        return self.ops, self.tests, self.call, self.captures, self.dtypes, self.modes, self.cause, self.is_shared

    def selectors(self) -> dict[str, Any]:
        """The keys that choose checks, as they are written in the file."""
        chosen = {
            "op": self.ops,
            "kind": SHARED_COMPILE if self.is_shared else None,
            "test": self.tests,
            "call": self.call,
            "capture": self.captures,
            "dtype": self.dtypes,
            "mode": None if self.modes == _FORWARD_ONLY else self.modes,
            "cause": self.cause,
        }
        return {key: _plain(value) for key, value in chosen.items() if value not in (None, ())}

    @cached_property
    def _pieces(self) -> list[str]:
        """Literal text and wildcards in turn. Brackets are literal, because test ids hold them."""
        return list(map(_unescaped, _WILDCARD.split(self.tests[0] if self.tests else "*")))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        wildcards = {"*": ".*", "?": "."}
        parts = (wildcards[piece] if index % 2 else re.escape(piece) for index, piece in enumerate(self._pieces))
        return re.compile("".join(parts), re.DOTALL)

    @cached_property
    def exact_tests(self) -> frozenset[str]:
        """Empty if `test` is a pattern, or is not given."""
        return frozenset(map(_unescaped, self.tests) if len(self._pieces) == 1 else ())

    @property
    def test_file(self) -> str | None:
        """The one file in which the pattern can match, if it names one."""
        file, separator, _ = self._pieces[0].partition("::")
        return file if separator else None

    @cached_property
    def specificity(self) -> tuple[int, ...]:
        """Where several entries select a check, the greatest of these decides."""
        exact = bool(self.exact_tests)
        return (
            exact,
            -len(self.exact_tests),
            self.cause is not None,
            self.test_file is not None,
            bool(self.ops) and not exact,
            0 if exact else sum(map(len, self._pieces[::2])),
            self.call is not None,
            -len(self.captures or CAPTURES) - (not self.captures),
            -len(self.dtypes or ALL_DTYPES) - (not self.dtypes),
            -len(self.modes),
        )

    def names(self, record: Record) -> bool:
        """Whether `op` and `test` fit, whatever the call, capture and dtype."""
        if self.ops and not any(same_op(ours, op) for ours in self.ops for op in record.ops):
            return False
        if self.exact_tests:
            return record.test in self.exact_tests
        return not self.tests or self._pattern.fullmatch(record.test) is not None

    def dtypes_of(self, seen: set[str]) -> set[str]:
        """Those of its dtypes that a test can have which has run in `seen`. Only float32 is ever cast to another."""
        castable = set(DTYPES) - {"float64"}
        return set(self.dtypes) & (seen | castable if seen & castable else seen)

    def is_cause_of(self, record: Record) -> bool:
        texts = (text for parts in record.causes for text in (*parts, CAUSE_SEPARATOR.join(parts)))
        return _plain_words(self.cause or "") in map(_plain_words, texts)

    def selects(self, record: Record) -> bool:
        return (
            self.is_shared == record.is_shared
            and self.call in (None, record.call)
            and record.mode in self.modes
            and (not self.captures or record.capture in self.captures)
            and (not self.dtypes or not record.dtype_names.isdisjoint(self.dtypes))
            and (self.cause is None or self.is_cause_of(record))
            and self.names(record)
        )

    def accepts(self, record: Record) -> bool:
        if record.verdict is self.verdict:
            return not self.is_outgrown_by(record)
        return record.verdict is Verdict.PASS and not self.strict

    def is_outgrown_by(self, record: Record) -> bool:
        """A wrong shape or a NaN has no size, and is worse than any."""
        return record.verdict is self.verdict and self.size is not None and (record.size or math.inf) > self.size


def is_matchable(record: Record) -> bool:
    """A skipped check says nothing about the backend, and a test that broke outside any check cannot be excused."""
    return record.verdict is not Verdict.SKIPPED and record.capture != "none"


def is_beside_the_point(verdict: Verdict, record: Record) -> bool:
    """Whether a check's pass is just what an entry with this verdict predicts."""
    return record.kind == "rejects" and record.verdict is Verdict.PASS and verdict in _LACKS_THE_OP


def parse_entry(table: Mapping[str, Any], location: str) -> Entry:
    try:
        return _parse(table, location)
    except UsageError as error:
        named = "".join(f" ({key} = {str(table[key])[:200]})" for key in ("op", "test") if key in table)
        raise UsageError(f"{location}{named}: {error}") from None


def _parse(table: Mapping[str, Any], location: str) -> Entry:
    values = {_one_of("key", key, _KEYS): value for key, value in table.items()}
    if len(values) < len(table):
        raise UsageError("a key is given twice, in different letter case")
    if "op" not in values and "test" not in values:
        raise UsageError("it needs an op or a test")
    for key in ("verdict", "reason"):
        if key not in values:
            raise UsageError(f"it needs a {key}")
    strict, call = values.get("strict", True), values.get("call")
    if not isinstance(strict, bool):
        raise UsageError(f"strict must be true or false, without quotes, not {strict!r}")
    if call is not None and (type(call) is not int or call < 0):
        raise UsageError(f"call must be a whole number from 0, not {call!r}")
    verdict, size = Verdict(_one_of("verdict", values["verdict"], _VERDICTS)), values.get("size")
    if size is not None and (type(size) not in (int, float) or not size > 0):
        raise UsageError(f"size must be a number above 0, without quotes, not {size!r}")
    if size is not None and verdict is not Verdict.MISMATCH:
        raise UsageError(f"only a mismatch has a size, and this entry expects {verdict}")
    if "cause" in values and verdict is not Verdict.MISMATCH:
        raise UsageError(f"only a mismatch has a cause, and this entry expects {verdict}")
    if "seen_in" in values and "cause" not in values:
        raise UsageError("seen_in names a check that shows the entry's cause, and it has no cause")
    if "kind" in values:
        _one_of("kind", values["kind"], [SHARED_COMPILE])
        if unfit := [key for key in _NOT_FOR_SHARED_COMPILES if key in values]:
            raise UsageError(f"shared compiles change from run to run, so their entry names an op and no {unfit[0]}")
        if verdict is not Verdict.MISMATCH:
            raise UsageError(f"only a mismatch is recorded of a shared compile, and this entry expects {verdict}")
    tests = tuple(dict.fromkeys(map(_with_forward_slashes, _texts("test", values))))
    if len(tests) > 1 and (pattern := next(filter(_WILDCARD.search, tests), None)):
        raise UsageError(
            f"a list of tests takes exact ids, and {pattern!r} is a pattern; give that an entry of its own"
        )
    return Entry(
        verdict=verdict,
        size=size,
        reason=_text("reason", values["reason"]),
        ops=tuple(dict.fromkeys(map(canonical, _texts("op", values)))),
        tests=tests,
        cause=_text("cause", values["cause"]) if "cause" in values else None,
        seen_in=_text("seen_in", values["seen_in"]) if "seen_in" in values else None,
        call=call,
        captures=_some_of("capture", values, CAPTURES),
        dtypes=_some_of("dtype", values, ALL_DTYPES),
        modes=_some_of("mode", values, _MODES) or _FORWARD_ONLY,
        strict=strict,
        is_shared="kind" in values,
        location=location,
    )


def _with_forward_slashes(pattern: str) -> str:
    return re.sub(r"^[^:]*\.py(?=::|\*)", lambda path: path.group().replace("\\", "/"), pattern)


def _text(key: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"{key} must be one piece of text in quotes, not {value!r}")
    return value.strip()


def _texts(key: str, values: Mapping[str, Any]) -> list[str]:
    if values.get(key) == []:
        raise UsageError(f"{key} is an empty list; leave it out to mean any")
    given = values.get(key, [])
    return [_text(key, each) for each in (given if isinstance(given, list) else [given])]


def _one_of(key: str, value: object, choices: Sequence[str]) -> str:
    word = _text(key, value).lower().removeprefix("torch.")
    if word not in choices:
        raise UsageError(f"unknown {key} {value!r}; choose from {', '.join(choices)}.{did_you_mean(word, choices)}")
    return word


def _some_of(key: str, values: Mapping[str, Any], choices: Sequence[str]) -> tuple[str, ...]:
    chosen = {_one_of(key, each, choices) for each in _texts(key, values)}
    return tuple(choice for choice in choices if choice in chosen)
