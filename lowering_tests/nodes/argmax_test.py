"""aten::argmax: the first index of the largest value, or of a NaN."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::argmax"}


class SimpleArgmaxModule(torch.nn.Module):
    def __init__(self, dim=None, keepdim=False):
        super().__init__()
        self.dim, self.keepdim = dim, keepdim

    def forward(self, x):
        return torch.argmax(x, self.dim, self.keepdim)


class TestArgmax(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleArgmaxModule, OPS, **_spaces.selection(), keepdim=[False, True])

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleArgmaxModule(1), torch.randn(3, 4, 5), OPS)

    @utils.each(_shape.ORDERED_ROWS)
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleArgmaxModule(-1), x, fusible_ops=OPS)

    @utils.each(_shape.ONE_DIM, none_kept=(None, True))
    def test_dim(self, dim, keepdim):
        utils.compare_tracing_methods(SimpleArgmaxModule(dim, keepdim), torch.randn(3, 4, 5), fusible_ops=OPS)

    def test_flat_index_ignores_strides(self):
        x = inputs.transposed(3, 4, 5)
        x[0, 2, 3] = 9
        utils.compare_tracing_methods(SimpleArgmaxModule(), x, fusible_ops=OPS)

    def test_rejects_an_empty_dim(self):
        utils.compare_tracing_methods_error(SimpleArgmaxModule(1), torch.randn(2, 0), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleArgmaxModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(millions=True))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleArgmaxModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(_sizes.last_decides))
    def test_sizes_over_all_dims(self, x):
        utils.compare_traced(torch.argmax, x, fusible_ops=OPS)
