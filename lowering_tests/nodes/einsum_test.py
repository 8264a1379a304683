"""aten::einsum: sums of products, named by an equation."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _matmul, _sizes

OPS = {"aten::einsum"}


class SimpleEinsumModule(torch.nn.Module):
    def __init__(self, equation):
        super().__init__()
        self.equation = equation

    def forward(self, a, b: torch.Tensor | None = None, c: torch.Tensor | None = None):
        if b is None:
            return torch.einsum(self.equation, [a])
        if c is None:
            return torch.einsum(self.equation, [a, b])
        return torch.einsum(self.equation, [a, b, c])


class TestEinsum(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleEinsumModule("bij,bjk->bik"), (torch.randn(3, 5, 7), torch.randn(3, 7, 4)), OPS
        )

    @utils.each(
        permutation=("ijk->kij", (3, 3, 3)),
        sum=("ijk->j", (2, 3, 4)),
        trace=("ii", (5, 5)),
        diagonal=("iji->ji", (4, 3, 4)),
        dot=("i,i->", (inputs.TAIL,), (inputs.TAIL,)),
        outer=("i,j->ji", (4,), (4,)),
        attention_scores=("bqhd,bkhd->bhqk", (2, 5, 3, 7), (2, 5, 3, 7)),
        two_contracted=("ijk,kjl->il", (2, 4, 4), (4, 4, 5)),
        summed_in_one_operand=("ij,kl->ik", (2, 3), (4, 5)),
        implicit_output_is_sorted=("cb,ba", (4, 3), (3, 4)),
        capitals_and_spaces=("aB, Bb -> ba", (2, 3), (3, 4)),
        ellipsis_broadcasts=("...ij,...jk->...ik", (2, 1, 5, 7), (3, 7, 4)),
        ellipsis_moves=("i...j->j...i", (2, 3, 4, 5)),
        ellipsis_is_summed=("...i->i", (2, 3, 4)),
        size_one_broadcasts=("ij,ij->i", (3, 1), (3, 4)),
        zero_dim=(",i->i", (), (4,)),
        three_operands=("bi,oij,bj->bo", (2, 3), (5, 3, 4), (2, 4)),
    )
    def test_equation(self, equation, *shapes):
        utils.compare_tracing_methods(SimpleEinsumModule(equation), *map(torch.randn, shapes), fusible_ops=OPS)

    @utils.each(
        inputs.without(_matmul.factors(), "long_inner"), inputs.without(_matmul.integer_factors(), "int32_past_2_24")
    )
    def test_input(self, a, b):
        utils.compare_tracing_methods(SimpleEinsumModule("ij,jk->ki"), a, b, fusible_ops=OPS)

    def test_sum_of_integers_widens(self):
        utils.compare_tracing_methods(SimpleEinsumModule("ij->i"), inputs.integers(torch.uint8, 3, 19), fusible_ops=OPS)

    @utils.each(sizes_differ=("ij,jk->ik", (2, 3), (4, 5)), unknown_output=("ij->ik", (2, 3)))
    def test_rejects(self, equation, *shapes):
        utils.compare_tracing_methods_error(SimpleEinsumModule(equation), *map(torch.randn, shapes), fusible_ops=OPS)

    @utils.each(_matmul.BATCHES)
    def test_blocks(self, a, b):
        utils.compare_tracing_methods(SimpleEinsumModule("...ij,...jk->...ik"), a, b, fusible_ops=OPS)

    @utils.each(_sizes.products(is_batched=True))
    def test_sizes(self, a, b):
        utils.compare_traced(SimpleEinsumModule("bij,bjk->bik"), a, b, fusible_ops=OPS)
