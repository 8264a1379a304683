"""What checks need of the system, of torch and of Python. Reading their records needs none of it."""

import atexit
import gc
import platform
import sys
from importlib import metadata

from packaging.version import Version

from lowering_tests.errors import UsageError

#: With its pre-releases, which vendors ship.
OLDEST_TORCH = Version("2.9.0.dev0")


def require_supported() -> None:
    """Imports no torch, since the modules that do may fail in any way on one that is too old."""
    if platform.system() != "Linux":
        raise UsageError(f"checks run only on Linux (WSL or a container will do), and this is {platform.system()}")
    found = next((each.version for each in metadata.distributions(name="torch")), None)
    if found is None or Version(found) < OLDEST_TORCH:
        has = f"torch {found}" if found else "no torch"
        raise UsageError(f"torch {OLDEST_TORCH.base_version} or newer is needed, and this environment has {has}")


def freeze_objects() -> None:
    """Or the collector would walk torch's million objects again and again, and once more at the exit."""
    gc.freeze()
    # Triton ends with a page of warnings about leaks unless its objects are collected.
    if "triton" in sys.modules:
        atexit.register(gc.unfreeze)
