"""The sets of ops that coverage is measured against."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lowering_tests.common.opnames import canonical, split_overload
from lowering_tests.errors import UsageError

_GLOW_ATEN = """
    abs acos adaptive_avg_pool2d add addmm arange argmax argmin argsort asin atan avg_pool1d avg_pool2d avg_pool3d
    baddbmm batch_norm bitwise_and bitwise_not bitwise_or bitwise_xor bmm cat ceil chunk clamp clamp_min clone
    contiguous _convolution copy_ cos cumsum dequantize detach div dropout embedding embedding_bag empty_like eq erf exp
    expand expand_as flatten floor floor_divide fmod full_like gather ge gelu gt index_put_ index_select Int layer_norm
    le leaky_relu linalg_vector_norm linear log log_softmax logical_and logical_not logical_or logical_xor lstm lt
    masked_fill matmul max max_pool2d mean min mm mul ne ones_like permute pixel_shuffle pixel_unshuffle pow prelu
    quantize_per_tensor reciprocal relu repeat reshape rsub select _shape_as_tensor sigmoid sin size slice softmax
    softplus split sqrt squeeze stack sub sum t tanh to topk transpose type_as unsqueeze upsample_nearest2d
    upsample_nearest3d view zeros zeros_like __and__ __iand__
"""
_GLOW_QUANTIZED = """
    add add_relu batch_norm2d batch_norm3d batch_norm3d_relu cat conv2d conv2d_relu conv3d conv3d_relu
    embedding_bag_4bit_rowwise_offsets embedding_bag_byte_rowwise_offsets layer_norm leaky_relu linear linear_dynamic
    mul
"""


@dataclass(frozen=True)
class Target:
    """An op as a whole, or one overload of it."""

    op: str
    #: `aten.add.Tensor`
    overload: str | None = None

    @classmethod
    def parse(cls, spelling: str) -> "Target":
        name, overload = split_overload(spelling)
        return cls(canonical(spelling), f"{name.replace('::', '.')}.{overload}" if overload else None)

    def __str__(self) -> str:
        return self.overload or self.op


@dataclass(frozen=True)
class OpSet:
    name: str
    targets: list[Target]


def glow_ops() -> list[str]:
    """The ops that Glow's node tests name and PyTorch still has, by canonical name."""
    quantized = [f"quantized::{name}" for name in _GLOW_QUANTIZED.split()]
    return sorted({canonical(name) for name in (*_GLOW_ATEN.split(), *quantized, "prim::NumToTensor")})


def load_opset(name: str, core_overloads: Callable[[], list[str]]) -> OpSet:
    """`core`, `glow`, or the path of a file of op names."""
    if name.lower() == "core":
        return OpSet("Core ATen", [Target.parse(overload) for overload in core_overloads()])
    if name.lower() == "glow":
        return OpSet("Glow's ops", [Target(op) for op in glow_ops()])
    return OpSet(name, _read_targets(Path(name)))


def _read_targets(path: Path) -> list[Target]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise UsageError(f"the op set {path} is not core, glow or a readable file ({error.strerror})") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    targets: dict[str, Target] = {}
    for number, line in enumerate(lines, start=1):
        for word in re.findall(r"""[^\s,;"']+""", line.partition("#")[0]):
            try:
                target = Target.parse(word)
            except UsageError as error:
                raise UsageError(f"{path}, line {number}: {error}") from None
            targets.setdefault(str(target).lower(), target)
    if not targets:
        raise UsageError(f"{path} names no op; write one on each line, like aten::add")
    return list(targets.values())
