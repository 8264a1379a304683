"""aten::amin: the smallest value along dimensions, or NaN if there is one."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::amin"}


class SimpleAminModule(torch.nn.Module):
    def __init__(self, dim, keepdim=False):
        super().__init__()
        self.dim, self.keepdim = dim, keepdim

    def forward(self, x):
        return torch.amin(x, self.dim, self.keepdim)


class TestAmin(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleAminModule, OPS, **_spaces.reduction(dtype=_spaces.NUMBERS), keepdim=[False, True])

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAminModule([1]), torch.randn(3, 4, 5), OPS)

    @utils.each(inputs.without(_shape.EXTREMUM_ROWS, "ties"))
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleAminModule([-1]), x, fusible_ops=OPS)

    @utils.each(_shape.SEVERAL_DIMS, empty_list_means_all=((), False))
    def test_dims(self, dim, keepdim):
        utils.compare_tracing_methods(SimpleAminModule(dim, keepdim), torch.randn(3, 4, 5), fusible_ops=OPS)

    def test_rejects_an_empty_dim(self):
        utils.compare_tracing_methods_error(SimpleAminModule([1]), torch.randn(2, 0), fusible_ops=OPS)

    @utils.each(_shape.POSITIVE_LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleAminModule([dim]), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim())
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleAminModule([dim]), x, fusible_ops=OPS)
