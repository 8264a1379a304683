"""aten::flatten: merges the dimensions from start_dim to end_dim, both included."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::flatten"}


class SimpleFlattenModule(torch.nn.Module):
    def __init__(self, start_dim=0, end_dim=-1):
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x):
        return torch.flatten(x, self.start_dim, self.end_dim)


class TestFlatten(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleFlattenModule(1), torch.randn(2, 3, 4, 5), OPS)

    @utils.each(_shape.moved(2, 3, 4, 5), inputs.DEGENERATE)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleFlattenModule(), x, fusible_ops=OPS)

    @utils.each(middle=(1, 2), leading=(0, 1), negative=(-3, -2), single=(2, 2))
    def test_dims(self, start_dim, end_dim):
        utils.compare_tracing_methods(SimpleFlattenModule(start_dim, end_dim), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    def test_empty_batch(self):
        utils.compare_tracing_methods(SimpleFlattenModule(1), torch.randn(0, 3, 4), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleFlattenModule(1), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_start_after_end(self):
        utils.compare_tracing_methods_error(SimpleFlattenModule(2, 1), torch.randn(2, 3, 4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleFlattenModule(), x, fusible_ops=OPS)
