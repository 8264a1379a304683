# tanh gives wrong values (backward pass) (torch 2.13.0+cpu, scipy 1.17.1)
# tanh(float32[1]) gives 1.7615942; eager gives 0.7615942
import torch
from lowering_tests.lowering.standalone import run_calls


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.tanh(x)


x = torch.tensor([1.0])
backend = 'backends:Wrong'
results = run_calls(backend, {}, Model(), [x])
actual = results[0][0]
expected = Model()(x)
torch.testing.assert_close(actual, expected, rtol=1e-06, atol=2.5e-06, equal_nan=True)
