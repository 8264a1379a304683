"""PyTorch's recipe for int8, which Inductor and AOTInductor share."""

import functools
import importlib.util
import platform
from typing import Any

from torch._inductor import config

_X86_QUANTIZER = "torchao.quantization.pt2e.quantizer.x86_inductor_quantizer"
FREEZING_LINES = ("import torch._inductor.config", "torch._inductor.config.freezing = True")


def x86_quantizer(scheme: str, device: str) -> Any:
    """Inductor's own is for x86, and quantizes weights per channel. None for anything else."""
    if scheme == "per-tensor" or not _has_x86_int8(device):
        return None
    theirs, _ = _x86_int8()
    settings = theirs.get_default_x86_inductor_quantization_config(is_dynamic=scheme == "dynamic")
    return theirs.X86InductorQuantizer().set_global(settings)


def int8_configs(device: str) -> dict[str, Any]:
    """Without these, Inductor dequantizes everything and computes in floats."""
    configs: dict[str, Any] = {"freezing": True}
    if _has_x86_int8(device) and (their_pass := _x86_int8()[1]) and config.pre_grad_custom_pass is None:
        configs["pre_grad_custom_pass"] = their_pass
    return configs


def int8_lines(device: str, freezing: bool) -> list[str]:
    """The same for a script."""
    lines = list(FREEZING_LINES) if freezing else []
    if _has_x86_int8(device):
        lines.append(f"import {_X86_QUANTIZER}  # noqa: F401 (registers the int8 fusions)")
    return lines


def _has_x86_int8(device: str) -> bool:
    return device == "cpu" and platform.machine() == "x86_64" and bool(importlib.util.find_spec("torchao"))


@functools.cache
def _x86_int8() -> tuple[Any, Any]:
    """torchao's module for x86, and the pass that it installs. Float graphs must not get that pass."""
    with config.patch(pre_grad_custom_pass=config.pre_grad_custom_pass):
        module = importlib.import_module(_X86_QUANTIZER)
    return module, getattr(module, "quant_lift_up", None)
