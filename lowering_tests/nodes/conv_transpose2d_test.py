"""aten::conv_transpose2d: the gradient of conv2d with respect to its input."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _convolution, _sizes, _spaces

OPS = {"aten::conv_transpose2d"}


class SimpleConvTranspose2dModule(torch.nn.Module):
    def __init__(self, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
        super().__init__()
        self.stride, self.padding, self.output_padding = stride, padding, output_padding
        self.groups, self.dilation = groups, dilation

    def forward(self, x, weight, bias: torch.Tensor | None = None):
        return F.conv_transpose2d(
            x, weight, bias, self.stride, self.padding, self.output_padding, self.groups, self.dilation
        )


class TestConvTranspose2d(utils.LoweringTestCase):
    scan_settings = scan.Scan(SimpleConvTranspose2dModule, OPS, **_spaces.convolution(2, transposed=True))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleConvTranspose2dModule(), _convolution.tensors(2, transposed=True), OPS)

    def test_ordinary_parameters(self):
        utils.compare_tracing_methods(
            torch.nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1), _convolution.tensors(2)[0], fusible_ops=OPS
        )

    def test_parameters_with_all_settings(self):
        layer = torch.nn.ConvTranspose2d(
            4, 6, (3, 2), (3, 2), (2, 1), output_padding=(2, 1), dilation=(1, 3), groups=2, bias=False
        )
        utils.compare_tracing_methods(layer, _convolution.tensors(2)[0], fusible_ops=OPS)

    @utils.each(_convolution.settings(2, transposed=True))
    def test_settings(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConvTranspose2dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.operands(2, transposed=True))
    def test_input(self, *tensors):
        utils.compare_tracing_methods(SimpleConvTranspose2dModule(), *tensors, fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = [utils.Shapes(min=(1, 3, 4, 5), max=(4, 3, 12, 16)), None]
        utils.compare_tracing_methods(
            SimpleConvTranspose2dModule(stride=2, padding=1),
            torch.randn(2, 3, 7, 9),
            torch.randn(3, 4, 3, 3),
            fusible_ops=OPS,
            dynamic_shapes=shapes,
        )

    @utils.each(_convolution.invalid(2, transposed=True))
    def test_rejects(self, tensors, **settings):
        utils.compare_tracing_methods_error(SimpleConvTranspose2dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.blocks(2, transposed=True))
    def test_blocks(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConvTranspose2dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.convolutions(2, is_transposed=True))
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleConvTranspose2dModule(padding=1), x, weight, bias, fusible_ops=OPS)
