"""aten::_shape_as_tensor: the sizes as an int64 tensor."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL

OPS = {"aten::_shape_as_tensor"}


class SimpleShapeAsTensorModule(torch.nn.Module):
    def forward(self, x):
        return torch._shape_as_tensor(x)


class TestShapeAsTensor(utils.LoweringTestCase):
    @utils.each(
        inputs.DEGENERATE,
        inputs.layouts(2, 3, 4, 5),
        ordinary=lambda: torch.randn(2, 3, 5),
        one_dim=lambda: inputs.booleans(TAIL),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleShapeAsTensorModule(), x, fusible_ops=OPS)
