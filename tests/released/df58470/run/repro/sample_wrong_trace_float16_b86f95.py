# tanh gives wrong values (torch 2.13.0+cpu, scipy 1.17.1)
# tanh(float16[5]) gives 0.8545; eager gives -0.1454
import torch
from lowering_tests.lowering.standalone import run_calls


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.tanh(x)


x = torch.tensor([-0.2703, 0.6777, -1.073, -0.1465, 0.8936], dtype=torch.float16)
backend = 'backends:Wrong'
results = run_calls(backend, {}, Model(), [x])
actual = results[0][0]
expected = Model()(x)
torch.testing.assert_close(actual, expected, rtol=0.002, atol=0.0015, equal_nan=True)
