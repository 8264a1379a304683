"""matmul, add: one GEMM, if the addend has a bias's shape and `alpha` is kept."""

import torch

from lowering_tests import utils

OPS = {"aten::matmul", "aten::add"}


class MatmulAddModule(torch.nn.Module):
    def __init__(self, alpha=1.0):
        super().__init__()
        self.weight, self.alpha = torch.nn.Parameter(torch.randn(7, 5)), alpha

    def forward(self, x, addend):
        return torch.add(addend, x @ self.weight, alpha=self.alpha)


class TestMatmulAdd(utils.LoweringTestCase):
    @utils.each(
        ordinary=(1.0, (5,)),
        column=(1.0, (5, 1)),
        addend_is_larger=(1.0, (3, 5, 5)),
        alpha_scales_the_product=(-2.5, (5,)),
    )
    def test_addend(self, alpha, shape):
        utils.compare_tracing_methods(MatmulAddModule(alpha), torch.randn(5, 7), torch.randn(shape), fusible_ops=OPS)
