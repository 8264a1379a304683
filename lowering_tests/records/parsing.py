"""From the lines of `results.jsonl` to records that are of the right types, and take little memory."""

import json
from dataclasses import MISSING, fields
from typing import Any, get_type_hints

import msgspec

from lowering_tests.records.record import Record
from lowering_tests.records.wording import NOT_ALONE

_TYPES = get_type_hints(Record, include_extras=True)
_DEFAULTS = {each.name: each.default_factory() for each in fields(Record) if each.default_factory is not MISSING}
_MOST_REMEMBERED = 200_000


class RecordParser:
    """Most values recur, so records share them. Nothing may change what it finds in a record that was read."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str], Any] = {}

    def parse(self, line: bytes) -> Record | None:
        """None for a damaged line."""
        try:
            # Not msgspec's decoder, which refuses the lone surrogates that a vendor's message can have.
            given = _DEFAULTS | json.loads(line)
            record = Record(**{name: self._shared(name, value) for name, value in given.items() if name in _TYPES})
        except (ValueError, TypeError, RecursionError):
            return None
        if "recurs" not in given:
            # Release 0.1.0 says so only in words.
            record.recurs = NOT_ALONE not in record.message
        return record

    def _shared(self, name: str, value: Any) -> Any:
        if type(value) is float:
            return msgspec.convert(value, _TYPES[name])
        key = name, value if type(value) is str else f"\0{value!r}"
        if key not in self._seen:
            if len(self._seen) > _MOST_REMEMBERED:
                self._seen.clear()
            self._seen[key] = msgspec.convert(value, _TYPES[name])
        return self._seen[key]
