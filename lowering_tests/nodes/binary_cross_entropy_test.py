"""aten::binary_cross_entropy: of probabilities, with each logarithm held to -100 or more."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _losses, _sizes

OPS = {"aten::binary_cross_entropy"}

probabilities = inputs.uniform(0.02, 0.98)


class SimpleBinaryCrossEntropyModule(_losses.WithReduction):
    def forward(self, x, target, weight: torch.Tensor | None = None):
        return F.binary_cross_entropy(x, target, weight, reduction=self.reduction)


class TestBinaryCrossEntropy(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleBinaryCrossEntropyModule("mean"), (probabilities(3, 19), inputs.booleans(3, 19).float()), OPS
        )

    @utils.each(
        _losses.reductions(probabilities, torch.rand),
        certain=lambda: ("none", torch.tensor([0.0, 0.0, 1.0, 1.0, 0.0]), torch.tensor([0.0, 1.0, 0.0, 1.0, 0.25])),
        tiny_is_not_clipped=lambda: ("none", torch.logspace(-30, -5, 9), torch.ones(9)),
    )
    def test_inputs(self, reduction, x, target):
        utils.compare_tracing_methods(SimpleBinaryCrossEntropyModule(reduction), x, target, fusible_ops=OPS)

    @utils.each(each_element="none", mean_divides_by_the_count="mean")
    def test_weight(self, reduction):
        tensors = probabilities(5, 5), torch.rand(5, 5), _losses.class_weights(5)
        utils.compare_tracing_methods(SimpleBinaryCrossEntropyModule(reduction), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.alike(inputs.uniform(0.05, 0.95), torch.rand))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleBinaryCrossEntropyModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(inputs.uniform(0.05, 0.95), torch.rand, sums=True))
    def test_sizes_reduced(self, x, y):
        utils.compare_traced(SimpleBinaryCrossEntropyModule("mean"), x, y, fusible_ops=OPS)
