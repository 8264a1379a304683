"""Keeps a worker's memory flat over thousands of compiles."""

import linecache
from collections.abc import Iterator
from contextlib import contextmanager

from torch.fx import graph_module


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
