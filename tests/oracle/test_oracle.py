"""The derived budget passes right answers and fails wrong ones, where that is hard."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from lowering_tests import utils
from lowering_tests.capture import Subject, capture
from lowering_tests.oracle.expectation import Expectation


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def accepts(function, inputs, *answers):
    """Whether the oracle takes `answers` for the outputs of `function`."""
    subject = Subject.of(function, inputs)
    expectation = Expectation(capture(subject, "trace"), subject.tensors, subject.run_eager())
    assert expectation.capture_problem is None
    judgement = expectation.judge([*answers, *subject.tensors])
    assert not judgement.doubts
    return not judgement.symptoms


@pytest.mark.parametrize(
    ("dtype", "too_much"),
    [(torch.float64, 1e-13), (torch.float32, 2e-5), (torch.float16, 2e-2), (torch.bfloat16, 8e-2)],
)
def test_each_type_gets_its_own_rounding_and_no_more(dtype, too_much):
    x = torch.randn(200).to(dtype)
    assert accepts(torch.exp, [x], x.exp().nextafter(torch.tensor(torch.inf, dtype=dtype)))
    assert not accepts(torch.exp, [x], (x.double().exp() * (1 + too_much)).to(dtype))


@pytest.mark.parametrize(
    ("function", "value", "wrong"),
    [
        (torch.round, 2.5, 3.0),
        (torch.floor, 3.0, 2.0),
        (torch.floor, 8388607.5, 8388608.0),
        (lambda x: (x * 2).floor(), 1.5, 2.0),
        (lambda x: torch.remainder(x, 1.5), 3.0, 1.4999999),
        (lambda x: torch.div(x, 2, rounding_mode="floor"), 6.0, 2.0),
        (lambda x: torch.where(x > 0.1, x, -x), 0.1, 0.1),
        (lambda x: (x - 1).sign(), 1.0, 1.0),
        (torch.acos, 1.0, 3e-4),
    ],
)
def test_a_discontinuity_excuses_nothing(function, value, wrong):
    assert not accepts(function, [torch.tensor([value])], torch.tensor([wrong]))


def test_large_elements_do_not_excuse_small_ones():
    x = torch.tensor([60.0, 61, 62, 63, 0.5])
    assert not accepts(torch.exp, [x], x.exp() + torch.tensor([0, 0, 0, 0, 1e-3]))


def test_a_cancelling_formula_fails_on_small_inputs():
    x = torch.rand(20) * 1e-6
    assert not accepts(torch.expm1, [x], x.exp() - 1)


@pytest.mark.parametrize("length", [100, 10_000, 1_000_000])
@pytest.mark.parametrize("make", [torch.rand, torch.randn])
def test_a_plain_loop_is_a_right_sum(make, length):
    x = make(length)
    assert accepts(torch.sum, [x], torch.tensor(np.cumsum(x.numpy(), dtype=np.float32)[-1]))


def test_a_long_sum_may_not_lose_an_element_or_accumulate_in_half():
    x = torch.rand(4096) * 0.4 + 0.6
    assert not accepts(torch.sum, [x], x[1:].sum())
    assert not accepts(torch.sum, [x.half()], torch.tensor(np.cumsum(x.half().numpy(), dtype=np.float16)[-1]))


def test_tf32_is_not_float32():
    a, b = torch.randn(16, 256), torch.randn(256, 16)
    assert accepts(torch.mm, [a, b], (a.unsqueeze(2) * b).flip(1).sum(1))
    assert not accepts(torch.mm, [a, b], a.half().float() @ b.half().float())


def test_one_pass_variance_fails_at_a_large_mean():
    x = torch.randn(4, 64) + 1000
    centred = x - x.mean(1, keepdim=True)

    def norm(x):
        return functional.layer_norm(x, [64])

    assert accepts(norm, [x], centred / (centred.square().mean(1, keepdim=True) + 1e-5).sqrt())
    variance = x.square().mean(1, keepdim=True) - x.mean(1, keepdim=True).square()
    assert not accepts(norm, [x], centred / (variance + 1e-5).sqrt())


def test_terms_that_cancel_may_round_apart_in_any_element():
    # Where `x` is far from the mean the budget is small, so the median unit does not cover the others.
    mean = torch.randn(200_000) * 20 * (torch.arange(200_000) % 4 == 0)
    x = torch.where(mean != 0, mean * (1 + 1e-3 * torch.randn_like(mean)), torch.randn_like(mean))[None]
    variance = torch.rand_like(mean) + 0.1
    scale = (variance + 1e-5).rsqrt()
    assert accepts(functional.batch_norm, [x, mean, variance], x * scale - mean * scale)
    assert not accepts(functional.batch_norm, [x, mean, variance], x * scale - mean * (1 + 2e-5) * scale)


def test_an_op_that_returns_nothing_may_round_what_it_writes():
    def step(x, y):
        torch._foreach_add_([x], [y], alpha=-0.3)
        return x

    y = torch.randn(200)
    x = 0.3 * y + torch.randn(200) / 1000
    subject = Subject.of(step, [x, y])
    expectation = Expectation(capture(subject, "export"), subject.tensors, subject.run_eager())
    right = (x.double() - 0.3 * y.double()).float()
    assert not expectation.judge([right, right, y]).symptoms
    assert expectation.judge([right + 2e-5, right + 2e-5, y]).symptoms


def test_a_deep_network_in_another_order_is_right():
    weights = [torch.randn(64, 64) * 0.18 for _ in range(30)]

    def network(x, matmul=torch.mm):
        for weight in weights:
            x = matmul(x, weight).relu()
        return x

    x = torch.randn(32, 64)
    reordered = network(x, lambda a, b: a.flip(1) @ b.flip(0))
    assert accepts(network, [x], reordered)
    assert not accepts(network, [x], reordered * 1.001)


def test_a_gate_may_saturate_one_unit_early_but_not_be_another_function():
    x = torch.linspace(-5.5, -3, 50)
    assert accepts(functional.gelu, [x], x / 2 * (1 + (x / 2**0.5).erf() * (1 + 2**-22)))
    assert not accepts(functional.gelu, [x], functional.gelu(x, approximate="tanh"))


def test_a_cast_must_round():
    x = torch.randn(50)
    assert not accepts(lambda x: x.half().float(), [x], x)
    assert not accepts(lambda x: x.half().float() * 2, [x], x * 2)
    assert not accepts(lambda x: x.sum(0, dtype=torch.float32), [x.half()], x.half().sum().float())


def test_tied_indices_may_come_in_any_order():
    x, values = torch.tensor([5.0, 1, 5, 5]), torch.tensor([5.0, 5])
    results = {(0, 2): True, (3, 0): True, (0, 0): False, (0, 1): False, (0, 4): False}
    assert {pair: accepts(lambda x: x.topk(2), [x], values, torch.tensor(pair)) for pair in results} == results
    assert not accepts(lambda x: x.argsort(stable=True), [x], torch.tensor([1, 3, 2, 0]))


def test_unsorted_topk_keeps_values_with_their_indices():
    def top(x):
        return x.topk(2, sorted=False)

    x = torch.tensor([7.0, 1, 9])
    assert accepts(top, [x], torch.tensor([7.0, 9]), torch.tensor([0, 2]))
    assert accepts(top, [x], torch.tensor([9.0, 7]), torch.tensor([2, 0]))
    assert not accepts(top, [x], torch.tensor([9.0, 7]), torch.tensor([0, 2]))


def test_empty_is_open_only_until_it_is_written():
    def half_written(x):
        result = torch.empty_like(x)
        result[0] = x[0]
        return result

    x = torch.tensor([1.0, 2.0])
    assert accepts(half_written, [x], torch.tensor([1.0, torch.nan]))
    assert not accepts(half_written, [x], torch.tensor([0.0, 2.0]))
    assert not accepts(torch.empty_like, [x], torch.empty(3))


def test_random_ops_are_held_to_their_distribution():
    x = torch.rand(2000) + 1
    assert accepts(torch.rand_like, [x], torch.rand(2000))
    assert not accepts(torch.rand_like, [x], torch.rand(2000) / 2)
    assert not accepts(torch.randn_like, [x], torch.rand(2000))

    def dropout(x):
        return functional.dropout(x, 0.25)

    assert accepts(dropout, [x], dropout(x))
    assert not any(accepts(dropout, [x], wrong) for wrong in (x, x / 0.75, dropout(x) * 0.75))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dequantized", [False, True])
def test_a_quantized_result_may_be_a_step_off_only_from_halfway(dequantized):
    def quantize(x):
        quantized = torch.quantize_per_tensor(x, 0.1, 10, torch.quint8)
        return quantized.dequantize() if dequantized else quantized

    x = torch.tensor([0.55, 1.0, 2.0])
    assert all(accepts(quantize, [x], quantize(x + torch.tensor([shift, 0, 0]))) for shift in (-0.01, 0.01))
    assert not accepts(quantize, [x], quantize(x + torch.tensor([0, 0.1, 0])))
    assert not accepts(quantize, [x], quantize(x + torch.tensor([0.2, 0, 0])))


def test_assert_equivalent():
    x = torch.randn(5)
    utils.assert_equivalent((x, 3), (x * (1 + 1e-7), torch.tensor(3)))
    utils.assert_equivalent("Glow", x, "TorchScript", x + 1e-4, atol=1e-3, rtol=0)
    with pytest.raises(AssertionError, match="over budget"):
        utils.assert_equivalent(x, x + 1e-4)
