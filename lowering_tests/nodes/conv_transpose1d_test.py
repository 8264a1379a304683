"""aten::conv_transpose1d: the gradient of conv1d with respect to its input."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _convolution, _sizes, _spaces

OPS = {"aten::conv_transpose1d"}


class SimpleConvTranspose1dModule(torch.nn.Module):
    def __init__(self, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
        super().__init__()
        self.stride, self.padding, self.output_padding = stride, padding, output_padding
        self.groups, self.dilation = groups, dilation

    def forward(self, x, weight, bias: torch.Tensor | None = None):
        return F.conv_transpose1d(
            x, weight, bias, self.stride, self.padding, self.output_padding, self.groups, self.dilation
        )


class TestConvTranspose1d(utils.LoweringTestCase):
    scan_settings = scan.Scan(SimpleConvTranspose1dModule, OPS, **_spaces.convolution(1, transposed=True))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleConvTranspose1dModule(), _convolution.tensors(1, transposed=True), OPS)

    def test_parameters_with_all_settings(self):
        layer = torch.nn.ConvTranspose1d(4, 6, 2, 2, 1, output_padding=1, dilation=3, groups=2)
        utils.compare_tracing_methods(layer, _convolution.tensors(1)[0], fusible_ops=OPS)

    @utils.each(_convolution.settings(1, transposed=True))
    def test_settings(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConvTranspose1dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.operands(1, transposed=True))
    def test_input(self, *tensors):
        utils.compare_tracing_methods(SimpleConvTranspose1dModule(), *tensors, fusible_ops=OPS)

    def test_dilation_allows_output_padding_past_the_stride(self):
        utils.compare_tracing_methods(
            SimpleConvTranspose1dModule(output_padding=2, dilation=3),
            torch.randn(2, 2, 5),
            torch.randn(2, 2, 3),
            fusible_ops=OPS,
        )

    @utils.each(_convolution.invalid(1, transposed=True))
    def test_rejects(self, tensors, **settings):
        utils.compare_tracing_methods_error(SimpleConvTranspose1dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.blocks(1, transposed=True))
    def test_blocks(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConvTranspose1dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.convolutions(1, is_transposed=True))
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleConvTranspose1dModule(padding=1), x, weight, bias, fusible_ops=OPS)
