"""In int8, the host's conversions count against no other op, and no op vanishes in the quantizer."""

import pytest
import torch
from support import command, records_of
from torch import nn

from lowering_tests import marshalling
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.graph import int8

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
xnnpack = pytest.importorskip("torchao.testing.pt2e._xnnpack_quantizer")
aten = torch.ops.aten
INT8 = {"dtypes": ("int8-per-tensor",), "isolation": False}
IN_NUMPY = {aten.mul.Tensor: lambda a, b: a * b, aten.add.Tensor: lambda a, b: a + b}


def by_its_op(node, *args):
    return node.target(*args)


def written_out(node, x, scale, zero_point, low, high, dtype):
    if int8.quantizes(node):
        return torch.clamp(torch.round(x / scale) + zero_point, low, high).to(dtype)
    return (x.float() - zero_point) * scale


def converting_on_the_host(convert, computes_on_the_host):
    class Runner(torch.fx.Interpreter):
        def run_node(self, node):
            if node.op != "call_function":
                return super().run_node(node)
            args = self.fetch_args_kwargs_from_env(node)[0]
            if int8.converts(node):
                return convert(node, *args)
            if computes_on_the_host:
                return node.target(*args)
            with marshalling():
                return torch.from_numpy(IN_NUMPY[node.target](*(each.numpy() for each in args)))

    class Hosted(Interpreter):
        def compile(self, graph, example_inputs):
            return Runner(graph).run

    return Hosted


@pytest.mark.parametrize("op", [torch.mul, torch.add])
@pytest.mark.parametrize("convert", [by_its_op, written_out])
@pytest.mark.parametrize(("computes_on_the_host", "verdict"), [(False, "pass"), (True, "fallback")])
def test_only_an_op_that_the_host_computes_is_a_fallback(op, convert, computes_on_the_host, verdict):
    backend = converting_on_the_host(convert, computes_on_the_host)
    (record,) = records_of(backend, op, torch.randn(4, 5), torch.randn(4, 5), settings=INT8)
    assert record.verdict == verdict, record.message
    assert record.placement["quantized_decomposed::dequantize_per_tensor"] != "lowered"


def test_a_backend_may_decline_the_conversions():
    class Declining(Interpreter):
        def supports(self, node):
            return not int8.converts(node)

    (record,) = records_of(Declining, torch.mul, torch.randn(4, 5), torch.randn(4, 5), settings=INT8)
    assert record.verdict == "pass", record.message


class DecomposingQuantizer(xnnpack.XNNPACKQuantizer):
    def transform_for_annotation(self, model):
        for node in model.graph.find_nodes(op="call_function", target=aten.softmax.int):
            with model.graph.inserting_before(node):
                powers = model.graph.call_function(aten.exp.default, node.args[:1])
                total = model.graph.call_function(aten.sum.dim_IntList, (powers, [node.args[1]], True))
                inverse = model.graph.call_function(aten.reciprocal.default, (total,))
                product = model.graph.call_function(aten.mul.Tensor, (powers, inverse))
            for each in powers, total, inverse, product:
                each.meta["val"] = node.meta["val"]
            node.replace_all_uses_with(product)
            model.graph.erase_node(node)
        model.recompile()
        return model


class Decomposing(Interpreter):
    def quantizer(self):
        return DecomposingQuantizer().set_global(xnnpack.get_symmetric_quantization_config())


class WithoutExp(Decomposing):
    def supports(self, node):
        return node.target is not aten.exp.default


@pytest.mark.parametrize("named", [["softmax"], []])
@pytest.mark.parametrize(("backend", "verdict"), [(Decomposing, "pass"), (WithoutExp, "fallback")])
def test_a_decomposed_op_is_checked_under_its_own_name(backend, verdict, named):
    settings = {**INT8, "ops": ("aten::softmax",)}
    (record,) = records_of(backend, nn.Softmax(1), torch.randn(3, 9), settings=settings, fusible_ops=named)
    assert (record.verdict, record.ops) == (verdict, ["aten::softmax"]), record.message


def test_an_op_that_the_test_names_beside_it_keeps_its_name():
    inputs = torch.randn(3, 9), torch.randn(3, 9)
    named = {"fusible_ops": ["softmax", "mul"], "settings": INT8}
    (record,) = records_of(WithoutExp, lambda x, y: x.softmax(1) * y, *inputs, **named)
    assert record.ops == ["aten::mul", "aten::softmax"]
    assert (record.placement["aten::mul"], record.placement["aten::softmax"]) == ("lowered", "partial")


def test_a_folded_op_gets_a_reason_and_no_pass():
    module = nn.Sequential(nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2)).eval()
    named = {"fusible_ops": ["conv2d", "batch_norm"], "settings": {**INT8, "ops": ("aten::batch_norm",)}}
    (record,) = records_of(Interpreter, module, torch.randn(1, 2, 4, 4), **named)
    assert (record.verdict, record.ops) == ("skipped", ["aten::batch_norm"])
    assert "folds it" in record.message


def test_a_run_says_why_an_op_has_nothing_to_check(tmp_path):
    done = command("run", "nodes/softmax_test.py", "--op=softmax", "--quantize", "--quick", "-n=0", cwd=tmp_path)
    assert done.returncode and "no test checks" not in done.stdout
    assert "every check of aten::softmax was skipped: XNNPACKQuantizer leaves the whole graph in float" in done.stdout
