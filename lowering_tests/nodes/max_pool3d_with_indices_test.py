"""aten::max_pool3d_with_indices: each window's maximum, and a place in its channel that holds it."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::max_pool3d_with_indices"}


class SimpleMaxPool3dWithIndicesModule(torch.nn.Module):
    def __init__(self, kernel_size, stride=(), padding=0, dilation=1, ceil_mode=False):
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.dilation, self.ceil_mode = dilation, ceil_mode

    def forward(self, x):
        return torch.ops.aten.max_pool3d_with_indices(
            x, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        )


class TestMaxPool3dWithIndices(utils.LoweringTestCase):
    scan_windows = scan.Scan(SimpleMaxPool3dWithIndicesModule, OPS, **_spaces.max_pool(3))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMaxPool3dWithIndicesModule(2), torch.randn(_pooling.shape(3)), OPS)

    @utils.each(_pooling.max_settings(3))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleMaxPool3dWithIndicesModule(**settings), torch.randn(_pooling.shape(3)), fusible_ops=OPS
        )

    @utils.each(_pooling.max_images(3), _pooling.max_integers(3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleMaxPool3dWithIndicesModule(**_pooling.USUAL), x, fusible_ops=OPS)

    def test_rejects_padding_past_half_the_kernel(self):
        utils.compare_tracing_methods_error(
            SimpleMaxPool3dWithIndicesModule(2, padding=2), torch.randn(_pooling.shape(3)), fusible_ops=OPS
        )

    @utils.each(_pooling.max_blocks(3))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleMaxPool3dWithIndicesModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(3))
    def test_sizes(self, x):
        utils.compare_traced(SimpleMaxPool3dWithIndicesModule(3, 2, 1), x, fusible_ops=OPS)
