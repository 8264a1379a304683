"""aten::transpose: swaps two dimensions."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::transpose"}


class SimpleTransposeModule(torch.nn.Module):
    def __init__(self, dim0, dim1):
        super().__init__()
        self.dim0, self.dim1 = dim0, dim1

    def forward(self, x):
        return x.transpose(self.dim0, self.dim1)


class SimpleTransposeInPlaceModule(torch.nn.Module):
    def forward(self, x):
        y = x.clone()
        y.transpose_(1, 2)
        return y


class SimpleTransposeWriteModule(torch.nn.Module):
    def forward(self, x):
        x.transpose(0, 1)[1].add_(1)
        return x * 2


class TestTranspose(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleTransposeModule(1, 2), torch.randn(2, 3, 19), OPS)

    @utils.each(_shape.moved(2, 3, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleTransposeModule(1, 3), x, fusible_ops=OPS)

    @utils.each(
        negative=((2, 3, 4), -1, -3),
        equal_sizes=((3, 3, 3), 2, 0),
        same_dim=((2, 3), 1, -1),
        empty=((2, 0, 3), 0, 1),
        zero_dim=((), 0, -1),
    )
    def test_dims(self, shape, dim0, dim1):
        utils.compare_tracing_methods(SimpleTransposeModule(dim0, dim1), torch.randn(shape), fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(SimpleTransposeInPlaceModule(), torch.randn(2, 3, 4), fusible_ops=OPS)

    def test_write_reaches_the_input(self):
        utils.compare_tracing_methods(SimpleTransposeWriteModule(), torch.randn(3, 4), fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleTransposeModule(0, 3), torch.randn(2, 3, 4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleTransposeModule(0, 1), x, fusible_ops=OPS)
