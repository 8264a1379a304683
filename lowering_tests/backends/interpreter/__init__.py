"""The default backend: NumPy kernels that call no torch compute kernel."""

from lowering_tests.backends.interpreter.backend import Interpreter

__all__ = ["Interpreter"]
