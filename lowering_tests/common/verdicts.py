"""The words in which results are told."""

from collections.abc import Iterable
from enum import StrEnum

CAPTURES = ("trace", "script", "export")
DTYPES = ("float32", "float16", "bfloat16", "float64")
DTYPE_SPELLINGS = {
    **dict.fromkeys(("fp16", "f16", "half"), "float16"),
    **dict.fromkeys(("fp64", "f64", "double"), "float64"),
    **dict.fromkeys(("fp32", "f32"), "float32"),
    "bf16": "bfloat16",
}
#: What a backend may compute float32 graphs in.
PRECISIONS = ("float16", "bfloat16", "tf32")
#: The ways to quantize to int8.
SCHEMES = ("per-channel", "per-tensor", "dynamic")


def int8_dtype(scheme: str) -> str:
    """What a check of a quantized graph has for its dtype."""
    return f"int8-{scheme}"


class Verdict(StrEnum):
    PASS = "pass"
    MISMATCH = "mismatch"
    FALLBACK = "fallback"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"

    @property
    def is_failure(self) -> bool:
        return self not in (Verdict.PASS, Verdict.SKIPPED)


class Mode(StrEnum):
    FORWARD = "forward"
    BACKWARD = "backward"


class Stage(StrEnum):
    """The step of a compile at which a result goes wrong."""

    CAPTURE = "capture"
    CONVERT = "convert"
    OPTIMIZE = "optimize"
    RUN = "run"


class Placement(StrEnum):
    LOWERED = "lowered"
    PARTIAL = "partial"
    FALLBACK = "fallback"
    FOLDED = "folded"


def combine_placements(instances: Iterable[Placement]) -> Placement:
    """The placement of an op, given those of its instances."""
    seen = set(instances)
    if len(seen) == 1:
        return seen.pop()
    if Placement.FALLBACK in seen or Placement.PARTIAL in seen:
        return Placement.PARTIAL
    return Placement.LOWERED
