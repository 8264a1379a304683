"""Scans: an op's space of arguments and shapes, declared in its node file and searched for failures.

Only the declaration is imported here. Node files import it, and must not pay for Hypothesis.
"""

from lowering_tests.scan.exhaustive import Scan
from lowering_tests.scan.tensors import LAYOUTS, NORMAL, TIES, Fill, TensorSpec, distinct, integers, tensor, uniform

__all__ = ["LAYOUTS", "NORMAL", "TIES", "Fill", "Scan", "TensorSpec", "distinct", "integers", "tensor", "uniform"]
