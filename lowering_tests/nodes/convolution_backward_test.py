"""aten::convolution_backward: the gradients of a convolution's input, weight and bias."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _convolution, _normalization

OPS = {"aten::convolution_backward"}


class SimpleConvolutionBackwardModule(torch.nn.Module):
    def __init__(self, stride, padding, dilation, transposed, output_padding, groups=1, output_mask=(True, True, True)):
        super().__init__()
        self.stride, self.padding, self.dilation = stride, padding, dilation
        self.transposed, self.output_padding, self.groups = transposed, output_padding, groups
        self.output_mask = output_mask
        self.wanted = [index for index in range(3) if output_mask[index]]

    def forward(self, gradient, x, weight):
        gradients = list(
            torch.ops.aten.convolution_backward(
                gradient,
                x,
                weight,
                [gradient.size(1)],
                self.stride,
                self.padding,
                self.dilation,
                self.transposed,
                self.output_padding,
                self.groups,
                self.output_mask,
            )
        )
        return [gradients[index] for index in self.wanted]


def with_gradient(tensors, settings):
    x, weight = tensors[:2]
    return torch.randn_like(torch.convolution(x, weight, None, **{"groups": 1, **settings})), x, weight


class TestConvolutionBackward(utils.LoweringTestCase):
    """Scripted, because tracing cannot record `output_mask`."""

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleConvolutionBackwardModule(**_convolution.PLAIN_2D),
            with_gradient(_convolution.tensors(2), _convolution.PLAIN_2D),
            OPS,
            scripted=True,
        )

    @utils.each(_convolution.GENERAL)
    def test_settings(self, tensors, **settings):
        utils.compare_tracing_methods(
            SimpleConvolutionBackwardModule(**settings),
            *with_gradient(tensors, settings),
            fusible_ops=OPS,
            scripted=True,
        )

    @utils.each(_normalization.OUTPUT_MASKS)
    def test_only(self, output_mask):
        module = SimpleConvolutionBackwardModule(**_convolution.PLAIN_2D, output_mask=output_mask)
        utils.compare_tracing_methods(
            module, *with_gradient(_convolution.tensors(2), _convolution.PLAIN_2D), fusible_ops=OPS, scripted=True
        )

    @utils.each(inputs.only(_convolution.operands(2), "strided", "channels_last", "empty_batch"))
    def test_input(self, *tensors):
        utils.compare_tracing_methods(
            SimpleConvolutionBackwardModule(**_convolution.PLAIN_2D),
            *with_gradient(tensors, _convolution.PLAIN_2D),
            fusible_ops=OPS,
            scripted=True,
        )

    @utils.each(nan=inputs.NAN, infinity=inputs.INF)
    def test_gradient(self, value):
        # Without padding: whether a padded zero is multiplied by the gradient is not defined.
        module = SimpleConvolutionBackwardModule(**_convolution.PLAIN_2D | {"padding": (0, 0)})
        utils.compare_tracing_methods(
            module, inputs.planted(value, 2, 6, 5, 9), *_convolution.tensors(2)[:2], fusible_ops=OPS, scripted=True
        )

    def test_rejects_wrong_channels(self):
        gradient, x, weight = with_gradient(_convolution.tensors(2), _convolution.PLAIN_2D)
        utils.compare_tracing_methods_error(
            SimpleConvolutionBackwardModule(**_convolution.PLAIN_2D), gradient, x[:, :3], weight, fusible_ops=OPS
        )
