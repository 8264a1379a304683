# A failed check, reproduced.
#
# aten::add on interpreter (trace, float16): mismatch
# 5 of 5 elements are over budget; worst at [2]: got 1.0453431606292725, eager 0.04534316062927246, allowed ±7e-15
# call: add(float16[5], float64[5])
# test: sample_test.py::TestSample::test_float64_was_called_float16
# python 3.11.7, torch 2.13.0+cpu, numpy 2.4.6, scipy 1.17.1
import torch


class Graph(torch.nn.Module):
    def forward(self, x0, x1):
        add_tensor = torch.ops.aten.add.Tensor(x0, x1)
        return (add_tensor,)


def run_backend(module, inputs):
    from lowering_tests.lowering.standalone import run_module

    backend = 'backends:Wrong'
    return run_module(backend, {'device': 'cpu'}, module, inputs)


def forward(run, x0, x1):
    [add_tensor] = run(Graph(), [x0, x1])
    return [add_tensor]


def make_inputs():
    x0 = torch.tensor([-0.7656, 1.426, 0.604, 0.684, 0.8286], dtype=torch.float16)
    x1 = torch.tensor([-0.4111712872982025, -1.0141544342041016, -0.5586607456207275, -0.4619177281856537, 1.6760224103927612], dtype=torch.float64)
    return [x0, x1]


torch.set_grad_enabled(False)
inputs, eager_inputs = make_inputs(), make_inputs()
expected = forward(lambda module, inputs: module(*inputs), *eager_inputs)
actual = forward(run_backend, *inputs)

# (rtol, atol) for each output, and then for each input after the call. None where PyTorch leaves the values open.
tolerances = [(1.8e-15, 1.4e-14), (0, 0), (0, 0)]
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
