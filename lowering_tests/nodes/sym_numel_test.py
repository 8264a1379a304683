"""aten::sym_numel: the number of elements, read at run time.

The tracer does not record this op, so the tests script.
"""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::sym_numel"}


class SimpleSymNumelModule(torch.nn.Module):
    def forward(self, x):
        return x + torch.ops.aten.sym_numel(x)


class TestSymNumel(utils.LoweringTestCase):
    @utils.each(
        ordinary=lambda: (torch.randn(3, 4), torch.randn(5, 7)),
        one_element=lambda: (torch.randn(3, 4), torch.randn(1, 1)),
        empty=lambda: (torch.randn(3, 4), torch.randn(0, 2)),
        sliced=lambda: (inputs.sliced(3, 4), inputs.sliced(2, 5)),
    )
    def test_input(self, x, other):
        utils.compare_tracing_methods(SimpleSymNumelModule(), x, fusible_ops=OPS, scripted=True, extra_inputs=[other])
