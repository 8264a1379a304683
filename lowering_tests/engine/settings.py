"""The choices that hold for a whole run."""

import os
from dataclasses import dataclass, field
from typing import Any

from lowering_tests.common.limits import DEFAULT_TIMEOUT
from lowering_tests.common.verdicts import DTYPES, SCHEMES, Verdict, int8_dtype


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
    #: Traits of the cases that the backend does not promise to get right.
    waive: frozenset[str] = frozenset()
    #: Traits of the cases that the backend does not get at all.
    skip: frozenset[str] = frozenset()
    #: Whether what the backend prints in its own process is printed here too.
    echo: bool = True
    shortcuts: bool = True
    isolation: bool = True
    #: Whether a failure is explained, traced to its stage, and shrunk.
    diagnosis: bool = True
    #: Whether every case also has its backward pass checked.
    grad: bool = False
    #: What the backend computes float32 in, in place of what it declares itself.
    precision: str | None = None
    #: A command that starts a Python on the machine where the compiled graphs are to run.
    remote: str | None = None

    @property
    def schemes(self) -> list[str]:
        """The ways to quantize that `dtypes` holds."""
        return [scheme for scheme in SCHEMES if int8_dtype(scheme) in self.dtypes]

    @property
    def float_dtypes(self) -> list[str]:
        return [dtype for dtype in self.dtypes if dtype in DTYPES]
