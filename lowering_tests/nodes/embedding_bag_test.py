"""aten::embedding_bag: the sum, mean or maximum of each bag of rows of a table."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _embedding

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

    @utils.each({mode: mode for mode in _embedding.MODES})
    def test_mode(self, mode):
        utils.compare_tracing_methods(SimpleEmbeddingBagModule(mode), *_embedding.bags(), fusible_ops=OPS)

    @utils.each({mode: mode for mode in _embedding.MODES})
    def test_padding_idx_is_left_out(self, mode):
        utils.compare_tracing_methods(
            SimpleEmbeddingBagModule(mode, padding_idx=2), *_embedding.bags(), fusible_ops=OPS
        )

    @utils.each(sum="sum", mean="mean")
    def test_include_last_offset(self, mode):
        table, indices, _ = _embedding.bags()
        utils.compare_tracing_methods(
            SimpleEmbeddingBagModule(mode, include_last_offset=True),
            table,
            indices,
            torch.tensor([0, 3, 3, 7, 11]),
            fusible_ops=OPS,
        )

    @utils.each(plain={}, with_padding_idx={"padding_idx": 0})
    def test_per_sample_weights(self, **settings):
        utils.compare_tracing_methods(
            SimpleEmbeddingBagModule(**settings), *_embedding.bags(), torch.randn(11), fusible_ops=OPS
        )

    @utils.each(_embedding.BAGS)
    def test_mean_input(self, *bags):
        utils.compare_tracing_methods(SimpleEmbeddingBagModule("mean"), *bags, fusible_ops=OPS)

    @utils.each(inputs.only(_embedding.BAGS, "negative_values", "last_bag_empty"))
    def test_max_input(self, *bags):
        utils.compare_tracing_methods(SimpleEmbeddingBagModule("max"), *bags, fusible_ops=OPS)

    def test_nan(self):
        utils.compare_tracing_methods(
            SimpleEmbeddingBagModule(),
            inputs.planted(inputs.NAN, 10, 5),
            _embedding.indices(),
            _embedding.offsets(),
            fusible_ops=OPS,
        )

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
