"""The ATen kernels that a model compiled by AOTInductor calls, whichever adapter has loaded it.

Such a model is a shared library. It reaches `mm` and many others through a C shim that bypasses the dispatcher, so
the profiler sees nothing. But the library imports one function of the shim for each kernel that its code calls.
"""

import contextlib
import ctypes
import mmap
import os
import re
import struct
from collections.abc import Iterator
from typing import Any

from lowering_tests.common import opnames
from lowering_tests.graph.schema import is_known_op
from lowering_tests.lowering.evidence import KernelCall

_ENTRY_POINT = "AOTInductorModelContainerRun"
_SHIM = re.compile(r"aoti_torch_(?:cpu|cuda|xpu|mps)_(\w+)")
_MOST_LOADED_BYTES = 256 * 2**20

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
# A section's type, offset, size and linked section; and a symbol's name and section.
_SECTION, _SYMBOL = struct.Struct("<4xI16xQQI20x"), struct.Struct("<I2xH16x")
_DYNAMIC_SYMBOLS = 11


class _LoadedObject(ctypes.Structure):
    """`dl_phdr_info`, up to the count of all loads so far."""

    _fields_ = (
        ("address", ctypes.c_size_t),
        ("path", ctypes.c_char_p),
        ("headers", ctypes.c_void_p),
        ("header_count", ctypes.c_uint16),
        ("loads", ctypes.c_ulonglong),
    )


_Visitor = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.POINTER(_LoadedObject), ctypes.c_size_t, ctypes.c_void_p)


class _Process:
    """The shared libraries of this process. Asking twice costs microseconds, unless one was loaded in between."""

    def __init__(self) -> None:
        self._iterate = getattr(ctypes.PyDLL(None), "dl_iterate_phdr", None) if os.name == "posix" else None
        self._loads, self._paths = 0, frozenset[bytes]()
        self.model_bytes = 0

    def libraries(self) -> frozenset[bytes]:
        paths, loads = [], self._loads

        def visit(info: Any, *_: object) -> bool:
            nonlocal loads
            loads = info.contents.loads
            paths.append(info.contents.path)
            return loads == self._loads  # which ends the visits

        if self._iterate:
            self._iterate(_Visitor(visit), None)
        if loads != self._loads:
            self._loads, self._paths = loads, frozenset(filter(None, paths))
        return self._paths


_process = _Process()


@contextlib.contextmanager
def watch_loads(calls: list[KernelCall]) -> Iterator[None]:
    """Adds to `calls` the kernels of each model that is loaded in the block."""
    before = _process.libraries()
    yield
    after = _process.libraries()
    for path in sorted(after - before) if after is not before else ():
        # A library that is gone, or of another format, is none of AOTInductor's.
        with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
            defined, imported = _symbols(path)
            if _ENTRY_POINT in defined:
                _process.model_bytes += os.path.getsize(path)
                shims = filter(None, map(_SHIM.fullmatch, sorted(imported)))
                calls += [KernelCall(_op_of(shim[1]), frozenset()) for shim in shims]


def needs_restart() -> bool:
    """True once for each so many bytes of models. They cannot be unloaded, so only a new process frees them."""
    if _process.model_bytes < _MOST_LOADED_BYTES:
        return False
    _process.model_bytes = 0
    return True


def _op_of(shim: str) -> str:
    """The shim names a function after its op and overload, as in `mm_out`. oneDNN's kernels have no namespace there."""
    name = shim
    while name and not is_known_op(f"aten::{name}"):
        name = name.rpartition("_")[0]
    return opnames.canonical(f"aten::{name}") if name else f"aoti_torch::{shim}"


def _symbols(path: bytes) -> tuple[set[str], set[str]]:
    """The names that the library defines, and those that it imports. Only AOTInductor's libraries are read."""
    defined, imported = set[str](), set[str]()
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[: len(_ELF_64_LITTLE_ENDIAN)] != _ELF_64_LITTLE_ENDIAN:
            return defined, imported
        start, count = struct.unpack_from("<Q12xH", data, 0x28)
        sections = [_SECTION.unpack_from(data, start + index * _SECTION.size) for index in range(count)]
        for kind, offset, size, link in sections:
            if kind != _DYNAMIC_SYMBOLS:
                continue
            _, names_offset, names_size, _ = sections[link]
            names = data[names_offset : names_offset + names_size]
            if _ENTRY_POINT.encode() not in names:
                continue
            for name, section in _SYMBOL.iter_unpack(data[offset : offset + size]):
                (defined if section else imported).add(names[name : names.index(0, name)].decode())
    return defined, imported
