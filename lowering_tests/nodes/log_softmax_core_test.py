"""aten::_log_softmax: the Core ATen form of log_softmax. On the CPU, half_to_float must be false."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::_log_softmax"}


class SimpleLogSoftmaxCoreModule(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        return torch.ops.aten._log_softmax(x, self.dim, False)


class TestLogSoftmaxCore(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLogSoftmaxCoreModule(1), torch.randn(3, 9), OPS)

    @utils.each(inputs.without(_shape.SOFTMAX_ROWS, "sliced", "one_element_rows"))
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleLogSoftmaxCoreModule(-1), x, fusible_ops=OPS)

    @utils.each(first=0, negative=-2)
    def test_dim(self, dim):
        utils.compare_tracing_methods(SimpleLogSoftmaxCoreModule(dim), torch.randn(3, 4, 5), fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleLogSoftmaxCoreModule(-3), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleLogSoftmaxCoreModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(sums=True))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleLogSoftmaxCoreModule(dim), x, fusible_ops=OPS)
