# add gives wrong values (torch 2.13.0+cpu, scipy 1.17.1)
# add.Tensor(float32[1, 1], 1) gives 3.0; eager gives 2.0
import torch
from lowering_tests.lowering.standalone import run_calls


class Model(torch.nn.Module):
    def forward(self, x):
        return x + 1


x = torch.tensor([[1.0]])
backend = 'backends:Wrong'
results = run_calls(backend, {}, Model(), [x])
actual = results[0][0]
expected = Model()(x)
torch.testing.assert_close(actual, expected, rtol=1e-06, atol=2e-06, equal_nan=True)
