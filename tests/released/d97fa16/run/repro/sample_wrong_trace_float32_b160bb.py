# A failed check, reproduced.
#
# aten::tanh on interpreter (trace, float32): mismatch
# 5 of 5 elements are over budget; worst at [3]: got 0.8544988, eager -0.14550118, allowed ±1.6e-06
# call: tanh(float32[5])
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
    x0 = torch.tensor([-0.27032897, 0.6778261, -1.0731626, -0.14654121, 0.89377666], dtype=torch.float32)
    return [x0]


torch.set_grad_enabled(False)
inputs, eager_inputs = make_inputs(), make_inputs()
expected = forward(lambda module, inputs: module(*inputs), *eager_inputs)
actual = forward(run_backend, *inputs)

# (rtol, atol) for each output, and then for each input after the call. None where PyTorch leaves the values open.
tolerances = [(9.5e-07, 2.5e-06), (0, 0)]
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
