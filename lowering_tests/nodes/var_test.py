"""aten::var: the variance, with the count less a correction as its divisor."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::var"}


class SimpleVarModule(torch.nn.Module):
    def __init__(self, dim, correction=None, keepdim=False):
        super().__init__()
        self.dim, self.correction, self.keepdim = dim, correction, keepdim

    def forward(self, x):
        return torch.var(x, self.dim, correction=self.correction, keepdim=self.keepdim)


class SimpleVarUnbiasedModule(torch.nn.Module):
    def __init__(self, dim, unbiased, keepdim):
        super().__init__()
        self.dim, self.unbiased, self.keepdim = dim, unbiased, keepdim

    def forward(self, x):
        return torch.var(x, self.dim, self.unbiased, self.keepdim)


class SimpleVarAllModule(torch.nn.Module):
    def __init__(self, unbiased):
        super().__init__()
        self.unbiased = unbiased

    def forward(self, x):
        return torch.var(x, self.unbiased)


class TestVar(utils.LoweringTestCase):
    scan_dims = scan.Scan(
        SimpleVarModule, OPS, **_spaces.reduction(), correction=[None, 0, 2, 0.5], keepdim=[False, True]
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleVarModule([1]), torch.randn(3, 9), OPS)

    @utils.each(_shape.SPREAD_ROWS)
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleVarModule([-1]), x, fusible_ops=OPS)

    @utils.each(_shape.CORRECTIONS)
    def test_correction(self, dim, correction, keepdim):
        utils.compare_tracing_methods(SimpleVarModule(dim, correction, keepdim), torch.randn(3, 4, 5), fusible_ops=OPS)

    @utils.each(unbiased=([0, -1], True, False), biased_kept=([1], False, True))
    def test_flag(self, dim, unbiased, keepdim):
        utils.compare_tracing_methods(
            SimpleVarUnbiasedModule(dim, unbiased, keepdim), torch.randn(3, 4, 5) + 100, fusible_ops=OPS
        )

    @utils.each(unbiased=True, biased=False)
    def test_all(self, unbiased):
        utils.compare_tracing_methods(SimpleVarAllModule(unbiased), torch.randn(3, 4) + 100, fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleVarModule([-1]), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_a_repeated_dim(self):
        utils.compare_tracing_methods_error(SimpleVarModule([0, 0]), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleVarModule([dim]), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(sums=True))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleVarModule([dim]), x, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(_sizes.last_decides, sums=True))
    def test_sizes_over_all_dims(self, x):
        utils.compare_traced(torch.var, x, fusible_ops=OPS)
