"""aten::_local_scalar_dense: what `item` becomes in Core ATen."""

import torch

from lowering_tests import utils
from lowering_tests.inputs import INF
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::_local_scalar_dense"}

# A trace would record the number as a constant, so the modules are scripted.


class SimpleLocalScalarDenseModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten._local_scalar_dense(x)


class ScalingLocalScalarDenseModule(torch.nn.Module):
    def forward(self, x, y):
        return y * torch.ops.aten._local_scalar_dense(x)


class TestLocalScalarDense(utils.LoweringTestCase):
    @utils.each(pointwise.SINGLE_VALUES, infinity=lambda: torch.tensor(-INF))
    def test_value(self, x):
        utils.compare_tracing_methods(SimpleLocalScalarDenseModule(), x, fusible_ops=OPS, scripted=True)

    def test_as_an_operand(self):
        utils.compare_tracing_methods(
            ScalingLocalScalarDenseModule(), torch.tensor(-1.5), pointwise.plain(), fusible_ops=OPS, scripted=True
        )
