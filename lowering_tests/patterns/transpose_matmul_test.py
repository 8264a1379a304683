"""transpose, matmul: only a swap of the last two dimensions can become a GEMM flag."""

import torch

from lowering_tests import utils

OPS = {"aten::transpose", "aten::matmul"}


class TransposeMatmulModule(torch.nn.Module):
    def __init__(self, left, right):
        super().__init__()
        self.left, self.right = left, right

    def forward(self, a, b):
        return a.transpose(self.left[0], self.left[1]) @ b.transpose(self.right[0], self.right[1])


class TestTransposeMatmul(utils.LoweringTestCase):
    # Cubes, so that the wrong swap gives wrong values and no shape error.
    @utils.each(ordinary=((1, 2), (-1, -2)), batch_dimension=((0, 1), (0, 2)), no_swap=((2, -1), (1, 2)))
    def test_dims(self, left, right):
        utils.compare_tracing_methods(
            TransposeMatmulModule(left, right), torch.randn(4, 4, 4), torch.randn(4, 4, 4), fusible_ops=OPS
        )
