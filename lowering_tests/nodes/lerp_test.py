"""aten::lerp: start + weight * (end - start)."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import NAN, TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::lerp"}


class SimpleLerpModule(torch.nn.Module):
    def forward(self, start, end, weight):
        return torch.lerp(start, end, weight)


class ScalarLerpModule(pointwise.WithScalar):
    def forward(self, start, end):
        return torch.lerp(start, end, self.scalar)


class InPlaceLerpModule(torch.nn.Module):
    def forward(self, start, end):
        return start.lerp_(end, 0.3)


class TestLerp(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLerpModule(), (*pointwise.plain_pair(), torch.rand(3, TAIL)), OPS)

    @utils.each(
        inputs.without(pointwise.BINARY, "infinity"),
        infinite_end=lambda: (torch.randn(TAIL), inputs.planted(inputs.INF, TAIL)),
    )
    def test_inputs(self, start, end):
        utils.compare_tracing_methods(ScalarLerpModule(0.3), start, end, fusible_ops=OPS)

    @utils.each(zero=0.0, past_half=0.8, one=1.0, negative=-1.5, above_one=2.5)
    def test_scalar_weight(self, weight):
        utils.compare_tracing_methods(ScalarLerpModule(weight), *pointwise.plain_pair(), fusible_ops=OPS)

    @utils.each(
        broadcast=lambda: torch.randn(3, 4, 1),
        nan=lambda: inputs.planted(NAN, 4, 5),
        transposed=lambda: inputs.transposed(4, 5),
        zero_dim=lambda: torch.tensor(0.75),
    )
    def test_tensor_weight(self, weight):
        utils.compare_tracing_methods(SimpleLerpModule(), torch.randn(4, 5), torch.randn(5), weight, fusible_ops=OPS)

    def test_weight_one_gives_end_exactly(self):
        utils.compare_tracing_methods(
            ScalarLerpModule(1.0), torch.randn(TAIL) * 1e10, torch.randn(TAIL), fusible_ops=OPS
        )

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceLerpModule(), *pointwise.plain_pair(), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(
            SimpleLerpModule(), torch.randn(3, 4), torch.randn(3), torch.rand(4), fusible_ops=OPS
        )

    @utils.each(inputs.operands(torch.randn, torch.randn, torch.rand))
    def test_operands(self, start, end, weight):
        utils.compare_tracing_methods(SimpleLerpModule(), start, end, weight, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn, torch.rand))
    def test_sizes(self, x, y, z):
        utils.compare_traced(SimpleLerpModule(), x, y, z, fusible_ops=OPS)
