"""aten::_fft_c2r: real values from half of their spectrum, given here as (real, imaginary) pairs."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _sizes

OPS = {"aten::_fft_c2r"}
UNSCALED, BY_ROOT_OF_LENGTH, BY_LENGTH = range(3)


def half_spectrum(shape, dim):
    """Of a real signal: the result is undefined for any other."""
    return torch.view_as_real(torch.fft.rfftn(torch.randn(shape), dim=dim)).contiguous()


class SimpleFftC2rModule(torch.nn.Module):
    def __init__(self, dim, normalization, length):
        super().__init__()
        self.dim, self.normalization, self.length = dim, normalization, length

    def forward(self, pairs):
        return torch.ops.aten._fft_c2r(torch.view_as_complex(pairs), self.dim, self.normalization, self.length)


class TestFftC2r(utils.LoweringTestCase):
    @utils.each(
        ordinary=((3, 8), [1], BY_LENGTH),
        odd_length=((3, 9), [1], BY_LENGTH),
        prime_length=((2, inputs.TAIL), [1], BY_LENGTH),
        first_dim=((6, 3), [0], BY_LENGTH),
        unscaled=((3, 6), [1], UNSCALED),
        orthonormal=((2, 5, 6), [1, 2], BY_ROOT_OF_LENGTH),
        last_listed_dim_is_halved=((4, 3, 5), [2, 0], BY_LENGTH),
    )
    def test_signal(self, shape, dim, normalization):
        utils.compare_tracing_methods(
            SimpleFftC2rModule(dim, normalization, shape[dim[-1]]), half_spectrum(shape, dim), fusible_ops=OPS
        )

    def test_transposed(self):
        utils.compare_tracing_methods(
            SimpleFftC2rModule([1], BY_LENGTH, 8), half_spectrum((8, 3), [0]).transpose(0, 1), fusible_ops=OPS
        )

    @utils.each(length_4096=(3, 4096), length_70001=(1, _sizes.LONG), batch_of_65537=(_sizes.GRID, 4))
    def test_sizes(self, *shape):
        utils.compare_traced(SimpleFftC2rModule([1], 0, shape[1]), half_spectrum(shape, [1]), fusible_ops=OPS)
