"""aten::embedding: looks up rows of a table."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _embedding, _sizes

OPS = {"aten::embedding"}


class SimpleEmbeddingModule(torch.nn.Module):
    def __init__(self, padding_idx=-1, scale_grad_by_freq=False, sparse=False):
        super().__init__()
        self.padding_idx, self.scale_grad_by_freq, self.sparse = padding_idx, scale_grad_by_freq, sparse

    def forward(self, table, indices):
        return torch.embedding(table, indices, self.padding_idx, self.scale_grad_by_freq, self.sparse)


class TestEmbedding(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleEmbeddingModule(), (torch.randn(10, 19), _embedding.indices()), OPS)

    def test_ordinary_parameters(self):
        utils.compare_tracing_methods(torch.nn.Embedding(10, 19), torch.randint(10, (2, 5)), fusible_ops=OPS)

    @utils.each(
        zero_dim=lambda: torch.tensor(9),
        three_dimensions=lambda: torch.randint(10, (2, 1, 4)),
        transposed=lambda: torch.arange(10).view(2, 5).T,
        int32=lambda: _embedding.indices().int(),
        empty=lambda: torch.zeros(2, 0, dtype=torch.int64),
    )
    def test_indices(self, indices):
        utils.compare_tracing_methods(SimpleEmbeddingModule(), torch.randn(10, 5), indices, fusible_ops=OPS)

    @utils.each(inputs.without(inputs.moved(10, 5), "ordinary"), no_columns=lambda: torch.randn(10, 0))
    def test_table(self, table):
        utils.compare_tracing_methods(SimpleEmbeddingModule(), table, _embedding.indices(), fusible_ops=OPS)

    def test_indices_past_16_bits(self):
        utils.compare_tracing_methods(
            SimpleEmbeddingModule(),
            torch.randn(66000, 1),
            torch.tensor([65999, 255, 256, 2049, 32768, 65536]),
            fusible_ops=OPS,
        )

    def test_gradient_settings_change_nothing(self):
        # In particular, the row at `padding_idx` is read like any other.
        utils.compare_tracing_methods(
            SimpleEmbeddingModule(2, True, True), torch.randn(10, 5), _embedding.indices(), fusible_ops=OPS
        )

    def test_dense_gradient_settings(self):
        indices = torch.tensor([[2, 7, 7], [7, 2, 0]])
        utils.compare_tracing_methods(SimpleEmbeddingModule(2, True), torch.randn(10, 5), indices, fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = [None, utils.Shapes(min=(1, 2), max=(6, 7))]
        utils.compare_tracing_methods(
            SimpleEmbeddingModule(), torch.randn(9, 4), torch.randint(9, (3, 5)), fusible_ops=OPS, dynamic_shapes=shapes
        )

    @utils.each(past_table=10, negative=-1)
    def test_rejects_index(self, index):
        utils.compare_tracing_methods_error(
            SimpleEmbeddingModule(), torch.randn(10, 5), torch.tensor([1, index]), fusible_ops=OPS
        )

    @utils.each(_sizes.indexed(millions=True))
    def test_sizes(self, x, index):
        utils.compare_traced(SimpleEmbeddingModule(), x, index, fusible_ops=OPS)
