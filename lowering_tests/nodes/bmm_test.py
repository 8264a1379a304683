"""aten::bmm: a batch of matrix products."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _matmul, _sizes, _spaces

OPS = {"aten::bmm"}


class SimpleBmmModule(torch.nn.Module):
    def forward(self, a, b):
        return torch.bmm(a, b)


class TestBmm(utils.LoweringTestCase):
    scan_shapes = scan.Scan(
        SimpleBmmModule, OPS, **_spaces.product(_spaces.SIZE), dynamic=_spaces.sometimes({"a": (0,), "b": (0,)})
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleBmmModule(), (torch.randn(3, 5, 7), torch.randn(3, 7, 4)), OPS)

    @utils.each(
        _matmul.factors(3),
        _matmul.integer_factors(3),
        _matmul.shapes(3),
        empty_batch=lambda: (torch.randn(0, 5, 7), torch.randn(0, 7, 4)),
    )
    def test_input(self, a, b):
        utils.compare_tracing_methods(SimpleBmmModule(), a, b, fusible_ops=OPS)

    @utils.each(
        _matmul.invalid_factors(3), batch_does_not_broadcast=lambda: (torch.randn(3, 5, 7), torch.randn(1, 7, 4))
    )
    def test_rejects(self, a, b):
        utils.compare_tracing_methods_error(SimpleBmmModule(), a, b, fusible_ops=OPS)

    @utils.each(_matmul.blocks(2))
    def test_blocks(self, a, b):
        utils.compare_tracing_methods(SimpleBmmModule(), a, b, fusible_ops=OPS)

    @utils.each(_sizes.products(is_batched=True))
    def test_sizes(self, a, b):
        utils.compare_traced(SimpleBmmModule(), a, b, fusible_ops=OPS)
