"""aten::_int_mm: the product of two int8 matrices, summed exactly in int32."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::_int_mm"}


class SimpleIntMmModule(torch.nn.Module):
    def forward(self, a, b):
        return torch._int_mm(a, b)


def factors(rows=24, inner=32, columns=40):
    """GPUs take only more than 16 rows, and multiples of 8 for the rest."""
    return inputs.integers(torch.int8, rows, inner), inputs.integers(torch.int8, inner, columns)


class TestIntMm(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.compare_tracing_methods(SimpleIntMmModule(), *factors(), fusible_ops=OPS)

    @utils.each(
        transposed_weight=lambda: (factors()[0], factors(40)[0].t()),
        pairs_overflow_16_bits=lambda: tuple(torch.full_like(each, -128) for each in factors()),
        sums_past_2_24=lambda: tuple(each // 8 + 100 for each in factors(24, 4096, 8)),
    )
    def test_inputs(self, a, b):
        utils.compare_tracing_methods(SimpleIntMmModule(), a, b, fusible_ops=OPS)

    @utils.each(inner_16384=(24, 16_384, 8), whole_tiles=(256, 512, 128), tiles_and_one=(257, 520, 136))
    def test_sizes(self, *sizes):
        utils.compare_traced(SimpleIntMmModule(), *factors(*sizes), fusible_ops=OPS)
