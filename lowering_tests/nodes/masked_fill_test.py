"""aten::masked_fill: a value where the mask is true, in the type of x."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::masked_fill"}


class SimpleMaskedFillModule(pointwise.WithScalar):
    def forward(self, x, mask):
        return x.masked_fill(mask, self.scalar)


class TensorMaskedFillModule(torch.nn.Module):
    def forward(self, x, mask, value):
        return x.masked_fill(mask, value)


class InPlaceMaskedFillModule(torch.nn.Module):
    def forward(self, x, mask):
        return x.masked_fill_(mask, -2.5)


class TestMaskedFill(utils.LoweringTestCase):
    @utils.each(pointwise.FILLS, keeps_int64_past_2_53=lambda: (inputs.past(53, TAIL), 1))
    def test_value(self, x, value):
        mask = torch.arange(x.numel()).view(x.shape) % 3 == 0
        utils.compare_tracing_methods(SimpleMaskedFillModule(value), x, mask, fusible_ops=OPS)

    def test_ordinary_mask(self):
        utils.run_comparison_tests(SimpleMaskedFillModule(-100.0), (pointwise.plain(), inputs.booleans(3, TAIL)), OPS)

    @utils.each(
        row=lambda: torch.tensor([True, False, False, True]),
        column=lambda: torch.tensor([[True], [False], [False], [True]]),
        transposed=lambda: torch.ones(4, 4, dtype=torch.bool).triu().t(),
        larger_than_x=lambda: inputs.booleans(3, 4, 4),
        zero_dim=lambda: torch.tensor(True),
    )
    def test_mask(self, mask):
        utils.compare_tracing_methods(SimpleMaskedFillModule(2.5), torch.randn(4, 4), mask, fusible_ops=OPS)

    @utils.each(float=lambda: torch.tensor(-2.5), int=lambda: torch.tensor(7))
    def test_tensor_value(self, value):
        utils.compare_tracing_methods(
            TensorMaskedFillModule(), pointwise.plain(), inputs.booleans(TAIL), value, fusible_ops=OPS
        )

    def test_in_place(self):
        utils.compare_tracing_methods(
            InPlaceMaskedFillModule(), inputs.sliced(4, 9), inputs.booleans(4, 9), fusible_ops=OPS
        )

    @utils.each(wrong_shape=lambda: inputs.booleans(3), float_mask=lambda: torch.ones(4))
    def test_rejects(self, mask):
        utils.compare_tracing_methods_error(SimpleMaskedFillModule(1.0), torch.randn(3, 4), mask, fusible_ops=OPS)

    @utils.each(inputs.operands(torch.randn, inputs.booleans, first_is_whole=True))
    def test_operands(self, x, mask):
        utils.compare_tracing_methods(SimpleMaskedFillModule(2.5), x, mask, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, inputs.booleans, first_is_whole=True))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleMaskedFillModule(-100.0), x, y, fusible_ops=OPS)
