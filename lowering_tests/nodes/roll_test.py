"""aten::roll: shifts with wrap-around, over the flattened tensor if no dimension is named."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::roll"}


class SimpleRollModule(torch.nn.Module):
    def __init__(self, shifts, dims=()):
        super().__init__()
        self.shifts, self.dims = shifts, dims

    def forward(self, x):
        return torch.roll(x, self.shifts, self.dims)


class TestRoll(utils.LoweringTestCase):
    scan_shifts = scan.Scan(
        SimpleRollModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE),
        dims=lambda x: [(), *_spaces.dims(x)],
        shifts=lambda dims: ([range(8), range(-1, -8, -1)],) * max(len(dims), 1),
        dynamic=_spaces.sometimes({"x": (0,)}),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleRollModule((1,), (1,)), torch.randn(3, 5), OPS)

    @utils.each(_shape.moved(3, 5), inputs.DEGENERATE)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleRollModule((2,)), x, fusible_ops=OPS)

    @utils.each(
        backwards=((-1,), (1,)),
        negative_dim=((2,), (-2,)),
        past_the_size=((7,), (0,)),
        backwards_past_the_size=((-11,), (2,)),
        full_turn=((4,), (1,)),
        several=((1, -2), (2, 0)),
        same_dim_twice=((1, 2), (2, 2)),
    )
    def test_shifts(self, shifts, dims):
        utils.compare_tracing_methods(SimpleRollModule(shifts, dims), torch.randn(3, 4, 5), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleRollModule([2], [-1]), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_more_shifts_than_dims(self):
        utils.compare_tracing_methods_error(SimpleRollModule((1, 2), (0,)), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleRollModule((1, -2), (0, 1)), x, fusible_ops=OPS)
