"""A reproducer fails on the backend that it was written for, and passes on a right one."""

import contextlib

import numpy as np
import pytest
import torch
from support import Altered, python, run_on, with_reproducers

from lowering_tests import session, utils
from lowering_tests.backends.base import dynamic_dims
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.graph.source import input_lines

# One bug of each vendor, and a case that shows it on any processor.
VENDOR_BUGS = {
    "onnxruntime": (
        lambda x: torch.nn.functional.avg_pool2d(x, 2, divisor_override=3),
        torch.arange(16.0).view(1, 1, 4, 4),
    ),
    "onnxruntime-torchscript": (lambda x: torch.floor_divide(x, x.abs() - 5), torch.tensor([-7])),
    "openvino": (lambda x: x + x, torch.tensor([200], dtype=torch.uint8)),
    "openvino-torchscript": (lambda x: x.mean(1), torch.zeros(2, 0)),
    "tvm": (lambda x: x.cumsum(0), torch.tensor([200, 100, 50], dtype=torch.uint8)),
}


def reproducer(backend, function, *inputs, test="", **arguments):
    def check():
        session.current().test = test
        utils.compare_tracing_methods(function, *inputs, **arguments)

    (record, script), *_ = with_reproducers(backend, check, captures=("trace",))
    assert record.verdict == "mismatch"
    return script


@pytest.mark.parametrize(
    ("function", "inputs", "arguments"),
    [
        (torch.nn.Conv2d(3, 40, 3), [torch.randn(1, 3, 5, 5).to(memory_format=torch.channels_last)], {}),
        (lambda x: x.clamp(-torch.inf, 1).chunk(2), [torch.tensor([1.0, torch.nan, -torch.inf, 0.1]).half()], {}),
        (lambda x: x.sin().relu().cos(), [torch.randn(9)[1::2]], {"fusion_blocklist": ["relu"]}),
        (lambda x, y: x.mul_(y) + 1, [torch.randn(3), torch.randn(())], {}),
        (torch.exp, [torch.tensor([1.0, 60.0, -3.0])], {}),
        (torch.abs, [torch.tensor([-3, 4])], {}),
    ],
)
def test_it_tells_the_wrong_backend_from_a_right_one(function, inputs, arguments):
    wrong = Altered(lambda output: np.where(np.abs(output) < 1e3, output + 1, output))
    script = reproducer(wrong, function, *inputs, **arguments)
    with pytest.raises(AssertionError, match="not (close|equal)"):
        run_on(wrong, script)
    run_on(Interpreter, script)


def test_a_dynamic_case_compiles_for_the_example_first():
    wrong = Altered(lambda output: output[:4])
    script = reproducer(wrong, torch.sin, torch.randn(4), dynamic_shapes=utils.Shapes(min=[2], max=[7]))
    with pytest.raises(AssertionError, match=r"Size\(\[4\]\)"):
        run_on(wrong, script)
    run_on(Interpreter, script)


def test_a_fault_of_dynamic_compiles_gets_a_dynamic_reproducer():
    class WrongIfDynamic(Interpreter):
        def compile(self, graph, example_inputs):
            return (Altered(np.negative) if any(dynamic_dims(graph)) else super()).compile(graph, example_inputs)

    script = reproducer(WrongIfDynamic, torch.sin, torch.randn(4), dynamic_shapes=utils.Shapes(min=[2], max=[7]))
    with pytest.raises(AssertionError, match="not (close|equal)"):
        run_on(WrongIfDynamic, script)


def test_a_random_op_is_held_to_eagers_distribution():
    torch.manual_seed(0)
    wrong = Altered(lambda output: output / 2)
    script = reproducer(wrong, torch.rand_like, torch.randn(2000))
    with pytest.raises(AssertionError, match="do not follow"):
        run_on(wrong, script)
    run_on(Interpreter, script)


class AddsAnAxis(Altered):
    """Only for results of at least `least` elements."""

    def __init__(self, least):
        super().__init__(lambda output: output[None] + 1 if output.size >= least else output)
        self.shapes = []

    def compile(self, graph, example_inputs):
        self.shapes.append(tuple(example_inputs[0].shape))
        return super().compile(graph, example_inputs)


def test_one_compile_shrinks_a_failure_that_any_case_shows():
    reproducer(backend := AddsAnAxis(1), torch.sin, torch.randn(5, 7, 3))
    assert backend.shapes == [(5, 7, 3), (1, 1, 1)]


def test_a_simpler_case_that_was_right_is_not_compiled_again():
    reproducer(backend := AddsAnAxis(2), torch.sin, torch.randn(5, 7, 3))
    assert backend.shapes.count((1, 1, 1)) == 1 and backend.shapes[-1] == (1, 1, 2)


def test_a_tests_name_stays_text(tmp_path):
    marker = tmp_path / "ran"
    name = "".join(f"{breaker}open({str(marker)!r}, 'w')" for breaker in ('"""\n', "\r", "\x0c", "\0\n"))
    script = reproducer(Altered(np.negative), torch.sin, torch.randn(3), test=f"coding: utf-7 {name}")
    with contextlib.suppress(AssertionError):
        run_on(Interpreter, script)
    assert not marker.exists()


@pytest.mark.parametrize("backend", VENDOR_BUGS)
@pytest.mark.vendor
@pytest.mark.slow
def test_a_vendors_reproducer_needs_no_lowering_tests(backend, tmp_path):
    (tmp_path / "repro.py").write_text(reproducer(backend, *VENDOR_BUGS[backend]))
    (tmp_path / "lowering_tests.py").write_text("raise ImportError('not here')")
    assert python("repro.py", cwd=tmp_path).stderr.count("\nAssertionError: ") == 1


@pytest.mark.parametrize("parts", [np.s_[:4, :4], np.s_[:4, 1:5], np.s_[2:6, :], np.s_[:, ::2]], ids=str)
def test_inputs_keep_the_memory_that_they_share(parts):
    x = torch.arange(8.0)
    names = {"torch": torch}
    exec("\n".join(input_lines("ab", [x[part] for part in parts])), names)
    x[parts[0]] += 10
    names["a"] += 10
    assert torch.equal(names["b"], x[parts[1]])
