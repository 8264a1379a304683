"""The choices that hold for a whole run."""

import os
from dataclasses import dataclass, field
from typing import Any

from lowering_tests import opnames
from lowering_tests.options import given
from lowering_tests.verdicts import Verdict

DEFAULT_TIMEOUT = 300.0


def backend_from_environment() -> str:
    return os.environ.get("BACKEND_NAME") or "interpreter"


@dataclass
class Settings:
    #: A name, or a backend object, which then runs in this process.
    backend: Any = field(default_factory=backend_from_environment)
    backend_options: dict[str, str] = field(default_factory=dict)
    #: Empty means the helper's defaults, or every op.
    captures: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()
    seed: int = 0
    timeout: float = DEFAULT_TIMEOUT
    allow: frozenset[Verdict] = frozenset()
    shortcuts: bool = True
    isolation: bool = True

    @classmethod
    def from_options(cls, namespace: Any) -> "Settings":
        def several(name: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(given(namespace, name) or ()))

        pairs = (text.split("=", 1) for text in several("backend-option"))
        return cls(
            backend=given(namespace, "backend") or backend_from_environment(),
            backend_options={key.strip(): value for key, value in pairs},
            captures=several("capture"),
            dtypes=several("dtype"),
            ops=tuple(map(opnames.canonical, several("op"))),
            seed=given(namespace, "seed") or 0,
            timeout=given(namespace, "timeout") or DEFAULT_TIMEOUT,
            allow=frozenset(map(Verdict, several("allow"))),
            shortcuts=not given(namespace, "no-shortcuts"),
            isolation=not given(namespace, "no-isolation"),
        )
