"""What each release of the suite brought that can turn a gate red.

`VERSION.txt` holds the tests that the release added: on each line a class and then its methods, with tabs between.
`utils/list_release.py` writes it.
"""

import functools
from pathlib import Path

FOLDER = Path(__file__).parent
#: The release of a file or a run folder that names none.
FIRST = "0.1.0"
_SHARED_COMPILES_COUNT_SINCE = "0.2.0"
#: By the release that changed them and by the backend's name: the options that were the defaults until then.
_FORMER_DEFAULTS = {
    "0.2.0": {
        "tvm": {"pipeline": "default"},
        "openvino": {"shapes": "static"},
        "openvino-torchscript": {"shapes": "static"},
        "iree": {"opt_level": "O0", "float64": "keep"},
    },
}


def order(version: str) -> tuple[int, ...]:
    """Raises `ValueError` for what is no version."""
    major, minor, patch = map(int, version.split("."))
    return major, minor, patch


@functools.cache
def versions() -> list[str]:
    """The oldest first, and this one last."""
    return sorted((file.stem for file in FOLDER.glob("*.txt")), key=order)


def current() -> str:
    return versions()[-1]


@functools.cache
def tests_of(version: str) -> frozenset[str]:
    """The ids of the built-in tests in that release, or in any before it."""
    files = [FOLDER / f"{each}.txt" for each in versions() if order(each) <= order(version)]
    rows = (line.split("\t") for file in files for line in file.read_text(encoding="utf-8").splitlines())
    return frozenset(f"{owner}::{name}" for owner, *names in rows for name in names)


def counts_shared_compiles(version: str) -> bool:
    return order(version) >= order(_SHARED_COMPILES_COUNT_SINCE)


def former_defaults(version: str, backend: str) -> dict[str, str]:
    """The backend's options that had another default in that release."""
    later = sorted((each for each in _FORMER_DEFAULTS if order(each) > order(version)), key=order, reverse=True)
    return {key: value for each in later for key, value in _FORMER_DEFAULTS[each].get(backend, {}).items()}
