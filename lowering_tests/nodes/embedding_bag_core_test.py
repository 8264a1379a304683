"""aten::_embedding_bag: the Core ATen form of embedding_bag."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _embedding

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

    @utils.each(_embedding.INVALID_BAGS)
    def test_rejects(self, *bags):
        utils.compare_tracing_methods_error(SimpleEmbeddingBagModule(), *bags, fusible_ops=OPS)
