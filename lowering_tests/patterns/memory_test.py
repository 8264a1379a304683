"""Programs whose answer depends on where values lie in memory, or on how wide a compiler keeps them."""

import torch

from lowering_tests import utils


class FlatPositionModule(torch.nn.Module):
    def forward(self, x):
        return (x.t() * 2).argmin()


class FillThroughExpandModule(torch.nn.Module):
    def forward(self, x):
        x.expand(2, 3).fill_(5)
        return x + 0


class ShiftRowsModule(torch.nn.Module):
    def forward(self, x):
        x[1:] = x[:-1].clone()
        return x * 2


class SwapInAJoinModule(torch.nn.Module):
    def forward(self, a, b):
        a = a + 1
        joined = torch.cat([a, b])
        joined[torch.tensor([0, 1])] = joined[torch.tensor([1, 0])]
        return joined[:2] * a


class StridesOfARepeatModule(torch.nn.Module):
    def forward(self, x):
        return x.repeat(2, 4)[:, ::2].as_strided((2, 4), (4, 1)) + 0


class WideProductModule(torch.nn.Module):
    def forward(self, x):
        return torch.arange(9) * 1_000_000_000 + x


class TestMemory(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.compare_tracing_methods(ShiftRowsModule(), torch.randn(3, 16, 16), fusible_ops={"aten::mul"})

    def test_position_in_a_transposed_result(self):
        x = torch.randn(3, 4)
        x[1, 2] = -9
        utils.compare_tracing_methods(FlatPositionModule(), x, fusible_ops={"aten::argmin"})

    def test_fill_through_expand(self):
        utils.compare_tracing_methods(FillThroughExpandModule(), torch.randn(3), fusible_ops={"aten::fill"})

    def test_swap_in_a_join(self):
        utils.compare_tracing_methods(
            SwapInAJoinModule(), torch.randn(2, 3), torch.randn(1, 3), fusible_ops={"aten::cat"}
        )

    def test_strides_of_a_repeat(self):
        utils.compare_tracing_methods(StridesOfARepeatModule(), torch.randn(1, 1), fusible_ops={"aten::as_strided"})

    def test_product_past_32_bits(self):
        utils.compare_tracing_methods(WideProductModule(), torch.randint(9, [9]), fusible_ops={"aten::add"})
