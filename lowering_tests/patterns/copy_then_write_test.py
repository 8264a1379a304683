"""A copy, and then a write to its source. A compiler that takes the copy for its source sees the write in both."""

import torch

from lowering_tests import utils

OPS = {"aten::add"}


class IntoASliceModule(torch.nn.Module):
    def forward(self, a, b):
        a[0:, :] = b[0:, :]
        return b.add_(5)


class IntoAnInputModule(torch.nn.Module):
    def forward(self, a, b):
        a.copy_(b)
        return b.add_(5)


class CloneModule(torch.nn.Module):
    def forward(self, a, b):
        before = b.clone()
        return before, b.add_(a)


class SwapModule(torch.nn.Module):
    def forward(self, a, b):
        before = a.clone()
        a.copy_(b)
        b.copy_(before)
        return a + b


class TestCopyThenWrite(utils.LoweringTestCase):
    @utils.each(ordinary=CloneModule, into_a_slice=IntoASliceModule, into_an_input=IntoAnInputModule, swap=SwapModule)
    def test_copy(self, module_class):
        utils.compare_tracing_methods(module_class(), torch.randn(3, 4), torch.randn(3, 4), fusible_ops=OPS)
