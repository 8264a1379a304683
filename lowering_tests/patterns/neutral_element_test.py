"""An op with its neutral element. It may go, but the result keeps its own memory, its shape and its type."""

import torch

from lowering_tests import inputs, utils


class TestNeutralElement(utils.LoweringTestCase):
    @utils.each(
        ordinary=(lambda x: (x * 1).sin(),),
        times_ones=(lambda x: x * torch.ones_like(x),),
        plus_zeros=(lambda x: x + torch.zeros_like(x),),
        zeros_minus=(lambda x: torch.zeros_like(x) - x,),
        ones_broadcast=(lambda x: (x * torch.ones(2, 3, 4)).sin(),),
        zeros_widen=(lambda x: (x + torch.zeros(3, 4, dtype=torch.float64)).sin(),),
        written_afterwards=(lambda x: ((x + 0).relu_(), x.sin()),),
    )
    def test_floats(self, function):
        utils.compare_tracing_methods(function, torch.randn(3, 4))

    @utils.each(times_float_one=(lambda x: x * 1.0 + 1,), over_one=(lambda x: x / 1 + 1,))
    def test_integers_become_floats(self, function):
        utils.compare_tracing_methods(function, torch.randint(-9, 9, (3, 4)), fusible_ops={"add"})

    @utils.each(times_zero=(lambda x: x * 0 + 1,), minus_itself=(lambda x: x - x + 1,))
    def test_keeps_nan(self, function):
        utils.compare_tracing_methods(function, torch.tensor([1.5, inputs.INF, inputs.NAN]), fusible_ops={"add"})
