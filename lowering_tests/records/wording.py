"""Small pieces of text that the readers of records share."""

import re
from collections.abc import Sequence

from lowering_tests.common.verdicts import Stage, Verdict
from lowering_tests.records.record import Record


def count(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def printable(text: str) -> str:
    """Text without what a terminal would obey or an encoder refuse. Line ends and tabs stay."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found.group())[1:-1], text)


def gist(record: Record, limit: int = 160) -> str:
    """The first line of a record's message."""
    telling = printable(record.message.strip().partition("\n")[0].strip()) or record.verdict.value
    return telling if len(telling) <= limit else f"{telling[: limit - 3]}..."


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Rows as aligned lines. They are never wrapped or cut, so that grep and CI logs keep whole names."""
    cells = [[" ".join(printable(cell).split("\n")) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def first_few(lines: Sequence[str], limit: int | None, indent: str = "") -> list[str]:
    if limit is None or len(lines) <= limit:
        return list(lines)
    return [*lines[:limit], f"{indent}and {len(lines) - limit:,} more (--all lists them)"]


def check_name(record: Record) -> str:
    details = [] if record.capture == "none" else record.setting
    if record.call:
        details.append(f"call {record.call}")
    return f"{record.test} ({', '.join(details)})" if details else record.test


_PARTICULARS = re.compile(r"%\w+|\[[^\[\]]*\]|\([-\d, ]*\)|\{[^{}]*\}|0x[\da-f]+|-?\d[\d.e+-]*")
#: Ends the message of a crash that the check alone does not cause.
NOT_ALONE = "it does not recur in a new process, so an earlier check may have corrupted the backend"
#: The cause of writes that do not show in another view of the same memory.
VIEW_IS_A_COPY = "makes a copy where eager makes a view"
SATURATES = "adds pairs of int8 products in 16 bits, which saturate"
FORGETS = "forgets its state between calls"
UNSTEADY = "gives different results for the same inputs"
MASKED_ROWS = "differs only in attention rows that are fully masked, where eager gives 0"
#: What to do about a cause that is no bug.
ADVICE = {
    **{
        f"computes float32 in {name}": f"if it is meant to, pass --precision {name}"
        for name in ("float16", "bfloat16", "tf32")
    },
    SATURATES: "x86 processors without VNNI do that; quantize the weights to 7 bits, or test on the target's processor",
    MASKED_ROWS: "left padding makes such rows; if nothing reads them, mask those positions of the outputs",
}


#: Whose bug it is.
STAGES = {
    Stage.CAPTURE: "PyTorch's capture, before the backend gets the graph",
    Stage.CONVERT: "the conversion to the backend's own graph",
    Stage.OPTIMIZE: "the backend's optimiser",
    Stage.RUN: "the backend's kernels or runtime",
}


def stage_text(stage: Stage | None, passes: Sequence[str]) -> str:
    """Empty if there is no stage."""
    return STAGES[stage] + (f", in {' and '.join(passes)}" if passes else "") if stage else ""


def without_particulars(text: str) -> str:
    """The text with `#` for its numbers, its shapes and the names of values in a graph."""
    return re.sub(r"(#\W*)+", "# ", _PARTICULARS.sub("#", text))


def complaint(verdict: Verdict, message: str) -> str:
    """What a backend's exception or death has in common with others of its kind."""
    lines = message.splitlines() or [""]
    first = lines[0].partition(";")[0] if verdict in (Verdict.MISMATCH, Verdict.CRASH, Verdict.TIMEOUT) else lines[0]
    return " ".join([without_particulars(first)[:200], *(line for line in lines if line.startswith("(raised at"))])


_NAME = r"""[^\s/'"<>:,()]"""
# Folders may have spaces in their names. A slash after a word or a bracket is a division, a URL or a relative path.
_ABSOLUTE_PATH = re.compile(rf"(?<![\w/.<)\]*~-])(?:/{_NAME}+(?:(?: {_NAME}+){{1,3}}(?=/))?)+/({_NAME}*)")


def without_paths(text: str) -> str:
    """For what is shared with others: an absolute path keeps only its last name."""
    return _ABSOLUTE_PATH.sub(lambda found: f".../{found[1]}", text)


def eager_bug_text(call: str) -> str:
    return f"a bug of PyTorch's, not the backend's: eager's {call} is not that of a dense copy"
