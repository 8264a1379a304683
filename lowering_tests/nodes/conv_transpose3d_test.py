"""aten::conv_transpose3d: the gradient of conv3d with respect to its input."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _convolution, _sizes, _spaces

OPS = {"aten::conv_transpose3d"}


class SimpleConvTranspose3dModule(torch.nn.Module):
    def __init__(self, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
        super().__init__()
        self.stride, self.padding, self.output_padding = stride, padding, output_padding
        self.groups, self.dilation = groups, dilation

    def forward(self, x, weight, bias: torch.Tensor | None = None):
        return F.conv_transpose3d(
            x, weight, bias, self.stride, self.padding, self.output_padding, self.groups, self.dilation
        )


class TestConvTranspose3d(utils.LoweringTestCase):
    scan_settings = scan.Scan(SimpleConvTranspose3dModule, OPS, **_spaces.convolution(3, transposed=True))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleConvTranspose3dModule(), _convolution.tensors(3, transposed=True), OPS)

    def test_parameters_with_all_settings(self):
        layer = torch.nn.ConvTranspose3d(
            4, 6, (2, 3, 2), (1, 3, 2), (0, 2, 1), output_padding=(0, 2, 1), dilation=(2, 1, 3), groups=2
        )
        utils.compare_tracing_methods(layer, _convolution.tensors(3)[0], fusible_ops=OPS)

    @utils.each(_convolution.settings(3, transposed=True))
    def test_settings(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConvTranspose3dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.operands(3, transposed=True))
    def test_input(self, *tensors):
        utils.compare_tracing_methods(SimpleConvTranspose3dModule(), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.invalid(3, transposed=True))
    def test_rejects(self, tensors, **settings):
        utils.compare_tracing_methods_error(SimpleConvTranspose3dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.blocks(3, transposed=True))
    def test_blocks(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConvTranspose3dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.convolutions(3, is_transposed=True))
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleConvTranspose3dModule(padding=1), x, weight, bias, fusible_ops=OPS)
