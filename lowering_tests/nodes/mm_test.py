"""aten::mm: the product of two matrices."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _matmul, _sizes, _spaces

OPS = {"aten::mm"}


class SimpleMmModule(torch.nn.Module):
    def forward(self, a, b):
        return torch.mm(a, b)


class TestMm(utils.LoweringTestCase):
    scan_shapes = scan.Scan(
        SimpleMmModule, OPS, **_spaces.product(), dynamic=_spaces.sometimes({"a": (0,)}, {"a": (1,), "b": (0,)})
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMmModule(), (torch.randn(5, 7), torch.randn(7, 4)), OPS)

    @utils.each(_matmul.factors(), _matmul.integer_factors(), _matmul.shapes())
    def test_input(self, a, b):
        utils.compare_tracing_methods(SimpleMmModule(), a, b, fusible_ops=OPS)

    @utils.each(_matmul.invalid_factors(), vector=lambda: (torch.randn(5, 7), torch.randn(7)))
    def test_rejects(self, a, b):
        utils.compare_tracing_methods_error(SimpleMmModule(), a, b, fusible_ops=OPS)

    @utils.each(_matmul.blocks())
    def test_blocks(self, a, b):
        utils.compare_tracing_methods(SimpleMmModule(), a, b, fusible_ops=OPS)

    @utils.each(_sizes.products())
    def test_sizes(self, a, b):
        utils.compare_traced(SimpleMmModule(), a, b, fusible_ops=OPS)
