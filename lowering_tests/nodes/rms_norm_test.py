"""aten::rms_norm: divides by the root mean square of the trailing dimensions."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _normalization, _sizes, _spaces

OPS = {"aten::rms_norm"}


class SimpleRmsNormModule(torch.nn.Module):
    def __init__(self, shape, eps=None):
        super().__init__()
        self.shape, self.eps = shape, eps

    def forward(self, x, weight: torch.Tensor | None = None):
        return F.rms_norm(x, self.shape, weight, self.eps)


class TestRmsNorm(utils.LoweringTestCase):
    scan_shapes = scan.Scan(
        SimpleRmsNormModule,
        OPS,
        x=_spaces.any_tensor(size=range(2, 7)),
        shape=lambda x: [x.shape[start:] for start in reversed(range(x.ndim))],
        weight=lambda shape: [None, scan.tensor(shape)],
        eps=[None, *_spaces.EPS],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleRmsNormModule((19,)), (torch.randn(2, 5, 19), torch.randn(19)), OPS)

    def test_ordinary_parameters(self):
        utils.compare_tracing_methods(
            _normalization.trained(torch.nn.RMSNorm(19, eps=1e-6)), torch.randn(2, 5, 19), fusible_ops=OPS
        )

    @utils.each(_normalization.TRAILING)
    def test_shape(self, shape, trailing):
        utils.compare_tracing_methods(
            SimpleRmsNormModule(trailing, eps=0.3), torch.randn(shape), torch.randn(trailing), fusible_ops=OPS
        )

    def test_no_weight(self):
        utils.compare_tracing_methods(SimpleRmsNormModule((19,)), torch.randn(4, 19), fusible_ops=OPS)

    def test_half_squares_do_not_overflow(self):
        utils.compare_tracing_methods(
            SimpleRmsNormModule((19,), eps=1e-6), (torch.randn(4, 19) * 1000).half(), fusible_ops=OPS
        )

    @utils.each(
        _normalization.values(2, 5, 19), _normalization.edge_values(2, 5, 19), sliced=lambda: inputs.sliced(2, 5, 19)
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleRmsNormModule((19,)), x, torch.randn(19), fusible_ops=OPS)

    def test_rejects_shape_that_is_not_trailing(self):
        utils.compare_tracing_methods_error(SimpleRmsNormModule((5,)), torch.randn(2, 5, 19), fusible_ops=OPS)

    @utils.each(_normalization.ROW_BLOCKS)
    def test_blocks(self, x, affine, **settings):
        utils.compare_tracing_methods(SimpleRmsNormModule(**settings), x, affine[0], fusible_ops=OPS)

    @utils.each(_sizes.rows(lambda *shape: (_sizes.last_decides(*shape), torch.randn(shape[1])), has_operands=True))
    def test_sizes(self, x, weight):
        utils.compare_traced(SimpleRmsNormModule(x.shape[1:]), x, weight, fusible_ops=OPS)
