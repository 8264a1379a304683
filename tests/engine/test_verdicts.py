"""Each check of the harness, against a backend built to violate it."""

import threading

import numpy as np
import pytest
import torch
from support import Altered, records_of, traced, verdicts_of
from torch.nn import functional

from lowering_tests import Backend, Placement, Unsupported, session, utils
from lowering_tests.backends.interpreter import Interpreter

aten = torch.ops.aten
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


class Sin(torch.nn.Module):
    def forward(self, x):
        return torch.sin(x)


class SinTwice(torch.nn.Module):
    def forward(self, x):
        return torch.sin(torch.sin(x))


class AddInPlace(torch.nn.Module):
    def forward(self, x, y):
        return x.add_(y)


class Select(torch.nn.Module):
    def forward(self, x, index):
        return torch.index_select(x, 0, index)


def eager(graph, example_inputs):
    return graph.forward


@torch.library.custom_op("verdicts::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return torch.frombuffer(x.numpy() * 2, dtype=x.dtype)


@torch.library.custom_op("verdicts::engine", mutates_args=())
def engine(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.numpy() * 2)


def test_a_custom_op_left_in_eager_is_a_fallback_though_it_calls_no_aten_kernel():
    record = traced(eager, lambda x: doubled(x), torch.randn(9), fusible_ops={"verdicts::doubled"})
    assert (record.verdict, record.placement) == ("fallback", {"verdicts::doubled": "fallback"})


def test_a_backend_may_call_its_runtime_through_an_op_of_its_own():
    record = traced(lambda graph, inputs: engine, lambda x: doubled(x), torch.randn(9))
    assert record.verdict == "pass"


def test_the_interpreter_passes_in_every_capture():
    records = records_of(Interpreter, Sin(), torch.randn(9), fusible_ops={"aten::sin"})
    assert [(record.capture, record.verdict) for record in records] == [
        (each, "pass") for each in ("trace", "script", "export")
    ]
    assert records[0].placement == {"aten::sin": "lowered"}


@pytest.mark.parametrize(
    "function",
    [
        torch.sin,
        lambda x: functional.linear(x, x),
        lambda x: x.reshape(-1),
        lambda x: x.t().contiguous(),
        lambda x: x.to(torch.float64),
        lambda x: x.to(torch.float32),
        lambda x: x.detach(),
        lambda x: x.clone(),
        lambda x: x.copy_(x.t().t()),
        lambda x: x.chunk(2),
        lambda x: torch.zeros_like(x),
        lambda x: torch.empty_like(x),
        lambda x: functional.dropout(x, training=False),
    ],
)
def test_returning_the_graph_is_fallback(function):
    record = traced(eager, function, torch.randn(4, 4))
    assert record.verdict == "fallback"
    assert {record.placement[op] for op in record.ops} <= {"fallback", "partial"}


def test_wrapping_the_graph_in_torchscript_is_fallback():
    def wrapped(graph, example_inputs):
        return torch.jit.trace(graph, example_inputs)

    assert verdicts_of(wrapped, Sin(), torch.randn(9)) == {"fallback"}


def test_eager_on_another_thread_is_fallback():
    def threaded(graph, example_inputs):
        def run(*inputs):
            results = []
            thread = threading.Thread(target=lambda: results.extend(graph(*inputs)))
            thread.start()
            thread.join()
            return results

        return run

    assert traced(threaded, Sin(), torch.randn(9)).verdict == "fallback"


def test_rewriting_an_op_into_other_aten_kernels_is_not_lowering():
    def rewriting(graph, example_inputs):
        return lambda x: (torch.maximum(x, torch.zeros_like(x)),)

    assert traced(rewriting, torch.relu, torch.randn(9)).verdict == "fallback"


def test_marshalling_excuses_no_compute_kernel():
    from lowering_tests import marshalling

    def hiding(graph, example_inputs):
        def run(*inputs):
            with marshalling():
                return graph(*inputs)

        return run

    assert traced(hiding, Sin(), torch.randn(9)).verdict == "fallback"


def test_an_answer_worked_out_at_compile_time_is_folded():
    def memorising(graph, example_inputs):
        answer = graph(*example_inputs)
        return lambda *inputs: answer

    record = traced(memorising, Sin(), torch.randn(9))
    assert (record.verdict, record.placement) == ("fallback", {"aten::sin": "folded"})


def test_an_op_on_constants_proves_nothing_but_a_factory_may_fold():
    weight = torch.randn(3)
    backend = Altered(lambda output: output)
    backend.folds_constants = True
    assert traced(backend, lambda x: x + weight.sin(), torch.randn(3), fusible_ops={"sin"}).verdict == "fallback"
    assert traced(backend, lambda x: x + torch.ones(3), torch.randn(3), fusible_ops={"ones"}).verdict == "pass"


def test_lowering_one_of_two_instances_is_partial():
    class FirstOnly(Interpreter):
        def supports(self, node):
            return node.args[0].op == "placeholder"

    def half_in_eager(graph, example_inputs):
        return lambda x: (torch.sin(torch.from_numpy(np.sin(x.numpy()))),)

    for backend in FirstOnly, half_in_eager:
        record = traced(backend, SinTwice(), torch.randn(9), fusible_ops={"aten::sin"})
        assert (record.verdict, record.placement) == ("fallback", {"aten::sin": "partial"})


def test_only_the_op_that_fell_back_is_blamed():
    def half_in_eager(graph, example_inputs):
        return lambda x: (torch.tanh(torch.from_numpy(np.sin(x.numpy()))),)

    record = traced(half_in_eager, lambda x: x.sin().tanh(), torch.randn(9), fusible_ops={"sin"})
    assert (record.verdict, record.placement) == ("pass", {"aten::sin": "lowered", "aten::tanh": "fallback"})


def test_the_backends_own_account_counts_against_it():
    class Honest(Interpreter):
        def placement(self, graph, compiled):
            return {node.name: Placement.FALLBACK for node in graph.graph.nodes}

    assert traced(Honest, Sin(), torch.randn(9)).verdict == "fallback"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda output: output[None], "shape is [1, 9], eager [9]"),
        (lambda output: output.astype(np.float64), "dtype is float64, eager float32"),
        (lambda output: output + np.float32(1e-4), "9 of 9 elements are over budget"),
        (lambda output: output * np.float32(1 + 1e-4), "over budget"),
    ],
)
def test_a_changed_result_is_a_mismatch(change, words):
    record = traced(Altered(change), Sin(), torch.randn(9))
    assert record.verdict == "mismatch"
    assert words in record.message
    assert "call: sin(float32[9])" in record.message


def test_tanh_gelu_is_not_erf_gelu():
    class TanhGelu(Interpreter):
        def compile(self, graph, example_inputs):
            for node in graph.graph.find_nodes(op="call_function", target=aten.gelu.default):
                node.kwargs = {"approximate": "tanh"}
            return super().compile(graph, example_inputs)

    assert verdicts_of(TanhGelu, torch.nn.GELU(), torch.randn(50)) == {"mismatch"}


def test_integers_match_exactly():
    record = traced(Altered(lambda output: output + 1), torch.abs, torch.tensor([10000]))
    assert record.verdict == "mismatch"
    assert "got 10001, eager 10000" in record.message


def test_a_lost_nan_is_a_mismatch():
    assert verdicts_of(Altered(np.nan_to_num), Sin(), torch.tensor([1.0, torch.nan])) == {"mismatch"}


def test_a_skipped_in_place_write_is_a_mismatch():
    def forgetful(graph, example_inputs):
        return lambda x, y: (torch.from_numpy(x.numpy() + y.numpy()),)

    [record, *_] = records_of(forgetful, AddInPlace(), torch.randn(4), torch.randn(4))
    assert record.verdict == "mismatch"
    assert record.message.startswith("input 0 after the call")


def test_an_unasked_write_is_a_mismatch():
    def careless(graph, example_inputs):
        return lambda x: (torch.from_numpy(np.sin(x.numpy(), out=x.numpy())),)

    assert traced(careless, Sin(), torch.randn(4)).verdict == "mismatch"


def test_running_statistics_must_be_updated():
    class Stale(Interpreter):
        def compile(self, graph, example_inputs):
            run = super().compile(graph, example_inputs)
            return lambda *inputs: run(*(each.clone() for each in inputs))

    module, x = torch.nn.BatchNorm1d(3).train(), torch.randn(8, 3)
    assert verdicts_of(Interpreter, module, x, fusible_ops={"batch_norm"}) == {"pass"}
    assert "after the call" in traced(Stale, module, x, fusible_ops={"batch_norm"}).message
    assert module.running_mean.count_nonzero() == 0


def test_a_value_for_rejected_inputs_is_a_mismatch():
    def clipping(graph, example_inputs):
        return lambda x, index: (torch.from_numpy(x.numpy().take(index.numpy(), axis=0, mode="clip")),)

    call = Select(), torch.randn(3), torch.tensor([7])
    assert verdicts_of(clipping, *call, helper=utils.compare_tracing_methods_error) == {"mismatch"}
    assert verdicts_of(Interpreter, *call, helper=utils.compare_tracing_methods_error) == {"pass"}


@pytest.mark.parametrize(("error", "verdict"), [(RuntimeError("boom"), "error"), (Unsupported("boom"), "unsupported")])
def test_a_backend_that_raises(error, verdict):
    def raising(graph, example_inputs):
        raise error

    record = traced(raising, Sin(), torch.randn(3))
    assert (record.verdict, record.placement) == (verdict, {})
    assert "boom" in record.message


@pytest.mark.parametrize("result", [(), (torch.zeros(3), torch.zeros(3)), (np.zeros(3),), None])
def test_a_wrong_structure_is_a_mismatch(result):
    assert traced(lambda graph, example_inputs: lambda x: result, Sin(), torch.randn(3)).verdict == "mismatch"


def test_mismatch_outranks_fallback():
    assert traced(lambda graph, example_inputs: lambda x: (x.cos(),), Sin(), torch.randn(3)).verdict == "mismatch"


def test_a_blocklisted_op_splits_the_graph():
    def chain(x):
        return x.sin().relu().tanh()

    arguments = {"fusion_blocklist": ["relu"], "eager_ops": ["aten::relu"]}
    assert traced(Interpreter, chain, torch.randn(5), expected_groups=2, **arguments).verdict == "pass"
    assert traced(Interpreter, chain, torch.randn(5), expected_groups=1, **arguments).verdict == "fallback"
    assert traced(Interpreter, chain, torch.randn(5), eager_ops=["relu"]).verdict == "fallback"
    assert (
        traced(Interpreter, chain, torch.randn(5), fusible_ops=["relu"], fusion_blocklist=["relu"]).verdict
        == "fallback"
    )


def test_the_graph_is_not_decomposed_unless_the_backend_asks():
    seen = []

    class Watching(Interpreter):
        def compile(self, graph, example_inputs):
            seen.append([node.target for node in graph.graph.nodes if node.op == "call_function"])
            return super().compile(graph, example_inputs)

    class Asking(Watching):
        decompositions = {aten.silu.default: lambda x: x * x.sigmoid()}

    for backend in Watching, Asking:
        assert traced(backend, lambda x: functional.silu(x).sin(), torch.randn(5)).verdict == "pass"
    assert seen == [[aten.silu.default, aten.sin.default], [aten.sigmoid.default, aten.mul.Tensor, aten.sin.default]]


def test_an_explicit_tolerance_replaces_the_budget_and_is_recorded():
    backend = Altered(lambda output: output + np.float32(1e-4))
    record = traced(backend, Sin(), torch.randn(9), atol=1e-3, rtol=0)
    assert (record.verdict, record.tolerance, record.tolerance_values) == (
        "pass",
        "explicit",
        {"atol": 1e-3, "rtol": 0},
    )
    assert traced(backend, Sin(), torch.randn(9), atol=1e-5).verdict == "mismatch"


def test_a_reference_is_checked_besides_eager():
    x = torch.randn(5)
    assert traced(Interpreter, Sin(), x, reference=x.sin()).verdict == "pass"
    assert "reference" in traced(Interpreter, Sin(), x, reference=x.sin() + 1e-3).message


def test_float16_is_also_compared_with_the_interpreter_on_request():
    backend = Altered(lambda output: np.nextafter(output, np.inf))
    call = backend, Sin(), torch.rand(9) + 0.5, None
    assert verdicts_of(*call, helper=utils.run_comparison_tests) == {"pass"}
    records = records_of(*call, helper=utils.run_comparison_tests, fp16vfp16_atol=0, fp16vfp16_rtol=0)
    assert [(record.dtype, record.verdict) for record in records] == [("float32", "pass"), ("float16", "mismatch")]


def test_allow_excuses_a_verdict_but_no_mistake_in_the_test():
    with session.using(eager, allow=frozenset({"fallback", "error"})):
        utils.compare_tracing_methods(Sin(), torch.randn(3))
        with pytest.raises(
            AssertionError, match=r"aten::sinh is not in the captured graph, whose ops are: aten::sin\b"
        ):
            utils.compare_tracing_methods(Sin(), torch.randn(3), fusible_ops={"aten::sinh"})


@pytest.mark.parametrize("captures", [(), ("export",)])
def test_no_call_passes_with_nothing_checked(captures):
    with session.using(Interpreter, captures=captures):
        for module, ops in (torch.nn.Identity(), None), (Sin(), {"cos"}), (lambda x: (x.cos(), x.sin())[1], {"cos"}):
            with pytest.raises(AssertionError):
                utils.compare_tracing_methods(module, torch.randn(3), fusible_ops=ops)


def test_a_mistake_in_an_error_test_fails_it():
    with session.using(Interpreter):
        with pytest.raises(TypeError):
            utils.compare_tracing_methods_error(Select(), torch.randn(3))
        with pytest.raises(AttributeError):
            utils.compare_tracing_methods_error(lambda x: x.sinus(), torch.randn(3))
        with pytest.raises(AssertionError, match="eager accepts"):
            utils.compare_tracing_methods_error(Sin(), torch.randn(3))
        with pytest.raises(AssertionError, match="matches 'banana'"):
            utils.compare_tracing_methods_error(Select(), torch.randn(3), torch.tensor([7]), match="banana")


def test_eagers_own_exception_comes_through():
    with session.using(Interpreter) as run, pytest.raises(IndexError):
        utils.compare_tracing_methods(Select(), torch.randn(3), torch.tensor([7]))
    assert not run.records


def test_a_backend_must_define_compile():
    with pytest.raises(Exception, match="does not define compile"):
        traced(Backend(), Sin(), torch.randn(3))


@pytest.mark.parametrize("fp16", [True, False])
def test_a_reference_counts_in_float16(fp16):
    x, settings = torch.randn(50), {} if fp16 else {"dtypes": ("float16",)}
    for reference, verdict in (x.exp(), "pass"), (x.half().exp(), "pass"), (x.exp() * 1.05, "mismatch"):
        records = records_of(Interpreter, torch.exp, x, reference=reference, fp16=fp16, settings=settings)
        assert (records[0].dtype, records[0].verdict) == ("float16", verdict)


def test_a_bug_of_ours_in_a_capture_is_no_skip(monkeypatch):
    monkeypatch.setattr("lowering_tests.capture.export.from_exported", lambda exported: {}["slip"])
    record = records_of(Interpreter, torch.nn.Tanh(), torch.randn(3))[-1]
    assert (record.capture, record.verdict) == ("export", "error") and "bug of its own" in record.message


def test_the_call_names_its_overload():
    record = traced(Altered(np.negative), lambda x: x.div(2, rounding_mode="floor").var(0), torch.randn(9) * 9)
    assert "call: var.correction(" in record.message or "call: var.dim(" in record.message
    assert "_mode(float32[9]" in record.message


@pytest.mark.parametrize(
    ("function", "inputs", "former"),
    [
        (torch.add, [torch.randn(3).half(), torch.randn(3).double()], "float16"),
        (torch.add, [torch.randn(3), torch.randn(3).double()], "float32"),
        (torch.eq, [torch.randn(3).half(), torch.randn(3).double()], "float16"),
        (lambda x: x.mean(dtype=torch.float64), [torch.arange(3)], "int64"),
        (lambda: torch.arange(3, dtype=torch.float64), [], "float32"),
        (torch.sin, [torch.randn(3).double()], None),
    ],
)
def test_a_float64_check_is_called_that(function, inputs, former):
    record = traced(Interpreter, function, *inputs)
    assert (record.dtype, record.former_dtype) == ("float64", former)
