# A failed check, reproduced.
#
# aten::tanh on interpreter (trace, float16): mismatch
# 5 of 5 elements are over budget; worst at [3]: got 0.8545, eager -0.1454, allowed ±0.0038
# call: tanh(float16[5])
# test: sample_test.py::TestSample::test_wrong
# python 3.11.7, torch 2.13.0+cpu, numpy 2.4.6, scipy 1.17.1
import torch


class Graph(torch.nn.Module):
    def forward(self, x0):
        tanh_default = torch.ops.aten.tanh.default(x0)
        return (tanh_default,)


def run_backend(module, inputs):
    from lowering_tests.lowering.standalone import run_module

    backend = 'backends:Wrong'
    return run_module(backend, {'device': 'cpu'}, module, inputs)


def forward(run, x0):
    [tanh_default] = run(Graph(), [x0])
    return [tanh_default]


def make_inputs():
    x0 = torch.tensor([-0.2703, 0.6777, -1.073, -0.1465, 0.8936], dtype=torch.float16)
    return [x0]


torch.set_grad_enabled(False)
inputs, eager_inputs = make_inputs(), make_inputs()
expected = forward(lambda module, inputs: module(*inputs), *eager_inputs)
actual = forward(run_backend, *inputs)

# (rtol, atol) for each output, and then for each input after the call. None where PyTorch leaves the values open.
tolerances = [(0.002, 0.0057), (0, 0)]
for got, want, tolerance in zip([*actual, *inputs], [*expected, *eager_inputs], tolerances, strict=True):
    got, want = torch.as_tensor(got), torch.as_tensor(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype), f"got {got.dtype} {got.shape}, eager {want.dtype} {want.shape}"
    if want.is_quantized:
        got, want = got.int_repr().double(), want.int_repr().double()
    right = (got == want) | (got.isnan() & want.isnan())
    if tolerance and (want.is_floating_point() or want.is_complex()):
        wide = want.to(torch.promote_types(want.dtype, torch.float64))
        right |= want.isfinite() & ((got - wide).abs() <= tolerance[1] + tolerance[0] * wide.abs())
    assert not tolerance or right.all(), f"where they differ:\ngot   {got[~right]}\neager {want[~right]}"
print("The values match eager.")
