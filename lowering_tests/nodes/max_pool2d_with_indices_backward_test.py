"""aten::max_pool2d_with_indices_backward: adds each gradient to the place that its index names."""

import torch
import torch.nn.functional as F

from lowering_tests import utils
from lowering_tests.nodes import _pooling, _sizes

OPS = {"aten::max_pool2d_with_indices_backward"}


class SimpleMaxPool2dWithIndicesBackwardModule(torch.nn.Module):
    def __init__(self, kernel_size, stride=(), padding=0, dilation=1, ceil_mode=False):
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.dilation, self.ceil_mode = dilation, ceil_mode

    def forward(self, gradient, x, indices):
        return torch.ops.aten.max_pool2d_with_indices_backward(
            gradient, x, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, indices
        )


def places_of_maxima(x, **settings):
    return F.max_pool2d(x, **settings, return_indices=True)[1]


class TestMaxPool2dWithIndicesBackward(utils.LoweringTestCase):
    def test_ordinary(self):
        x = torch.randn(2, 3, 8, 10)
        utils.run_comparison_tests(
            SimpleMaxPool2dWithIndicesBackwardModule(2, 2),
            (torch.randn(2, 3, 4, 5), x, places_of_maxima(x, kernel_size=2)),
            OPS,
        )

    @utils.each(_pooling.max_settings(2))
    def test_settings(self, **settings):
        x = torch.randn(_pooling.shape(2))
        indices = places_of_maxima(x, **settings)
        utils.compare_tracing_methods(
            SimpleMaxPool2dWithIndicesBackwardModule(**settings),
            torch.randn(indices.shape),
            x,
            indices,
            fusible_ops=OPS,
        )

    @utils.each(_pooling.images(2))
    def test_gradient(self, gradient):
        x = torch.randn(*gradient.shape[:-2], 17, 24)
        utils.compare_tracing_methods(
            SimpleMaxPool2dWithIndicesBackwardModule(**_pooling.USUAL),
            gradient,
            x,
            places_of_maxima(x, **_pooling.USUAL),
            fusible_ops=OPS,
        )

    def test_shared_maximum_sums_its_gradients(self):
        x = torch.zeros(1, 2, 5, 5)
        x[..., 2, 2] = 1
        utils.compare_tracing_methods(
            SimpleMaxPool2dWithIndicesBackwardModule(3, 1),
            torch.randn(1, 2, 3, 3),
            x,
            places_of_maxima(x, kernel_size=3, stride=1),
            fusible_ops=OPS,
        )

    def test_rejects_wrong_gradient_shape(self):
        x = torch.randn(2, 3, 8, 10)
        utils.compare_tracing_methods_error(
            SimpleMaxPool2dWithIndicesBackwardModule(2, 2),
            torch.randn(2, 3, 4, 4),
            x,
            places_of_maxima(x, kernel_size=2),
            fusible_ops=OPS,
        )

    @utils.each(_sizes.images(2))
    def test_sizes(self, x):
        places = places_of_maxima(x, kernel_size=2)
        utils.compare_traced(
            SimpleMaxPool2dWithIndicesBackwardModule(2, 2), torch.randn(places.shape).to(x), x, places, fusible_ops=OPS
        )
