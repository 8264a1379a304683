"""What the model check concludes, on small models and backends with known faults."""

import copy

import pytest
import torch
from model_support import DECLINE, Faulty, attention, capped, conv_net, follows, has_weight, is_a, raising
from torch import nn

from lowering_tests import check_model, session
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.diagnose import blame

BLOCKS = ["blocks.0", "blocks.1", "blocks.2"]


def named(report):
    return [(culprit.ops, culprit.modules) for culprit in report.culprits]


def module_of(function):
    return type("Model", (nn.Module,), {"forward": lambda self, *args: function(*args)})().eval()


def test_a_right_backend_has_no_findings():
    report = check_model(*conv_net(), backend=Interpreter())
    assert report and (report.verdict, report.groups, report.culprits, report.breaks) == ("pass", 1, [], [])
    assert {op: (each.count, each.placement) for op, each in report.ops.items()} == {
        **{f"aten::{op}": (3, "lowered") for op in ("conv2d", "relu", "batch_norm", "add", "tanh")},
        **{f"aten::{op}": (1, "lowered") for op in ("mean", "linear")},
    }
    assert {call.verdict for call in report.calls} == {"pass"} and not report.warnings


def test_keyword_arguments_and_nested_outputs():
    assert check_model(*attention(), backend=Interpreter())
    report = check_model(*attention(), backend=Faulty(is_a("gelu")))
    assert report.verdict == "mismatch" and named(report) == [(["aten::gelu"], [""])]


def test_the_backend_defaults_to_the_sessions():
    with session.using(Faulty(is_a("mean"))):
        assert named(check_model(*conv_net(1))) == [(["aten::mean"], [""])]


def test_the_budget_holds_for_a_deep_network_and_still_sees_one_bad_layer():
    torch.manual_seed(0)
    layers = [layer for _ in range(40) for layer in (nn.Linear(32, 32), nn.Tanh(), nn.LayerNorm(32))]
    model, inputs = nn.Sequential(*layers).eval(), (torch.randn(4, 32),)
    assert check_model(model, inputs, backend=Interpreter()).verdict == "pass"
    report = check_model(model, inputs, backend=Faulty(has_weight(model[60].weight)))
    assert report.verdict == "mismatch" and named(report) == [(["aten::linear"], ["60"])]


def test_one_wrong_call_among_identical_ones_is_named_with_its_place():
    model, inputs = conv_net()
    report = check_model(model, inputs, backend=Faulty(has_weight(model.blocks[1].conv.weight)))
    assert not report and report.findings == ["mismatch"]
    assert named(report) == [(["aten::conv2d"], ["blocks.1.conv"])]
    [call] = report.culprits[0].calls
    assert call.text == "conv2d(float32[1, 4, 6, 6], float32[4, 4, 3, 3], float32[4], padding=[1, 1])"
    assert "model_support.py:" in call.source and call.source.endswith("y = self.norm(self.act(self.conv(x)))")
    assert report.notes == ["with the culprits left in eager, the model gives the right result"]
    assert call.text in repr(report) and call.source in repr(report)


def test_a_wrong_op_is_found_when_the_end_result_hides_it():
    model = module_of(lambda x: x.exp().argmax())
    report = check_model(model, torch.randn(9), backend=Faulty(is_a("exp")))
    assert report.verdict == "pass" and not report and named(report) == [(["aten::exp"], [""])]


def test_identical_calls_share_a_compile_and_keep_their_weights_constant():
    backend = Faulty()
    check_model(*conv_net(), backend=backend)
    assert sorted(backend.compiled[1:]) == sorted(
        [
            ["aten::conv2d"] * 3,
            ["aten::batch_norm"] * 3,
            *([f"aten::{op}"] for op in ["relu", "add", "tanh", "mean", "linear"]),
        ]
    )


def test_each_identical_call_is_judged_on_its_own_activations():
    model = module_of(lambda x: x.abs() + (x * 100).abs() + (x * 2).abs())
    report = check_model(model, torch.randn(9), backend=Faulty(is_a("abs"), fault=capped))
    assert [call.verdict for call in report.calls if call.op == "aten::abs"] == ["pass", "mismatch", "pass"]
    assert len(report.culprits) == 1


def test_activations_are_those_from_before_later_writes():
    def forward(x):
        large = x * 100
        before = large.abs()
        large.view(-1).mul_(0.001)
        return before, large.abs()

    report = check_model(module_of(forward), torch.randn(3, 3), backend=Faulty(is_a("abs"), fault=capped))
    assert [call.verdict for call in report.calls if call.op == "aten::abs"] == ["mismatch", "pass"]


def test_a_fusion_bug_names_the_pair_wherever_it_stands():
    report = check_model(*conv_net(), backend=Faulty(follows("relu", "conv2d")))
    assert {call.verdict for call in report.calls} == {"pass"}
    assert named(report) == [(["aten::conv2d", "aten::relu"], [f"{path}.conv", f"{path}.act"]) for path in BLOCKS]


def test_a_fusion_bug_is_found_behind_a_wrong_op_and_across_other_ops():
    model = module_of(lambda x: x.sin().add(x.cos().exp().sqrt()).tanh())
    report = check_model(model, torch.randn(9), backend=Faulty(follows("add", "sin"), is_a("tanh")))
    assert [culprit.ops for culprit in report.culprits] == [["aten::sin", "aten::add"], ["aten::tanh"]]


def test_the_search_is_minimal_and_bounded():
    tries = []

    def fails(subset):
        tries.append(subset)
        return {499, 500} <= set(subset)

    assert blame.fewest_ops(range(1000), fails) == ([499, 500], True) and len(tries) <= 40
    assert blame.fewest_ops(range(1000), lambda subset: False) == (list(range(1000)), False)


def test_declined_ops_break_the_graph_at_their_modules():
    class NoTanh(Interpreter):
        def supports(self, node):
            return not is_a("tanh")(node)

    report = check_model(*conv_net(), backend=NoTanh())
    assert (report.verdict, report.groups, report.breaks, report.culprits) == ("fallback", 4, BLOCKS, [])
    assert report.ops["aten::tanh"].placement == "fallback" and not report
    assert check_model(*conv_net(1), backend=NoTanh(), allow="fallback")


def test_a_backend_that_only_pretends_has_no_lowered_group():
    report = check_model(*conv_net(1), backend=lambda graph, example_inputs: graph.forward)
    assert (report.verdict, report.groups) == ("fallback", 0) and report.fallbacks == report.calls


def test_an_unsupported_op_does_not_end_the_analysis():
    def fault(graph, node):
        return DECLINE(graph, node) if is_a("tanh")(node) else Faulty().fault(graph, node)

    report = check_model(*conv_net(), backend=Faulty(is_a("tanh"), is_a("mean"), fault=fault))
    assert (report.verdict, report.groups, report.breaks) == ("mismatch", 4, BLOCKS)
    assert named(report) == [(["aten::mean"], [""])] and report.findings == ["mismatch", "unsupported"]
    assert "no such kernel" in report.fallbacks[0].reason


@pytest.mark.parametrize(
    ("picks", "ops"), [(is_a("mean"), ["aten::mean"]), (follows("mean", "tanh"), ["aten::tanh", "aten::mean"])]
)
def test_an_error_is_traced_to_its_ops(picks, ops):
    report = check_model(*conv_net(2), backend=Faulty(picks, fault=raising(KeyError("lost"))))
    assert report.verdict == "error" and [(each.ops, each.verdict) for each in report.culprits] == [(ops, "error")]
    assert report.ops["aten::conv2d"].placement == "lowered"


def test_an_op_that_runs_only_in_company_is_listed_and_not_blamed():
    def alone(node):
        return is_a("mean")(node) and node.args[0].op == "placeholder"

    report = check_model(*conv_net(1), backend=Faulty(alone, fault=DECLINE))
    assert report and [call.op for call in report.unchecked] == ["aten::mean"] and "Not checked alone" in repr(report)


def test_sizes_and_numbers_that_depend_on_data():
    model = module_of(lambda x: (x[x > 0].exp() * x.argmax().item(), x.max(0)))
    assert check_model(model, torch.randn(9), backend=Interpreter())
    assert named(check_model(model, torch.randn(9), backend=Faulty(is_a("exp")))) == [(["aten::exp"], [""])]


def test_training_mode_is_pointed_out_and_nothing_of_the_users_changes():
    model, _ = conv_net(1)
    model = nn.Sequential(nn.ReLU(inplace=True), model).train()
    x = torch.randn(2, 4, 6, 6, requires_grad=True)
    weights, before, generator = copy.deepcopy(model.state_dict()), x.clone(), torch.get_rng_state()
    with pytest.warns(UserWarning, match="the module is in training mode"):
        report = check_model(model, (x,), backend=Interpreter())
    assert not report.culprits and "training mode" in repr(report)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert torch.equal(x, before) and x.requires_grad and model.training
    assert torch.equal(torch.get_rng_state(), generator)


def test_a_part_in_training_mode_is_pointed_out_and_judged():
    model = nn.Sequential(nn.Dropout(), nn.Tanh()).eval()
    model[0].train()
    with pytest.warns(UserWarning, match=r"part of the module \(0\) is in training mode"):
        report = check_model(model, torch.randn(99), backend=Interpreter())
    assert report and report.verdict == "pass"


def test_a_graph_that_differs_from_its_module_is_not_the_backends_fault():
    model = module_of(lambda x: x + torch.compiler.is_exporting())
    report = check_model(model, torch.randn(3), backend=Interpreter())
    assert not report and not report.culprits and "export capture is to blame" in report.warnings[0]
