"""A model on several samples and sizes, with a cache or a branch, and with its user's rules for the outputs."""

import json

import pytest
import torch
from support import command, stored_header, stored_records, write_file
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

from lowering_tests import Backend, Target, check_model, session
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.errors import UsageError
from lowering_tests.model.entry import ModelCheck, captured_for
from lowering_tests.records.wording import MASKED_ROWS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
aten, randn = torch.ops.aten, torch.randn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def module_of(function):
    return type("Model", (nn.Module,), {"forward": lambda self, *args, **kwargs: function(*args, **kwargs)})().eval()


def rewriting(change):
    class Rewriting(Interpreter):
        compiles = []

        def compile(self, graph, example_inputs):
            self.compiles.append(len(graph.graph.nodes))
            for node in list(graph.graph.nodes):
                change(node)
            return super().compile(graph, example_inputs)

    return Rewriting


def clamps_at_ten(node):
    if node.target is aten.relu.default:
        node.target, node.args = aten.clamp.default, (*node.args, 0, 10)


def test_samples_share_a_compile_and_the_one_that_fails_finds_the_culprit():
    model, backend = module_of(lambda x: x.relu().sin()), rewriting(clamps_at_ten)
    report = check_model(Target(model, samples=[randn(4), randn(6)]), backend=backend, end_to_end=True)
    assert report and report.samples == 2 and len(backend.compiles) == 1
    report = check_model(Target(model, randn(4), samples=[torch.full([4], 20.0)]), backend=backend, end_to_end=True)
    assert [each.ops for each in report.culprits] == [["aten::relu"]]
    with pytest.raises(UsageError, match="each sample must match"):
        check_model(Target(model, samples=[randn(4), randn(4).double()]))


class Mean(nn.Module):
    def forward(self, x):
        return x.relu() / x.shape[0]


@pytest.mark.parametrize(
    ("dim", "sizes"),
    [
        (Dim("b", min=2, max=64), [3, 2, 64, 33]),
        (2 * Dim("h", min=2, max=9) - 1, [3, 17, 9]),
        (Dim.AUTO, [3, 2, 10, 6]),
    ],
)
def test_dynamic_dimensions_are_tried_at_both_ends_and_between(dim, sizes):
    seen = []

    class Watching(Interpreter):
        def compile(self, graph, example_inputs):
            run = super().compile(graph, example_inputs)
            return lambda x: seen.append(len(x)) or run(x)

    program = torch.export.export(Mean(), (randn(3, 4),), dynamic_shapes=[{0: dim}])
    assert check_model(program, backend=Watching, end_to_end=True)
    assert seen == sizes


def test_a_size_that_the_backend_has_fixed():
    def fixes(node):
        if node.target is aten.div.Tensor and isinstance(node.args[1], torch.fx.Node):
            node.update_arg(1, 3)

    program = torch.export.export(Mean(), (randn(3, 4),), dynamic_shapes=[{0: Dim("b", min=2, max=64)}])
    report = check_model(program, backend=rewriting(fixes))
    assert report.verdict == "mismatch" and "the backend may fix the size" in report.message
    with pytest.raises(UsageError, match="not exported for the sizes"):
        check_model(Target(program, samples=[randn(65, 4)]))


def test_a_range_too_wide_to_try_is_cut_with_a_warning():
    program = torch.export.export(Mean(), (randn(3, 4),), dynamic_shapes=[{0: Dim("b", max=10**9)}])
    assert "tried up to" in check_model(program, backend=Interpreter).warnings[0]


def test_a_decoder_with_its_cache():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(n_layer=1, n_head=2, n_embd=8, vocab_size=20, n_positions=16)
    model, prompt = transformers.GPT2LMHeadModel(config).eval(), torch.tensor([[1, 2, 3]])
    first = check_model(model, (prompt,), backend=Interpreter, end_to_end=True)
    assert first and first.outputs[0].name == "logits" and first.outputs[0].added["top1"] == 1
    assert len(first.outputs) == 3
    with torch.no_grad():
        cache = model(prompt)[1]
    assert check_model(model, (torch.tensor([[4]]), cache), backend=Interpreter, end_to_end=True)
    assert cache.get_seq_length() == 3


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: self.linear(x).tanh(), lambda x: x.cos(), (x,)) * 2


@pytest.mark.parametrize("backend", [Interpreter, "onnxruntime"])
@pytest.mark.vendor
def test_cond_reaches_the_backend(backend, tmp_path):
    report = check_model(Branching().eval(), torch.rand(2, 4), backend=backend, out=tmp_path)
    assert report and report.ops["higher_order::cond"].placement == "lowered"


def test_the_branch_that_the_example_does_not_take_is_checked_too():
    def always_true(node):
        if node.target is torch.ops.higher_order.cond:
            node.update_arg(2, node.args[1])

    report = check_model(Branching().eval(), torch.rand(2, 4), backend=rewriting(always_true))
    assert [each.ops for each in report.culprits] == [["higher_order::cond"]]


def test_cond_in_eager_is_a_fallback():
    class Eager(Backend):
        def compile(self, graph, example_inputs):
            return graph

    report = check_model(Branching().eval(), torch.rand(2, 4), backend=Eager)
    assert report.ops["higher_order::cond"].placement == "fallback"


class Attention(nn.Module):
    def forward(self, x, real):
        mask = real[:, None, :] & torch.ones(4, 4, dtype=torch.bool).tril()
        return {"hidden": F.scaled_dot_product_attention(x, x, x, mask).tanh(), "total": x.sum(-1)}


def averages_masked_rows(node):
    if node.target is aten.scaled_dot_product_attention.default:
        with node.graph.inserting_before(node):
            node.update_arg(3, node.graph.call_function(aten.where.Scalar, (node.args[3], 0.0, -1e30)))


LEFT_PADDED = torch.tensor([[False, False, True, True]])


def test_rows_that_are_fully_masked_are_named_and_can_be_left_out():
    inputs, backend = (randn(1, 4, 8), LEFT_PADDED), rewriting(averages_masked_rows)
    report = check_model(Attention().eval(), inputs, backend=backend)
    assert report.message.startswith("hidden: ") and [each.cause for each in report.culprits] == [MASKED_ROWS]
    assert check_model(Target(Attention().eval(), inputs, outputs={"hidden": lambda x, real: real}), backend=backend)
    assert check_model(Target(Attention().eval(), inputs, outputs=["total"]), backend=backend)


def test_a_mask_hides_nothing_that_reaches_what_counts():
    def no_tanh(node):
        node.target = aten.sin.default if node.target is aten.tanh.default else node.target

    target = Target(Attention().eval(), (randn(1, 4, 8), LEFT_PADDED), outputs={"hidden": lambda x, real: real})
    assert [each.ops for each in check_model(target, backend=rewriting(no_tanh)).culprits] == [["aten::tanh"]]


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        (["hiden"], "Did you mean"),
        ([], "nothing would be judged"),
        ({"hidden": lambda x, real: real & False}, "no element"),
        ({"hidden": lambda x, real: torch.ones(7)}, "the mask of hidden"),
    ],
)
def test_a_choice_of_outputs_that_makes_no_sense(outputs, words):
    with pytest.raises(UsageError, match=words):
        check_model(Target(Attention().eval(), (randn(1, 4, 8), LEFT_PADDED), outputs=outputs))


def test_the_users_own_rule_is_a_further_condition():
    def within(limit):
        def accept(got, expected):
            return (got["output 0"] - expected["output 0"]).abs().max() < limit

        return check_model(Target(nn.Linear(8, 8).eval(), randn(4, 8), accept=accept), dtype="bfloat16")

    assert within(0.1)
    assert "the acceptance rule rejects" in within(1e-6).message


def test_an_interrupted_check_leaves_what_it_knew(tmp_path):
    said = []

    def progress(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with session.using(Interpreter) as run, pytest.raises(KeyboardInterrupt):
        model = captured_for(run, Target(module_of(lambda x: x.sin().cos().tan()), randn(3)))
        ModelCheck(run, frozenset(), progress=progress, say=said.append).of(model, tmp_path)
    assert "end to end: pass" in said[0] and not stored_header(tmp_path)["complete"]
    assert [each["test"] for each in stored_records(tmp_path)][:1] == ["model::end_to_end"]
    assert len(stored_records(tmp_path)) == 3


def test_reports_count_each_call_once(tmp_path):
    check_model(module_of(lambda x: x.sin().sin().cos()), randn(3), backend=Interpreter, out=tmp_path)
    assert "| `aten::sin` | ✓ 2/2 |" in command("report", ".", cwd=tmp_path).stdout


@pytest.mark.slow
def test_several_backends_in_one_table(tmp_path):
    source = """
        import torch
        from lowering_tests.backends.interpreter import Interpreter

        class Half(Interpreter):
            name, default_options = "half", {"op": "sin"}

            def supports(self, node):
                return self.options["op"] not in str(node.target)

        def net():
            return torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Tanh()).eval(), (torch.randn(2, 4),)
    """
    write_file(tmp_path / "m.py", source)
    backends = "--backend=interpreter", "--backend=m.py:Half", "--backend-option=m.py:Half.op=tanh"
    done = command("model", "m.py:net", *backends, "--end-to-end", "--out=out", cwd=tmp_path)
    assert done.returncode == 1 and "] the whole model" in done.stderr
    assert done.stdout.startswith("m.py:net on interpreter, end to end: pass")
    first, second = (line.split() for line in done.stdout.splitlines()[-2:])
    assert (first[:3], first[-5:-2], first[-1]) == (["interpreter", "pass", "none"], ["2", "of", "2"], "ms")
    assert (second[:2], second[-3:]) == (["half", "fallback"], ["1", "of", "2"])
    assert json.loads((tmp_path / "out/interpreter/model.json").read_text())["outputs"][0]["added"]["top1"] == 1
    assert "m.py:net on half" in command("report", "out", cwd=tmp_path).stdout
