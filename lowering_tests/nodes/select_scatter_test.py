"""aten::select_scatter: a copy with one slice replaced."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::select_scatter"}


class SimpleSelectScatterModule(torch.nn.Module):
    def __init__(self, dim, index):
        super().__init__()
        self.dim, self.index = dim, index

    def forward(self, x, source):
        return torch.select_scatter(x, source, self.dim, self.index)


class TestSelectScatter(utils.LoweringTestCase):
    scan_positions = scan.Scan(
        SimpleSelectScatterModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE, size=_spaces.SIZE),
        dim=_spaces.dim,
        index=lambda x, dim: [range(x.shape[dim]), range(-1, -x.shape[dim] - 1, -1)],
        source=lambda x, dim: scan.tensor(x.shape[:dim] + x.shape[dim:][1:], x.dtype),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSelectScatterModule(0, 1), (torch.randn(3, 19), torch.randn(19)), OPS)

    @utils.each(
        _shape.with_source((3, 4, 5), (3, 5)),
        empty=lambda: (torch.randn(0, 4), torch.randn(0)),
        source_takes_the_inputs_type=lambda: (torch.randn(3, 4), torch.randn(3).double()),
    )
    def test_input(self, x, source):
        utils.compare_tracing_methods(SimpleSelectScatterModule(1, 2), x, source, fusible_ops=OPS)

    @utils.each(
        negative_dim=(-1, 0), first_dim_from_the_end=(-2, 1), last_from_the_end=(0, -1), first_from_the_end=(1, -4)
    )
    def test_position(self, dim, index):
        utils.compare_tracing_methods(
            SimpleSelectScatterModule(dim, index), torch.randn(4, 4), torch.randn(4), fusible_ops=OPS
        )

    def test_zero_dim_source(self):
        utils.compare_tracing_methods(SimpleSelectScatterModule(0, 3), torch.randn(5), torch.randn(()), fusible_ops=OPS)

    def test_rejects_an_index_out_of_range(self):
        utils.compare_tracing_methods_error(
            SimpleSelectScatterModule(0, 3), torch.randn(3, 4), torch.randn(4), fusible_ops=OPS
        )

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSelectScatterModule(1, x.shape[1] - 1), x, -x[:, 0], fusible_ops=OPS)
