"""aten::_convolution: what tracing records for every convolution."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _convolution, _sizes

OPS = {"aten::_convolution"}


class SimpleConvolutionModule(torch.nn.Module):
    def __init__(self, stride, padding, dilation, transposed, output_padding, groups=1):
        super().__init__()
        self.stride, self.padding, self.dilation = stride, padding, dilation
        self.transposed, self.output_padding, self.groups = transposed, output_padding, groups

    def forward(self, x, weight, bias: torch.Tensor | None = None):
        # The last four arguments only choose among GPU algorithms.
        return torch._convolution(
            x,
            weight,
            bias,
            self.stride,
            self.padding,
            self.dilation,
            self.transposed,
            self.output_padding,
            self.groups,
            False,
            False,
            True,
            False,
        )


class TestConvolution(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleConvolutionModule(**_convolution.PLAIN_2D), _convolution.tensors(2), OPS)

    @utils.each(_convolution.GENERAL)
    def test_settings(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConvolutionModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(inputs.without(_convolution.operands(2), "unbatched"))
    def test_input(self, *tensors):
        utils.compare_tracing_methods(SimpleConvolutionModule(**_convolution.PLAIN_2D), *tensors, fusible_ops=OPS)

    def test_rejects_wrong_channels(self):
        x, weight, bias = _convolution.tensors(2)
        utils.compare_tracing_methods_error(
            SimpleConvolutionModule(**_convolution.PLAIN_2D), x[:, :3], weight, bias, fusible_ops=OPS
        )

    @utils.each(_convolution.GENERAL_BLOCKS)
    def test_blocks(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConvolutionModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.convolutions(2))
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleConvolutionModule(**_convolution.PLAIN_2D), x, weight, bias, fusible_ops=OPS)
