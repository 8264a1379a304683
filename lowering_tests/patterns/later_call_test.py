"""Later calls: very many of them, or with inputs that lie in memory differently from those of the compile."""

import torch

from lowering_tests import inputs, utils


class WriteThenReadModule(torch.nn.Module):
    def forward(self, a, b):
        a.mul_(2)
        return b + 1


class CommonOpsModule(torch.nn.Module):
    def forward(self, x, weight):
        return [x + 1, x * x, x.relu(), x.sum(1), x.amax(1), x.softmax(1), x @ weight]


def overlapping():
    memory = torch.randn(7)
    return memory[:6], memory[1:]


class TestLaterCall(utils.LoweringTestCase):
    def test_channels_last(self):
        later = [inputs.channels_last(1, 2, 2, 2)]
        utils.compare_tracing_methods(
            torch.nn.ReLU(), torch.randn(1, 2, 2, 2), fusible_ops={"relu"}, extra_inputs=later
        )

    def test_hundreds_of_calls(self):
        utils.compare_traced(CommonOpsModule(), torch.randn(16, 64), torch.randn(64, 32), calls=300)

    def test_inputs_come_to_overlap(self):
        first = torch.randn(6), torch.randn(6)
        utils.compare_tracing_methods(WriteThenReadModule(), *first, extra_inputs=[overlapping()])

    def test_inputs_come_apart(self):
        later = torch.randn(6), torch.randn(6)
        utils.compare_tracing_methods(WriteThenReadModule(), *overlapping(), extra_inputs=[later])
