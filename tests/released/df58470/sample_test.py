import torch

from lowering_tests import utils


class TestSample(utils.LoweringTestCase):
    def test_right(self):
        utils.run_comparison_tests(torch.nn.Sigmoid(), torch.randn(5), {"sigmoid"})

    def test_wrong(self):
        utils.run_comparison_tests(torch.nn.Tanh(), torch.randn(5), {"tanh"})
