"""aten::repeat: tiles the whole tensor."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::repeat"}


class SimpleRepeatModule(torch.nn.Module):
    def __init__(self, repeats):
        super().__init__()
        self.repeats = repeats

    def forward(self, x):
        return x.repeat(self.repeats)


class TestRepeat(utils.LoweringTestCase):
    scan_counts = scan.Scan(
        SimpleRepeatModule,
        OPS,
        x=_spaces.any_tensor(size=range(1, 4), ranks=(1, 2, 3)),
        repeats=lambda x: [([1, 2, 3, 0],) * (x.ndim + more) for more in range(3)],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleRepeatModule((2, 3)), torch.randn(3, 4), OPS)

    @utils.each(_shape.moved(3, 4, 5), inputs.DEGENERATE)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleRepeatModule((2, 1, 3)), x, fusible_ops=OPS)

    @utils.each(once=((1, 1),), new_dims=((3, 2, 1, 2),), zero=((0, 2),))
    def test_repeats(self, repeats):
        utils.compare_tracing_methods(SimpleRepeatModule(repeats), torch.randn(2, 3), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleRepeatModule((2, 1, 3)), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_fewer_repeats_than_dims(self):
        utils.compare_tracing_methods_error(SimpleRepeatModule((2,)), torch.randn(2, 3), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleRepeatModule((2, 2)), x, fusible_ops=OPS)
