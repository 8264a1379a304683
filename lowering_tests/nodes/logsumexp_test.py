"""aten::logsumexp: log(sum(exp(x))), without overflow."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::logsumexp"}


class SimpleLogsumexpModule(torch.nn.Module):
    def __init__(self, dim, keepdim=False):
        super().__init__()
        self.dim, self.keepdim = dim, keepdim

    def forward(self, x):
        return torch.logsumexp(x, self.dim, self.keepdim)


class TestLogsumexp(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleLogsumexpModule, OPS, **_spaces.reduction(), keepdim=[False, True])

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLogsumexpModule([1]), torch.randn(3, 9), OPS)

    @utils.each(
        _shape.SOFTMAX_ROWS, empty_rows=lambda: torch.zeros(2, 0), integers=lambda: torch.randint(-9, 10, (3, 5))
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleLogsumexpModule([-1]), x, fusible_ops=OPS)

    @utils.each(_shape.SEVERAL_DIMS)
    def test_dims(self, dim, keepdim):
        utils.compare_tracing_methods(SimpleLogsumexpModule(dim, keepdim), torch.randn(3, 4, 5), fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleLogsumexpModule([2]), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleLogsumexpModule([dim]), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(sums=True))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleLogsumexpModule([dim]), x, fusible_ops=OPS)
