"""aten::chunk: at most so many pieces, whose size is rounded up."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::chunk"}


class SimpleChunkModule(torch.nn.Module):
    def __init__(self, chunks, dim=0):
        super().__init__()
        self.chunks, self.dim = chunks, dim

    def forward(self, x):
        return torch.chunk(x, self.chunks, self.dim)


class SimpleChunkUnpackedModule(torch.nn.Module):
    def forward(self, x):
        gate, value = x.chunk(2, -1)
        return gate - value


class TestChunk(utils.LoweringTestCase):
    scan_counts = scan.Scan(SimpleChunkModule, OPS, x=_spaces.any_tensor(), dim=_spaces.dim, chunks=range(1, 7))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleChunkModule(3), torch.randn(6, 19), OPS)

    @utils.each(_shape.moved(3, 5, 4))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleChunkModule(2, 1), x, fusible_ops=OPS)

    @utils.each(
        short_last=((7, 2), 3, 0),
        fewer_than_asked=((2, 6), 4, 1),
        more_than_elements=((3, 2), 5, 0),
        one=((3, 2), 1, 0),
        negative_dim=((2, 4, 3), 2, -2),
        empty=((0, 3), 3, 0),
    )
    def test_pieces(self, shape, chunks, dim):
        utils.compare_tracing_methods(SimpleChunkModule(chunks, dim), torch.randn(shape), fusible_ops=OPS)

    def test_unpacked(self):
        utils.compare_tracing_methods(SimpleChunkUnpackedModule(), torch.randn(3, 8), fusible_ops=OPS)

    def test_rejects_zero_chunks(self):
        utils.compare_tracing_methods_error(SimpleChunkModule(0), torch.randn(4, 3), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleChunkModule(2, 1), x, fusible_ops=OPS)
