"""aten::expand: broadcasts to a larger shape, where -1 keeps a size."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::expand"}


class SimpleExpandModule(torch.nn.Module):
    def __init__(self, size, implicit=False):
        super().__init__()
        self.size, self.implicit = size, implicit

    def forward(self, x):
        return x.expand(self.size, implicit=self.implicit)


class TestExpand(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleExpandModule((3, 4, 19)), torch.randn(3, 1, 19), OPS)

    @utils.each(_shape.moved(3, 1, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleExpandModule((2, 3, 4, 5)), x, fusible_ops=OPS)

    @utils.each(
        kept=((3, 1), (-1, 4)),
        kept_after_new_dims=((3, 1), (2, -1, -1)),
        unchanged=((2, 3), (2, 3)),
        to_empty=((1, 3), (0, 3)),
        from_empty=((0, 1), (2, 0, 3)),
        zero_dim=((), (2, 3)),
        stays_zero_dim=((), ()),
    )
    def test_size(self, shape, size):
        utils.compare_tracing_methods(SimpleExpandModule(size), torch.randn(shape), fusible_ops=OPS)

    def test_implicit(self):
        utils.compare_tracing_methods(SimpleExpandModule((2, 3), implicit=True), torch.randn(3), fusible_ops=OPS)

    @utils.each(growing_a_size_above_one=((4, 3),), shrinking_to_one=((1, 3),))
    def test_rejects(self, size):
        utils.compare_tracing_methods_error(SimpleExpandModule(size), torch.randn(2, 3), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleExpandModule((2, *x.shape)), x, fusible_ops=OPS)
