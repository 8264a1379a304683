"""aten::reshape: the elements in row-major order under another shape, copied if the strides require it."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::reshape"}


class SimpleReshapeModule(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.shape = shape

    def forward(self, x):
        return x.reshape(self.shape)


class SimpleReshapeFromSizesModule(torch.nn.Module):
    def forward(self, x):
        return x.reshape(x.size(1), -1)


class TestReshape(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleReshapeModule((6, 4)), torch.randn(2, 3, 4), OPS)

    @utils.each(_shape.moved(2, 3, 4, 5), expanded=lambda: inputs.expanded(4, 30))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleReshapeModule((5, 6, 4)), x, fusible_ops=OPS)

    @utils.each(
        inferred=((2, 3, 4), (3, -1, 2)),
        same_rank=((2, 6), (6, 2)),
        from_zero_dim=((), (-1,)),
        to_zero_dim=((1,), ()),
        stays_zero_dim=((), ()),
        zero_is_a_size=((3, 4, 0), (0, 4, 7)),
    )
    def test_shape(self, before, after):
        utils.compare_tracing_methods(SimpleReshapeModule(after), torch.randn(before), fusible_ops=OPS)

    def test_shape_from_sizes(self):
        utils.compare_tracing_methods(SimpleReshapeFromSizesModule(), torch.randn(2, 3, 4), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 5), max=(6, 7, 5))
        utils.compare_tracing_methods(
            SimpleReshapeModule((-1, 5)), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_a_count_that_does_not_divide(self):
        utils.compare_tracing_methods_error(SimpleReshapeModule((5, -1)), torch.randn(2, 3, 4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleReshapeModule((x.shape[1], -1)), x, fusible_ops=OPS)
