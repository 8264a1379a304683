"""quantized::linear_dynamic: a linear layer that quantizes its float input by that input's own range."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"quantized::linear_dynamic"}
pytestmark = _quantized.QUIET


class SimpleQuantizedLinearDynamicModule(torch.nn.Module):
    def __init__(self, reduce_range=False, **form):
        super().__init__()
        self.packed, self.reduce_range = _quantized.packed_linear(**form), reduce_range

    def forward(self, x):
        return torch.ops.quantized.linear_dynamic(x, self.packed, self.reduce_range)


class TestQuantizedLinearDynamic(utils.LoweringTestCase):
    @utils.each(
        ordinary=lambda: torch.randn(4, inputs.TAIL),
        two_batch_dimensions=lambda: torch.randn(2, 3, inputs.TAIL),
        transposed=lambda: inputs.transposed(4, inputs.TAIL),
        range_is_widened_to_zero=lambda: torch.rand(4, inputs.TAIL) + 10,
        empty_batch=lambda: torch.randn(0, inputs.TAIL),
        all_zero=lambda: torch.zeros(2, inputs.TAIL),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleQuantizedLinearDynamicModule(), x, fusible_ops=OPS)

    @utils.each(_quantized.LINEAR_WEIGHTS, eight_bits={"bits": 8, "reduce_range": True})
    def test_weights(self, **form):
        module = SimpleQuantizedLinearDynamicModule(**form)
        utils.compare_tracing_methods(module, torch.randn(4, inputs.TAIL), fusible_ops=OPS)

    @utils.each(full=False, reduced=True)
    def test_range_sets_the_step(self, reduce_range):
        # Each 0.9 becomes about 1 in 8 bits and 0 in 7, and with weights of one sign those errors add up.
        x = torch.full((2, inputs.TAIL), 0.9).index_fill(1, torch.tensor(0), 255)
        x[1, 1:] = 0.4
        module = SimpleQuantizedLinearDynamicModule(reduce_range, zero_point=-64)
        utils.compare_tracing_methods(module, x, fusible_ops=OPS)

    def test_rejects_wrong_features(self):
        utils.compare_tracing_methods_error(SimpleQuantizedLinearDynamicModule(), torch.randn(4, 5), fusible_ops=OPS)
