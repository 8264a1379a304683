"""aten::sym_stride: the step between neighbours along a dimension, read at run time.

The tracer does not record this op, so the tests script.
"""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::sym_stride"}


class SimpleSymStrideModule(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        return x + torch.ops.aten.sym_stride(x, self.dim)


class TestSymStride(utils.LoweringTestCase):
    @utils.each(ordinary=0, negative=-2)
    def test_dim(self, dim):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleSymStrideModule(dim), torch.randn(3, 4, 5), fusible_ops=OPS, scripted=True, dynamic_shapes=shapes
        )

    def test_transposed(self):
        utils.compare_tracing_methods(
            SimpleSymStrideModule(1),
            inputs.transposed(3, 4),
            fusible_ops=OPS,
            scripted=True,
            extra_inputs=[inputs.transposed(5, 2), inputs.transposed(0, 2)],
        )
