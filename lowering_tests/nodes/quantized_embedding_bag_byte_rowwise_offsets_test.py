"""quantized::embedding_bag_byte_rowwise_offsets: sums bags of rows that hold 8-bit integers, a scale and an offset."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _quantized

OPS = {"quantized::embedding_bag_byte_rowwise_offsets"}
pytestmark = _quantized.QUIET


class SimpleQuantizedEmbeddingBagByteModule(torch.nn.Module):
    def __init__(self, last_offset=False, mapping=None):
        super().__init__()
        self.table = torch.ops.quantized.embedding_bag_byte_prepack(torch.randn(10, 22) * torch.rand(10, 1) + 0.5)
        self.last_offset, self.mapping, self.pruned = last_offset, mapping, mapping is not None

    def forward(self, indices, offsets: torch.Tensor | None = None, weights: torch.Tensor | None = None):
        return torch.ops.quantized.embedding_bag_byte_rowwise_offsets(
            self.table, indices, offsets, False, 0, self.pruned, weights, self.mapping, self.last_offset
        )


class TestQuantizedEmbeddingBagByte(utils.LoweringTestCase):
    @utils.each(_quantized.BAGS, ordinary=_quantized.bags)
    def test_input(self, *tensors):
        utils.compare_tracing_methods(SimpleQuantizedEmbeddingBagByteModule(), *tensors, fusible_ops=OPS)

    def test_include_last_offset(self):
        indices, offsets = _quantized.bags()[0], torch.tensor([0, 3, 8])
        utils.compare_tracing_methods(
            SimpleQuantizedEmbeddingBagByteModule(last_offset=True), indices, offsets, fusible_ops=OPS
        )

    def test_pruned_rows(self):
        mapping = torch.tensor([3, -1, 0, 5, 8, 1, 2, -1, 4, 6], dtype=torch.int32)
        utils.compare_tracing_methods(
            SimpleQuantizedEmbeddingBagByteModule(mapping=mapping), *_quantized.bags(), fusible_ops=OPS
        )

    def test_rejects_index_past_the_table(self):
        utils.compare_tracing_methods_error(
            SimpleQuantizedEmbeddingBagByteModule(), torch.tensor([1, 10]), torch.tensor([0]), fusible_ops=OPS
        )
