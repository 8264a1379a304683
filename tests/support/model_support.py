"""Small models, and backends with one fault each, for the tests of the model check."""

import os
import signal

import torch
from torch import nn

from lowering_tests import Backend, Unsupported
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.graph.schema import op_name


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.act = nn.Conv2d(4, 4, 3, padding=1), nn.ReLU(inplace=True)
        self.norm = nn.BatchNorm2d(4)

    def forward(self, x):
        y = self.norm(self.act(self.conv(x)))
        y += x
        return torch.tanh(y)


class ConvNet(nn.Module):
    def __init__(self, depth=3):
        super().__init__()
        self.blocks = nn.Sequential(*(Block() for _ in range(depth)))
        self.head = nn.Linear(4, 3)

    def forward(self, x):
        return self.head(self.blocks(x).mean((2, 3)))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm, self.qkv = nn.Embedding(50, 8), nn.LayerNorm(8), nn.Linear(8, 24)

    def forward(self, ids, *, mask, scale=0.5):
        x = self.norm(self.embedding(ids) + torch.arange(6).unsqueeze(1) * 0.1)
        q, k, v = (each.view(1, 6, 2, 4).transpose(1, 2) for each in self.qkv(x).split(8, dim=2))
        y = nn.functional.scaled_dot_product_attention(q, k, v, mask, scale=scale)
        return {"hidden": [x, (nn.functional.gelu(y), None)], "best": y.argmax(-1)}


def conv_net(depth=3):
    torch.manual_seed(0)
    return ConvNet(depth).eval(), (torch.randn(1, 4, 6, 6),)


def attention():
    torch.manual_seed(0)
    return Attention().eval(), (torch.randint(50, (1, 6)),), {"scale": 0.25, "mask": torch.ones(6, 6).tril().bool()}


def is_a(op):
    return lambda node: op_name(node) == f"aten::{op}"


def follows(op, earlier):
    return lambda node: is_a(op)(node) and any(map(is_a(earlier), node.all_input_nodes))


def has_weight(weight):
    """Picks the one call that holds this weight as a constant."""

    def picks(node):
        module = node.graph.owning_module
        constants = [getattr(module, source.target) for source in node.all_input_nodes if source.op == "get_attr"]
        return any(torch.equal(constant, weight) for constant in constants)

    return picks


def off_by_a_percent(graph, node):
    return graph.call_function(torch.ops.aten.mul.Tensor, (node, 1.01))


def capped(graph, node):
    return graph.call_function(torch.ops.aten.clamp.default, (node, None, 50.0))


class Faulty(Backend):
    """The Interpreter, with `fault` applied to the result of each node that one of `pickers` picks."""

    name = "faulty"
    folds_constants = False

    def __init__(self, *pickers, fault=off_by_a_percent):
        self.pickers, self.fault, self.compiled = pickers, fault, []

    def compile(self, graph, example_inputs):
        self.compiled.append([op_name(node) for node in graph.graph.nodes if op_name(node)])
        for node in [node for node in graph.graph.nodes if any(picks(node) for picks in self.pickers)]:
            users = list(node.users)
            with graph.graph.inserting_after(node):
                wrong = self.fault(graph.graph, node)
            for user in users:
                user.replace_input_with(node, wrong)
        graph.recompile()
        return Interpreter().compile(graph, example_inputs)


def raising(error):
    def fault(graph, node):
        raise error

    return fault


def crashing():
    return Faulty(is_a("mean"), fault=lambda graph, node: os.kill(os.getpid(), signal.SIGSEGV))


CRASHES_ON_MEAN = crashing()
WRONG_TANH = Faulty(is_a("tanh"))
CAPPED_RELU = Faulty(is_a("relu"), fault=capped)
DECLINE = raising(Unsupported("no such kernel"))
