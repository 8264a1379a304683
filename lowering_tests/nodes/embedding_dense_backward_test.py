"""aten::embedding_dense_backward: adds each gradient to the row that was looked up."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _embedding, _sizes

OPS = {"aten::embedding_dense_backward"}


class SimpleEmbeddingDenseBackwardModule(torch.nn.Module):
    def __init__(self, rows=12, padding_idx=-1, scale_grad_by_freq=False):
        super().__init__()
        self.rows, self.padding_idx, self.scale_grad_by_freq = rows, padding_idx, scale_grad_by_freq

    def forward(self, gradient, indices):
        return torch.ops.aten.embedding_dense_backward(
            gradient, indices, self.rows, self.padding_idx, self.scale_grad_by_freq
        )


class TestEmbeddingDenseBackward(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleEmbeddingDenseBackwardModule(), (torch.randn(11, 19), _embedding.indices()), OPS
        )

    @utils.each(
        last_row_used={"rows": 10},
        padding_idx={"padding_idx": 2},
        padding_idx_zero={"padding_idx": 0},
        scaled_by_frequency={"scale_grad_by_freq": True},
        scaled_with_padding_idx={"padding_idx": 9, "scale_grad_by_freq": True},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleEmbeddingDenseBackwardModule(**settings), torch.randn(11, 5), _embedding.indices(), fusible_ops=OPS
        )

    @utils.each(
        zero_dim=lambda: torch.tensor(9),
        transposed=lambda: torch.randint(4, (3, 5)).T,
        int32=lambda: _embedding.indices().int(),
        empty=lambda: torch.zeros(0, dtype=torch.int64),
    )
    def test_indices(self, indices):
        utils.compare_tracing_methods(
            SimpleEmbeddingDenseBackwardModule(), torch.randn(*indices.shape, 5), indices, fusible_ops=OPS
        )

    @utils.each(inputs.only(inputs.floats(11, 5), "nan", "infinity", "transposed"))
    def test_gradient(self, gradient):
        utils.compare_tracing_methods(
            SimpleEmbeddingDenseBackwardModule(padding_idx=2), gradient, _embedding.indices(), fusible_ops=OPS
        )

    def test_rejects_more_indices_than_gradients(self):
        utils.compare_tracing_methods_error(
            SimpleEmbeddingDenseBackwardModule(), torch.randn(10, 5), _embedding.indices(), fusible_ops=OPS
        )

    @utils.each(_sizes.indexed(has_source=True), colliding=lambda: _sizes.colliding(16_384, 2))
    def test_sizes(self, table, index, gradient):
        utils.compare_traced(SimpleEmbeddingDenseBackwardModule(len(table)), gradient, index, fusible_ops=OPS)
