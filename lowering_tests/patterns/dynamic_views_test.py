"""Chains of views under dynamic shapes. What cancels or covers a whole dimension at one size does not at another."""

import torch

from lowering_tests import utils


class TestDynamicViews(utils.LoweringTestCase):
    @utils.each(
        ordinary=(lambda x: x.t().unsqueeze(0)[:, 1:].squeeze(0) + 1,),
        slice_is_whole_at_first=(lambda x: x[:4].t()[1:] + 1,),
        reshape_is_idle_at_first=(lambda x: x.reshape(4, -1).t() + 1,),
        steps_from_the_end=(lambda x: x[-3:][::2].flatten() + 1,),
        written_through=(lambda x: (x + 1).t()[1:, ::2].mul_(2),),
    )
    def test_chain(self, function):
        shapes = utils.Shapes(min=(2, 4), max=(7, 4))
        utils.compare_tracing_methods(function, torch.randn(4, 4), fusible_ops={"add"}, dynamic_shapes=shapes)
