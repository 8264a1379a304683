"""The graph form that every stage shares: FX nodes that call aten overloads."""

from lowering_tests.common.system import require_supported

# Every way into a check imports this package before it uses anything that an old torch lacks.
require_supported()
