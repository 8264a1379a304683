"""Faults that compilers really have, written op by op. A table maps "op op: what is wrong" to the effect."""

from collections import defaultdict
from collections.abc import Iterator

from ..model import Call, Fault, op_of
from . import layers, pointwise, quantized, shapes

FAMILY = "written"
BY_OP: dict[str, list[Fault]] = defaultdict(list)
for _module in (pointwise, shapes, layers, quantized):
    for _label, _effect in _module.FAULTS.items():
        _ops, _name = _label.split(": ", 1)
        for _op in _ops.split():
            BY_OP[_op].append(Fault(FAMILY, _op, _name, _effect))


def faults(call: Call) -> Iterator[Fault]:
    yield from BY_OP.get(op_of(call), ())
