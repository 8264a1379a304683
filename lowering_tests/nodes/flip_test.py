"""aten::flip: reverses the listed dimensions."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::flip"}


class SimpleFlipModule(torch.nn.Module):
    def __init__(self, dims):
        super().__init__()
        self.dims = dims

    def forward(self, x):
        return torch.flip(x, self.dims)


class TestFlip(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleFlipModule, OPS, x=_spaces.any_tensor(_spaces.ANY_TYPE), dims=_spaces.dims)

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleFlipModule((1,)), torch.randn(3, 4), OPS)

    @utils.each(_shape.moved(3, inputs.TAIL), inputs.DEGENERATE)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleFlipModule((-1,)), x, fusible_ops=OPS)

    @utils.each(
        first=((0,),), apart_and_unordered=((2, 0),), negative=((-2,),), all_negative=((-1, -2, -3),), none=((),)
    )
    def test_dims(self, dims):
        utils.compare_tracing_methods(SimpleFlipModule(dims), torch.randn(3, 4, 5), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleFlipModule([0, 2]), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_a_repeated_dim(self):
        utils.compare_tracing_methods_error(SimpleFlipModule((1, -1)), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleFlipModule((0, 1)), x, fusible_ops=OPS)
