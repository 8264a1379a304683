"""Faults of backward kernels."""

from ..model import Effect

FAULTS: dict[str, Effect] = {}
