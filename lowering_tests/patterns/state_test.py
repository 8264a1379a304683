"""Modules that write to their buffers, so that each call reads what the one before has left."""

import torch

from lowering_tests import utils


class AccumulatorModule(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.randn(4))

    def forward(self, x):
        self.total.add_(x)
        return self.total * 2


class DelayModule(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.zeros(2, 4))

    def forward(self, x):
        change = x - self.last
        self.last.copy_(x)
        return change


class CacheModule(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(6, 4))
        self.register_buffer("position", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        self.keys.index_copy_(0, self.position, x)
        self.position.add_(1)
        return x @ self.keys.t()


class TestState(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.compare_tracing_methods(AccumulatorModule(), torch.randn(4), fusible_ops={"aten::add"})

    def test_read_before_the_write(self):
        utils.compare_tracing_methods(DelayModule(), torch.randn(2, 4), fusible_ops={"aten::sub"})

    def test_cache(self):
        utils.compare_tracing_methods(CacheModule(), torch.randn(1, 4), fusible_ops={"aten::index_copy"})
