"""Kernels in plain torch. Each of `FAULTY` has one fault, which `allclose` on its example's result does not show."""

from utils.planted import index_faults, right_kernels, value_faults
from utils.planted.base import Kernel

__all__ = ["FAULTY", "RIGHT", "Kernel"]

FAULTY: list[Kernel] = index_faults.FAULTY + value_faults.FAULTY
RIGHT: list[Kernel] = right_kernels.RIGHT
