"""Rows of calls: a decoder goes through prefill and several steps, with its cache carried along."""

import pytest
import torch
from model_support import Faulty, is_a, raising
from torch import nn

from lowering_tests import Target, Unsupported, check_model
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.errors import UsageError
from lowering_tests.model import diagnosis

aten = torch.ops.aten


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(6, 4))

    def forward(self, x, position):
        self.keys.index_copy_(0, position, x)
        return (x @ self.keys.t()).softmax(-1) @ self.keys


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.attention, self.head = nn.Embedding(9, 4), Cached(), nn.Linear(4, 9)

    def forward(self, token, position):
        return {"logits": self.head(self.attention(self.embedding(token), position))}


def decoder():
    torch.manual_seed(0)
    steps = [(torch.tensor([token]), torch.tensor([at])) for at, token in enumerate([3, 1, 4, 1, 5])]
    return Target(Decoder().eval(), steps=steps)


class Wraps(Interpreter):
    """Its cache has room for three positions."""

    def compile(self, graph, example_inputs):
        for node in graph.graph.find_nodes(op="call_function", target=aten.index_copy_.default):
            with graph.graph.inserting_before(node):
                node.update_arg(2, graph.graph.call_function(aten.remainder.Scalar, (node.args[2], 3)))
        graph.recompile()
        return super().compile(graph, example_inputs)


def test_a_right_backend_passes_every_step_and_the_module_keeps_its_state():
    report = check_model(target := decoder(), backend=Interpreter())
    assert report and (report.steps, report.first_wrong_step, report.tokens_agree) == (5, None, True)
    assert not target.module.attention.keys.any()


def test_a_fault_in_the_cache_is_blamed_on_its_step_and_op():
    report = check_model(decoder(), backend=Wraps())
    assert report.verdict == "mismatch" and report.first_wrong_step == 3
    assert [(each.ops, each.modules) for each in report.culprits] == [(["aten::index_copy"], ["attention"])]
    assert "the first to fail is step 4 of 5 (steps[3]), and its first wrong layer is attention" in report.notes


def test_an_op_that_is_declined_in_every_step_hides_no_later_one():
    class Twice(nn.Module):
        def forward(self, x, cache):
            return cache.add_(x.sum(0)).erf().tanh() if len(x) == 1 else cache.add_(x.sum(0)).erf()

    class DeclinesErf(Faulty):
        def compile(self, graph, example_inputs):
            if any(map(is_a("erf"), graph.graph.nodes)):
                raise Unsupported("no erf")
            return super().compile(graph, example_inputs)

    cache = torch.zeros(4)
    target = Target(Twice().eval(), steps=[(torch.randn(rows, 4), cache) for rows in (3, 1)])
    report = check_model(target, backend=DeclinesErf(is_a("tanh")), allow=["fallback", "unsupported"])
    assert not report and report.first_wrong_step == 1
    assert check_model(target, backend=DeclinesErf(), allow=["fallback", "unsupported"])


def test_a_step_that_eager_rejects_is_named():
    target = decoder()
    target.steps.append((torch.tensor([0]), torch.tensor([6])))
    with pytest.raises(UsageError, match=r"steps\[5\] cannot be run in eager"):
        check_model(target, backend=Interpreter())


def test_a_search_ends_with_its_time(monkeypatch):
    monkeypatch.setattr(diagnosis, "SEARCH_SECONDS", -1)

    def follows_a_product(node):
        return is_a("softmax")(node) and node.args[0].op == "call_function"

    report = check_model(decoder(), backend=Faulty(follows_a_product, fault=raising(RuntimeError("no fusion"))))
    assert report.verdict == "error" and "no fusion" in report.message
    assert any("the search ended" in note for note in report.notes)


def language_model(family, cache):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"vocab_size": 32, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = getattr(transformers, f"{family}Config")(**sizes, num_attention_heads=2, num_key_value_heads=1)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    is_static = cache == "static"
    past = transformers.StaticCache(config=config, max_cache_len=8) if is_static else transformers.DynamicCache()
    return model, [
        {"input_ids": ids, "past_key_values": past} for ids in torch.randint(32, (1, 7)).split([4, 1, 1, 1], 1)
    ]


@pytest.mark.vendor
@pytest.mark.parametrize("cache", [pytest.param("static", marks=pytest.mark.slow), "dynamic"])
def test_a_llama_decodes_with_either_cache(cache):
    model, steps = language_model("Llama", cache)
    report = check_model(Target(model, steps=steps), backend=Interpreter(), end_to_end=True)
    assert report and (report.steps, report.tokens_agree) == (4, True), report


@pytest.mark.slow
@pytest.mark.vendor
def test_caches_may_be_among_the_samples():
    model, steps = language_model("Llama", "dynamic")
    with torch.no_grad():
        caches = [model(torch.randint(32, (1, length))).past_key_values for length in (3, 5)]
    samples = [{"input_ids": steps[1]["input_ids"], "past_key_values": each} for each in caches]
    assert check_model(Target(model, samples=samples), backend=Interpreter(), end_to_end=True)
