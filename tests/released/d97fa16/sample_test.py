import torch

from lowering_tests import utils


class TestSample(utils.LoweringTestCase):
    def test_right(self):
        utils.run_comparison_tests(torch.nn.Sigmoid(), torch.randn(5), {"sigmoid"})

    def test_wrong(self):
        utils.run_comparison_tests(torch.nn.Tanh(), torch.randn(5), {"tanh"})

    def test_float64_was_called_float16(self):
        utils.run_comparison_tests(torch.add, (torch.randn(5).half(), torch.randn(5).double()), {"add"})
