"""aten::layer_norm: normalises over the trailing dimensions."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _normalization, _sizes, _spaces

OPS = {"aten::layer_norm"}


class SimpleLayerNormModule(torch.nn.Module):
    def __init__(self, shape, eps=1e-5):
        super().__init__()
        self.shape, self.eps = shape, eps

    def forward(self, x, weight: torch.Tensor | None = None, bias: torch.Tensor | None = None):
        return F.layer_norm(x, self.shape, weight, bias, self.eps)


class BiasOnlyModule(torch.nn.Module):
    def forward(self, x, bias):
        return F.layer_norm(x, [19], None, bias, 1e-5)


class TestLayerNorm(utils.LoweringTestCase):
    scan_shapes = scan.Scan(
        SimpleLayerNormModule,
        OPS,
        x=_spaces.any_tensor(size=range(2, 7)),
        shape=lambda x: [x.shape[start:] for start in reversed(range(x.ndim))],
        weight=lambda shape: [None, scan.tensor(shape)],
        bias=lambda shape: [None, scan.tensor(shape)],
        eps=_spaces.EPS,
    )

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleLayerNormModule((19,)), (torch.randn(2, 5, 19), *_normalization.affine(19)), OPS
        )

    def test_ordinary_parameters(self):
        utils.compare_tracing_methods(
            _normalization.trained(torch.nn.LayerNorm(19)), torch.randn(2, 5, 19), fusible_ops=OPS
        )

    @utils.each(_normalization.TRAILING)
    def test_shape(self, shape, trailing):
        utils.compare_tracing_methods(
            SimpleLayerNormModule(trailing, eps=0.3),
            torch.randn(shape),
            *_normalization.affine(*trailing),
            fusible_ops=OPS,
        )

    def test_weight_only(self):
        utils.compare_tracing_methods(
            SimpleLayerNormModule((19,)), torch.randn(4, 19), torch.randn(19), fusible_ops=OPS
        )

    def test_no_weight_or_bias(self):
        utils.compare_tracing_methods(SimpleLayerNormModule((19,)), torch.randn(4, 19), fusible_ops=OPS)

    def test_bias_only(self):
        utils.compare_tracing_methods(BiasOnlyModule(), torch.randn(4, 19), torch.randn(19), fusible_ops=OPS)

    def test_half_squares_do_not_overflow(self):
        utils.compare_tracing_methods(SimpleLayerNormModule((19,)), (torch.randn(4, 19) * 1000).half(), fusible_ops=OPS)

    @utils.each(
        _normalization.values(2, 5, 19), _normalization.edge_values(2, 5, 19), sliced=lambda: inputs.sliced(2, 5, 19)
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleLayerNormModule((19,)), x, *_normalization.affine(19), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 5), max=(6, 7, 5))
        utils.compare_tracing_methods(
            SimpleLayerNormModule([5]), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_shape_that_is_not_trailing(self):
        utils.compare_tracing_methods_error(SimpleLayerNormModule((5,)), torch.randn(2, 5, 19), fusible_ops=OPS)

    @utils.each(_normalization.ROW_BLOCKS)
    def test_blocks(self, x, affine, **settings):
        utils.compare_tracing_methods(SimpleLayerNormModule(**settings), x, *affine, fusible_ops=OPS)

    @utils.each(
        _sizes.rows(
            lambda *shape: (_sizes.last_decides(*shape), *_normalization.affine(shape[1])),
            millions=True,
            has_operands=True,
        )
    )
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleLayerNormModule(x.shape[1:]), x, weight, bias, fusible_ops=OPS)
