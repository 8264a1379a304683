"""aten::sym_storage_offset: where a tensor starts in its storage, read at run time.

The tracer does not record this op, so the tests script.
"""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::sym_storage_offset"}


class SimpleSymStorageOffsetModule(torch.nn.Module):
    def forward(self, x):
        return x + torch.ops.aten.sym_storage_offset(x[2:])


class TestSymStorageOffset(utils.LoweringTestCase):
    @utils.each(
        ordinary=lambda: (torch.randn(4, 3), torch.randn(5, 7)),
        transposed=lambda: (inputs.transposed(4, 3), inputs.transposed(5, 7)),
    )
    def test_input(self, x, other):
        utils.compare_tracing_methods(
            SimpleSymStorageOffsetModule(), x, fusible_ops=OPS, scripted=True, extra_inputs=[other]
        )
