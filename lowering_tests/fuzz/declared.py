"""Growth rules made from the scans of the node files, so that an op's valid calls are described once."""

import functools
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from lowering_tests.common import opnames
from lowering_tests.fuzz.rules import Rule, partner
from lowering_tests.fuzz.tape import Tape
from lowering_tests.scan.declaration import DYNAMIC
from lowering_tests.scan.discovery import discover
from lowering_tests.scan.exhaustive import Scan
from lowering_tests.scan.spaces import Discarded
from lowering_tests.scan.tensors import NORMAL, Fill, TensorSpec, tensor

#: The scans of other ops are the family "others".
FAMILIES = {
    "reductions": "sum mean amax amin max min argmax prod var std cumsum softmax log_softmax logsumexp",
    "products": "matmul mm bmm addmm baddbmm linear",
    "layers": "conv1d conv2d conv_transpose2d avg_pool2d max_pool2d adaptive_avg_pool2d batch_norm layer_norm pad",
    "joins": "split constant_pad_nd flip roll repeat",
    "indexing": "gather index index_select index_put index_add scatter scatter_add slice_scatter select_scatter tril",
}


@functools.cache
def rules_by_op() -> dict[str, list[Rule]]:
    rules: dict[str, list[Rule]] = {}
    for declared in discover((), ()):
        for op in map(opnames.canonical, declared.scan.request.fusible_ops):
            rules.setdefault(op, []).append(functools.partial(drawn_call, declared.scan))
    return rules


@functools.cache
def families() -> dict[str, list[Rule]]:
    rules = rules_by_op()
    ops = {family: list(map(opnames.canonical, names.split())) for family, names in FAMILIES.items()}
    ops["others"] = sorted(set(rules).difference(*ops.values()))
    return {family: [rule for op in members for rule in rules[op]] for family, members in ops.items()}


def drawn_call(scan: Scan, t: Tape, x: Tensor | None) -> Any:
    """With no `x`, the scan draws its first tensor too."""

    def portable(spec: TensorSpec) -> TensorSpec:
        is_float = spec.values == NORMAL and spec.dtype.is_floating_point
        return replace(spec, values=Fill("normal", lambda shape, _: t.rng.normal(shape))) if is_float else spec

    with t.paused():
        first = {} if x is None else {scan.first_input: tensor(tuple(x.shape), x.dtype)}
        try:
            values = scan.draw(t.rng, first | {DYNAMIC: None})
        except (ArithmeticError, LookupError, ValueError) as error:
            raise Discarded("the scan's spaces do not reach that shape") from error
        sample = scan.build(pytree.tree_map_only(TensorSpec, portable, values), t.rng.index(2**31))
    subject = sample.subjects[0]
    if not subject.tensors or not all(each.numel() for each in subject.tensors):
        raise Discarded("it takes an empty tensor")
    others = [t.input(each) if t.rng.chance(0.4) else t.constant(each) for each in subject.tensors[1:]]
    return subject.module(*subject.args_with([t.input(subject.tensors[0]) if x is None else x, *others]))


def by_schema(op: str) -> list[Rule]:
    """For an op that no rule and no scan calls: each overload, with a guess for every argument that it needs."""

    def guess(t: Tape, x: Tensor, kind: str) -> Any:
        options = {"int": (0, 1, -1, 2), "bool": (False, True), "List[int]": ([0], [1], [2, 2], list(x.shape))}
        if kind == "Tensor":
            return partner(t, x)
        return None if kind.startswith("Optional") else t.rng.among(options.get(kind, (2, 0.5)))

    def rule(overload: Any, t: Tape, x: Tensor) -> Any:
        kinds = [str(each.type) for each in overload._schema.arguments if not each.has_default_value()]
        first = kinds.index("Tensor")
        return overload(*(x if position == first else guess(t, x, kind) for position, kind in enumerate(kinds)))

    namespace, name = op.split("::")
    packet = getattr(getattr(torch.ops, namespace), name)
    overloads = [getattr(packet, each) for each in packet.overloads()]
    return [functools.partial(rule, each) for each in overloads if not each._schema.is_mutable]
