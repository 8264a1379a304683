"""aten::repeat_interleave: repeats each element where it stands."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::repeat_interleave"}


class SimpleRepeatInterleaveModule(torch.nn.Module):
    def __init__(self, repeats, dim=None):
        super().__init__()
        self.repeats, self.dim = repeats, dim

    def forward(self, x):
        return torch.repeat_interleave(x, self.repeats, self.dim)


class SimpleRepeatInterleaveCountsModule(torch.nn.Module):
    def __init__(self, dim, output_size=None):
        super().__init__()
        self.dim, self.output_size = dim, output_size

    def forward(self, x, counts):
        return torch.repeat_interleave(x, counts, self.dim, output_size=self.output_size)


class SimpleRepeatInterleavePositionsModule(torch.nn.Module):
    def __init__(self, output_size=None):
        super().__init__()
        self.output_size = output_size

    def forward(self, counts):
        return torch.repeat_interleave(counts, output_size=self.output_size)


class TestRepeatInterleave(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleRepeatInterleaveModule(2, 1), torch.randn(2, 3, 19), OPS)

    @utils.each(_shape.moved(3, 4), inputs.DEGENERATE)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleRepeatInterleaveModule(3), x, fusible_ops=OPS)

    @utils.each(first_dim=(3, 0), negative_dim=(2, -1), zero=(0, 1))
    def test_repeats(self, repeats, dim):
        utils.compare_tracing_methods(SimpleRepeatInterleaveModule(repeats, dim), torch.randn(2, 3, 4), fusible_ops=OPS)

    @utils.each(
        uneven=([2, 0, 3], 1, None),
        one_for_all=([2], -2, None),
        flattened=([1, 0, 2, 3, 0, 1], None, None),
        with_output_size=([1, 3, 2], -1, 6),
    )
    def test_counts(self, counts, dim, output_size):
        utils.compare_tracing_methods(
            SimpleRepeatInterleaveCountsModule(dim, output_size),
            torch.randn(2, 3),
            torch.tensor(counts),
            fusible_ops=OPS,
        )

    @utils.each(int64=(torch.int64, None), int32_with_output_size=(torch.int32, 6))
    def test_positions(self, dtype, output_size):
        utils.compare_tracing_methods(
            SimpleRepeatInterleavePositionsModule(output_size), torch.tensor([2, 0, 3, 1], dtype=dtype), fusible_ops=OPS
        )

    @utils.each(a_negative_count=([1, -1, 2], None), a_wrong_output_size=([1, 1, 2], 5))
    def test_rejects(self, counts, output_size):
        utils.compare_tracing_methods_error(
            SimpleRepeatInterleaveCountsModule(1, output_size), torch.randn(2, 3), torch.tensor(counts), fusible_ops=OPS
        )

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleRepeatInterleaveModule(2, 1), x, fusible_ops=OPS)
