"""Small pieces of text that the readers of records share."""

import re

from lowering_tests.results.record import Record


def count(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def printable(text: str) -> str:
    """Text without what a terminal would obey or an encoder refuse. Line ends and tabs stay."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found.group())[1:-1], text)


def gist(record: Record, limit: int = 160) -> str:
    """The line of a record's message that says what went wrong, past a headline that only repeats its fields."""
    lines = [line.strip() for line in printable(record.message).splitlines() if line.strip()]
    telling = next((line for line in lines if not line.endswith(f"): {record.verdict}")), record.verdict.value)
    return telling if len(telling) <= limit else f"{telling[: limit - 3]}..."
