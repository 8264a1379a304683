"""A later call whose inputs lie in memory differently from those that the graph was compiled for."""

import torch

from lowering_tests import inputs, utils


class WriteThenReadModule(torch.nn.Module):
    def forward(self, a, b):
        a.mul_(2)
        return b + 1


def overlapping():
    memory = torch.randn(7)
    return memory[:6], memory[1:]


class TestLaterCall(utils.LoweringTestCase):
    def test_channels_last(self):
        later = [inputs.channels_last(1, 2, 2, 2)]
        utils.compare_tracing_methods(
            torch.nn.ReLU(), torch.randn(1, 2, 2, 2), fusible_ops={"relu"}, extra_inputs=later
        )

    def test_inputs_come_to_overlap(self):
        first = torch.randn(6), torch.randn(6)
        utils.compare_tracing_methods(WriteThenReadModule(), *first, extra_inputs=[overlapping()])

    def test_inputs_come_apart(self):
        later = torch.randn(6), torch.randn(6)
        utils.compare_tracing_methods(WriteThenReadModule(), *overlapping(), extra_inputs=[later])
