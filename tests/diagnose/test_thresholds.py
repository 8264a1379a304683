"""Shrinking says at which sizes a backend is wrong, and its reproducer makes the input from a seed."""

import pytest
import torch
import torch.nn.functional as F
from support import Overriding, run_on, with_reproducers

from lowering_tests import utils
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.diagnose.thresholds import find_rule


@pytest.mark.parametrize(
    ("fails", "size", "words"),
    [
        (lambda n: n > 4096, 70_001, "right up to 4,096 columns, and wrong from 4,097"),
        (lambda n: n > 65_535, 65_537, "right up to 65,535 columns, and wrong from 65,536"),
        (lambda n: n > 50_000, 250_003, "right up to 50,000 columns, and wrong from 50,001"),
        (lambda n: n > 128, 161, "right up to 128 columns, and wrong from 129"),
        (lambda n: n % 64 == 0, 512, "wrong only when the number of columns is a multiple of 64"),
        (lambda n: n % 64 != 0, 1031, "right when the number of columns is a multiple of 64"),
        (lambda n: n.bit_count() > 1, 3, "right only when the number of columns is a power of two"),
        (lambda n: n.bit_count() > 1, 1031, "right only when the number of columns is a power of two"),
        (lambda n: n % 32 == 31, 511, "wrong only when the number of columns is one less than a multiple of 32"),
        (
            lambda n: n > 256 and n % 128 == 1,
            513,
            "wrong only when the number of columns is one more than a multiple of 128, from 257 on",
        ),
    ],
)
def test_the_rule_is_found(fails, size, words):
    seen = {size: True}
    assert find_rule(fails, seen, max(size, 256)).words("columns") == words
    assert len(seen) <= 30


@pytest.mark.parametrize(
    "fails", [lambda n: n % 7 in (0, 3, 4) or n == 1031, lambda n: True, lambda n: n == 1031 or n % 3 == 0]
)
def test_no_rule_is_made_up(fails):
    assert find_rule(fails, {1031: True}) is None


def test_sizes_that_cannot_be_tried_are_left_out():
    rule = find_rule(lambda n: None if n % 8 else n > 1024, {4096: True})
    assert (rule.tile, rule.last_right) == (1, 1024)


def statistics_of_4096(x, shape, weight=None, bias=None, *_):
    variance, mean = torch.var_mean(x[..., :4096], -1, correction=0, keepdim=True)
    return (x - mean) / (variance + 1e-5).sqrt() * weight + bias


def batch_of_65535(a, b):
    return torch.bmm(a, b).index_fill(0, torch.arange(min(65_535, len(a)), len(a)), 0)


def attends_to_128(query, key, value, *_):
    return F.scaled_dot_product_attention(query, key[..., :128, :], value[..., :128, :])


def drops_a_whole_tile(x, dim):
    return (x[:, :-64] if x.shape[1] % 64 == 0 else x).sum(dim)


def rising(length):
    return torch.randn(2, length) + torch.linspace(0, 50, length)


@pytest.mark.parametrize(
    ("kernels", "make", "words"),
    [
        (
            {"layer_norm": statistics_of_4096},
            lambda: (torch.nn.LayerNorm(16_384), torch.randn(4, 16_384)),
            "right up to 4,096 columns, and wrong from 4,097",
        ),
        (
            {"bmm": batch_of_65535},
            lambda: (torch.bmm, torch.randn(65_537, 2, 3), torch.randn(65_537, 3, 4)),
            "right up to 65,535 entries in dimension 0, and wrong from 65,536",
        ),
        (
            {"scaled_dot_product_attention": attends_to_128},
            lambda: (F.scaled_dot_product_attention, *(torch.randn(1, 2, count, 16) for count in (5, 1031, 1031))),
            "right up to 128 rows of key, and wrong from 129",
        ),
        (
            {"argmax": lambda x, dim: x.argmax(dim).short().long()},
            lambda: (lambda x: x.argmax(1), rising(70_001)),
            "right up to 32,768 columns, and wrong from 32,769",
        ),
        (
            {"index_select": lambda x, dim, index: x.index_select(dim, index % 2**16)},
            lambda: (lambda x, index: x.index_select(0, index), torch.randn(70_001, 2), torch.tensor([3, 70_000])),
            "right up to 65,536 rows, and wrong from 65,537",
        ),
        (
            {"sum": drops_a_whole_tile},
            lambda: (lambda x: x.sum(1), torch.randn(48, 512)),
            "wrong only when the number of columns is a multiple of 64",
        ),
    ],
)
def test_the_finding_names_the_threshold_and_its_script_is_short(kernels, make, words):
    backend = Overriding(**kernels)
    torch.manual_seed(0)
    [(record, script)] = with_reproducers(backend, lambda: utils.compare_traced(*make(), calls=2))
    assert words in record.example and words in script and len(script) < 3000, record.example
    with pytest.raises(AssertionError):
        run_on(backend, script)
    run_on(Interpreter(), script)


def test_a_fault_of_every_size_has_no_threshold():
    backend = Overriding(exp=lambda x: x.exp() + x.sin())
    [(record, script)] = with_reproducers(backend, lambda: utils.compare_traced(torch.exp, torch.randn(3, 70_001)))
    assert "exp(float32[1, 1])" in record.example and "right up to" not in record.example


def test_a_later_check_of_a_finding_is_seeded_too():
    def check():
        for _ in range(2):
            with pytest.raises(AssertionError):
                utils.compare_traced(torch.exp, torch.randn(3, 70_001))
        utils.compare_traced(torch.exp, torch.randn(2, 70_001))

    *_, (record, script) = with_reproducers(Overriding(exp=lambda x: x.exp() + x.sin()), check)
    assert not record.shrunk and "torch.randn([2, 70001], generator=" in script
