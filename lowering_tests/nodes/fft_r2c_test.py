"""aten::_fft_r2c: the Fourier transform of real values, returned here as (real, imaginary) pairs."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _sizes

OPS = {"aten::_fft_r2c"}
UNSCALED, BY_ROOT_OF_LENGTH, BY_LENGTH = range(3)


class SimpleFftR2cModule(torch.nn.Module):
    def __init__(self, dim, normalization=UNSCALED, onesided=True):
        super().__init__()
        self.dim, self.normalization, self.onesided = dim, normalization, onesided

    def forward(self, x):
        return torch.view_as_real(torch.ops.aten._fft_r2c(x, self.dim, self.normalization, self.onesided))


class RealPartModule(torch.nn.Module):
    def forward(self, x):
        return torch.view_as_real(torch.ops.aten._fft_r2c(x, [1], 0, True)).select(-1, 0)


class TestFftR2c(utils.LoweringTestCase):
    @utils.each(
        inputs.layouts(3, 6),
        ordinary=lambda: torch.randn(3, 8),
        odd_length=lambda: torch.randn(3, 9),
        prime_length=lambda: torch.randn(2, inputs.TAIL),
        one_element=lambda: torch.randn(3, 1),
        double=lambda: torch.randn(3, 8).double(),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleFftR2cModule([1]), x, fusible_ops=OPS)

    @utils.each(
        first_dim=([0], UNSCALED, True),
        last_listed_dim_is_halved=([2, 0], UNSCALED, True),
        orthonormal=([1, 2], BY_ROOT_OF_LENGTH, True),
        divided_by_length=([2], BY_LENGTH, True),
        both_sides=([1], UNSCALED, False),
        both_sides_of_two_dims=([0, 2], BY_LENGTH, False),
    )
    def test_arguments(self, dim, normalization, onesided):
        utils.compare_tracing_methods(
            SimpleFftR2cModule(dim, normalization, onesided), torch.randn(4, 5, 6), fusible_ops=OPS
        )

    @utils.each(nan=inputs.NAN, infinity=inputs.INF)
    def test_real_part(self, value):
        # Two points need no twiddle factor, whose zeros would leave it open where a NaN turns up.
        utils.compare_tracing_methods(
            RealPartModule(), torch.tensor([[value, 1.0], [2.0, 3.0], [0.5, value]]), fusible_ops=OPS
        )

    @utils.each(length_4096=(3, 4096), length_70001=(1, _sizes.LONG), batch_of_65537=(_sizes.GRID, 4))
    def test_sizes(self, *shape):
        utils.compare_traced(SimpleFftR2cModule([1]), torch.randn(shape), fusible_ops=OPS)
