"""Ops that give or take positions, on a result of each layout. A position counts elements, and not their memory."""

import torch

from lowering_tests import inputs, utils

SHAPE = 2, 3, 4, 5
CALLS = {
    "argmax": ("aten::argmax", lambda x: [x.argmax(), x.argmax(keepdim=True), x.argmax(1)]),
    "argmin": ("aten::argmin", lambda x: [x.argmin(), x.argmin(keepdim=True), x.argmin(-1)]),
    "max": ("aten::max", lambda x: [x.max(1)[1], x.max(-1, keepdim=True)[1]]),
    "min": ("aten::min", lambda x: [x.min(0)[1], x.min(-2, keepdim=True)[1]]),
    "argsort": ("aten::argsort", lambda x: [x.argsort(), x.argsort(1, descending=True)]),
    "topk": ("aten::topk", lambda x: x.topk(2, 2)),
    "nonzero": ("aten::nonzero", lambda x: [(x > 1).nonzero()]),
    "pool": ("aten::max_pool2d_with_indices", lambda x: torch.nn.functional.max_pool2d(x, 2, return_indices=True)),
    "gather": ("aten::gather", lambda x: [x.gather(2, x.argmax(2, keepdim=True))]),
    "roll": ("aten::roll", lambda x: [x.roll(7)]),
    "repeat_interleave": ("aten::repeat_interleave", lambda x: [x.repeat_interleave(2)]),
}


class OnEachLayoutModule(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, x, channels_last):
        views = x.transpose(-1, -2), x.permute(3, 1, 0, 2), x[..., ::2], channels_last
        return [each for view in views for each in self.call(view * 2)]


class TestPositions(utils.LoweringTestCase):
    @utils.each(CALLS, ordinary=("aten::argmax", lambda x: [x.argmax(-1)]))
    def test_op(self, op, call):
        given = torch.randn(SHAPE), inputs.channels_last(*SHAPE)
        utils.compare_traced(OnEachLayoutModule(call), *given, fusible_ops={op})
