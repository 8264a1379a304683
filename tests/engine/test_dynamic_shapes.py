"""One compile, judged at several shapes."""

import pytest
import torch
from scan_support import BakesInTheBatchSize
from support import records_of, traced

from lowering_tests import Backend, utils
from lowering_tests.backends.base import dynamic_dims
from lowering_tests.backends.interpreter import Interpreter

BATCH = utils.Shapes(min=(1, 4), max=(6, 4))


class Relu(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


class FoldsPairs(torch.nn.Module):
    def forward(self, x):
        return x.reshape(x.size(0) * 2, 2)


class Watching(Backend):
    name = "watching"

    def __init__(self):
        self.compiles, self.shapes = [], []

    def compile(self, graph, example_inputs):
        self.compiles.append((tuple(example_inputs[0].shape), dynamic_dims(graph)))
        run = Interpreter().compile(graph, example_inputs)
        return lambda *inputs: self.shapes.append(tuple(inputs[0].shape)) or run(*inputs)


class Recompiles(Watching):
    def compilations(self, compiled):
        return len(set(self.shapes))


class ReturnsItsFirstAnswer(Backend):
    name = "cached"

    def compile(self, graph, example_inputs):
        answer = Interpreter().compile(graph, example_inputs)(*example_inputs)
        return lambda *inputs: answer


def test_one_compile_at_opt_serves_min_and_max():
    backend, shapes = Watching(), utils.Shapes(min=(1, 4), opt=(2, 4), max=(6, 4))
    assert traced(backend, Relu(), torch.randn(3, 4), dynamic_shapes=shapes).verdict == "pass"
    [(example, [dims])] = backend.compiles
    assert (example, {axis: (dim.min, dim.max) for axis, dim in dims.items()}) == ((2, 4), {0: (1, 6)})
    assert backend.shapes[:3] == [(2, 4), (1, 4), (6, 4)]


@pytest.mark.parametrize("module", [Relu(), FoldsPairs()])
def test_every_capture_keeps_sizes_open(module):
    records = records_of("interpreter", module, torch.randn(3, 4), dynamic_shapes=BATCH, settings={"isolation": False})
    assert {record.capture: record.verdict for record in records} == dict.fromkeys(
        ("trace", "script", "export"), "pass"
    )


def test_a_baked_in_batch_size_passes_statically_and_fails_a_dynamic_case():
    assert traced(BakesInTheBatchSize(), Relu(), torch.randn(3, 4)).verdict == "pass"
    records = records_of(BakesInTheBatchSize(), Relu(), torch.randn(3, 4), dynamic_shapes=BATCH)
    assert [record.verdict for record in records] == ["mismatch"] * 3
    assert all("float32[6, 4]" in record.message and "fix the size" in record.message for record in records)


def test_run_comparison_tests_is_dynamic_in_both_precisions():
    arguments = {"helper": utils.run_comparison_tests, "dynamic_shapes": BATCH}
    records = records_of(BakesInTheBatchSize(), Relu(), torch.randn(3, 4), {"aten::relu"}, **arguments)
    assert {record.dtype: record.verdict for record in records} == {"float32": "mismatch", "float16": "mismatch"}


def test_a_recompile_is_reported_as_such():
    record = traced(Recompiles(), Relu(), torch.randn(3, 4), dynamic_shapes=BATCH)
    assert record.verdict == "fallback" and "recompiles" in record.message


def test_a_size_that_the_trace_fixes_is_blamed_on_the_capture():
    record = traced(Watching(), lambda x: x.reshape(int(x.size(0)) * 2, 2), torch.randn(3, 4), dynamic_shapes=BATCH)
    assert record.verdict == "mismatch" and "capture is to blame" in record.message


def test_extra_inputs_go_through_the_same_compile():
    backend, extra = Watching(), [torch.randn(3, 4), (torch.randn(5, 4),)]
    assert traced(backend, Relu(), torch.randn(3, 4), extra_inputs=extra).verdict == "pass"
    assert (len(backend.compiles), backend.shapes[:3]) == (1, [(3, 4), (3, 4), (5, 4)])
    record = traced(ReturnsItsFirstAnswer(), Relu(), torch.randn(3, 4), extra_inputs=extra[:1])
    assert record.verdict == "mismatch" and "input set 1" in record.message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dynamic_shapes": utils.Shapes(min=(4, 4), max=(6, 4))}, "min <= opt <= max"),
        ({"dynamic_shapes": utils.Shapes(min=(1,), max=(6,))}, "min <= opt <= max"),
        ({"dynamic_shapes": [BATCH, None]}, "2 entries for 1 tensor"),
        ({"extra_inputs": [torch.zeros(3, 4, dtype=torch.int64)]}, "dtype"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        utils.compare_tracing_methods(Relu(), torch.randn(3, 4), **arguments)
