"""aten::conv1d: cross-correlation over the last dimension."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _convolution, _sizes, _spaces

OPS = {"aten::conv1d"}


class SimpleConv1dModule(torch.nn.Module):
    def __init__(self, stride=1, padding=0, dilation=1, groups=1):
        super().__init__()
        self.stride, self.padding, self.dilation = stride, padding, dilation
        self.groups = groups

    def forward(self, x, weight, bias: torch.Tensor | None = None):
        return F.conv1d(x, weight, bias, self.stride, self.padding, self.dilation, self.groups)


class TestConv1d(utils.LoweringTestCase):
    scan_settings = scan.Scan(SimpleConv1dModule, OPS, **_spaces.convolution(1))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleConv1dModule(), _convolution.tensors(1), OPS)

    def test_parameters_with_all_settings(self):
        layer = torch.nn.Conv1d(4, 6, 2, 2, 1, dilation=3, groups=2)
        utils.compare_tracing_methods(layer, _convolution.tensors(1)[0], fusible_ops=OPS)

    @utils.each(_convolution.settings(1), _convolution.named_padding(1))
    def test_settings(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConv1dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.operands(1))
    def test_input(self, *tensors):
        utils.compare_tracing_methods(SimpleConv1dModule(), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.invalid(1))
    def test_rejects(self, tensors, **settings):
        utils.compare_tracing_methods_error(SimpleConv1dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_convolution.blocks(1))
    def test_blocks(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleConv1dModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.convolutions(1))
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleConv1dModule(padding=1), x, weight, bias, fusible_ops=OPS)
