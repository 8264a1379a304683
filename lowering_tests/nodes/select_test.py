"""aten::select: one slice along a dimension, which is dropped."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::select"}


class SimpleSelectModule(torch.nn.Module):
    def __init__(self, dim, index):
        super().__init__()
        self.dim, self.index = dim, index

    def forward(self, x):
        return x.select(self.dim, self.index)


class SimpleSelectWriteModule(torch.nn.Module):
    def forward(self, x):
        x.select(1, 2).mul_(3)
        return x + 1


class TestSelect(utils.LoweringTestCase):
    scan_positions = scan.Scan(
        SimpleSelectModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE, size=_spaces.SIZE),
        dim=_spaces.dim,
        index=lambda x, dim: [range(x.shape[dim]), range(-1, -x.shape[dim] - 1, -1)],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSelectModule(1, 2), torch.randn(3, 4, 5), OPS)

    @utils.each(_shape.moved(3, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSelectModule(1, 3), x, fusible_ops=OPS)

    @utils.each(
        first=((3, 4), 0, 0),
        negative_dim=((3, 4, 5), -2, 1),
        last_from_the_end=((3, 4), 1, -1),
        first_from_the_end=((3, 4), 0, -3),
        to_zero_dim=((5,), 0, 3),
        beside_a_size_of_one=((1, 4, 1), 1, 2),
        empty=((2, 0, 3), 2, 1),
    )
    def test_position(self, shape, dim, index):
        utils.compare_tracing_methods(SimpleSelectModule(dim, index), torch.randn(shape), fusible_ops=OPS)

    def test_write_reaches_the_input(self):
        utils.compare_tracing_methods(SimpleSelectWriteModule(), torch.randn(3, 4), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleSelectModule(1, -1), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    @utils.each(an_index_past_the_end=3, an_index_before_the_start=-4)
    def test_rejects(self, index):
        utils.compare_tracing_methods_error(SimpleSelectModule(0, index), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSelectModule(1, x.shape[1] - 1), x, fusible_ops=OPS)
