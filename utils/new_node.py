"""Starts a node file from an op's schema: `python utils/new_node.py aten::foo`."""

import argparse
import importlib.util
import itertools
import keyword
import subprocess
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch._ops import OpOverload

from lowering_tests import opnames
from lowering_tests.capture.subject import flatten_outputs
from lowering_tests.errors import UsageError, did_you_mean
from lowering_tests.graph.schema import decode_enum, known_ops
from lowering_tests.graph.tensors import identical
from lowering_tests.run.selection import PACKAGE, ops_named_in

SHAPES = ("4, 4", "2, 4, 4", "2, 4, 4, 4", "4", "2, 4, 4, 4, 4")
MAKERS = ("torch.randn({})", "torch.randint(0, 2, ({},))")
#: By schema type: values to try for an argument. The first stands in where there is no default.
VALUES: dict[str, tuple[Any, ...]] = {
    "bool": (False, True),
    "int": (1, -1, 2),
    "float": (0.5, 2.5),
    "number": (0.5, 2),
    "List[int]": ([1], [2]),
    "ScalarType": (torch.float32, torch.float64),
    "str": ("",),
}
IGNORED = ("device", "layout", "pin_memory", "generator", "non_blocking")

TEMPLATE = '''"""{name}."""

import torch

from lowering_tests import {imports}

OPS = {{"{name}"}}


class Simple{title}Module(torch.nn.Module):
{init}
    def forward({parameters}):
        return torch.ops.{op}({arguments})


class Test{title}(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(Simple{title}Module(), ({tensors}), OPS)
'''
CASES = """
    @utils.each({cases})
    def test_{what}(self, {parameters}):
        utils.compare_tracing_methods(Simple{title}Module({settings}), {tensors} fusible_ops=OPS)
"""


@dataclass
class Call:
    op: OpOverload
    #: The source text of each tensor argument, and the value of each other one, by name.
    tensors: dict[str, str]
    settings: dict[str, Any]

    def results(self) -> list[Any] | None:
        """None if eager rejects the call."""
        torch.manual_seed(0)
        # The text is made of this file's own constants.
        tensors = {name: eval(text, {"torch": torch}) for name, text in self.tensors.items()}
        try:
            with warnings.catch_warnings(action="ignore"):
                return flatten_outputs(self.op(**tensors, **self.settings))
        except (RuntimeError, ValueError, IndexError, TypeError):
            return None


def kind_of(argument: Any) -> str:
    return str(argument.real_type).removeprefix("Optional[").replace("]]", "]").replace("SymInt", "int")


def values_for(argument: Any) -> tuple[Any, ...]:
    kind = kind_of(argument)
    values = VALUES.get(kind) or VALUES.get(kind.removesuffix("]"), (None,))
    return tuple(value * argument.N for value in values) if argument.N and kind == "List[int]" else values


def find_overloads(spelling: str) -> list[OpOverload]:
    """The overload that was named, or else all that need no `out`, the most usual first."""
    name, wanted = opnames.split_overload(spelling)
    known = {op.lower(): op for op in known_ops()}
    if name.lower() not in known:
        bare = {op.removeprefix("aten::") for op in known.values()}
        raise UsageError(f"torch has no op {name}.{did_you_mean(name.removeprefix('aten::'), bare)}")
    namespace, _, op = known[name.lower()].partition("::")
    packet = getattr(getattr(torch.ops, namespace), op)
    names = [overload for overload in packet.overloads() if wanted is None or overload.lower() == wanted.lower()]
    if not names:
        raise UsageError(f"{name} has no overload {wanted}; it has {', '.join(packet.overloads())}")

    def rank(overload: OpOverload) -> tuple[bool, ...]:
        arguments = overload._schema.arguments
        takes_tensors = any("Tensor" in kind_of(argument) for argument in arguments)
        is_usual = overload._overloadname in ("default", "Tensor")
        return any(argument.is_out for argument in arguments), not takes_tensors, not is_usual

    return sorted((getattr(packet, overload) for overload in names), key=rank)


def candidate_calls(op: OpOverload) -> Iterator[Call]:
    arguments = [argument for argument in op._schema.arguments if argument.name not in IGNORED]
    tensors = [argument for argument in arguments if kind_of(argument) in ("Tensor", "List[Tensor]")]
    settings = {
        argument.name: decode_enum(argument, argument.default_value)
        if argument.has_default_value()
        else values_for(argument)[0]
        for argument in arguments
        if argument not in tensors
    }
    # Floats throughout, then floats with integer indices, then integers throughout.
    for (first, others), shape in itertools.product(itertools.combinations_with_replacement(MAKERS, 2), SHAPES):
        texts = {}
        for position, argument in enumerate(tensors):
            text = (others if position else first).format(shape)
            texts[argument.name] = text if kind_of(argument) == "Tensor" else f"[{text}, {text}]"
        yield Call(op, texts, settings)


def telling_values(call: Call) -> dict[str, Any]:
    """For each setting, a value that eager accepts and that changes the result, if one is found."""
    before, found = call.results(), {}
    for argument in call.op._schema.arguments:
        for value in values_for(argument) if before and argument.name in call.settings else ():
            after = replace(call, settings=call.settings | {argument.name: value}).results()
            if before and after and not (len(after) == len(before) and all(map(identical, after, before))):
                found[argument.name] = value
                break
    return found


def variable(argument: str) -> str:
    return "x" if argument == "self" else argument + "_" * keyword.iskeyword(argument)


def node_file(call: Call, name: str, target: object, changes: dict[str, Any]) -> str:
    title = "".join(word[:1].upper() + word[1:] for word in stem_of(name).split("_"))
    tensors = "".join(f"{text}, " for text in call.tensors.values())
    parameters, arguments = ["self"], []
    for argument in call.op._schema.arguments:
        value = variable(argument.name)
        if argument.name in call.tensors:
            parameters.append(value + ": list[torch.Tensor]" * (kind_of(argument) != "Tensor"))
        if argument.name not in IGNORED:
            value = value if argument.name in call.tensors else f"self.{value}"
            arguments.append(f"{argument.name}={value}" if argument.kwarg_only else value)
    init = ""
    if call.settings:
        literals = {
            variable(key): tuple(each) if isinstance(each, list) else each for key, each in call.settings.items()
        }
        init = f"    def __init__(self, {', '.join(f'{key}={each!r}' for key, each in literals.items())}):\n"
        init += "        super().__init__()\n" + "".join(f"        self.{key} = {key}\n" for key in literals)
    first, *others = call.tensors.values() or [""]
    takes_floats = first.startswith("torch.randn")
    text = TEMPLATE.format(
        name=name,
        imports="inputs, utils" if takes_floats else "utils",
        title=title,
        init=init,
        parameters=", ".join(parameters),
        op=target,
        arguments=", ".join(arguments),
        tensors=tensors.removesuffix(", ") if others else tensors,
    )
    if takes_floats:
        cases = f"inputs.layouts{first.removeprefix('torch.randn')}"
        rest = "".join(f"{each}, " for each in ("x", *others))
        text += CASES.format(cases=cases, what="input", parameters="x", title=title, settings="", tensors=rest)
    if changes:
        cases = ", ".join(f"{variable(key)}={ {variable(key): value}!r}" for key, value in changes.items())
        text += CASES.format(
            cases=cases, what="settings", parameters="**settings", title=title, settings="**settings", tensors=tensors
        )
    if not importlib.util.find_spec("ruff"):
        raise UsageError("ruff formats the file, and is not installed: pip install ruff")
    ruff = [sys.executable, "-m", "ruff", "format", "--isolated", "--line-length=120"]
    return subprocess.run([*ruff, "-"], input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def stem_of(name: str) -> str:
    namespace, _, op = name.partition("::")
    return op.strip("_") if namespace == "aten" else f"{namespace}_{op.strip('_')}"


def create(spelling: str, folder: Path) -> None:
    overloads = find_overloads(spelling)
    name = opnames.canonical(spelling)
    path = folder / f"{stem_of(name)}_test.py"
    for file in sorted(folder.glob("*_test.py")):
        if file == path or (ops_named_in(file) == {name} and not file.name.startswith("quantized_")):
            raise UsageError(f"{file} exists; add your cases there")
    calls = [call for op in overloads for call in candidate_calls(op)]
    accepted = next((call for call in calls if call.results()), None)
    call = accepted or calls[0]
    changes = telling_values(call)
    # TorchScript cannot call an overload by name, so the file names one only if the user did.
    target = call.op.overloadpacket if opnames.split_overload(spelling)[1] in (None, "default") else call.op
    text = node_file(call, name, target, changes)
    folder.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as stream:
        stream.write(text)
    print(f"wrote {path} for {call.op._schema}")
    if not accepted:
        print("Eager rejects the inputs that were guessed, so the tests fail until you replace them.")
    elif untested := [key for key in call.settings if key not in changes]:
        print(f"These arguments still need a value that changes the result: {', '.join(untested)}")
    print(f"Run it with: lowering-tests run {path}")


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("op", help="in any spelling: aten::foo, foo, aten.foo.Tensor")
    parser.add_argument("--dir", type=Path, default=PACKAGE / "nodes", help="default: the built-in node suite")
    arguments = parser.parse_args(words)
    try:
        create(arguments.op, arguments.dir)
    except (UsageError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
