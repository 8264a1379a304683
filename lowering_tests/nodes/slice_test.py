"""aten::slice: a stepped range along a dimension, with bounds clamped as in Python."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::slice"}


class SimpleSliceModule(torch.nn.Module):
    def __init__(self, dim, start, end, step=1):
        super().__init__()
        self.dim, self.start, self.end, self.step = dim, start, end, step

    def forward(self, x):
        return torch.ops.aten.slice(x, self.dim, self.start, self.end, self.step)


class SimpleSliceSubscriptModule(torch.nn.Module):
    def forward(self, x):
        return x[1:, :-1, ::2]


class SimpleSliceWriteModule(torch.nn.Module):
    def forward(self, x):
        x[:, 1::2].neg_()
        return x + 1


class TestSlice(utils.LoweringTestCase):
    scan_bounds = scan.Scan(SimpleSliceModule, OPS, **_spaces.bounds(), dynamic=_spaces.sometimes({"x": (0,)}))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSliceSubscriptModule(), torch.randn(3, 4, 5), OPS)

    @utils.each(_shape.moved(3, 4, 5), empty=lambda: torch.randn(2, 0, 3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSliceModule(1, 1, 4), x, fusible_ops=OPS)

    @utils.each(
        negative_bounds=(1, -6, -2, 1),
        negative_dim=(-2, 1, 3, 1),
        last_dim_from_the_end=(-1, 1, 3, 1),
        step_does_not_divide=(1, 1, 8, 3),
        step_past_the_end=(1, 2, 9, 20),
        open_bounds=(1, None, None, 2),
        end_past_the_size=(0, 2, 100, 1),
        largest_end=(1, 3, 2**63 - 1, 2),
        start_before_the_first=(1, -100, 4, 3),
        start_past_the_size=(0, 7, 9, 1),
        end_before_start=(1, 5, 2, 1),
        end_of_zero=(1, 0, 0, 1),
    )
    def test_range(self, dim, start, end, step):
        utils.compare_tracing_methods(SimpleSliceModule(dim, start, end, step), torch.randn(4, 9), fusible_ops=OPS)

    def test_write_reaches_the_input(self):
        utils.compare_tracing_methods(SimpleSliceWriteModule(), torch.randn(3, 5), fusible_ops=OPS)

    def test_dynamic_shapes_with_negative_dim(self):
        shapes = utils.Shapes(min=(1, 4), max=(6, 4))
        utils.compare_tracing_methods(
            SimpleSliceModule(-1, 1, 3), torch.randn(3, 4), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 4), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleSliceModule(2, 1, -1), torch.randn(3, 4, 6), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_a_negative_step(self):
        utils.compare_tracing_methods_error(SimpleSliceModule(0, 3, 0, -1), torch.randn(5), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(lambda x: x[1:, 1::2], x, fusible_ops=OPS)
