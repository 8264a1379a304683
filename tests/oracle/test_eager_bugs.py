"""Where eager disagrees with itself, the backend is not blamed."""

import warnings

import pytest
import torch
from support import Altered, Overriding, command, stored_records, traced, write_file

from lowering_tests import session
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.capture import Subject
from lowering_tests.emit.assertion import assertion
from lowering_tests.engine.plan import Plan
from lowering_tests.engine.request import Request
from lowering_tests.fuzz.fuzzer import Fuzzer, GraphEnding
from lowering_tests.oracle import expectation

EXPANDED = torch.arange(4).reshape(4, 1)


def median_of_expanded(x):
    return x.expand(4, 3).median(1)[0]


@pytest.fixture
def blind_to_strides():
    """Eager's `flip` reads its operand as if it were dense, whichever bugs this version of PyTorch has of its own."""

    def flip(x, dims):
        x = x.as_strided(x.shape, torch.empty(x.shape).stride())
        return x.index_select(dims[0], torch.arange(x.shape[dims[0]] - 1, -1, -1))

    with torch.library._scoped_library("aten", "IMPL") as library, warnings.catch_warnings(action="ignore"):
        library.impl("flip", flip, "CPU")
        yield


@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
def test_a_read_out_of_bounds_is_blamed_on_neither_backend_nor_capture(dtype):
    record = traced(Interpreter, median_of_expanded, EXPANDED.to(dtype))
    assert (record.verdict, record.cause, record.capture_matches) == ("pass", None, True), record.message


def test_a_wrong_backend_still_fails():
    record = traced(Altered(lambda values: values + 1), median_of_expanded, EXPANDED)
    assert record.verdict == "mismatch"
    assert "got 1, eager 0" in record.message


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.t().flip(0),
        lambda x: (x * 3).t().flip(0).exp().sum(1),
        lambda x: x.t().flip(0).mul_(2).as_strided((2, 2), (1, 3)) + x.t().add_(1)[:2, :2],
    ],
)
def test_any_op_that_misreads_a_layout_is_found(blind_to_strides, function):
    record = traced(Interpreter, function, torch.randn(3, 4))
    assert record.verdict == "pass", record.message
    assert record.eager_bugs == ["flip of float32[4, 3] with strides [1, 4]"]
    assert "a bug of PyTorch's" in record.message
    assert traced(Altered(lambda values: values * 1.01), function, torch.randn(3, 4)).verdict == "mismatch"


def test_a_reproducer_expects_the_dense_result():
    with session.using(Altered(lambda values: values + 1), captures=("trace",)) as run:
        [case] = run.engine.cases(Plan([Subject.of(median_of_expanded, [EXPANDED + 5])], Request(), ["trace"]))
        ending = "\n".join(assertion(run.engine.check(case), ["x"]))
    exec(ending, {"torch": torch, "actual": torch.arange(5, 9)})
    with pytest.raises(AssertionError):
        exec(ending, {"torch": torch, "actual": torch.arange(6, 10)})


def test_a_backend_that_leaves_the_call_to_pytorch_is_not_wrong():
    record = traced(
        Interpreter, median_of_expanded, EXPANDED, fusible_ops={"expand"}, fusion_blocklist=["aten::median"]
    )
    assert record.verdict != "mismatch", record.message


def test_an_op_that_means_a_layout_is_judged_by_it():
    def function(x):
        return x.t().as_strided((2, 2), (1, 2)) + 0

    record = traced(
        Overriding(as_strided=lambda x, *rest: x.contiguous().as_strided(*rest)), function, torch.randn(3, 4)
    )
    assert (record.verdict, record.eager_bugs) == ("mismatch", [])


def test_a_result_is_not_given_a_layout_that_overlaps_itself():
    def function(x, row):
        return x.unfold(1, 4, 1).select_scatter(row, 1, 0) + 0

    def select_scatter(x, *rest):
        return x.contiguous().select_scatter(*rest)

    record = traced(Overriding(select_scatter=select_scatter), function, torch.randn(8, 5), torch.randn(8, 4))
    assert record.eager_bugs and record.verdict != "mismatch", record.message


def test_a_check_that_passes_pays_nothing(monkeypatch):
    monkeypatch.setattr(expectation, "find_eager_bugs", None)
    assert traced(Interpreter, lambda x: x.t().sum(0), torch.randn(3, 4)).verdict == "pass"


def test_the_run_is_green_and_tells_of_the_bug(tmp_path):
    test = """
        import torch
        from lowering_tests import utils

        def test_norm():
            norm = lambda x, w: torch.native_group_norm(x, w[::2], None, 2, 6, 5, 3, 1e-5)
            utils.compare_tracing_methods(norm, torch.randn(2, 6, 5), torch.randn(12))
    """
    run = command(
        "run", write_file(tmp_path / "norm_test.py", test), "--capture", "trace", "--out", "out", cwd=tmp_path
    )
    assert run.returncode == 0, run.stdout
    assert "a bug of PyTorch's, not the backend's: eager's native_group_norm of float32[6]" in run.stdout
    assert [record["verdict"] for record in stored_records(tmp_path / "out")] == ["pass"]


def test_the_graph_on_which_the_fuzzer_met_it():
    with session.using(Interpreter, seed=97) as run:
        [report] = Fuzzer(run).check([2697])
    assert report.ending == GraphEnding.PASSED
