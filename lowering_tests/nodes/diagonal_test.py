"""aten::diagonal: a diagonal of two dimensions, appended as the last one."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::diagonal"}


class SimpleDiagonalModule(torch.nn.Module):
    def __init__(self, offset=0, dim1=0, dim2=1):
        super().__init__()
        self.offset, self.dim1, self.dim2 = offset, dim1, dim2

    def forward(self, x):
        return torch.diagonal(x, self.offset, self.dim1, self.dim2)


class SimpleDiagonalWriteModule(torch.nn.Module):
    def forward(self, x):
        x.diagonal(1).add_(5)
        return x * 2


class TestDiagonal(utils.LoweringTestCase):
    scan_offsets = scan.Scan(
        SimpleDiagonalModule,
        OPS,
        x=_spaces.any_tensor(size=_spaces.SIZE, ranks=(2, 3, 4)),
        dim1=_spaces.dim,
        dim2=_spaces.dim,
        offset=[0, 1, 2, 5, -1, -2, -5],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleDiagonalModule(), torch.randn(19, 19), OPS)

    @utils.each(_shape.moved(3, 4, 5), empty=lambda: torch.randn(2, 0, 3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleDiagonalModule(), x, fusible_ops=OPS)

    @utils.each(
        above=(2, 0, 1),
        below=(-1, 0, 1),
        dims_apart=(1, 0, 2),
        dims_reversed=(1, -1, 1),
        one_negative_dim=(1, 0, -2),
        negative_dims=(-2, -2, -1),
        outside=(6, 0, 1),
    )
    def test_position(self, offset, dim1, dim2):
        utils.compare_tracing_methods(SimpleDiagonalModule(offset, dim1, dim2), torch.randn(3, 4, 5), fusible_ops=OPS)

    def test_square_off_the_diagonal(self):
        # Here the diagonal on the wrong side has the right length.
        utils.compare_tracing_methods(SimpleDiagonalModule(1), torch.randn(4, 4), fusible_ops=OPS)

    def test_write_reaches_the_input(self):
        utils.compare_tracing_methods(SimpleDiagonalWriteModule(), torch.randn(3, 4), fusible_ops=OPS)

    def test_rejects_the_same_dim_twice(self):
        utils.compare_tracing_methods_error(SimpleDiagonalModule(0, 1, -1), torch.randn(3, 3), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleDiagonalModule(x.shape[1] - min(x.shape)), x, fusible_ops=OPS)
