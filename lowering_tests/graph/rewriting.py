"""Builds a changed copy of a program, or of some of its nodes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from torch.fx import Node
from torch.fx.node import map_arg

from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.program import Program, lasting_meta
from lowering_tests.graph.schema import is_getitem


class Rewriting(ProgramBuilder):
    def __init__(self, inputs: Sequence[Node], weights: Mapping[Node, Any]) -> None:
        super().__init__(len(inputs))
        #: What stands for each old node: a new one, a sequence of new ones, or a literal.
        self.copies: dict[Node, Any] = dict(zip(inputs, self.inputs, strict=True))
        self.copies |= {node: self.constant(value, lasting_meta(node)) for node, value in weights.items()}

    def translated(self, arguments: Any) -> Any:
        return map_arg(arguments, self.copies.__getitem__)

    def copy(self, node: Node, arguments: tuple[Any, Any] | None = None) -> Any:
        """With its own `args` and `kwargs`, or with these. Either are in terms of the old nodes."""
        args, kwargs = self.translated(arguments or (node.args, node.kwargs))
        if is_getitem(node) and not isinstance(args[0], Node):
            self.copies[node] = args[0][args[1]]
        else:
            self.copies[node] = self.call(node.target, args, kwargs)  # type: ignore[arg-type]
            self.copies[node].meta.update(lasting_meta(node))
        return self.copies[node]

    def giving(self, outputs: Iterable[Node], keeps_unread_inputs: bool = True) -> Program:
        return self.finish(self.translated(list(outputs)), keeps_unread_inputs)
