"""Every vendor adapter, for real, on a few graphs. Private APIs are covered by the tests that depend on them."""

import functools
import operator
import pkgutil
import re

import pytest
import torch
import torch.nn.functional as F
from support import needs_the_proven_torch, traced

from lowering_tests.backends import registry
from lowering_tests.capture import Subject, capture
from lowering_tests.common.verdicts import Placement, Verdict
from lowering_tests.errors import UsageError
from lowering_tests.lowering.execute import execute
from lowering_tests.lowering.job import Job

# A compile of AOTInductor takes too long for these, and it has a file of its own.
VENDORS = [name for name in registry.BUILT_IN if name not in ("interpreter", "aotinductor")]
every_vendor = pytest.mark.parametrize("name", VENDORS)


@functools.cache
def load(name, use_shortcuts=True, **options):
    if name in VENDORS and (remedy := registry.missing(name)):
        pytest.skip(f"needs {remedy}")
    return registry.load(name, options, use_shortcuts)


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def values(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def job_for(function, *input_sets, dynamic=()):
    module = function if isinstance(function, torch.nn.Module) else Function(function)
    program = capture(Subject(module, tuple(input_sets[0])), "trace", dynamic=dynamic)
    return Job(program, [list(inputs) for inputs in input_sets])


def lower(backend, function, *input_sets, dynamic=()):
    """Checks the values against eager's, and returns the placements by op."""
    job = job_for(function, *input_sets, dynamic=dynamic)
    outcome = execute(job, backend)
    assert outcome.failure is None, outcome.message
    for inputs, results in zip(job.input_sets, outcome.results, strict=True):
        torch.testing.assert_close(results, job.program.results(job.program.evaluate(inputs)))
    return {node.target.overloadpacket.__name__: outcome.placement[node.name] for node in job.program.ops}


def all_lowered(placement):
    return set(placement.values()) == {Placement.LOWERED}


def awkward_inputs():
    return [
        values(3, 4).t(),
        values(2),
        values(),
        values(0, 3),
        values(5) > 0,
        values(2, 3).bfloat16(),
        torch.tensor([-7, 9], dtype=torch.int8),
        values(1, 2, 3, 3).to(memory_format=torch.channels_last),
    ]


def hands_through(strided, unused, scalar, empty, flags, bfloat, small, image):
    twice = strided.relu()
    return twice, twice, scalar + scalar, empty, ~flags, bfloat.t(), small, image + image


def writes(a, b):
    return a.add_(b).sigmoid()


@every_vendor
def test_carries_every_kind_of_tensor(name):
    assert lower(load(name), hands_through, awkward_inputs())["relu"] == Placement.LOWERED


@every_vendor
def test_writes_back_to_inputs(name):
    assert all_lowered(lower(load(name), writes, [values(2, 3), values(3)]))


@pytest.mark.parametrize("name", VENDORS)
def test_what_the_adapter_does_for_the_vendor_is_recorded(name):
    plain = traced(load(name), torch.add, values(2, 3), values(2, 3))
    helped = traced(load(name), writes, values(2, 3), values(3, 2).t())
    assert (plain.verdict, plain.adapted) == ("pass", [])
    assert (helped.verdict, helped.adapted) == ("pass", [] if name == "inductor" else ["dense_input", "write_back"])


def test_xnnpack_gets_a_channels_last_input_as_it_is():
    x = torch.arange(8.0).view(1, 2, 2, 2)
    record = traced(load("xnnpack"), torch.relu, x, extra_inputs=[x.to(memory_format=torch.channels_last)])
    assert (record.verdict, record.adapted) == ("mismatch", [])


def test_inductor_returns_its_input_for_a_product_with_ones():
    record = traced(load("inductor"), lambda x: x * torch.ones_like(x), values(5))
    assert (record.verdict, record.symptom["kind"]) == ("mismatch", "aliasing")


@pytest.mark.parametrize("offset", [0, 1])
def test_inductor_takes_inputs_that_overlap_in_a_larger_tensor(offset):
    x = values(8)
    record = traced(load("inductor"), lambda a, b: a.add_(1) * b, x[:4], x[offset : offset + 4])
    assert record.verdict == "pass", record.message


def test_pythons_own_type_error_is_no_refusal(monkeypatch):
    backend = load("onnxruntime")
    for slip in lambda pure: None + 1, lambda pure: None < 1, lambda pure: operator.setitem((), 0, 0):
        monkeypatch.setattr(backend, "build", slip)
        assert execute(job_for(torch.relu, [values(3)]), backend).failure == Verdict.ERROR


@every_vendor
def test_takes_a_graph_without_inputs(name):
    assert lower(load(name), lambda: torch.arange(4), []).keys() == {"arange"}


@every_vendor
@needs_the_proven_torch
def test_one_compile_serves_several_sizes(name):
    input_sets = [[values(size, 4)] for size in (3, 1, 7)]
    assert all_lowered(lower(load(name), lambda x: (x + x).sigmoid(), *input_sets, dynamic=[{0}]))


@pytest.mark.parametrize("name", ["onnxruntime-torchscript", "openvino-torchscript"])
def test_tracing_keeps_sizes_dynamic(name):
    input_sets = [[values(size, 4)] for size in (3, 2, 7)]
    assert all_lowered(lower(load(name), lambda x: x.reshape(x.size(0) * 2, 2), *input_sets, dynamic=[{0}]))


@every_vendor
def test_an_identity_that_the_vendor_removes_is_no_alarm(name):
    placement = lower(load(name), lambda x: F.dropout(x, 0.5, training=False).sigmoid(), [values(4)])
    assert all_lowered(placement)


@pytest.mark.parametrize("name", [name for name in VENDORS if name != "inductor"])
def test_an_unknown_op_is_unsupported(name):
    outcome = execute(job_for(torch.special.zeta, [values(3).abs() + 2] * 2), load(name))
    assert outcome.failure == Verdict.UNSUPPORTED
    assert "zeta" in outcome.message


@pytest.mark.parametrize("name", ["onnxruntime", "openvino", "tvm", "xnnpack"])
def test_quantized_tensors_are_unsupported(name):
    quantized = torch.quantize_per_tensor(values(4), 0.1, 3, torch.quint8)
    assert execute(job_for(lambda x: x.dequantize(), [quantized]), load(name)).failure == Verdict.UNSUPPORTED


def test_a_compile_leaves_no_generated_code_behind():
    graph = torch.fx.symbolic_trace(lambda x: (torch.ops.aten.relu.default(x),))
    backend, sources = load("onnxruntime"), torch.fx.graph_module._loader.eval_cache
    before = set(sources)
    backend.compile(graph, [values(3)])
    assert set(sources) == before


def test_any_other_exception_is_an_error(monkeypatch):
    backend = load("onnxruntime")
    monkeypatch.setattr(backend, "build", lambda pure: [][0])
    assert execute(job_for(torch.relu, [values(3)]), backend).failure == Verdict.ERROR


@pytest.mark.parametrize("spoil", [lambda update: update.double(), lambda update: update[0]], ids=["dtype", "shape"])
def test_writing_back_hides_nothing(spoil, monkeypatch):
    from lowering_tests.backends.vendor.adapter import Build

    backend = load("onnxruntime")
    monkeypatch.setattr(backend, "build", lambda pure: Build(lambda inputs: [spoil(inputs[0].clone())] * 2))
    written = execute(job_for(torch.relu_, [values(2, 3)]), backend).results[0][-1]
    assert (written.dtype, written.shape) != (torch.float32, (2, 3))


@pytest.mark.parametrize("name", ["onnxruntime-torchscript", "openvino-torchscript"])
def test_a_number_read_by_the_tracer_is_a_fallback(name):
    module = Function(lambda x, y: x + y.item())
    program = capture(Subject(module, (values(3), torch.tensor(2))), "export")
    outcome = execute(Job(program, [[values(3), torch.tensor(2)]]), load(name))
    assert [outcome.placement[node.name] for node in program.ops] == [Placement.FALLBACK, Placement.LOWERED]


def test_portable_kernels_are_a_fallback():
    def mixed(bias, a, b):
        return torch.baddbmm(bias, a, b, beta=2), a.cumsum(0), (b + b).view(-1).sigmoid()

    placement = lower(load("xnnpack"), mixed, [values(2, 3, 3), values(2, 3, 4), values(2, 4, 3)])
    assert placement.pop("baddbmm") == Placement.PARTIAL
    assert placement.pop("cumsum") == Placement.FALLBACK
    assert all_lowered(placement)


def test_executorch_runs_on_as_many_threads_as_torch():
    load("xnnpack")
    from lowering_tests.backends.xnnpack import limit_threads

    assert limit_threads(1) == 1


def around_matmul(a, b):
    return (a.sin() @ b).cos()


@pytest.mark.parametrize("use_shortcuts", [True, False])
def test_inductor_accounts_for_its_extern_kernels(use_shortcuts):
    """Two generated kernels, so that the shortcut has something to merge."""
    backend, inputs = load("inductor", use_shortcuts), [values(8, 9), values(9, 8)]
    graph = torch.fx.GraphModule({}, job_for(around_matmul, inputs).program.graph)
    compiled = backend.compile(graph, inputs)
    torch.testing.assert_close(compiled(*inputs), graph(*inputs))
    assert backend.placement(graph, compiled) == {"matmul_default": Placement.FALLBACK}


def test_a_request_to_start_again_is_no_error_of_the_backend():
    inputs = [values(2, 3), torch.tensor(0.5, dtype=torch.float64)]
    outcome = execute(job_for(torch.maximum, inputs), load("compile:aot_eager_decomp_partition"))
    assert outcome.failure is None, outcome.message
    torch.testing.assert_close(outcome.results[0][0], torch.maximum(*inputs))


def test_a_registered_backend_that_runs_aten_is_a_fallback():
    assert lower(load("compile:aot_eager"), around_matmul, [values(2, 3), values(3, 2)])["sin"] == Placement.FALLBACK


def test_a_registered_backend_that_fixes_a_size_is_compiled_again():
    @torch._dynamo.register_backend
    def fixes_the_size(graph, inputs):
        size = int(graph.graph.find_nodes(op="placeholder")[-1].meta["example_value"].shape[0])
        return lambda _, x: (torch.from_numpy(-x.numpy()[:size]),)

    placement = lower(load("compile:fixes_the_size"), torch.neg, [values(3)], [values(5)], dynamic=[{0}])
    assert placement == {"neg": Placement.FALLBACK}


def run_reproducer(backend, function, inputs):
    source = backend.reproducer()
    assert "lowering_tests" not in source
    exec(source, scope := {})
    inputs = [tensor.clone() for tensor in inputs]
    return [*scope["run_backend"](Function(function), inputs), *inputs]


@every_vendor
def test_reproducer_agrees_with_adapter(name):
    def function(*inputs):
        return *hands_through(*inputs[2:]), writes(*inputs[:2])

    inputs = [values(2, 3), values(3), *awkward_inputs()]
    job = job_for(function, inputs)
    results = execute(job, load(name)).results[0]
    torch.testing.assert_close(run_reproducer(load(name), function, inputs), results, rtol=0, atol=0)


@pytest.mark.parametrize(
    "name, switch", [("onnxruntime", "ORT_DISABLE_TELEMETRY"), ("openvino", "OPENVINO_TELEMETRY_OPTOUT")]
)
def test_reproducer_turns_telemetry_off_first(name, switch):
    source = load(name).reproducer()
    assert source.index(switch) < source.index(f"import {name}")


@pytest.mark.parametrize(
    "name, options, shown",
    [
        ("onnxruntime", {"opset": "21", "optimization": "None", "provider": "cpu"}, "DISABLE_ALL.*opset_version=21"),
        ("onnxruntime-torchscript", {"opset": "13"}, "opset_version=13"),
        ("openvino", {"device": "cpu", "precision": "F32"}, "'CPU'.*'f32'"),
        ("tvm", {"exec_mode": "compiled"}, "exec_mode='compiled'"),
    ],
)
def test_options_take_effect(name, options, shown):
    backend = load(name, **options)
    assert all_lowered(lower(backend, torch.sigmoid, [values(3)]))
    assert re.search(shown, backend.reproducer(), re.DOTALL)


@pytest.mark.parametrize(
    "name, options, advice",
    [
        ("onnxruntime", {"opset": "7"}, "18, 19"),
        ("onnxruntime", {"optimization": "basik"}, "Did you mean basic"),
        ("onnxruntime", {"provider": "abacus"}, "CPUExecutionProvider"),
        ("onnxruntime", {"device": "cuda"}, "option provider"),
        ("openvino", {"device": "abacus"}, "CPU"),
        ("tvm", {"target": "abacus"}, "no target 'abacus'"),
        ("inductor", {"device": "abacus"}, "abacus"),
        ("compile:inducter", {}, "Did you mean inductor"),
    ],
)
def test_bad_options_are_usage_errors(name, options, advice):
    with pytest.raises(UsageError, match=advice):
        load(name, **options)


def onnx_nodes(_, model):
    return [(node.op_type, node.input) for node in pytest.importorskip("onnx").load_from_string(model).graph.node]


def composite_ops(x, weight):
    x.mul_(2)
    hidden = F.layer_norm(F.linear(x, weight), (4,))
    return F.interpolate(F.hardswish(hidden).view(1, 1, 3, 4), scale_factor=2.0), hidden.std(0)


@pytest.mark.parametrize(
    "name, receiver, describe",
    [
        ("onnxruntime", "OnnxRuntime.start", onnx_nodes),
        ("tvm", "relax.build", lambda module, *_: module["main"].script()),
        ("xnnpack", "placement_of_sources", lambda _, *nodes: [node.format_node() for node in sum(nodes, [])]),
    ],
)
@pytest.mark.slow
def test_shortcuts_hand_the_vendor_the_same_program(name, receiver, describe, monkeypatch):
    backends, programs = [load(name), load(name), load(name, False)], []
    receive = pkgutil.resolve_name(f"lowering_tests.backends.{name}:{receiver}")
    monkeypatch.setattr(
        f"lowering_tests.backends.{name}.{receiver}",
        lambda *args, **kwargs: programs.append(describe(*args)) or receive(*args, **kwargs),
    )
    for backend in backends:  # the second run replays what the first recorded
        lower(backend, composite_ops, [values(3, 5), values(4, 5)])
    assert programs[0] == programs[1] == programs[2]
