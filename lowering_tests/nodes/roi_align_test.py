"""torchvision::roi_align: averages bilinear samples in the bins of each box. An op from outside aten."""

import pytest
import torch

from lowering_tests import inputs, utils

OPS = {"torchvision::roi_align"}


class SimpleRoiAlignModule(torch.nn.Module):
    def __init__(self, output_size=(3, 2), spatial_scale=1.0, sampling_ratio=2, aligned=False):
        super().__init__()
        self.output_size, self.spatial_scale, self.sampling_ratio = output_size, spatial_scale, sampling_ratio
        self.aligned = aligned

    def forward(self, x, boxes):
        height, width = self.output_size
        return torch.ops.torchvision.roi_align(
            x, boxes, self.spatial_scale, height, width, self.sampling_ratio, self.aligned
        )


def inner_boxes():
    """Rows of image, left, top, right and bottom."""
    return torch.tensor([[1, 1.25, 0.75, 9.75, 7.5], [0, 3.5, 2.25, 6.25, 6.75], [1, 0.75, 4.0, 10.5, 6.5]])


class TestRoiAlign(utils.LoweringTestCase):
    def setUp(self):
        pytest.importorskip("torchvision")

    def test_ordinary(self):
        utils.compare_tracing_methods(SimpleRoiAlignModule(), torch.randn(2, 3, 9, 12), inner_boxes(), fusible_ops=OPS)

    @utils.each(
        output_size={"output_size": (1, 5)},
        spatial_scale={"spatial_scale": 0.5},
        sampling_ratio={"sampling_ratio": 3},
        sampling_ratio_follows_the_box={"sampling_ratio": -1},
        aligned={"aligned": True},
        all_settings={"spatial_scale": 0.75, "sampling_ratio": 0, "aligned": True},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleRoiAlignModule(**settings), torch.randn(2, 3, 9, 12), inner_boxes(), fusible_ops=OPS
        )

    @utils.each(aligned=True, not_aligned=False)
    def test_box_smaller_than_a_pixel(self, aligned):
        utils.compare_tracing_methods(
            SimpleRoiAlignModule(aligned=aligned),
            torch.randn(1, 3, 9, 12),
            torch.tensor([[0, 2.25, 3.5, 2.5, 3.875]]),
            fusible_ops=OPS,
        )

    @utils.each(
        over_the_edges=lambda: torch.tensor([[1, -3.25, -2.25, 4.5, 3.5], [0, 7.25, 5.25, 15.5, 12.75]]),
        outside=lambda: torch.tensor([[0, 20.0, 20.0, 25.0, 24.0]]),
        none=lambda: torch.zeros(0, 5),
    )
    def test_boxes(self, boxes):
        utils.compare_tracing_methods(SimpleRoiAlignModule(), torch.randn(2, 3, 9, 12), boxes, fusible_ops=OPS)

    @utils.each(inputs.layouts(2, 3, 9, 12))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleRoiAlignModule(), x, inner_boxes(), fusible_ops=OPS)

    def test_nan_stays_in_its_channel(self):
        x = torch.randn(2, 3, 9, 12)
        x[1, 1] = inputs.NAN
        utils.compare_tracing_methods(SimpleRoiAlignModule(), x, inner_boxes(), fusible_ops=OPS)

    def test_rejects_boxes_without_an_image_index(self):
        utils.compare_tracing_methods_error(
            SimpleRoiAlignModule(), torch.randn(2, 3, 9, 12), inner_boxes()[:, 1:], fusible_ops=OPS
        )
