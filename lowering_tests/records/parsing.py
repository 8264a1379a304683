"""From the lines of `results.jsonl` to records that are of the right types, and take little memory."""

import json
import math
from dataclasses import MISSING, fields
from enum import Enum
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from lowering_tests.records.record import Record

_HINTS = get_type_hints(Record)
_DEFAULTS = {each.name: each.default_factory() for each in fields(Record) if each.default_factory is not MISSING}
_MOST_REMEMBERED = 200_000
_SYMPTOM: dict[str, Any] = {"kind": str, "size": float | None}


def conforms(value: Any, hint: Any) -> bool:
    """Whether a value from JSON is of this type."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind is UnionType:
        return any(conforms(value, part) for part in parts)
    if kind is float:
        return type(value) in (int, float) and abs(value) < 1e308 and math.isfinite(value)
    if kind in (list, dict) and parts and type(value) is kind:
        return all(conforms(item, parts[-1]) for item in (value.values() if kind is dict else value))
    return kind is Any or type(value) is (str if issubclass(kind or NoneType, Enum) else kind)


class RecordParser:
    """Most values recur, so records share them. Nothing may change what it finds in a record that was read."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str], Any] = {}

    def parse(self, line: bytes) -> Record | None:
        """None for a damaged line."""
        try:
            given = _DEFAULTS | json.loads(line)
            return Record(**{name: self._shared(name, value) for name, value in given.items() if name in _HINTS})
        except (ValueError, TypeError, RecursionError):
            return None

    def _shared(self, name: str, value: Any) -> Any:
        if type(value) is float and _HINTS[name] in (float, float | None) and abs(value) < 1e308:
            return value
        key = name, value if type(value) is str else f"\0{value!r}"
        if key not in self._seen:
            parts = _SYMPTOM.items() if name == "symptom" and type(value) is dict else ()
            if not conforms(value, _HINTS[name]) or not all(conforms(value.get(key), hint) for key, hint in parts):
                raise ValueError(name)
            if len(self._seen) > _MOST_REMEMBERED:
                self._seen.clear()
            self._seen[key] = Record.field_from_json(name, value)
        return self._seen[key]
