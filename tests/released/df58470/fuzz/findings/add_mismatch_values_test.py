import torch

from lowering_tests import utils


class SimpleAddModule(torch.nn.Module):
    def forward(self, x0):
        add_tensor = torch.ops.aten.add.Tensor(x0, 1)
        return add_tensor


class TestAdd(utils.LoweringTestCase):
    def test_values(self):
        # On interpreter: add.Tensor(float32[1, 1], 1) gives 3.0; eager gives 2.0
        module = SimpleAddModule()
        x0 = torch.tensor([[1.0]])
        utils.compare_tracing_methods(module, x0, fusible_ops={'aten::add'})
