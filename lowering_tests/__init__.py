"""Op-by-op tests for PyTorch compiler backends.

Names load on first use, because every pytest run imports this package through its plugin and must not pay for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lowering_tests.backends.base import Backend, marshalling
    from lowering_tests.backends.vendor.export_backend import ExportBackend
    from lowering_tests.common.verdicts import Placement, Verdict
    from lowering_tests.errors import Unsupported
    from lowering_tests.kernel.entry import check_kernel
    from lowering_tests.model import check_model
    from lowering_tests.model.target import Target

__all__ = [
    "Backend",
    "ExportBackend",
    "Placement",
    "Target",
    "Unsupported",
    "Verdict",
    "check_kernel",
    "check_model",
    "marshalling",
]

_HOMES = {
    "Backend": "backends.base",
    "ExportBackend": "backends.vendor.export_backend",
    "marshalling": "backends.base",
    "Unsupported": "errors",
    "check_kernel": "kernel.entry",
    "check_model": "model",
    "Target": "model.target",
    "Placement": "common.verdicts",
    "Verdict": "common.verdicts",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
