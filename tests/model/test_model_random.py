"""A model that draws random numbers is judged on the same draws, and one that cannot be judged is not green."""

import pytest
import torch
from model_support import DECLINE, Faulty, follows, is_a
from support import write_file
from torch import nn
from torch.nn import functional

from lowering_tests import Backend, Target, check_model, cli
from lowering_tests.backends.dynamo import RegisteredBackend
from lowering_tests.backends.interpreter import Interpreter

pytestmark = pytest.mark.filterwarnings("ignore:.*training mode")
ENDINGS = {
    "randn_like": lambda mean: mean + torch.randn_like(mean),
    "rand": lambda mean: mean * torch.rand(mean.shape).add_(1),
    "dropout": lambda mean: functional.dropout(mean, 0.3),
    "dropout in the middle": lambda mean: functional.dropout(mean * 2, 0.3, inplace=True).tanh(),
    "bernoulli": lambda mean: torch.bernoulli(mean.sigmoid()),
    "normal_": lambda mean: mean + torch.empty_like(mean).normal_(),
    "normal_ in a view": lambda mean: (kept := mean.clone(), kept[:, :2].normal_())[0],
    "multinomial": lambda mean: torch.multinomial(mean.softmax(-1), 1),
    "attention": lambda mean: functional.scaled_dot_product_attention(*[mean[None, None]] * 3, dropout_p=0.5),
}


class Sampler(nn.Module):
    def __init__(self, ending):
        super().__init__()
        torch.manual_seed(0)
        self.linear, self.ending = nn.Linear(6, 8), ENDINGS.get(ending, ending)

    def forward(self, x):
        return self.ending(self.linear(x).relu())


class Eager(Backend):
    """For the ops that the Interpreter lacks. Everything is right, and a fallback."""

    name = "eager"

    def compile(self, graph, example_inputs):
        return graph


def check(ending, backend, **more):
    return check_model(Sampler(ending).eval(), torch.randn(4, 6), backend=backend, **more)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_wrong_fusion_is_found_behind_a_random_op(ending):
    report = check(ending, Faulty(follows("relu", "linear")), allow=["fallback", "unsupported"])
    assert report.verdict == "mismatch" and not report
    assert [each.ops for each in report.culprits] == [["aten::linear", "aten::relu"]]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_right_backend_is_green(ending):
    report = check(ending, Interpreter(), allow=["fallback", "unsupported"])
    assert report and report.verdict in ("pass", "fallback") and report.outputs, report


def test_the_random_op_itself_is_still_checked_and_placed():
    doubled = Faulty(
        is_a("randn_like"), fault=lambda graph, node: graph.call_function(torch.ops.aten.mul.Tensor, (node, 9))
    )
    assert [each.ops for each in check("randn_like", doubled).culprits] == [["aten::randn_like"]]
    report = check("randn_like", Faulty(is_a("randn_like"), fault=DECLINE))
    assert report.verdict == "fallback" and [call.op for call in report.fallbacks] == ["aten::randn_like"]


def test_a_backend_need_not_have_the_ops_that_stand_for_the_draws():
    assert check("dropout", Faulty(is_a("mul"), fault=DECLINE)).verdict == "pass"


def test_samples_and_the_users_rule_get_the_same_draws():
    def accept(got, expected):
        return torch.allclose(got["output 0"], expected["output 0"], atol=1e-4)

    target = Target(Sampler("randn_like").eval(), samples=[torch.randn(4, 6), torch.randn(7, 6)], accept=accept)
    assert check_model(target, backend=Interpreter()).verdict == "pass"


def test_gradients_are_judged_on_the_same_draws():
    report = check(lambda mean: (mean + torch.randn_like(mean)).tanh(), Interpreter(), gradients=True)
    assert report and report.backward.verdict == "pass", report


@torch._dynamo.register_backend
def doubles_a_relu_method(module, inputs):
    for node in module.graph.find_nodes(op="call_method", target="relu"):
        node.target, node.args = "mul", (node.args[0], 2)
    module.recompile()
    return module


def test_through_torch_compile_the_calls_keep_their_spelling_and_may_branch():
    def branching(mean):
        return functional.dropout(mean, 0.3) + torch.randn_like(mean) if mean.sum() > 0 else mean

    backend = RegisteredBackend("doubles_a_relu_method")
    assert check(branching, backend, allow="fallback").verdict == "mismatch"
    assert check(branching, RegisteredBackend("eager"), allow="fallback")


def test_a_branch_that_was_not_judged_is_not_green():
    class Branching(nn.Module):
        def forward(self, x):
            return (x.tanh() if x.sum() > 0 else x.sin()) + torch.rand_like(x)

    target = Target(Branching().eval(), samples=[torch.rand(5), -torch.rand(5)])
    report = check_model(target, backend=RegisteredBackend("eager"), allow="fallback")
    assert not report and "another branch" in report.message


UNJUDGEABLE = """
    import torch

    class Model(torch.nn.Module):
        def forward(self, x):
            return (x.tanh() * 3 / 3 - x.tanh() + 1).floor()

    def target():
        return Model().eval(), (torch.rand(40) + 0.5,)
"""


def test_a_model_whose_end_to_end_check_was_skipped_is_not_green(tmp_path, capsys):
    target = f"{write_file(tmp_path / 'model.py', UNJUDGEABLE)}:target"
    assert cli.main(["model", target, "--no-isolation"]) == 1
    printed = capsys.readouterr().out
    assert "the end-to-end check was skipped" in printed and "No findings" not in printed
    report = check_model(target, backend=Eager(), allow="fallback")
    assert report.verdict == "skipped" and not report.ok
