"""Where Dynamo has left off compiling, by its own account."""

import contextlib
from collections.abc import Iterator

from torch._dynamo import utils as dynamo

from lowering_tests.backends.base import GraphBreak
from lowering_tests.graph.python_module import PythonModule

# Dynamo names an `if` on a tensor after the function that handles it.
_REWORDED = {"generic_jump TensorVariable()": "Data-dependent branching"}


def frames_seen() -> int:
    """It grows whenever Dynamo looks at a function anew."""
    return dynamo.counters["frames"]["total"]


@contextlib.contextmanager
def noting_breaks(found: list[GraphBreak], spelled: PythonModule | None) -> Iterator[None]:
    earlier, given_up = len(dynamo.graph_break_reasons), _given_up()
    complaints = dynamo.counters["unimplemented"].copy()
    yield
    for each in dynamo.graph_break_reasons[earlier:]:
        frame, reason = each.user_stack[-1], _headline(each.reason)
        if spelled and frame.filename == spelled.file:
            call = (frame.line or "").partition(" = ")[2]
            new = GraphBreak(reason, call, spelled.node_on_line.get(frame.lineno or 0))
        else:
            new = GraphBreak(reason, f"{frame.filename}:{frame.lineno}: {frame.line}")
        # A break inside a call is met once for each function on the way to it.
        if all((new.where, new.node) != (old.where, old.node) for old in found):
            found.append(new)
    if _given_up() > given_up:
        # It cannot resume inside a loop or a `try`, and then runs that whole function in eager.
        reasons = list(map(_headline, dynamo.counters["unimplemented"] - complaints)) or ["Dynamo gave no reason"]
        found += [GraphBreak(reason, "a function that then ran in eager") for reason in dict.fromkeys(reasons)]


def _given_up() -> int:
    return frames_seen() - dynamo.counters["frames"]["ok"]


def _headline(reason: str) -> str:
    first = reason.strip().partition("\n")[0]
    return _REWORDED.get(first, first)
