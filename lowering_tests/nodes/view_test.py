"""aten::view: the same memory under another shape."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape

OPS = {"aten::view"}


class SimpleViewModule(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.shape = shape

    def forward(self, x):
        return x.view(self.shape)


class SimpleViewWriteModule(torch.nn.Module):
    def forward(self, x):
        x.view(-1)[3:7].mul_(2)
        return x + 1


class TestView(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleViewModule((6, 19)), torch.randn(2, 3, 19), OPS)

    @utils.each(_shape.moved(3, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleViewModule((3, 2, 2, 5)), x, fusible_ops=OPS)

    @utils.each(
        inferred=((2, 3, 4), (4, -1, 2)),
        flat=((2, 3, 4), (-1,)),
        from_zero_dim=((), (1, 1)),
        to_zero_dim=((1, 1), ()),
        stays_zero_dim=((), ()),
        zero_is_a_size=((2, 0, 3), (0, 5)),
    )
    def test_shape(self, before, after):
        utils.compare_tracing_methods(SimpleViewModule(after), torch.randn(before), fusible_ops=OPS)

    def test_write_reaches_the_input(self):
        utils.compare_tracing_methods(SimpleViewWriteModule(), torch.randn(3, 4), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 5), max=(6, 7, 5))
        utils.compare_tracing_methods(
            SimpleViewModule((-1, 5)), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    @utils.each(another_count=((5, 5),), two_inferred=((-1, -1),))
    def test_rejects(self, shape):
        utils.compare_tracing_methods_error(SimpleViewModule(shape), torch.randn(2, 3, 4), fusible_ops=OPS)
