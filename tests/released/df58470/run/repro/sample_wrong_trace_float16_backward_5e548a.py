# tanh gives wrong values (backward pass) (torch 2.13.0+cpu, scipy 1.17.1)
# tanh_backward(float16[5], float16[5]) gives 1.781 (gradient of input 0); eager gives 0.7812
import torch
from lowering_tests.lowering.standalone import run_calls


class Model(torch.nn.Module):
    def forward(self, a, b):
        tanh = torch.tanh(a)
        return torch.ops.aten.tanh_backward.default(b, tanh)


a = torch.tensor([-0.2703, 0.6777, -1.073, -0.1465, 0.8936], dtype=torch.float16)
b = torch.tensor([-0.78, 1.683, -0.6357, 0.7983, 1.0625], dtype=torch.float16)
backend = 'backends:Wrong'
results = run_calls(backend, {}, Model(), [a, b])
actual = results[0][0]
expected = Model()(a, b)
torch.testing.assert_close(actual, expected, rtol=0.002, atol=0.011, equal_nan=True)
