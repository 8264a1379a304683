"""The budget of long sums and of today's types, and the cheap bound that stands in for it."""

import pytest
import torch
import torch.nn.functional as F
from support import Overriding, needs_the_proven_torch, traced

from lowering_tests import capture
from lowering_tests.capture import Subject
from lowering_tests.oracle.compare import Tolerance
from lowering_tests.oracle.expectation import Expectation
from lowering_tests.oracle.reference import Reference

E4M3 = torch.float8_e4m3fn


def is_wrong(function, *inputs, **kernels):
    verdict = traced(Overriding(**kernels), function, *inputs).verdict
    assert verdict in ("mismatch", "fallback")
    return verdict == "mismatch"


def split_k(a, b):
    return sum(map(torch.mm, a.chunk(8, 1), b.chunk(8)))


def pairwise(a, b):
    terms = a.unsqueeze(2) * b
    while terms.shape[1] > 1:
        terms = terms[:, ::2] + terms[:, 1::2]
    return terms[:, 0]


@pytest.mark.parametrize("make", [torch.randn, torch.rand])
def test_any_order_of_16384_terms_passes(make):
    a, b = make(3, 16_384), make(16_384, 5)
    assert not any(is_wrong(torch.mm, a, b, mm=kernel) for kernel in (split_k, pairwise))


@pytest.mark.parametrize("missing", [0, 8191, 16_383])
def test_one_missing_term_in_16384_shows(missing):
    def without(x):
        return x.index_fill(1, torch.tensor(missing), 0)

    x = torch.randn(8, 16_384)
    assert is_wrong(torch.mm, x, torch.randn(16_384, 5), mm=lambda a, b: without(a) @ b)
    assert is_wrong(lambda x: x.sum(1), x, sum=lambda x, dim: without(x).sum(dim))
    assert is_wrong(lambda x: x.softmax(1), x, softmax=lambda x, dim: x.exp() / without(x.exp()).sum(dim, True))
    assert is_wrong(lambda x: x.norm(dim=1), x, linalg_vector_norm=lambda x, *_: without(x).norm(dim=1))


GRAPHS = {
    "linear": lambda: (torch.nn.Linear(2048, 96), torch.randn(64, 2048)),
    "mixed_magnitudes": lambda: (
        torch.mm,
        torch.randn(80, 300) * torch.logspace(-9, 9, 80)[:, None],
        torch.randn(300, 70),
    ),
    "cancellation": lambda: (lambda x, y: (x + 1000) * y - 1000 * y, torch.randn(9000), torch.randn(9000)),
    "kink": lambda: (lambda x, y: (x @ y).relu(), torch.randn(90, 64), torch.randn(64, 90)),
    "softmax": lambda: (lambda x: x.softmax(1), torch.randn(4, 4099) * 9),
    "bfloat16": lambda: (lambda x, y: F.silu(x @ y), torch.randn(90, 64).bfloat16(), torch.randn(64, 90).bfloat16()),
    "float16": lambda: (lambda x: F.layer_norm(x, [4099]), torch.randn(3, 4099).half()),
}


@pytest.mark.parametrize("make", GRAPHS.values(), ids=GRAPHS)
@torch.no_grad()
def test_the_cheap_bound_is_tighter_than_the_budget(make):
    function, *inputs = make()
    expectation = Expectation(capture.capture(Subject.of(function, inputs), "trace"), inputs)
    *_, widest = expectation._estimate(Tolerance())._bounds(0)
    ratio = widest / expectation.budget_at(0, Tolerance()).allowed
    # Both are drawn at random, so a few elements are the other way round.
    assert ratio.median() <= 1.05 and ratio.quantile(0.99) < 2.5


def test_a_right_large_result_needs_no_float64_and_every_element_counts(monkeypatch):
    def wrong_once(x, weight, bias):
        result = F.linear(x, weight, bias)
        result[-1, -1] += 2e-4
        return result

    layer, x = torch.nn.Linear(1024, 200), torch.randn(50, 1024)
    assert is_wrong(layer, x, linear=wrong_once)
    monkeypatch.delattr(Reference, "measure")
    assert not is_wrong(layer, x, linear=lambda x, weight, bias: split_k(x, weight.t()) + bias)


def truncating(x, dtype, *_):
    return (x.view(torch.int32) & -(2**20)).view(torch.float32).to(dtype) if dtype == E4M3 else x.to(dtype)


def flushing(x, dtype, *_):
    return x.where(x.abs() >= 2**-6, 0).to(dtype) if dtype == E4M3 else x.to(dtype)


@pytest.mark.parametrize("kernel", [truncating, flushing])
@pytest.mark.parametrize(
    "function", [lambda x: x.to(E4M3), lambda x: x.to(E4M3).float(), lambda x: (x * 1.1).to(E4M3).float()]
)
def test_a_float8_cast_has_to_take_the_nearest(function, kernel):
    assert is_wrong(function, torch.randn(200) / 10, to=kernel)


def test_a_computed_value_near_the_middle_may_go_either_way():
    x = torch.tensor([1.0625, 1.3125, 2.0, 0.3]) / 1.1
    assert not is_wrong(lambda x: (x * 1.1).to(E4M3).float(), x, mul=lambda x, y: x * y * (1 + 2e-7))


def test_scaled_mm_has_to_sum_in_float32():
    def function(a, b, scale):
        return torch._scaled_mm(a, b.t(), scale, scale, out_dtype=torch.float32)

    def summing_in(dtype):
        return lambda a, b, one, other, *_: split_k(a.to(dtype), b.to(dtype)).float() * one * other

    inputs = torch.randn(16, 512).to(E4M3), torch.randn(16, 512).to(E4M3), torch.tensor(0.3)
    assert not is_wrong(function, *inputs, _scaled_mm=summing_in(torch.float32))
    assert is_wrong(function, *inputs, _scaled_mm=summing_in(torch.float16))


@needs_the_proven_torch
def test_packed_int4_weights_have_a_budget():
    integers, parameters = torch.randint(16, (16, 64), dtype=torch.int32), torch.rand(2, 16, 2)
    packed = torch._convert_weight_to_int4pack_for_cpu(integers, 1)

    def unpacking(order):
        scales, offsets = parameters[order].repeat_interleave(32, 0).unbind(-1)
        return {"_weight_int4pack_mm_for_cpu": lambda x, *_: x @ ((integers.t() - 8) * scales + offsets)}

    def function(x):
        return torch._weight_int4pack_mm_for_cpu(x, packed, 32, parameters)

    assert not is_wrong(function, torch.randn(3, 64), **unpacking([0, 1]))
    assert is_wrong(function, torch.randn(3, 64), **unpacking([0, 0]))
