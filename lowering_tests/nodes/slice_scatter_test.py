"""aten::slice_scatter: a copy with a stepped range replaced."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::slice_scatter"}


class SimpleSliceScatterModule(torch.nn.Module):
    def __init__(self, dim, start, end, step=1):
        super().__init__()
        self.dim, self.start, self.end, self.step = dim, start, end, step

    def forward(self, x, source):
        return torch.slice_scatter(x, source, self.dim, self.start, self.end, self.step)


class TestSliceScatter(utils.LoweringTestCase):
    scan_bounds = scan.Scan(
        SimpleSliceScatterModule,
        OPS,
        **_spaces.bounds(),
        source=lambda x, dim, start, end, step: scan.tensor(
            _spaces.resized(x.shape, dim, len(range(x.shape[dim])[start:end:step])), x.dtype
        ),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSliceScatterModule(0, 1, 3), (torch.randn(4, 5), torch.randn(2, 5)), OPS)

    @utils.each(
        _shape.with_source((3, 4, 5), (3, 2, 5)),
        source_takes_the_inputs_type=lambda: (torch.randn(3, 4), torch.randn(3, 2).double()),
    )
    def test_input(self, x, source):
        utils.compare_tracing_methods(SimpleSliceScatterModule(1, 1, 3), x, source, fusible_ops=OPS)

    @utils.each(
        negative_bounds=(-6, -2, 1, 4),
        step_does_not_divide=(1, 8, 3, 3),
        open_bounds=(None, None, 2, 5),
        bounds_past_both_ends=(-100, 100, 4, 3),
        whole=(0, 9, 1, 9),
        nothing=(5, 2, 1, 0),
    )
    def test_range(self, start, end, step, length):
        utils.compare_tracing_methods(
            SimpleSliceScatterModule(-1, start, end, step), torch.randn(3, 9), torch.randn(3, length), fusible_ops=OPS
        )

    def test_rejects_a_source_of_another_length(self):
        utils.compare_tracing_methods_error(
            SimpleSliceScatterModule(0, 0, 2), torch.randn(4, 5), torch.randn(3, 5), fusible_ops=OPS
        )

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSliceScatterModule(1, 1, x.shape[1]), x, -x[:, 1:], fusible_ops=OPS)
