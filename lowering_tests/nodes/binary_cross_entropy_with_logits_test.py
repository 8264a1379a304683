"""aten::binary_cross_entropy_with_logits: it stays finite where the sigmoid rounds to 0 or 1."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _losses, _sizes

OPS = {"aten::binary_cross_entropy_with_logits"}


class SimpleBinaryCrossEntropyWithLogitsModule(_losses.WithReduction):
    def forward(self, x, target, pos_weight: torch.Tensor | None = None, weight: torch.Tensor | None = None):
        return F.binary_cross_entropy_with_logits(x, target, weight, reduction=self.reduction, pos_weight=pos_weight)


class TestBinaryCrossEntropyWithLogits(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleBinaryCrossEntropyWithLogitsModule("mean"), (torch.randn(3, 19), inputs.booleans(3, 19).float()), OPS
        )

    @utils.each(
        _losses.reductions(torch.randn, torch.rand),
        nan=lambda: ("none", inputs.planted(inputs.NAN, 19), torch.rand(19)),
        infinity=lambda: ("none", inputs.planted(inputs.INF, 19), torch.rand(19)),
        saturated=lambda: ("none", torch.linspace(-150, 150, 19), torch.rand(19)),
    )
    def test_inputs(self, reduction, x, target):
        utils.compare_tracing_methods(SimpleBinaryCrossEntropyWithLogitsModule(reduction), x, target, fusible_ops=OPS)

    def test_pos_weight(self):
        tensors = torch.randn(5, 5), torch.rand(5, 5), _losses.class_weights(5)
        utils.compare_tracing_methods(SimpleBinaryCrossEntropyWithLogitsModule(), *tensors, fusible_ops=OPS)

    @utils.each(each_element="none", mean_divides_by_the_count="mean")
    def test_both_weights(self, reduction):
        tensors = torch.randn(5, 5), torch.rand(5, 5), _losses.class_weights(5), _losses.class_weights(5).view(5, 1)
        utils.compare_tracing_methods(SimpleBinaryCrossEntropyWithLogitsModule(reduction), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.alike(_sizes.last_decides, torch.rand))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleBinaryCrossEntropyWithLogitsModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(_sizes.last_decides, torch.rand, sums=True))
    def test_sizes_reduced(self, x, y):
        utils.compare_traced(SimpleBinaryCrossEntropyWithLogitsModule("mean"), x, y, fusible_ops=OPS)
