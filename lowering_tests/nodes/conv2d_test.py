"""aten::conv2d: cross-correlation over the last two dimensions."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _convolution, _sizes, _spaces

OPS = {"aten::conv2d"}


class SimpleConv2dModule(torch.nn.Module):
    def __init__(self, stride=1, padding=0, dilation=1, groups=1):
        super().__init__()
        self.stride, self.padding, self.dilation = stride, padding, dilation
        self.groups = groups

    def forward(self, x, weight, bias: torch.Tensor | None = None):
        return F.conv2d(x, weight, bias, self.stride, self.padding, self.dilation, self.groups)


class TestConv2d(utils.LoweringTestCase):
    scan_settings = scan.Scan(SimpleConv2dModule, OPS, **_spaces.convolution(2))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleConv2dModule(), _convolution.tensors(2), OPS)

    def test_ordinary_parameters(self):
        utils.compare_tracing_methods(
            torch.nn.Conv2d(4, 6, 3, stride=2, padding=1), _convolution.tensors(2)[0], fusible_ops=OPS
        )

    def test_parameters_with_all_settings(self):
        layer = torch.nn.Conv2d(4, 6, (3, 2), (3, 2), (2, 1), dilation=(1, 3), groups=2, bias=False)
        utils.compare_tracing_methods(layer, _convolution.tensors(2)[0], fusible_ops=OPS)

    @utils.each(_convolution.settings(2), _convolution.named_padding(2))
    def test_settings(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConv2dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.operands(2))
    def test_input(self, *tensors):
        utils.compare_tracing_methods(SimpleConv2dModule(), *tensors, fusible_ops=OPS)

    def test_three_by_three_with_many_channels(self):
        # The shape for which backends switch to Winograd's algorithm.
        utils.compare_tracing_methods(
            SimpleConv2dModule(padding=1), torch.randn(1, 16, 10, 13), torch.randn(16, 16, 3, 3), fusible_ops=OPS
        )

    def test_large_input_small_weight(self):
        x, weight, bias = _convolution.tensors(2)
        utils.compare_tracing_methods(SimpleConv2dModule(), x * 1e20, weight * 1e-20, bias, fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = [utils.Shapes(min=(1, 3, 4, 5), max=(4, 3, 12, 16)), None]
        utils.compare_tracing_methods(
            SimpleConv2dModule(stride=2, padding=1),
            torch.randn(2, 3, 7, 9),
            torch.randn(4, 3, 3, 3),
            fusible_ops=OPS,
            dynamic_shapes=shapes,
        )

    def test_rejects_same_padding_with_stride(self):
        utils.compare_tracing_methods_error(
            SimpleConv2dModule(stride=2, padding="same"), *_convolution.tensors(2), fusible_ops=OPS
        )

    @utils.each(_convolution.invalid(2))
    def test_rejects(self, tensors, **settings):
        utils.compare_tracing_methods_error(SimpleConv2dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.blocks(2))
    def test_blocks(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConv2dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.convolutions(2, millions=True))
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleConv2dModule(padding=1), x, weight, bias, fusible_ops=OPS)

    @utils.each(_sizes.images(2, lambda x: [torch.randn(x.shape[1], 1, 3, 3)]))
    def test_depthwise_sizes(self, x, weight):
        utils.compare_traced(SimpleConv2dModule(padding=1, groups=x.shape[1]), x, weight, fusible_ops=OPS)

    @utils.each(inputs.only(_sizes.convolutions(2), "whole_tiles", "tiles_less_one", "tiles_and_one", "2051_channels"))
    def test_pointwise_sizes(self, x, weight, _bias):
        layer = torch.nn.Conv2d(x.shape[1], len(weight), 1)
        utils.compare_traced(layer, x, fusible_ops=OPS)
