"""aten::sym_is_contiguous: whether a tensor is stored densely and in order, read at run time.

The tracer does not record this op, so the tests script.
"""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::sym_is_contiguous"}


class SimpleSymIsContiguousModule(torch.nn.Module):
    def forward(self, x):
        # TorchScript has no use for a SymBool. With dynamic shapes, the capture makes this the sym_ op.
        return x + int(x[:, :3].is_contiguous())


class ChannelsLastModule(torch.nn.Module):
    def forward(self, x):
        return x + int(x[:, :3].is_contiguous(memory_format=torch.channels_last))


class TestSymIsContiguous(utils.LoweringTestCase):
    @utils.each(
        ordinary=lambda: (torch.randn(4, 5), torch.randn(2, 7)),
        true_at_one_size=lambda: (torch.randn(4, 5), torch.randn(4, 3)),
        empty=lambda: (torch.randn(4, 5), torch.randn(0, 7)),
        transposed=lambda: (inputs.transposed(4, 5), inputs.transposed(2, 3)),
    )
    def test_input(self, x, other):
        utils.compare_tracing_methods(
            SimpleSymIsContiguousModule(), x, fusible_ops=OPS, scripted=True, extra_inputs=[other]
        )

    def test_memory_format(self):
        x, other = inputs.channels_last(2, 5, 4, 6), inputs.channels_last(2, 3, 4, 6)
        utils.compare_tracing_methods(ChannelsLastModule(), x, fusible_ops=OPS, scripted=True, extra_inputs=[other])
