"""Keeps a worker's memory flat over thousands of compiles, and large copies quick."""

import ctypes
import gc
import linecache
import mmap
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.fx import graph_module

_HUGE_PAGE = 2 * 2**20
_BYTES_BETWEEN_COLLECTIONS = 2**27
_uncollected = 0


def make_room_for(size: int) -> None:
    """Graphs hold their tensors in cycles, and Python collects those by the number of objects and not by their size."""
    global _uncollected
    _uncollected += size
    if _uncollected > _BYTES_BETWEEN_COLLECTIONS:
        gc.collect()
        # What comes now will be garbage in its turn.
        _uncollected = size


def new_storage(size: int) -> torch.UntypedStorage:
    """In huge pages where it can be. Touching small ones for the first time takes longer than the copy itself."""
    storage = torch.UntypedStorage(size)
    if size >= 4 * _HUGE_PAGE:
        skipped = -storage.data_ptr() % mmap.PAGESIZE
        start, length = ctypes.c_void_p(storage.data_ptr() + skipped), ctypes.c_size_t(size - skipped)
        ctypes.CDLL(None).madvise(start, length, mmap.MADV_HUGEPAGE)
    return storage


@contextmanager
def generated_code_released() -> Iterator[None]:
    """FX keeps the source of every graph that it ever generated, for tracebacks. One compile makes up to hundreds."""
    sources = graph_module._loader.eval_cache
    earlier = len(sources)
    try:
        yield
    finally:
        while len(sources) > earlier:
            linecache.cache.pop(sources.popitem()[0], None)
