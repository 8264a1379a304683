"""Groups failed checks into findings: one for each thing that somebody has to fix, the worst first."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from lowering_tests.common.verdicts import Placement, Stage, Verdict
from lowering_tests.records.record import END_TO_END, Record
from lowering_tests.records.wording import NOT_ALONE, VIEW_IS_A_COPY, complaint, count, gist, stage_text


class Severity(StrEnum):
    """The worst first."""

    WRONG = "wrong result on ordinary input"
    CRASH = "crash or hang"
    SHAPE_OR_TYPE = "wrong shape or type"
    EDGE = "wrong result on unusual input"
    ERROR = "error"
    REFUSAL = "refusal"


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}
_BY_VERDICT = {
    **dict.fromkeys((Verdict.CRASH, Verdict.TIMEOUT), Severity.CRASH),
    **dict.fromkeys((Verdict.UNSUPPORTED, Verdict.FALLBACK), Severity.REFUSAL),
    Verdict.ERROR: Severity.ERROR,
}
#: What a mismatch with no cause is called, by the kind of its symptom.
_PHRASES = {
    "values": "gives wrong values",
    "non_finite": "gives NaN or infinity in other places than eager",
    "shape": "gives the wrong shape",
    "dtype": "gives the wrong type",
    "layout": "gives the wrong layout",
    "quantization": "gives the wrong scale or zero point",
    "structure": "gives the wrong number or kind of outputs",
    "property": "gives a result that no right order or random draw could",
    "accepts_invalid": "gives a result for inputs that eager rejects",
    "bias": "rounds quantized values to one side",
    "aliasing": "returns its input's own memory",
    "overwritten": "overwrites the results of an earlier call",
    "stray_write": "writes outside a tensor",
    "rejected": "gives a result that the model's own acceptance rule rejects",
    "repeats": "gives the same random numbers on every call",
}
_SHAPE_OR_TYPE = ("shape", "dtype", "layout", "quantization", "structure")
_OPS_IN_A_TITLE = 3
_OP_NAME = re.compile(
    r"\b(?:aten|prims?|quantized|torchvision)(?:::|[._])[\w.]+|\bnode_\w+|overload='\w+'|'[\w.]+\.\w+'"
)
_UNTELLING = re.compile(r"(?i)[\w.]+:?|.*(compil\w+ (error|failed)|failed to compile|error invoking .*)\W*")
_OP_LIST = re.compile(r"OP(, OP)*(; (the CPU|PyTorch) ran OP(, OP)*)*")


class Key(NamedTuple):
    """What the checks of one finding have in common."""

    verdict: Verdict
    #: The cause; or else the kind of symptom, or the complaint.
    what: str
    #: Empty if it may hold for any op.
    ops: tuple[str, ...] = ()
    is_cause: bool = False
    shared_compile: bool = False
    backward: bool = False
    #: The first of the vendor's libraries that gave a wrong result. Each has its own people to fix it.
    library: str = ""
    kernel: str = ""
    condition: str = ""
    stage: Stage | None = None
    #: The ops of an error whose message would fit any mistake.
    about: tuple[str, ...] = ()


def _kind(record: Record) -> str:
    return record.symptom["kind"] if record.symptom else ""


def severity_of(record: Record) -> Severity:
    if record.verdict in _BY_VERDICT:
        return _BY_VERDICT[record.verdict]
    if not record.is_ordinary or record.kind == "rejects":
        return Severity.EDGE
    return Severity.SHAPE_OR_TYPE if _kind(record) in _SHAPE_OR_TYPE else Severity.WRONG


def key_of(record: Record, cause: str | None = None) -> Key:
    library = "".join(record.libraries[:1]) if record.verdict is Verdict.MISMATCH else ""
    key = _key_in_its_mode(record, cause)._replace(backward=record.is_backward, library=library, kernel=record.kernel)
    key = key._replace(stage=record.stage)
    return key if key.is_cause else key._replace(condition=record.condition)


def _key_in_its_mode(record: Record, cause: str | None) -> Key:
    ops, shared = tuple(record.ops), record.is_shared
    if cause := cause or record.cause:
        # Which ops it takes is part of the bug: any fusion may ignore a `dim`. But any write shows a lost view.
        return Key(record.verdict, cause, ops if record.together and cause != VIEW_IS_A_COPY else (), True, shared)
    if record.traits is None or record.capture_matches is False:
        return Key(record.verdict, complaint(record.verdict, record.message), ops)
    if record.verdict is Verdict.MISMATCH:
        # Whether to check inputs at all is one decision, and so is what a shared compile does.
        return Key(record.verdict, _kind(record), () if shared or record.kind == "rejects" else ops, False, shared)
    if record.verdict in (Verdict.CRASH, Verdict.TIMEOUT):
        if not record.recurs:
            return Key(record.verdict, NOT_ALONE)
        return Key(record.verdict, complaint(record.verdict, record.message), ops)
    if record.verdict is Verdict.FALLBACK:
        return Key(record.verdict, complaint(record.verdict, _OP_LIST.sub("OP", _why_not_lowered(record))))
    key = Key(record.verdict, complaint(record.verdict, _OP_NAME.sub("OP", record.message)))
    return key._replace(about=ops) if _UNTELLING.fullmatch(gist(record)) else key


def _why_not_lowered(record: Record) -> str:
    line = gist(record, len(record.message) + 1)
    return "; ".join(dict.fromkeys(_OP_NAME.sub("OP", part) for part in (line.partition("): ")[2] or line).split("; ")))


def _ops_at_fault(record: Record) -> list[str]:
    if record.at_fault:
        return record.at_fault
    left = [op for op in record.ops if record.placement.get(op) != Placement.LOWERED]
    return left if left and record.verdict is Verdict.FALLBACK else record.ops


@dataclass(eq=False)
class Finding:
    key: Key
    records: list[Record]

    @property
    def verdict(self) -> Verdict:
        return self.key.verdict

    @property
    def cause(self) -> str | None:
        return self.key.what if self.key.is_cause else None

    @cached_property
    def severity(self) -> Severity:
        return min(map(severity_of, self.records), key=_RANKS.__getitem__)

    @property
    def is_expected(self) -> bool:
        """Whether each of its checks is known or waived."""
        return all(record.is_expected for record in self.records)

    @cached_property
    def ops(self) -> list[str]:
        """Those of the example, and then the others by their number of checks.

        A test of several ops counts only for those that also fail alone.
        """
        shown = self.witness.at_fault
        if shown and self.key.ops:
            return shown
        # A check that was not shrunk most likely fails for the same ops as the one that was.
        suspects = [shown if shown and set(shown) <= set(ops) else ops for ops in map(_ops_at_fault, self.records)]
        alone = {ops[0] for ops in suspects if len(ops) == 1}
        counts = Counter(op for ops in suspects for op in alone.intersection(ops) or ops)
        first = set(shown) if len(counts) > _OPS_IN_A_TITLE else set()
        return sorted({*counts, *shown}, key=lambda op: (op not in first, -counts[op], op))

    @property
    def stage(self) -> Stage | None:
        return self.key.stage

    @property
    def passes(self) -> list[str]:
        return self.witness.passes

    @property
    def workaround(self) -> str | None:
        """It has been run on the example."""
        return self.witness.workaround

    @property
    def where(self) -> str:
        return stage_text(self.stage, self.passes)

    @property
    def tests(self) -> list[str]:
        return sorted({record.test for record in self.records})

    @property
    def traits(self) -> list[str]:
        """Those that all its checks have."""
        return sorted(set.intersection(*(set(record.traits or ()) for record in self.records)))

    @cached_property
    def witness(self) -> Record:
        """The check that shows it best."""

        def clutter(record: Record) -> tuple[object, ...]:
            mixed = self.cause is not None and record.cause != self.cause
            mixed = mixed or record.stage != self.stage
            rank = _RANKS[severity_of(record)]
            # The workaround with the most passes serves the most checks.
            return not record.repro, mixed, rank, not record.shrunk, -len(record.passes), len(record.ops), record.key

        return min(self.records, key=clutter)

    @property
    def example(self) -> str:
        return " ".join((self.witness.example or gist(self.witness)).split())

    @cached_property
    def title(self) -> str:
        if self.key.kernel:
            return f"{self.key.kernel} {self.predicate}"
        names = [op.removeprefix("aten::") for op in self.ops]
        rest = f" and {count(len(names) - _OPS_IN_A_TITLE, 'other op')}" if names[_OPS_IN_A_TITLE:] else ""
        subject, what = (
            (" + " if self.key.ops or self.ops == self.witness.at_fault else ", ").join(names[:_OPS_IN_A_TITLE]) + rest,
            self.predicate,
        )
        if self.key.shared_compile:
            what += ", but only in a compile that it shares with other cases"
        if not names or self.witness.capture == "none" or what.startswith(tuple(f"{name} " for name in names)):
            return what
        return f"{subject}: {what}" if len(names) > 1 else f"{subject} {what}"

    @cached_property
    def predicate(self) -> str:
        """The title without its ops."""
        libraries = sorted(set.intersection(*(set(record.libraries) for record in self.records)))
        where = f" (on {' and '.join(libraries)})" if libraries and self.key.library else ""
        if self.key.condition:
            where = f"{'' if self.verdict is Verdict.MISMATCH else ','} {self.key.condition}"
        return self._complaint() + where + (" (backward pass)" if self.key.backward else "")

    def _complaint(self) -> str:
        # Not the witness, which depends on the order in which workers ran.
        record = min(self.records, key=lambda each: (len(each.ops), each.key))
        if self.cause:
            return self.cause
        if record.capture == "none":
            return f"a test fails outside any check: {gist(record, 96)}"
        if record.capture_matches is False:
            return f"is captured wrongly by {record.capture}, with no backend involved"
        if self.key.what == NOT_ALONE:
            return "crashes, but only after other checks in the same process"
        if self.verdict is Verdict.MISMATCH and self.key.what in _PHRASES:
            # A pass may have brought several kinds together.
            return _PHRASES.get(_kind(self.witness), _PHRASES[self.key.what])
        verbs = {
            Verdict.UNSUPPORTED: "is declined",
            Verdict.ERROR: "raises",
            Verdict.CRASH: "crashes",
            Verdict.TIMEOUT: "hangs",
        }
        detail = gist(record, 96).partition("; its last output")[0]
        if self.verdict is Verdict.FALLBACK:
            reasons = {line.partition("): ")[2] or line for line in (gist(each, 10_000) for each in self.records)}
            # One op's kernel must not be named for all.
            reason = min(reasons) if len(reasons) == 1 else _OP_LIST.sub("their kernels", _why_not_lowered(record))
            return f"is not lowered: {textwrap.shorten(reason, 96, placeholder='...')}"
        return f"{verbs.get(self.verdict, 'is wrong')}: {detail}"


def findings_of(records: Iterable[Record]) -> list[Finding]:
    """A check that takes two causes to explain belongs to two findings."""
    failures = sorted((record for record in records if record.verdict.is_failure), key=lambda record: record.key)
    groups: dict[Key, list[Record]] = defaultdict(list)
    parts_of = [{part for parts in record.causes for part in parts} for record in failures]
    votes = Counter(part for parts in parts_of for part in parts)
    by_op = Counter((tuple(each.ops), part) for each, parts in zip(failures, parts_of, strict=True) for part in parts)
    for record in failures:
        # Where several causes fit, the one that explains the most checks of the op is taken, and then of all ops.
        ops = tuple(record.ops)
        parts = max(
            record.causes, key=lambda parts: min((by_op[ops, each], votes[each]) for each in parts), default=[""]
        )
        for part in parts:
            groups[key_of(record, part)].append(record)
    _fold_in_those_without_a_stage(groups)
    _fold_in_larger_graphs(groups)
    _fold_in_one_op_with_helpers(groups)
    _merge_by_pass(groups)
    findings = [Finding(key, members) for key, members in groups.items()]
    return sorted(
        findings,
        key=lambda each: (each.is_expected, _RANKS[each.severity], not each.cause, -len(each.records), each.title),
    )


def _fold_in_those_without_a_stage(groups: dict[Key, list[Record]]) -> None:
    """That an experiment has shown nothing is no sign of another bug."""
    for key in [key for key in groups if key.stage is None]:
        if staged := [other for other in (key._replace(stage=stage) for stage in Stage) if other in groups]:
            groups[max(staged, key=lambda other: len(groups[other]))] += groups.pop(key)


def _fold_in_one_op_with_helpers(groups: dict[Key, list[Record]]) -> None:
    """An op may need others to make its constants. If it also fails alone for that cause, the bug is the same."""
    for key in [key for key in groups if key.is_cause and len(key.ops) == 1]:
        alone = key._replace(ops=())
        if any(tuple(record.ops) == key.ops for record in groups.get(alone, ())):
            groups[alone] += groups.pop(key)


def _merge_by_pass(groups: dict[Key, list[Record]]) -> None:
    """One pass may have many bugs, so this takes failures with no cause that shrink to the same ops."""
    firsts: dict[object, Key] = {}
    for key in [key for key in groups if not key.is_cause and not key.shared_compile]:
        traced = {(tuple(each.passes), tuple(each.at_fault)) for each in groups[key] if each.passes and each.at_fault}
        if len(traced) == 1 and (first := firsts.setdefault((*traced, key.backward), key)) != key:
            groups[first] += groups.pop(key)


def _fold_in_larger_graphs(groups: dict[Key, list[Record]]) -> None:
    """A graph that holds an op with an unexplained failure, and fails in the same way, tells nothing new."""
    for key in [key for key in groups if key.ops]:
        whole_model = all(record.test == END_TO_END for record in groups[key])
        for other, members in groups.items():
            alike = other.what == key.what and set(other.ops) < set(key.ops) and bool(other.ops)
            # That holds no longer once the smaller graph's ops are known to be right in the larger one.
            alike = alike and not any(record.together for record in groups[key])
            culprit = whole_model and other is not key and any(set(each.ops) <= set(key.ops) for each in members)
            is_like = (other.verdict, other.backward, other.kernel) == (key.verdict, key.backward, key.kernel)
            is_like = is_like and (key.stage in (None, other.stage) or whole_model)
            if is_like and (alike or culprit):
                members += groups.pop(key)
                break


def have_causes(records: Sequence[Record]) -> bool:
    """False for the records of a release that did not explain failures."""
    return any(record.traits is not None for record in records)
