"""aten::size: the length of one dimension, or of all."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::size"}


class SimpleSizeModule(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        return x + x.size(self.dim)


class WholeSizeModule(torch.nn.Module):
    def forward(self, x, y):
        return y.reshape(x.size())


class TestSize(utils.LoweringTestCase):
    @utils.each(
        ordinary=lambda: (torch.randn(2, 3, 5), 1),
        first=lambda: (torch.randn(2, 3, 5), 0),
        negative=lambda: (torch.randn(2, 3, 5), -1),
        transposed=lambda: (inputs.transposed(2, 3, 5), 0),
        expanded=lambda: (inputs.expanded(4, 3), 0),
    )
    def test_dim(self, x, dim):
        utils.compare_tracing_methods(SimpleSizeModule(dim), x, fusible_ops=OPS)

    @utils.each(three_dims=[2, 3, 5], empty=[2, 0, 3])
    def test_all_dims(self, shape):
        utils.compare_tracing_methods(
            WholeSizeModule(), torch.randn(shape), torch.randn(shape).flatten(), fusible_ops=OPS
        )
