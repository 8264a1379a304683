"""Makes a device other than the CPU ready for checks, and shares several among the workers. It imports torch late."""

import functools
import os
import re
from collections.abc import Mapping

from lowering_tests.errors import UsageError

#: xdist names each worker in this variable, as `gw3`, and `fuzz` does the same.
WORKER = "PYTEST_XDIST_WORKER"
TENSORRT = ("tensorrt", "torch_tensorrt")
# Each worker has a context of its own on the GPU, of some hundred megabytes.
_WORKERS_PER_GPU = 4
_TF32 = ("cudnn.allow_tf32", "cuda.matmul.allow_tf32")
_HALF_SUMS = (
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
)

_MOVES = """
def to_device(inputs):  # with their strides, offsets and shared memory
    storages = [x.untyped_storage() for x in inputs]
    moved, memories = [], {}
    for x, storage in zip(inputs, storages):
        size = storage.nbytes() // x.element_size()
        if x.requires_grad or (x.is_contiguous() and size == x.numel() and storages.count(storage) == 1):
            moved.append(x.to(DEVICE))
        else:
            memory = memories.setdefault(storage, x.as_strided([size], [1], 0).to(DEVICE))
            moved.append(memory.as_strided(x.shape, x.stride(), x.storage_offset()))
    return moved

def from_device(outputs, inputs, moved):
    for x, updated in zip(inputs, moved):
        x.data = updated.detach().cpu()
    return [y.cpu() for y in ([outputs] if torch.is_tensor(outputs) else outputs)]"""


def device_of(spec: str, options: Mapping[str, str]) -> str:
    """As far as a backend's name and options tell."""
    kind, _, name = spec.strip().lower().partition(":")
    default = "cuda" if kind == "compile" and name in TENSORRT else "cpu"
    return name if kind == "device" else default if kind.startswith("openvino") else options.get("device", default)


def workers_for(device: str, cores: int) -> int:
    """Another kind of device may well serve only one process at a time."""
    kind, _, index = device.strip().lower().partition(":")
    if kind in ("cpu", "lazy") or (kind == "xla" and os.environ.get("PJRT_DEVICE") == "CPU"):
        return cores
    if kind != "cuda":
        return 1
    import torch

    return max(1, min(cores, _WORKERS_PER_GPU * (1 if index else torch.cuda.device_count())))


def prepare(name: str, device: str, precision: str | None) -> None:
    """`name` is the backend's, for the message if the device is not there."""
    import torch

    try:
        # A device with a number, such as `cuda:1`, has no module.
        module, number = getattr(torch, device, None), re.sub(r"\D", "", os.environ.get(WORKER, ""))
        if number and hasattr(module, "set_device") and (count := getattr(module, "device_count", int)()) > 1:
            module.set_device(int(number) % count)  # type: ignore[union-attr]
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(f"backend {name} cannot use device {device!r}: {error}") from None
    for path, value in _settings(device, precision).items():
        *owners, setting = path.split(".")
        setattr(functools.reduce(getattr, owners, torch.backends), setting, value)


def _settings(device: str, precision: str | None) -> dict[str, bool]:
    """Left alone, CUDA would round where the budget does not allow for it."""
    if not device.startswith("cuda"):
        return {}
    return dict.fromkeys(_TF32, precision == "tf32") | dict.fromkeys(_HALF_SUMS, precision in ("float16", "bfloat16"))


def departures(device: str, precision: str | None) -> list[str]:
    settings, found = _settings(device, precision), []
    if settings.get(_TF32[0]) is False:
        found.append("TF32 is off. Left alone, PyTorch uses it for convolutions on the GPUs that have it.")
    if settings.get(_HALF_SUMS[0]) is False:
        found.append("Matrix products in half types sum in float32. Left alone, PyTorch lets cuBLAS sum in their own.")
    return found


def script_lines(device: str, precision: str | None) -> str:
    """For a reproducer: the same settings, `DEVICE`, `to_device` and `from_device`."""
    settings = [f"torch.backends.{path} = {value}" for path, value in _settings(device, precision).items()]
    return "\n".join([*settings, f"DEVICE = {device!r}", _MOVES])
