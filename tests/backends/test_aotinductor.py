"""AOTInductor, whose calls of ATen the profiler does not see. Each compile takes many seconds, so there are two."""

import io
import os
import tempfile

import pytest
import torch
import torch._inductor
from support import records_of

from lowering_tests import Backend, ExportBackend
from lowering_tests.backends import registry
from lowering_tests.capture import Subject, capture
from lowering_tests.errors import UsageError
from lowering_tests.lowering import aoti_libraries
from lowering_tests.lowering.execute import execute
from lowering_tests.lowering.job import Job

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
needs_a_compiler = pytest.mark.skipif(bool(registry.missing("aotinductor")), reason="it needs a C++ compiler")
HERE = {"captures": ("trace",), "isolation": False}


class Mixed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Conv2d(2, 2, 3)

    def forward(self, a, b, image):
        return torch.mm(a.sin(), b).cos(), self.convolution(image), b.cumsum(0), image.neg_()


def lowered(backend):
    inputs = [torch.randn(8, 9), torch.randn(9, 8), torch.randn(1, 2, 5, 5)]
    program = capture(Subject(Mixed(), tuple(inputs)), "export")
    outcome = execute(Job(program, [inputs]), backend)
    assert outcome.failure is None, outcome.message
    torch.testing.assert_close(outcome.results[0], program.results(program.evaluate(inputs)))
    names = {node.name: node.target.overloadpacket.__name__ for node in program.ops}
    left = {names[name] for name, place in outcome.placement.items() if place != "lowered"}
    return left, {names[name] for name in outcome.accounted}


@needs_a_compiler
@pytest.mark.slow
def test_extern_kernels_are_a_fallback_and_a_users_pass_still_runs(tmp_path, monkeypatch):
    backend, schedules = registry.load("aotinductor"), []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with torch._inductor.config.patch(_post_fusion_custom_pass=lambda nodes: schedules.append(1) or nodes):
        left, accounted = lowered(backend)
    assert left == accounted == {"mm", "conv2d", "cumsum"}
    assert schedules and not [name for name in os.listdir(tmp_path) if name.startswith("tmp")]


@needs_a_compiler
def test_an_adapter_with_no_account_gets_no_pass_for_what_aten_computes(monkeypatch):
    class Own(ExportBackend):
        takes_arrays = False

        def load(self, program):
            package = torch._inductor.aoti_compile_and_package(program, package_path=io.BytesIO())
            package.seek(0)
            return torch._inductor.aoti_load_package(package)

    assert lowered(registry.load(Own)) == ({"mm", "conv2d", "cumsum"}, set())
    monkeypatch.setattr(aoti_libraries, "_MOST_LOADED_BYTES", 1)
    assert aoti_libraries.needs_restart() and not aoti_libraries.needs_restart()


@needs_a_compiler
def test_its_configs_are_checked_and_reach_the_reproducer():
    source = registry.load("aotinductor", {"freezing": "True", "options.cpp.simdlen": "256"}).reproducer()
    assert "aoti_load_package" in source and "{'freezing': True, 'cpp.simdlen': 256}" in source
    assert "lowering_tests" not in source
    with pytest.raises(UsageError, match="Did you mean max_autotune"):
        registry.load("aotinductor", {"options.max_autotuen": "true"})
    with pytest.raises(UsageError, match="true or false, not 'off'"):
        registry.load("aotinductor", {"freezing": "off"})


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_onednns_kernels_are_pytorchs():
    class Fused(Backend):
        def compile(self, graph, example_inputs):
            return lambda x, weight: (torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], ""),)

    (record,) = records_of(Fused, torch.nn.functional.linear, torch.randn(4, 8), torch.randn(3, 8), settings=HERE)
    assert record.verdict == "fallback" and "mkldnn::_linear_pointwise" in record.message
