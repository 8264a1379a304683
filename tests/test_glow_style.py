"""Tests written with the habits of Glow's node tests. Each must run as it stands, on the Interpreter."""

import unittest
import warnings
from typing import List, Optional, Tuple  # noqa: UP035 (the spelling in Glow's files)

import torch
import torch.nn.functional as F
from parameterized import parameterized

from lowering_tests import session, utils
from lowering_tests.backends.interpreter import Interpreter


class SimpleAddModule(torch.nn.Module):
    def __init__(self, inplace=False):
        super().__init__()
        self.inplace = inplace

    def forward(self, a, b):
        if b.size() == torch.Size([]):
            return (a * a).add(b.item())
        if self.inplace:
            c = a.add_(b)
            return c.add_(c)
        c = a.add(b)
        return c.add(c)


class ChosenForwardModule(torch.nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.forward = self.floor if kind == "floor" else self.ceil

    def floor(self, x):
        return torch.floor(x + x)

    def ceil(self, x):
        return torch.ceil(x + x)


class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *tensors):
        return self.function(*tensors)


class TestCases(utils.TorchGlowTestCase):
    @utils.deterministic_expand(
        [
            lambda: ("basic", SimpleAddModule(), torch.randn(4), torch.randn(4)),
            lambda: ("inplace", SimpleAddModule(True), torch.randn(4), torch.randn(4)),
            lambda: ("broadcast", SimpleAddModule(), torch.randn(8, 3, 4, 2), torch.randn(4, 2)),
            lambda: ("broadcast", SimpleAddModule(), torch.randn(4, 2), torch.randn(8, 3, 4, 2)),
            lambda: ("float_item", SimpleAddModule(), torch.randn(4), torch.tensor(1.5)),
            lambda: ("int_item", SimpleAddModule(), torch.randn(4), torch.tensor(42), True),
            lambda: ("int64", SimpleAddModule(), torch.randint(9, (4,)), torch.randint(9, (4,))),
        ]
    )
    def test_deterministic_expand(self, _, module, a, b, skip_to_glow=False):
        ops = {"aten::add_"} if module.inplace else {"aten::add"}
        utils.run_comparison_tests(module, (a, b), fusible_ops=ops, skip_to_glow=skip_to_glow)

    @utils.deterministic_expand([lambda: (torch.randn(2, 3),), lambda: [torch.randn(5)]])
    def test_unnamed_cases(self, x):
        utils.run_comparison_tests(torch.nn.ReLU(), x, fusible_ops=["aten::relu"])

    @parameterized.expand([("floor",), ("ceil",)])
    def test_forward_assigned_per_instance(self, kind):
        for scripted in (False, True):
            module, x = ChosenForwardModule(kind), torch.randn(9)
            utils.compare_tracing_methods(module, x, fusible_ops={f"aten::{kind}"}, scripted=scripted)

    def test_module_defined_in_the_test(self):
        scale = torch.randn(3)

        class Local(torch.nn.Module):
            def forward(self, x):
                return x * scale

        utils.compare_tracing_methods(Local(), torch.randn(2, 3), fusible_ops={"aten::mul"})

    def test_plain_function(self):
        utils.compare_tracing_methods(
            lambda a, b: a @ b, torch.randn(2, 3), torch.randn(3), fusible_ops={"aten::matmul"}
        )

    def test_module_scripted_beforehand(self):
        with warnings.catch_warnings(action="ignore"):
            module = torch.jit.script(torch.nn.Linear(3, 2))
        utils.compare_tracing_methods(module, torch.randn(4, 3), fusible_ops={"aten::linear"}, scripted=True)

    def test_inputs_that_require_grad(self):
        x = torch.randn(4, requires_grad=True)
        utils.compare_tracing_methods(Call(lambda a: a.detach() + a), x, fusible_ops={"aten::detach"})

    def test_buffer_written_by_copy(self):
        class Copy(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("other", torch.zeros(2, 3))

            def forward(self, a):
                self.other.copy_(a + a)
                return self.other + self.other

        utils.compare_tracing_methods(Copy(), torch.randn(3), fusible_ops={"aten::copy_"})


class TestOpNames(utils.TorchGlowTestCase):
    @parameterized.expand(
        [
            ("prim::FusedConcat", lambda x: torch.cat((x, x + x), 1)),
            ("prim::FusedConcat", lambda x: torch.cat((torch.empty(0), x, torch.empty(0)), -1)),
            ("prim::ConstantChunk", lambda x: torch.chunk(x + x, 2, 1)),
            ("aten::_convolution", lambda x: F.conv2d(x, x)),
            ("aten::_convolution", lambda x: F.conv_transpose2d(x, x.transpose(0, 1), stride=2)),
            ("aten::size", lambda x: x.size(1) + x),
            ("aten::Int", lambda x: x.reshape(x.size(0), -1)),
            ("prim::NumToTensor", lambda x: x.view(x.size(1), -1)),
            ("aten::_shape_as_tensor", lambda x: torch._shape_as_tensor(x) + 1),
            ("aten::tanh", lambda x: (x + x).tanh_()),
            ("aten::relu_", lambda x: F.relu(x + x, inplace=True)),
            ("aten::dropout_", lambda x: F.dropout(x + x, training=False, inplace=True)),
            ("aten::__iand__", lambda x: (x > 0).__iand__(x < 1)),
            ("aten::index_put_", lambda x: x.index_put_((torch.tensor([1]),), torch.tensor(2.0))),
            ("aten::rsub", lambda x: torch.rsub(x, 2.0)),
            ("aten::div", lambda x: x.true_divide(x + 9)),
            ("aten::floor_divide_", lambda x: (x * 9).floor_divide_(2)),
            ("aten::arange", lambda x: torch.arange(x.size(0), 9)),
            ("aten::zeros", lambda x: x + torch.zeros(x.size(), dtype=torch.float)),
            ("aten::to", lambda x: x.to("cpu", torch.int32)),
            ("aten::type_as", lambda x: (x + x).type_as(x)),
            ("aten::contiguous", lambda x: x.contiguous(memory_format=torch.channels_last)),
            ("aten::linalg_vector_norm", lambda x: torch.norm(x, dim=0, p=2)),
            ("aten::upsample_nearest2d", torch.nn.Upsample(scale_factor=2)),
        ]
    )
    def test_name(self, op, function):
        utils.compare_tracing_methods(Call(function), torch.randn(2, 4, 3, 3), fusible_ops={op})


class TestScripted(utils.TorchGlowTestCase):
    def test_int_of_a_size(self):
        class Sizes(torch.nn.Module):
            def forward(self, a):
                size = torch.ops.aten.Int(torch.ops.prim.NumToTensor(a.size(0)))
                return torch.ops.prim.NumToTensor(size) + a

        ops = {"aten::Int", "prim::NumToTensor", "aten::size"}
        utils.compare_tracing_methods(Sizes(), torch.randn(5, 2), fusible_ops=ops, scripted=True)

    @parameterized.expand([("int", torch.tensor(4)), ("float", torch.tensor(3.5))])
    def test_number_to_tensor(self, _, x):
        class Number(torch.nn.Module):
            def forward(self, a):
                return torch.ops.prim.NumToTensor(a.item()) + a

        utils.compare_tracing_methods(Number(), x, fusible_ops={"prim::NumToTensor"}, scripted=True)

    def test_int_of_a_tensor(self):
        class Int(torch.nn.Module):
            def forward(self, a):
                return torch.ops.prim.NumToTensor(torch.ops.aten.Int(a + a)) * 2

        x = torch.tensor([42], dtype=torch.int32)
        utils.compare_tracing_methods(Int(), x, fusible_ops={"aten::Int"}, scripted=True)

    def test_size_as_the_result(self):
        class Size(torch.nn.Module):
            def forward(self, a):
                return a.size(-1)

        utils.compare_tracing_methods(Size(), torch.randn(2, 3), fusible_ops={"aten::size"}, scripted=True)

    def test_if_and_for(self):
        class Loop(torch.nn.Module):
            def forward(self, x, y: Optional[torch.Tensor] = None) -> Tuple[torch.Tensor, torch.Tensor]:  # noqa: UP006, UP045
                rows: List[torch.Tensor] = []  # noqa: UP006
                for row in range(x.size(0)):
                    if row % 2 == 0 and y is None:
                        rows.append(x[row].sin())
                    else:
                        rows.append(x[row] * row)
                return torch.stack(rows), rows[0]

        utils.run_comparison_tests(Loop(), torch.randn(3, 4), {"aten::sin", "aten::mul", "aten::stack"}, scripted=True)

    def test_branch_on_data_stays_in_eager(self):
        class Branch(torch.nn.Module):
            def forward(self, x):
                y = x.exp()
                return y.sin() if bool(y.sum() > 0) else y.cos()

        utils.compare_tracing_methods(Branch(), torch.randn(4), fusible_ops={"aten::exp"}, scripted=True)
        with session.using(Interpreter()), self.assertRaisesRegex(AssertionError, "aten::sin was not lowered"):
            utils.compare_tracing_methods(Branch(), torch.randn(4), fusible_ops={"aten::sin"}, scripted=True)


class TestOutputsAndArguments(utils.TorchGlowTestCase):
    def test_named_tuple(self):
        utils.compare_tracing_methods(
            Call(lambda x: torch.topk(x + x, 3)), torch.randn(2, 9), fusible_ops={"aten::topk"}
        )

    def test_nested_tuples_in_and_out(self):
        state = torch.randn(2, 3, 5), torch.randn(2, 3, 5)
        module = torch.nn.LSTM(4, 5, bidirectional=True)
        module.training = False
        utils.compare_tracing_methods(
            module, torch.randn(6, 3, 4), state, fusible_ops={"aten::lstm"}, skip_to_glow=True
        )

    def test_fp16(self):
        with session.using(Interpreter()) as run:
            utils.compare_tracing_methods(
                torch.nn.Linear(4, 3), torch.randn(2, 4), fusible_ops={"aten::linear"}, fp16=True
            )
        assert {(record.dtype, record.verdict) for record in run.records} == {("float16", "pass")}

    def test_every_tolerance(self):
        names = [f"{pair}_{kind}" for pair in ("fp32vfp32", "fp32vfp16", "fp16vfp16") for kind in ("atol", "rtol")]
        with session.using(Interpreter()) as run:
            utils.run_comparison_tests(torch.nn.GELU(), torch.randn(9), {"aten::gelu"}, **dict.fromkeys(names, 1e-2))
        assert [record.tolerance for record in run.records] == ["explicit", "explicit"]

    def test_switches_and_no_ops_named(self):
        module, x = torch.nn.BatchNorm2d(3).eval(), torch.randn(2, 3, 4, 4)
        utils.compare_tracing_methods(module, x, check_trace=True, accept_all_layouts=True, atol=1e-4, rtol=1e-4)
        utils.run_comparison_tests(module, (x,), set(), skip_fp32_vs_fp16=True, skip_for_backends={"NNPI"})

    def test_reference(self):
        x = torch.randn(5)
        utils.compare_tracing_methods(torch.nn.ReLU(), x, fusible_ops={"aten::relu"}, reference=x.clamp(min=0))
        with session.using(Interpreter()), self.assertRaisesRegex(AssertionError, "reference"):
            utils.compare_tracing_methods(torch.nn.ReLU(), x, fusible_ops={"aten::relu"}, reference=x.abs() + 1)

    def test_assert_raises_gets_eagers_exception(self):
        with self.assertRaises(IndexError):
            utils.compare_tracing_methods(
                Call(lambda x: torch.cat((x, x), 3)), torch.randn(2), fusible_ops={"aten::cat"}
            )

    def test_assert_raises_gets_a_missing_op(self):
        with session.using(Interpreter()), self.assertRaises(AssertionError):
            utils.compare_tracing_methods(torch.nn.ReLU(), torch.randn(2), fusible_ops={"aten::tanh"})

    def test_error_helper(self):
        utils.compare_tracing_methods_error(Call(lambda x: x.transpose(0, 4)), torch.randn(2, 3))

    def test_the_pieces(self):
        x = torch.randn(4)
        utils.assert_fused(torch.nn.Tanh(), x, {"aten::tanh"})
        utils.assert_equivalent("eager", (x, [x]), "copy", (x.clone(), [x + 1e-4]), atol=1e-3, rtol=0)
        with self.assertRaises(AssertionError):
            utils.assert_equivalent("eager", x, "other", x + 1)


class TestSkips(utils.TorchGlowTestCase):
    supported_backends = {"NNPI"}

    def test_check_skip_only_on_another_backend(self):
        with session.using(Interpreter()):
            try:
                utils.check_skip(self)
            except unittest.SkipTest:
                self.fail("skipped on the default backend")
        with session.using(lambda graph, example_inputs: graph), self.assertRaises(unittest.SkipTest):
            utils.check_skip(self)

    def test_skip_for_backends_in_glows_spelling(self):
        with session.using(Interpreter()), self.assertRaises(unittest.SkipTest):
            utils.run_comparison_tests(torch.nn.ReLU(), torch.randn(2), None, skip_for_backends={"Interpreter"})
