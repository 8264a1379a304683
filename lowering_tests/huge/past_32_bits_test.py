"""Tensors of one-byte elements that a 32-bit index cannot reach the end of."""

import torch

from lowering_tests import utils

OPS = {"aten::bitwise_not", "aten::amax", "aten::argmax", "aten::index_select", "aten::flip"}
#: 2**31 elements are 65,536 such rows.
ROWS, COLUMNS = 65_539, 32_768


def matrix():
    """Values below 100. Drawing each of them would take longer than the check, so a prime number of them repeats."""
    period = torch.randint(100, (1_000_003,), dtype=torch.int8)
    return period.repeat(ROWS * COLUMNS // len(period) + 1)[: ROWS * COLUMNS].view(ROWS, COLUMNS)


class TestPast32Bits(utils.LoweringTestCase):
    def test_elementwise(self):
        utils.compare_traced(torch.bitwise_not, matrix(), fusible_ops={"aten::bitwise_not"})

    def test_copy(self):
        utils.compare_traced(lambda x: x.flip(1), matrix(), fusible_ops={"aten::flip"})

    def test_reduction_of_rows(self):
        x = matrix()
        x[:, -1] = torch.randint(100, 128, (ROWS,))
        x[-3:, -1], x[:3, -1] = 127, 100
        utils.compare_traced(lambda x: x.amax(1), x, fusible_ops={"aten::amax"})

    def test_position(self):
        x = matrix()
        x[-1, -2] = 127
        utils.compare_traced(torch.argmax, x, fusible_ops={"aten::argmax"})

    def test_lookup(self):
        rows = torch.tensor([ROWS - 1, 0, 65_535, 65_536, 40_000])
        utils.compare_traced(
            lambda x, rows: x.index_select(0, rows), matrix(), rows, fusible_ops={"aten::index_select"}
        )
