"""aten::matmul: products of vectors, matrices and broadcast batches of them."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _matmul, _sizes, _spaces

OPS = {"aten::matmul"}


class SimpleMatmulModule(torch.nn.Module):
    def forward(self, a, b):
        return torch.matmul(a, b)


class TestMatmul(utils.LoweringTestCase):
    scan_shapes = scan.Scan(
        SimpleMatmulModule,
        OPS,
        a=_spaces.any_tensor(),
        b=lambda a: scan.tensor(
            [
                a.shape[-1:],
                *((*batch, a.shape[-1], _spaces.ANY_SIZE) for batch in _spaces.broadcast_to(2, *a.shape[:-2])),
            ],
            layout=scan.LAYOUTS,
        ),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMatmulModule(), (torch.randn(3, 5, 7), torch.randn(3, 7, 4)), OPS)

    @utils.each(
        vector_vector=((inputs.TAIL,), (inputs.TAIL,)),
        vector_matrix=((7,), (7, 4)),
        matrix_vector=((5, 7), (7,)),
        matrix_matrix=((19, inputs.TAIL), (inputs.TAIL, 35)),
        vector_batch=((7,), (2, 3, 7, 4)),
        batch_vector=((2, 3, 5, 7), (7,)),
        batch_matrix=((2, 3, 5, 7), (7, 4)),
        matrix_batch=((5, 7), (3, 7, 4)),
        both_broadcast=((2, 1, 5, 7), (3, 7, 4)),
        keeps_dimensions_of_one=((1, 1, 7), (1, 7, 1)),
        empty_batch=((0, 5, 7), (7, 4)),
    )
    def test_shapes(self, left, right):
        utils.compare_tracing_methods(SimpleMatmulModule(), torch.randn(left), torch.randn(right), fusible_ops=OPS)

    @utils.each(_matmul.factors(2, 3), _matmul.integer_factors(2))
    def test_input(self, a, b):
        utils.compare_tracing_methods(SimpleMatmulModule(), a, b, fusible_ops=OPS)

    @utils.each(
        _matmul.invalid_factors(3),
        batches_differ=lambda: (torch.randn(3, 5, 7), torch.randn(2, 7, 4)),
        zero_dim=lambda: (torch.randn(()), torch.randn(3)),
    )
    def test_rejects(self, a, b):
        utils.compare_tracing_methods_error(SimpleMatmulModule(), a, b, fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = [utils.Shapes(min=(1, 2, 3), max=(6, 7, 19)), utils.Shapes(min=(3, 2), max=(19, 8))]
        utils.compare_tracing_methods(
            SimpleMatmulModule(), torch.randn(3, 4, 5), torch.randn(5, 6), fusible_ops=OPS, dynamic_shapes=shapes
        )

    @utils.each(_matmul.blocks(2), _matmul.BATCHES)
    def test_blocks(self, a, b):
        utils.compare_tracing_methods(SimpleMatmulModule(), a, b, fusible_ops=OPS)

    @utils.each(_sizes.products())
    def test_sizes(self, a, b):
        utils.compare_traced(SimpleMatmulModule(), a, b, fusible_ops=OPS)

    @utils.each(inputs.only(_sizes.products(is_batched=True), "batch_of_65537", "batch_of_tiles", "inner_16384"))
    def test_sizes_in_a_batch(self, a, b):
        utils.compare_traced(SimpleMatmulModule(), a, b, fusible_ops=OPS)
