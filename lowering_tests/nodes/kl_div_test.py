"""aten::kl_div: target * (log(target) - input), which is 0 where the target is."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _losses, _sizes

OPS = {"aten::kl_div"}


class SimpleKlDivModule(_losses.WithReduction):
    def __init__(self, reduction="none", log_target=False):
        super().__init__(reduction)
        self.log_target = log_target

    def forward(self, x, target):
        return F.kl_div(x, target, reduction=self.reduction, log_target=self.log_target)


def log_probabilities(*shape):
    return torch.randn(shape).log_softmax(-1)


class TestKlDiv(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleKlDivModule("sum"), (log_probabilities(3, 19), log_probabilities(3, 19).exp()), OPS
        )

    @utils.each(
        _losses.reductions(log_probabilities, torch.rand),
        zero_targets=lambda: ("none", log_probabilities(3, 5), torch.eye(3, 5)),
        nan=lambda: ("none", inputs.planted(inputs.NAN, 19), torch.rand(19)),
        impossible_class=lambda: ("none", inputs.planted(-inputs.INF, 19), torch.rand(19)),
    )
    def test_inputs(self, reduction, x, target):
        utils.compare_tracing_methods(SimpleKlDivModule(reduction), x, target, fusible_ops=OPS)

    @utils.each(each_element="none", mean="mean")
    def test_log_target(self, reduction):
        tensors = log_probabilities(3, 19), log_probabilities(3, 19)
        utils.compare_tracing_methods(SimpleKlDivModule(reduction, log_target=True), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.alike(inputs.uniform(-4, -1), torch.rand))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleKlDivModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(inputs.uniform(-4, -1), torch.rand, sums=True))
    def test_sizes_reduced(self, x, y):
        utils.compare_traced(SimpleKlDivModule("sum"), x, y, fusible_ops=OPS)
