"""Graph passes that each forget one check, with the blocks that they were written for and are right on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace as Match
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.fx import Graph, GraphModule, Node

import lowering_tests

aten = torch.ops.aten
ADD, SUB, MUL, DIV = aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor
LINEAR, MATMUL, RELU = aten.linear.default, aten.matmul.default, aten.relu.default
Block = tuple[nn.Module, tuple[Tensor, ...]]


def matches(pattern: Any, value: Any, found: dict[str, Any]) -> bool:
    """Matches `value`, and fills `found`.

    A pattern is `(op, *patterns)`, where the arguments left out must be at their defaults; or `"x"` for a tensor,
    `"#x"` for a constant and `"?x"` for either; or a literal. A name that occurs twice stands for one value.
    """
    if isinstance(pattern, str):
        fits = pattern[0] == "?" or isinstance(value, Node) != (pattern[0] == "#")
        return fits and found.setdefault(pattern.lstrip("#?"), value) == value
    if not isinstance(pattern, tuple):
        return pattern == (list(value) if isinstance(value, tuple) else value)
    op, *patterns = pattern
    arguments = op._schema.arguments
    if not isinstance(value, Node) or value.target is not op or "val" not in value.meta:
        return False
    for i, argument in enumerate(arguments):
        given = value.args[i] if i < len(value.args) else value.kwargs.get(argument.name, argument.default_value)
        if not (matches(patterns[i], given, found) if i < len(patterns) else given == argument.default_value):
            return False
    return True


def is_last(dims: Any, x: Tensor) -> bool:
    return x.ndim > 0 and dims is not None and list(dims) in ([-1], [x.ndim - 1])


class Rewrite(lowering_tests.Backend):
    """Replaces each match of `pattern` that it `accepts` by a call of `fused`, and runs the result in eager.

    It rewrites only where all the matched tensors have one floating dtype, and only in graphs without writes.
    """

    pattern: tuple[Any, ...] = ()
    checks_writes = True

    def accepts(self, m: Match) -> bool:
        """`m` holds the pattern's names, with meta tensors."""
        return True

    def fused(self, m: Match) -> Tensor:
        raise NotImplementedError

    def match(self, node: Node) -> dict[str, Any] | None:
        found: dict[str, Any] = {}
        return found if matches(self.pattern, node, found) else None

    def rewrite(self, node: Node) -> bool:
        if (found := self.match(node)) is None:
            return False
        meta = {name: x.meta["val"] if isinstance(x, Node) else x for name, x in found.items()}
        dtype = node.meta["val"].dtype
        alike = dtype.is_floating_point and all(x.dtype == dtype for x in meta.values() if isinstance(x, Tensor))
        if not alike or not self.accepts(Match(**meta)):
            return False

        def fused(**values: Any) -> Tensor:
            return self.fused(Match(**values))

        node.target, node.args, node.kwargs = fused, (), found
        return True

    def compile(self, graph: GraphModule, example_inputs: list[Tensor]) -> Callable[..., Any]:
        copy = Graph()
        copy.output(copy.graph_copy(graph.graph, {}))
        writes = any(node.target._schema.is_mutable for node in copy.nodes if hasattr(node.target, "_schema"))
        may_rewrite = not (writes and self.checks_writes)
        if may_rewrite and sum(self.rewrite(node) for node in copy.nodes) and not writes:
            # A fused result may have other strides than the original.
            for node in copy.nodes:
                if node.target is aten.view.default:
                    node.target = aten.reshape.default
        return torch.fx.Interpreter(GraphModule(graph, copy)).run


@dataclass(frozen=True)
class Pass:
    name: str
    backend: type[Rewrite]
    block: Callable[[], Block]


class Formula(nn.Module):
    """Calls `formula` with the inputs, and then the parts: modules, or the shapes of weights."""

    def __init__(self, formula: Callable[..., Any], *parts: nn.Module | tuple[int, ...]) -> None:
        super().__init__()
        self.formula, self.names = formula, [f"part{i}" for i in range(len(parts))]
        for name, part in zip(self.names, parts, strict=True):
            setattr(self, name, nn.Parameter(torch.randn(part)) if isinstance(part, tuple) else part)

    def forward(self, *inputs: Tensor) -> Any:
        return self.formula(*inputs, *(getattr(self, name) for name in self.names))


def fed(module: nn.Module, *shapes: tuple[int, ...]) -> Block:
    return module.eval(), tuple(torch.randn(shape) for shape in shapes)


class RmsNorm(Rewrite):
    """Forgets the axis of the mean."""

    mean = (aten.mean.dim, (aten.pow.Tensor_Scalar, "x", 2), "#dims", True)
    pattern = (MUL, (MUL, "x", (aten.rsqrt.default, (ADD, mean, "#eps"))), "weight")

    def accepts(self, m: Match) -> bool:
        return m.x.ndim > 0 and m.weight.shape == m.x.shape[-1:]

    def fused(self, m: Match) -> Tensor:
        return F.rms_norm(m.x, m.weight.shape, m.weight, m.eps)


def rms_norm() -> Block:
    return fed(Formula(lambda x, w: x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt() * w, (16,)), (2, 6, 16))


class LayerNorm(Rewrite):
    """Forgets whether the variance is unbiased."""

    centred = (SUB, "x", (aten.mean.dim, "x", "#dims", True))
    pattern = (DIV, centred, (aten.sqrt.default, (ADD, (aten.var.dim, "x", "#dims", "#unbiased", True), "#eps")))

    def accepts(self, m: Match) -> bool:
        return is_last(m.dims, m.x)

    def fused(self, m: Match) -> Tensor:
        return F.layer_norm(m.x, m.x.shape[-1:], eps=m.eps)


def layer_norm() -> Block:
    return fed(Formula(lambda x: (x - x.mean(-1, True)) / (x.var(-1, False, True) + 1e-5).sqrt()), (2, 6, 16))


class Gelu(Rewrite):
    """Forgets the coefficient of the cube."""

    inner = (MUL, (ADD, "x", (MUL, (aten.pow.Tensor_Scalar, "x", 3), "#cubic")), math.sqrt(2 / math.pi))
    pattern = (MUL, (MUL, "x", 0.5), (ADD, (aten.tanh.default, inner), 1))

    def fused(self, m: Match) -> Tensor:
        return F.gelu(m.x, approximate="tanh")


def gelu() -> Block:
    return fed(Formula(lambda x: 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())), (4, 32))


class Silu(Rewrite):
    """Forgets that the gate must be the tensor that it multiplies."""

    pattern = (MUL, "x", (aten.sigmoid.default, "gate"))

    def accepts(self, m: Match) -> bool:
        return m.x.shape == m.gate.shape

    def fused(self, m: Match) -> Tensor:
        return F.silu(m.x)


def silu() -> Block:
    return fed(Formula(lambda x, fc: x + (h := fc(x)) * h.sigmoid(), nn.Linear(16, 16)), (4, 16))


class Attention(Rewrite):
    """Forgets the axis of the softmax."""

    scores = (DIV, (MATMUL, "q", (aten.transpose.int, "k", -2, -1)), "#divisor")
    pattern = (MATMUL, (aten.softmax.int, scores, "#dim"), "v")

    def accepts(self, m: Match) -> bool:
        return m.q.ndim == 4 and m.q.shape == m.k.shape == m.v.shape and m.divisor > 0

    def fused(self, m: Match) -> Tensor:
        return torch.softmax(m.q @ m.k.mT * (1 / m.divisor), -1) @ m.v


def attention() -> Block:
    return fed(Formula(lambda q, k, v: (q @ k.transpose(-2, -1) / 4.0).softmax(-1) @ v), *[(2, 2, 6, 16)] * 3)


class Softmax(Rewrite):
    """Forgets `keepdim` of the sum."""

    powers = (aten.exp.default, (SUB, "x", (aten.amax.default, "x", "#dims", True)))
    pattern = (DIV, powers, (aten.sum.dim_IntList, powers, "#dims", "#keepdim"))

    def accepts(self, m: Match) -> bool:
        return len(m.dims) == 1

    def fused(self, m: Match) -> Tensor:
        return m.x.softmax(m.dims[0])


def softmax() -> Block:
    return fed(Formula(lambda x: (e := (x - x.amax(-1, True)).exp()) / e.sum(-1, True)), (8, 8))


class MatmulBias(Rewrite):
    """Forgets `alpha` of the addition."""

    pattern = (ADD, (MATMUL, "x", "weight"), "bias", "#alpha")

    def accepts(self, m: Match) -> bool:
        return m.x.ndim == m.weight.ndim == 2 and m.bias.shape == m.weight.shape[1:]

    def fused(self, m: Match) -> Tensor:
        return torch.addmm(m.bias, m.x, m.weight)


def matmul_bias() -> Block:
    return fed(Formula(lambda x, w, b: x @ w + b, (16, 12), (12,)), (4, 16))


class ConvBatchNorm(Rewrite):
    """Forgets to read epsilon, and takes the default."""

    conv = (aten.conv2d.default, "x", "w", "?b", "#stride", "#padding", "#dilation", "#groups")
    pattern = (aten.batch_norm.default, conv, "gamma", "beta", "mean", "var", False, "#momentum", "#eps", "#cudnn")

    def accepts(self, m: Match) -> bool:
        return m.x.ndim == 4

    def fused(self, m: Match) -> Tensor:
        scale = m.gamma / (m.var + 1e-5).sqrt()
        bias = ((0 if m.b is None else m.b) - m.mean) * scale + m.beta
        return F.conv2d(m.x, m.w * scale[:, None, None, None], bias, m.stride, m.padding, m.dilation, m.groups)


def conv_batch_norm() -> Block:
    norm = nn.BatchNorm2d(6, momentum=1.0)
    norm(torch.randn(2, 6, 2, 2))
    return fed(nn.Sequential(nn.Conv2d(3, 6, 3, padding=1), norm, nn.ReLU()), (2, 3, 8, 8))


class PadConv(Rewrite):
    """Forgets the value of the padding."""

    pad = (aten.pad.default, "x", "#pad", "#mode", "#value")
    pattern = (aten.conv2d.default, pad, "w", "?b", "#stride", [0, 0], "#dilation", "#groups")

    def accepts(self, m: Match) -> bool:
        return m.mode == "constant" and len(m.pad) == 4 and len(set(m.pad)) == 1 and m.pad[0] >= 0

    def fused(self, m: Match) -> Tensor:
        return F.conv2d(m.x, m.w, m.b, m.stride, m.pad[0], m.dilation, m.groups)


def pad_conv() -> Block:
    return fed(nn.Sequential(nn.ZeroPad2d(1), nn.Conv2d(3, 6, 3)), (2, 3, 8, 8))


class ScaleIntoWeight(Rewrite):
    """Forgets that the linear layer may have a bias, which needs the scale too."""

    pattern = (MUL, (LINEAR, "x", "w", "?b"), "#scale")

    def fused(self, m: Match) -> Tensor:
        return F.linear(m.x, m.w * m.scale, m.b)


def scale_into_weight() -> Block:
    return fed(Formula(lambda x, fc: fc(x) * 0.25, nn.Linear(16, 12, bias=False)), (4, 16))


class GainIntoWeight(Rewrite):
    """Forgets along which axis the gain is broadcast."""

    pattern = (LINEAR, (MUL, "x", "gain"), "w", "?b")

    def accepts(self, m: Match) -> bool:
        return m.x.ndim >= max(m.gain.ndim, 1) and m.gain.numel() == m.x.shape[-1] == m.w.shape[-1]

    def fused(self, m: Match) -> Tensor:
        return F.linear(m.x, m.w * m.gain.flatten(), m.b)


def gain_into_weight() -> Block:
    return fed(Formula(lambda x, gain, fc: fc(x * gain), (8,), nn.Linear(8, 12)), (8, 8))


class ScaleAfterRelu(Rewrite):
    """Forgets the sign of the scale that it moves past the relu."""

    pattern = (RELU, (MUL, "x", "#scale"))

    def fused(self, m: Match) -> Tensor:
        return m.x.relu() * m.scale


def scale_after_relu() -> Block:
    return fed(Formula(lambda x, fc: (fc(x) * 2.0).relu(), nn.Linear(16, 12)), (4, 16))


def linear_relu(*args: Any, **kwargs: Any) -> Tensor:
    return F.linear(*args, **kwargs).relu()


class ReluEpilogue(Rewrite):
    """Forgets that the linear layer's result may have another use."""

    pattern = (RELU, (LINEAR, "x", "w", "?b"))

    def rewrite(self, node: Node) -> bool:
        if self.match(node) is None:
            return False
        node.all_input_nodes[0].target, node.target = linear_relu, aten.alias.default
        return True


def relu_epilogue() -> Block:
    return fed(Formula(lambda x, fc: x + fc(x).relu(), nn.Linear(16, 16)), (4, 16))


class PermutePair(Rewrite):
    """Forgets that the second permutation must undo the first, and looks at the shape alone."""

    pattern = (aten.permute.default, (RELU, (aten.permute.default, "x", "#first")), "#second")

    def accepts(self, m: Match) -> bool:
        return m.x.permute(m.first).permute(m.second).shape == m.x.shape

    def fused(self, m: Match) -> Tensor:
        return m.x.relu()


def permute_pair() -> Block:
    return fed(Formula(lambda x: x.permute(0, 2, 3, 1).relu().permute(0, 3, 1, 2)), (2, 3, 8, 8))


class CastPair(Rewrite):
    """Forgets that the dtype in the middle must be the wider."""

    pattern = (aten.to.dtype, (aten.to.dtype, "x", "#middle"), "#last")

    def fused(self, m: Match) -> Tensor:
        return m.x.clone()


def cast_pair() -> Block:
    return fed(Formula(lambda x: x.to(torch.float64).to(torch.float32).tanh()), (4, 16))


class SumToMean(Rewrite):
    """Forgets that the divisor must be the number of elements."""

    pattern = (DIV, (aten.sum.dim_IntList, "x", "#dims", "#keepdim"), "#count")

    def fused(self, m: Match) -> Tensor:
        return m.x.mean(m.dims, m.keepdim)


def sum_to_mean() -> Block:
    return fed(Formula(lambda x: x.sum((2, 3)) / 16), (2, 6, 4, 4))


class LogSoftmax(Rewrite):
    """Forgets that a subtraction does not commute."""

    pattern = (SUB, "x", (aten.logsumexp.default, "x", "#dims", True))

    def accepts(self, m: Match) -> bool:
        return is_last(m.dims, m.x)

    def fused(self, m: Match) -> Tensor:
        return m.x - m.x.logsumexp(-1, True)

    def match(self, node: Node) -> dict[str, Any] | None:
        swapped, found = (SUB, self.pattern[2], self.pattern[1]), dict[str, Any]()
        return found if matches(swapped, node, found) else super().match(node)


def log_softmax() -> Block:
    return fed(Formula(lambda x: x - x.logsumexp(-1, True)), (4, 16))


class SlicePair(Rewrite):
    """Forgets the step of the first slice."""

    pattern = (aten.slice.Tensor, (aten.slice.Tensor, "x", "#dim", "#a", "#b", "#step"), "#dim", "#c", "#d")

    def accepts(self, m: Match) -> bool:
        return all(isinstance(bound, int) and bound >= 0 for bound in (m.a, m.b, m.c, m.d))

    def fused(self, m: Match) -> Tensor:
        return aten.slice(m.x, m.dim, min(m.a + m.c, m.b), min(m.a + m.d, m.b))


def slice_pair() -> Block:
    return fed(Formula(lambda x: x[:, 2:14][:, 1:5].tanh()), (4, 16))


class AddRelu(Rewrite):
    """Forgets that something may write to an operand, or to the sum, before the relu."""

    pattern = (RELU, (ADD, "x", "y"))
    checks_writes = False

    def fused(self, m: Match) -> Tensor:
        return torch.add(m.x, m.y).relu_()


def add_relu() -> Block:
    return fed(Formula(lambda x, fc: (fc(x) + x).relu(), nn.Linear(16, 16)), (4, 16))


PASSES: list[Pass] = [
    Pass(block.__name__, backend, block)
    for backend, block in [
        (RmsNorm, rms_norm),
        (LayerNorm, layer_norm),
        (Gelu, gelu),
        (Silu, silu),
        (Attention, attention),
        (Softmax, softmax),
        (MatmulBias, matmul_bias),
        (ConvBatchNorm, conv_batch_norm),
        (PadConv, pad_conv),
        (ScaleIntoWeight, scale_into_weight),
        (GainIntoWeight, gain_into_weight),
        (ScaleAfterRelu, scale_after_relu),
        (ReluEpilogue, relu_epilogue),
        (PermutePair, permute_pair),
        (CastPair, cast_pair),
        (SumToMean, sum_to_mean),
        (LogSoftmax, log_softmax),
        (SlicePair, slice_pair),
        (AddRelu, add_relu),
    ]
]
