"""aten::embedding_bag: the sum, mean or maximum of each bag of rows of a table."""

import torch
import torch.nn.functional as F

from lowering_tests import utils
from lowering_tests.nodes import _embedding, _sizes

OPS = {"aten::embedding_bag"}


class SimpleEmbeddingBagModule(torch.nn.Module):
    def __init__(self, mode="sum", include_last_offset=False, padding_idx=None):
        super().__init__()
        self.mode, self.include_last_offset, self.padding_idx = mode, include_last_offset, padding_idx

    def forward(self, table, indices, offsets: torch.Tensor | None = None, weights: torch.Tensor | None = None):
        return F.embedding_bag(
            indices,
            table,
            offsets,
            mode=self.mode,
            per_sample_weights=weights,
            include_last_offset=self.include_last_offset,
            padding_idx=self.padding_idx,
        )


class TestEmbeddingBag(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleEmbeddingBagModule(), (torch.randn(10, 19), _embedding.indices(), torch.tensor([0, 3, 7])), OPS
        )

    @utils.each(_embedding.CALLS)
    def test_call(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleEmbeddingBagModule(**settings), *tensors, fusible_ops=OPS)

    def test_parameters(self):
        utils.compare_tracing_methods(
            torch.nn.EmbeddingBag(10, 19), _embedding.indices(), _embedding.offsets(), fusible_ops=OPS
        )

    def test_rows_of_indices_are_bags(self):
        utils.compare_tracing_methods(
            SimpleEmbeddingBagModule("mean"), torch.randn(10, 5), torch.randint(10, (3, 4)), fusible_ops=OPS
        )

    def test_negative_padding_idx(self):
        utils.compare_tracing_methods(
            SimpleEmbeddingBagModule("mean", padding_idx=-1), *_embedding.bags(), fusible_ops=OPS
        )

    @utils.each(_embedding.INVALID_BAGS)
    def test_rejects(self, *bags):
        utils.compare_tracing_methods_error(SimpleEmbeddingBagModule(), *bags, fusible_ops=OPS)

    @utils.each(_sizes.BAGS)
    def test_sizes(self, table, indices, offsets):
        utils.compare_traced(SimpleEmbeddingBagModule(), table, indices, offsets, fusible_ops=OPS)

    def test_sizes_65537_bags(self):
        # Exporters write a loop over the bags, which makes each call slow.
        tensors = torch.randn(50, 1), torch.randint(50, (_sizes.GRID,)), torch.arange(_sizes.GRID)
        utils.compare_traced(SimpleEmbeddingBagModule(), *tensors, fusible_ops=OPS, calls=2)
