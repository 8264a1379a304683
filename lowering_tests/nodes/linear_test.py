"""aten::linear: x @ weight.T + bias."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _matmul, _sizes, _spaces

OPS = {"aten::linear"}


class SimpleLinearModule(torch.nn.Module):
    def forward(self, x, weight, bias: torch.Tensor | None = None):
        return F.linear(x, weight, bias)


class TestLinear(utils.LoweringTestCase):
    scan_shapes = scan.Scan(
        SimpleLinearModule,
        OPS,
        x=_spaces.any_tensor(),
        weight=lambda x: scan.tensor((_spaces.ANY_SIZE, x.shape[-1]), layout=scan.LAYOUTS),
        bias=lambda weight: [None, scan.tensor(weight.shape[:1])],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLinearModule(), (torch.randn(5, 7), torch.randn(4, 7), torch.randn(4)), OPS)

    def test_ordinary_parameters(self):
        utils.run_comparison_tests(torch.nn.Linear(7, 4), torch.randn(5, 7), OPS)

    @utils.each(with_bias=True, no_bias=False)
    def test_parameters_with_tails(self, bias):
        utils.compare_tracing_methods(
            torch.nn.Linear(inputs.TAIL, 35, bias), torch.randn(2, 19, inputs.TAIL), fusible_ops=OPS
        )

    @utils.each(
        no_bias=((5, 7), (4, 7)),
        square_weight=((5, 7), (7, 7), (7,)),
        vector=((7,), (4, 7), (4,)),
        three_dimensions=((3, 5, 7), (4, 7), (4,)),
        four_dimensions_no_bias=((2, 3, 5, 7), (4, 7)),
        one_output=((5, 7), (1, 7), (1,)),
        vector_weight=((5, 7), (7,)),
        scalar_bias=((5, 7), (4, 7), ()),
        empty_batch=((0, 7), (4, 7), (4,)),
    )
    def test_shapes(self, *shapes):
        utils.compare_tracing_methods(SimpleLinearModule(), *map(torch.randn, shapes), fusible_ops=OPS)

    @utils.each(_matmul.factors(), inputs.without(_matmul.integer_factors(), "int32_past_2_24"))
    def test_input(self, x, columns):
        utils.compare_tracing_methods(
            SimpleLinearModule(), x, columns.T, (torch.randn(4) * 3).to(x.dtype), fusible_ops=OPS
        )

    def test_strided_batch(self):
        utils.compare_tracing_methods(
            SimpleLinearModule(), inputs.transposed(3, 5, 7), torch.randn(4, 7), inputs.sliced(4), fusible_ops=OPS
        )

    def test_non_finite_bias(self):
        bias = torch.tensor([inputs.NAN, 1, -inputs.INF, inputs.INF])
        utils.compare_tracing_methods(SimpleLinearModule(), torch.randn(5, 7), torch.randn(4, 7), bias, fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = [utils.Shapes(min=(1, 2, 5), max=(6, 7, 5)), None, None]
        utils.compare_tracing_methods(
            SimpleLinearModule(),
            torch.randn(3, 4, 5),
            torch.randn(6, 5),
            torch.randn(6),
            fusible_ops=OPS,
            dynamic_shapes=shapes,
        )

    @utils.each(wrong_features=((5, 6), (4, 7), (4,)), wrong_bias_size=((5, 7), (4, 7), (3,)))
    def test_rejects(self, *shapes):
        utils.compare_tracing_methods_error(SimpleLinearModule(), *map(torch.randn, shapes), fusible_ops=OPS)

    @utils.each(_matmul.blocks())
    def test_blocks(self, x, columns):
        # In the cases about sizes the weight is contiguous, as a model's is.
        weight = columns.mT.contiguous() if columns.is_contiguous() else columns.mT
        utils.compare_tracing_methods(SimpleLinearModule(), x, weight, torch.randn(len(weight)), fusible_ops=OPS)

    @utils.each(_sizes.products(has_bias=True, is_linear=True))
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleLinearModule(), x, weight, bias, fusible_ops=OPS)

    @utils.each(
        inputs.only(
            _sizes.products(is_linear=True),
            "whole_tiles_of_256",
            "tiles_and_one",
            "inner_16384",
            "one_row_by_a_wide_matrix",
        )
    )
    def test_sizes_with_parameters(self, x, weight):
        layer = torch.nn.Linear(weight.shape[1], len(weight))
        utils.compare_traced(layer, x, fusible_ops=OPS)
