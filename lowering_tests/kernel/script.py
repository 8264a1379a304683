"""The reproducer of a kernel's failure. It calls the check again, since plain memory would hide some failures."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from lowering_tests.emit.reproducer import comment
from lowering_tests.graph.custom_ops import can_be_run_again, source_of
from lowering_tests.graph.source import helpers_for, input_lines, literal
from lowering_tests.kernel.checker import Task
from lowering_tests.kernel.diagnosis import Failure
from lowering_tests.kernel.trials import TYPE


class _Text(str):
    def __repr__(self) -> str:
        return str(self)


def reproducer(task: Task, failure: Failure, headings: list[str], setup: list[str], keywords: Mapping[str, Any]) -> str:
    """The lines of `setup` define `kernel` and `reference`."""
    subject, example = failure.result.case.origin.subjects[0], task.example
    names = [f"x{position}" for position in range(len(subject.tensors))]
    lines = [*setup, *input_lines(names, subject.tensors)]
    if TYPE in failure.trial and isinstance(example.reference, torch.nn.Module):
        lines.append(f"kernel, reference = kernel.to({failure.trial[TYPE]}), reference.to({failure.trial[TYPE]})")
    moved = "" if example.device == "cpu" else f".to({example.device!r})"
    given = (
        _Text(name + moved + (".requires_grad_()" if at in example.marked else "")) for at, name in enumerate(names)
    )
    args = pytree.tree_map(lambda leaf: next(given) if torch.is_tensor(leaf) else _Text(literal(leaf)), subject.args)
    words = ["kernel", "reference", *map(repr, args), *(f"{key}={value!r}" for key, value in keywords.items() if value)]
    lines += [
        "# With no time for other inputs, it checks these alone.",
        f"report = check_kernel({', '.join(words)}, seconds=0)",
    ]
    body = "\n".join([*lines, "assert report, report"])
    imports = ["import torch", "", "from lowering_tests import check_kernel", *helpers_for(body)]
    return "\n".join([comment(headings), *imports, "", body, ""])


def lines_for(name: str, function: Any) -> list[str]:
    """Lines that give a script the user's function under this name, or that ask for it."""
    home, own = inspect.getmodule(function), getattr(function, "__name__", "")
    if isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket) and str(function).startswith("aten."):
        return [f"{name} = torch.ops.{function}"]
    for namespace in (torch, torch.nn.functional):
        if getattr(namespace, own, None) is function:
            return [f"{name} = {namespace.__name__}.{own}"]
    if not home or getattr(home, own, None) is not function or not getattr(home, "__file__", None):
        return [f"{name} = ...  # Put the {name} here."]
    source = source_of(home)
    if not can_be_run_again(source):
        return [f"{name} = ...  # Put {own} here, from a script that cannot be imported without running it."]
    if not source.endswith(".py"):
        return [f"from {source} import {own} as {name}"]
    path = Path(source).resolve()
    return [
        "import runpy",
        "import sys",
        f"sys.path.append({str(path.parent)!r})",
        f"{name} = runpy.run_path({str(path)!r})[{own!r}]",
    ]
