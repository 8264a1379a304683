"""aten::_embedding_bag: the Core ATen form of embedding_bag."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _embedding, _sizes

OPS = {"aten::_embedding_bag"}


class SimpleEmbeddingBagModule(torch.nn.Module):
    def __init__(self, mode="sum", include_last_offset=False, padding_idx=-1):
        super().__init__()
        self.mode = _embedding.MODES.index(mode)
        self.include_last_offset, self.padding_idx = include_last_offset, padding_idx

    def forward(self, table, indices, offsets, weights: torch.Tensor | None = None):
        # The other results are notes for the gradient, and differ between devices.
        return torch.ops.aten._embedding_bag(
            table, indices, offsets, False, self.mode, False, weights, self.include_last_offset, self.padding_idx
        )[0]


class TestEmbeddingBag(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleEmbeddingBagModule(), (torch.randn(10, 19), _embedding.indices(), torch.tensor([0, 3, 7])), OPS
        )

    @utils.each(_embedding.CALLS)
    def test_call(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleEmbeddingBagModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_embedding.INVALID_BAGS)
    def test_rejects(self, *bags):
        utils.compare_tracing_methods_error(SimpleEmbeddingBagModule(), *bags, fusible_ops=OPS)

    @utils.each(_sizes.BAGS)
    def test_sizes(self, table, indices, offsets):
        utils.compare_traced(SimpleEmbeddingBagModule(), table, indices, offsets, fusible_ops=OPS)
