"""aten::clamp: min(max(x, min), max), with numbers or tensors as bounds."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import NAN, TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::clamp"}


class SimpleClampModule(torch.nn.Module):
    def __init__(self, low=-0.7, high=1.5):
        super().__init__()
        self.low, self.high = low, high

    def forward(self, x):
        return torch.clamp(x, self.low, self.high)


class TensorClampModule(torch.nn.Module):
    def forward(self, x, low, high):
        return torch.clamp(x, low, high)


class OneSidedClampModule(torch.nn.Module):
    def forward(self, x, bound):
        return torch.clamp(x, min=bound), torch.clamp(x, max=bound)


class InPlaceClampModule(torch.nn.Module):
    def forward(self, x):
        return x.clamp_(-0.7, 1.5)


class TestClamp(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleClampModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleClampModule(), x, fusible_ops=OPS)

    @utils.each(
        only_min=lambda: (pointwise.plain(), 0.3, None),
        only_max=lambda: (pointwise.plain(), None, -0.3),
        zero_is_a_bound=lambda: (pointwise.plain(), 0, 6),
        min_above_max=lambda: (pointwise.plain(), 1.0, -1.0),
        no_max_keeps_infinity=lambda: (pointwise.non_finite(), 0.0, None),
        no_min_keeps_infinity=lambda: (pointwise.non_finite(), None, 0.0),
        nan_bound=lambda: (pointwise.plain(), NAN, 1.0),
        uint8=lambda: (pointwise.extremes(torch.uint8), 5, 200),
        int64_past_2_53=lambda: (inputs.past(53, TAIL), -(2**53) - 21, 2**53 + 41),
    )
    def test_bounds(self, x, low, high):
        utils.compare_tracing_methods(SimpleClampModule(low, high), x, fusible_ops=OPS)

    @utils.each(
        broadcast=lambda: (pointwise.plain(), -torch.rand(3, 1), torch.rand(TAIL)),
        crossed=lambda: (pointwise.plain(), pointwise.plain(), pointwise.plain()),
        nan=lambda: (inputs.planted(NAN, TAIL), inputs.planted(NAN, TAIL).roll(3), inputs.planted(NAN, TAIL).roll(6)),
        integers_with_floats=lambda: (pointwise.whole(-4, 4), torch.tensor([-1.5]), torch.tensor([2.5])),
        zero_dim=lambda: (pointwise.plain(), torch.tensor(-0.5), torch.tensor(1.0)),
        strided=lambda: (inputs.transposed(4, 5), inputs.sliced(4, 5) - 1, inputs.sliced(4, 5) + 1),
    )
    def test_tensor_bounds(self, x, low, high):
        utils.compare_tracing_methods(TensorClampModule(), x, low, high, fusible_ops=OPS)

    def test_one_tensor_bound(self):
        utils.compare_tracing_methods(OneSidedClampModule(), *pointwise.plain_pair(), fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceClampModule(), pointwise.plain(), fusible_ops=OPS)

    def test_no_bounds(self):
        utils.compare_tracing_methods_error(SimpleClampModule(None, None), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleClampModule(), x, fusible_ops=OPS)

    @utils.each(inputs.operands(torch.randn, inputs.uniform(-1, 0), torch.rand))
    def test_operands(self, x, low, high):
        utils.compare_tracing_methods(TensorClampModule(), x, low, high, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleClampModule(), x, fusible_ops=OPS)
