"""Each check of `check_kernel`, against a kernel that is built to violate it."""

import ctypes
import os
import sys
import threading

import pytest
import torch
import torch.nn.functional as F
from support import python, stored_records

import lowering_tests
from lowering_tests import session
from lowering_tests.errors import UsageError


def check(*arguments, isolation=False, **keywords):
    torch.manual_seed(0)
    with session.using("interpreter", isolation=isolation):
        # Long enough that no machine runs out of time.
        return lowering_tests.check_kernel(*arguments, **{"seconds": 600} | keywords)


@pytest.fixture(autouse=True)
def small_tensors(monkeypatch):
    monkeypatch.setattr("lowering_tests.kernel.search._MOST_ELEMENTS_EVER", 2**16)


def x_of(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def softmax(x):
    return torch.softmax(x, -1)


def row_sum(x):
    return x.sum(-1)


def online_softmax(x):
    top, total = torch.full_like(x[:, :1], -torch.inf), torch.zeros_like(x[:, :1])
    for tile in x.split(64, -1):
        new = torch.maximum(top, tile.amax(-1, keepdim=True))
        top, total = new, total * (top - new).exp() + (tile - new).exp().sum(-1, keepdim=True)
    return (x - top).exp() / total


def split_k(a, b):
    return sum(left @ right for left, right in zip(a.split(48, 1), b.split(48, 0), strict=True))


@pytest.mark.parametrize(
    ("kernel", "reference", "inputs"),
    [(online_softmax, softmax, [x_of(8, 128)]), (split_k, torch.mm, [x_of(64, 64), x_of(64, 64) + 0.1])],
)
def test_a_right_kernel_passes_on_many_inputs(kernel, reference, inputs):
    report = check(kernel, reference, *inputs)
    assert report and report.accepted > 50 and not report.refused, report
    assert any("or more" in each for each in report.untried)


def unwritten_tail(x):
    out, whole = torch.empty(x.shape), x.shape[1] // 64 * 64
    out[:, :whole] = x[:, :whole].relu()
    return out


def test_a_dropped_tail_is_shrunk_and_says_which_sizes_are_safe(tmp_path):
    report = check(unwritten_tail, lambda x: x.relu(), x_of(8, 128), out=tmp_path / "out")
    [finding] = report.findings
    assert not report and "never wrote" in finding.cause
    assert finding.example.startswith("unwritten_tail(x=float32[2, 2])")
    assert "right when the number of columns of x is a multiple of 64" in finding.example
    assert {record["verdict"] for record in stored_records(tmp_path / "out")} == {"pass", "mismatch"}


def first_4096(x):
    return x[:, :4096].sum(-1)


def test_a_threshold_is_found_and_its_reproducer_fails(tmp_path):
    [finding] = check(first_4096, row_sum, x_of(8, 128), out=tmp_path).findings
    assert "right up to 4,096 columns of x, and wrong from 4,097" in finding.example
    script = tmp_path / finding.witness.repro
    assert len(script.read_text()) < 2000
    done = python(script, cwd=tmp_path, env={"PYTHONPATH": os.pathsep.join(sys.path)})
    assert done.returncode and "first_4096 gives wrong values" in done.stderr, done.stderr


def half_accumulator(x):
    total = torch.zeros(len(x), dtype=x.dtype)
    for tile in x.split(16, -1):
        total += tile.sum(-1)
    return total


def reads_gaps(x):
    has_gaps = x.stride(1) == 1 and x.stride(0) > x.shape[1] and len(x) > 1
    return (x.as_strided(x.shape, (x.shape[1], 1)) if has_gaps else x).sum(-1)


def overhang(tensor):
    ctypes.memset(tensor.data_ptr() + tensor.nbytes, 0, -tensor.nbytes % 256)
    return tensor


def writes_past_its_output(x):
    return overhang(torch.empty(x.shape).copy_(x.relu()))


def writes_past_its_input(x):
    return (overhang(x) if x.is_contiguous() else x).relu()


def relu_in_whole_blocks(x):
    if x.is_contiguous():
        x.as_strided([-(-x.numel() // 64) * 64], [1]).relu_()
    return x.relu_()


def clobbers(x):
    return x.relu_().clone()


def caching(key):
    answers = {}
    return lambda x: answers.setdefault((key(x), x.shape), x.relu()).clone()


def wrong_now_and_then():
    calls = iter(range(1, 10**9))
    return lambda x: x.relu() + (next(calls) % 23 == 0)


def naive_softmax(x):
    return x.exp() / x.exp().sum(-1, keepdim=True)


def from_the_start_of_the_storage(x):
    return x.as_strided(x.shape, x.stride(), 0).relu()


def first_length_only():
    seen = []

    def kernel(x):
        seen.append(x.shape[1])
        return x.sum(-1) / seen[0]

    return kernel


FAULTS = {
    "half accumulator": (half_accumulator, row_sum, x_of(8, 32).half(), "columns of x"),
    "gaps": (reads_gaps, row_sum, x_of(8, 128), "reads memory beside the elements"),
    "past the output": (writes_past_its_output, torch.relu, x_of(8, 128), "writes past the end of a float32"),
    "past the input": (writes_past_its_input, lambda x: x.relu(), x_of(8, 128), "past the end of its input x"),
    "in place, too far": (relu_in_whole_blocks, torch.relu_, x_of(8, 128), "past the end of its input"),
    "into the input": (clobbers, torch.relu, x_of(8, 128), "writes to an input"),
    "cached by shape": (caching(len), torch.relu, x_of(8, 128), "an earlier call's answer"),
    "cached by identity": (caching(id), torch.relu, x_of(8, 128), "an earlier call's answer"),
    "race": (wrong_now_and_then(), torch.relu, x_of(8, 128), "different results for the same inputs"),
    "overflow": (naive_softmax, softmax, x_of(8, 128), "does not subtract the maximum"),
    "offset": (from_the_start_of_the_storage, torch.relu, x_of(8, 128), "beside the elements"),
    "strides": (lambda x: x.view(-1).relu().view(x.shape), torch.relu, x_of(8, 128), "is not contiguous"),
    "padded with 0": (lambda x: F.pad(x, (0, -x.shape[1] % 64)).amax(1), lambda x: x.amax(1), x_of(8, 128), "wrong"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_and_named(name):
    kernel, reference, x, words = FAULTS[name]
    report = check(kernel, reference, x)
    assert not report and words in str(report), report


def test_other_arguments_are_tried_if_the_reference_reads_them():
    short = {"fixed": {0: [0, 1]}}
    assert "takes dim as 0" in str(
        check(lambda x, dim: x.cumsum(0), lambda x, dim: x.cumsum(dim), x_of(4, 8), 0, **short)
    )
    assert check(lambda x, block: x.relu() * (block == 64), lambda x, block: x.relu(), x_of(4, 8), 64, **short)


def test_integer_arithmetic_gets_negative_numbers():
    report = check(lambda x: x.div(7, rounding_mode="trunc"), lambda x: x // 7, torch.arange(40).flip(0), fixed={0: 0})
    assert "rounds a quotient towards zero" in str(report)


def test_a_failure_that_needs_earlier_calls_says_so():
    report = check(first_length_only(), lambda x: x.mean(-1), x_of(8, 128), isolation=True)
    assert "depends on its earlier calls" in report.findings[0].title


def test_what_the_caller_allows_is_no_finding():
    assert check(clobbers, torch.relu, x_of(8, 128), writes=0)
    assert check(unwritten_tail, lambda x: x.relu(), x_of(8, 128), fixed={"x": -1})
    waived = check(lambda x: x.relu().nan_to_num(), torch.relu, x_of(8, 128), waive="non_finite")
    assert waived and "waived: kernel turns NaN into 0" in str(waived)


def test_other_types_are_tried_only_if_they_are_listed():
    assert check(lambda x: x.relu().float(), torch.relu, x_of(4, 8), fixed={0: [0, 1]})
    report = check(lambda x: x.relu().float(), torch.relu, x_of(4, 8), dtypes=["bf16"])
    assert [finding.witness.dtype for finding in report.findings] == ["bfloat16"]


def test_refusals_are_counted_and_only_that_of_the_example_fails():
    def kernel(x):
        assert x.shape == (8, 128), "one shape"
        return x.relu()

    report = check(kernel, torch.relu, x_of(8, 128))
    assert report and report.refused > 20
    assert str(report).startswith(f"kernel: {report.accepted} inputs accepted, {report.refused} refused")
    assert "Only the example's shape was accepted" in str(report)
    assert "is declined" in check(kernel, torch.relu, x_of(8, 64)).findings[0].title


def test_a_kernel_that_only_calls_aten_is_told_so():
    assert "calls ATen for all that the reference does (aten::softmax)" in str(
        check(softmax, softmax, x_of(4, 8), seconds=0)
    )
    in_numpy = check(lambda x: torch.from_numpy(x.numpy().clip(0)), torch.relu, x_of(4, 8), seconds=0)
    assert in_numpy and "ATen" not in str(in_numpy)


class Square(torch.autograd.Function):
    fault = ""

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, gradient):
        [x] = context.saved_tensors
        if Square.fault == "strides":
            gradient = gradient.as_strided(x.shape, (x.shape[1], 1))
        return 2 * x * (1 if Square.fault == "factor" else gradient)


@pytest.mark.parametrize(("fault", "words"), [("", "no finding"), ("factor", "backward"), ("strides", "contiguous")])
def test_gradients(fault, words, monkeypatch):
    monkeypatch.setattr(Square, "fault", fault)
    report = check(Square.apply, torch.square, x_of(8, 16), gradients=True, fixed={0: 0})
    assert bool(report) == (not fault) and words in str(report), report


def test_a_crash_costs_one_check():
    def kernel(x):
        return x.relu() if x.shape[1] <= 128 else os.abort()

    report = check(kernel, torch.relu, x_of(8, 128), isolation=True, fixed={0: 0})
    assert "crashes" in report.findings[0].title and "working up to 128 columns" in report.findings[0].example


def test_a_kernel_that_cannot_be_sent_runs_here_and_the_report_says_so():
    lock = threading.Lock()
    report = check(lambda x: lock and x.relu(), torch.relu, x_of(4, 8), isolation=True, seconds=0)
    assert report and "ran in the caller's process" in str(report)
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_result_that_cannot_be_judged_is_no_pass():
    report = check(lambda x: x, lambda x: (x + torch.rand_like(x)).sin(), x_of(4, 8), seconds=0)
    assert not report


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        ((torch.relu, torch.relu), {}, "no tensor"),
        ((torch.relu, 3, x_of(2)), {}, "has to be a function"),
        ((torch.mm, torch.mm, x_of(2, 3), x_of(2, 3)), {}, "the reference fails on the example"),
        ((softmax, softmax, x_of(2)), {"fixed": {"y": 0}}, "which is no input"),
        ((softmax, softmax, x_of(2)), {"fixed": {0: 1}}, "no such one"),
        ((softmax, softmax, x_of(2)), {"fixed": [1]}, "of which input"),
        ((softmax, softmax, x_of(2)), {"dtypes": "int8"}, "not one of"),
        ((torch.argmax, torch.argmax, x_of(2)), {"gradients": True}, "cannot check the gradients"),
    ],
)
def test_bad_input_names_its_cause(arguments, keywords, words):
    with pytest.raises(UsageError, match=words):
        check(*arguments, **keywords)


def test_a_kernel_may_count_on_the_storage_of_its_own_output():
    def kernel(x):
        out = torch.empty(x.shape)
        torch.empty(0).set_(out.untyped_storage()).copy_(x.flatten().relu())
        return out

    report = check(kernel, torch.relu, x_of(4, 8), seconds=0)
    assert report and "writes past the end of its own tensors" in str(report)


def test_a_cause_that_fits_only_the_smallest_inputs_is_not_named():
    def blind_to_strides(x):
        out = torch.empty_like(x)
        out.as_strided(x.shape, (x.shape[1], 1)).copy_(softmax(x.as_strided(x.shape, (x.shape[1], 1))))
        return out

    report = check(blind_to_strides, softmax, x_of(4, 128), fixed={}, dtypes=["float32"])
    assert not report and "takes dim" not in str(report)
