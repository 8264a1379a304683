"""Starts a node file from an op's schema, with inputs and arguments that were seen to matter in eager."""

import importlib.util
import itertools
import keyword
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch._ops import OpOverload

from lowering_tests.backends.registry import import_lines, import_object
from lowering_tests.capture.subject import flatten_outputs
from lowering_tests.common import opnames
from lowering_tests.errors import UsageError, did_you_mean
from lowering_tests.graph.schema import decode_enum, known_ops
from lowering_tests.graph.source import literal
from lowering_tests.graph.tensors import as_tensor, identical

SHAPES = ("4, 4", "2, 4, 4", "2, 4, 4, 4", "4", "2, 4, 4, 4, 4")
KERNEL_SHAPES = ("64, 64", "2, 64, 64", "2, 4, 64, 64", "64")
#: For ops that take any float, those that need one in (0, 1) or above 1, and indices.
MAKERS = (
    "torch.randn({})",
    "torch.rand({})",
    "(torch.rand({}) + 1)",
    "torch.randint(0, 4, ({},))",
    "torch.randint(0, 2, ({},)).bool()",
)
#: By schema type: values to try for an argument. The first stands in where there is no default.
VALUES: dict[str, tuple[Any, ...]] = {
    "bool": (False, True),
    "int": (1, -1, 2),
    "float": (0.5, 0.25, 2.5, -0.5),
    "number": (0.5, 2, 0.25, -0.5),
    "List[int]": ([1], [2]),
    "ScalarType": (torch.float32, torch.float64),
    "str": ("",),
}
_GOOD_ENOUGH = 0.4
IGNORED = ("device", "layout", "pin_memory", "generator", "non_blocking")

TEMPLATE = '''"""{name}."""

import torch

from lowering_tests import utils
{imports}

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
KERNEL_TEMPLATE = '''"""{name}, against its reference."""

import torch

from lowering_tests import check_kernel

{imports}

OPS = {{"{name}"}}


def {stem}({parameters}):
    return torch.ops.{op}({arguments})


def expected({parameters}):
    return reference({arguments})


def test_{stem}():
    # One example is enough. Sizes, layouts and values are derived from it.
    torch.manual_seed(0)
    assert check_kernel({stem}, expected, {example})
'''


@dataclass
class Call:
    op: OpOverload
    #: The source text of each tensor argument, and the value of each other one, by name.
    tensors: dict[str, str]
    settings: dict[str, Any]
    #: Runs in the op's place.
    function: Callable[..., Any] | None = None

    @property
    def worth(self) -> float:
        """The share of the results that are finite and follow the inputs. A constant or NaN proves next to nothing."""
        one, other = self.results(), self.results(seed=1)
        if not one or not other:
            return -1.0
        pairs = [(as_tensor(a), as_tensor(b)) for a, b in zip(one, other, strict=False)]
        shares = [
            (a.isfinite() & (a != b)).double().mean().item() if a.shape == b.shape else 1.0
            for a, b in pairs
            if a.numel() and not a.is_quantized
        ]
        return max(shares, default=0.0)

    def results(self, seed: int = 0) -> list[Any] | None:
        """None if eager rejects the call."""
        torch.manual_seed(seed)
        # The text is made of this file's own constants.
        tensors = {name: eval(text, {"torch": torch}) for name, text in self.tensors.items()}
        try:
            with warnings.catch_warnings(action="ignore"):
                # An op that only writes to its inputs has those for results.
                return flatten_outputs(self._called(tensors | self.settings)) or flatten_outputs(tensors)
        except Exception:
            return None

    def _called(self, given: dict[str, Any]) -> Any:
        if self.function is None:
            return self.op(**given)
        named = {
            each.name: given.pop(each.name)
            for each in self.op._schema.arguments
            if each.kwarg_only and each.name in given
        }
        return self.function(*(given[each.name] for each in self.op._schema.arguments if each.name in given), **named)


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
        how = " For a custom op, name the module that registers it with --import."
        advice = "" if name.startswith("aten::") else how
        raise UsageError(f"torch has no op {name}.{did_you_mean(name.removeprefix('aten::'), bare)}{advice}")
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


def candidate_calls(op: OpOverload, shapes: Sequence[str] = SHAPES) -> Iterator[Call]:
    arguments = [argument for argument in op._schema.arguments if argument.name not in IGNORED]
    tensors = [argument for argument in arguments if kind_of(argument) in ("Tensor", "List[Tensor]")]
    settings = {
        argument.name: decode_enum(argument, argument.default_value)
        if argument.has_default_value()
        else values_for(argument)[0]
        for argument in arguments
        if argument not in tensors
    }
    required = [argument for argument in arguments if argument.name in settings and not argument.has_default_value()]
    for shape, first, others in itertools.product(shapes, MAKERS, MAKERS):
        texts = {}
        for position, argument in enumerate(tensors):
            text = (others if position else first).format(shape)
            texts[argument.name] = text if kind_of(argument) == "Tensor" else f"[{text}, {text}]"
        yield Call(op, texts, settings)
        for argument in required if first == others else ():
            yield from (Call(op, texts, settings | {argument.name: value}) for value in values_for(argument)[1:])


def best_call(overloads: list[OpOverload]) -> Call:
    """The first that is good enough, or else the best. For `relu`, half of the results are always 0."""
    calls = [call for op in overloads for call in candidate_calls(op)]
    good = (call for call in calls if call.worth >= _GOOD_ENOUGH and _is_finite(call))
    return next(good, None) or max(calls, key=lambda call: call.worth)


def _is_finite(call: Call) -> bool:
    return all(as_tensor(each).isfinite().all() for each in call.results() or () if not as_tensor(each).is_quantized)


def telling_values(call: Call) -> dict[str, Any]:
    """For each setting, a value that changes the result and leaves it worth checking, if one is found."""
    before, found = call.results(), {}
    for argument in call.op._schema.arguments:
        for value in values_for(argument) if before and argument.name in call.settings else ():
            changed = replace(call, settings=call.settings | {argument.name: value})
            after = changed.results()
            differs = before and after and not (len(after) == len(before) and all(map(identical, after, before)))
            if differs and changed.worth >= min(_GOOD_ENOUGH, call.worth) and _is_finite(changed) >= _is_finite(call):
                found[argument.name] = value
                break
    return found


def variable(argument: str) -> str:
    if keyword.iskeyword(argument):
        return f"{argument}_"
    return "x" if argument == "self" else argument


def node_file(call: Call, name: str, target: object, changes: dict[str, Any], source: str) -> str:
    title = "".join(word[:1].upper() + word[1:] for word in stem_of(name).split("_"))
    tensors = "".join(f"{text}, " for text in call.tensors.values())
    parameters, arguments = ["self"], []
    for argument in call.op._schema.arguments:
        value = variable(argument.name)
        if argument.name in call.tensors:
            parameters.append(value if kind_of(argument) == "Tensor" else f"{value}: list[torch.Tensor]")
        if argument.name not in IGNORED:
            value = value if argument.name in call.tensors else f"self.{value}"
            arguments.append(f"{argument.name}={value}" if argument.kwarg_only else value)
    init = ""
    if call.settings:
        settings = call.settings.items()
        literals = {variable(key): tuple(each) if isinstance(each, list) else each for key, each in settings}
        init = f"    def __init__(self, {', '.join(f'{key}={each!r}' for key, each in literals.items())}):\n"
        init += "        super().__init__()\n" + "".join(f"        self.{key} = {key}\n" for key in literals)
    first, *others = call.tensors.values() or [""]
    text = TEMPLATE.format(
        name=name,
        imports="".join(f"{line}\n" for line in import_lines(source)) if source else "",
        title=title,
        init=init,
        parameters=", ".join(parameters),
        op=target,
        arguments=", ".join(arguments),
        tensors=tensors.removesuffix(", ") if others else tensors,
    )
    if first and not first.startswith("["):
        layouts = {
            "transposed": f"{first}.transpose(0, -1).contiguous().transpose(0, -1)",
            "sliced": f"{first}.repeat_interleave(2, -1)[..., ::2]",
        }
        cases = ", ".join(f"{layout}=lambda: {text}" for layout, text in layouts.items())
        rest = "".join(f"{each}, " for each in ("x", *others))
        text += CASES.format(cases=cases, what="input", parameters="x", title=title, settings="", tensors=rest)
    if changes:
        cases = ", ".join(f"{variable(key)}={ {variable(key): value}!r}" for key, value in changes.items())
        text += CASES.format(
            cases=cases, what="settings", parameters="**settings", title=title, settings="**settings", tensors=tensors
        )
    return _formatted(text)


def _formatted(text: str) -> str:
    if not importlib.util.find_spec("ruff"):
        return text
    ruff = [sys.executable, "-m", "ruff", "format", "--isolated", "--line-length=120"]
    return subprocess.run([*ruff, "-"], input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def stem_of(name: str) -> str:
    namespace, _, op = name.partition("::")
    return op.strip("_") if namespace == "aten" else f"{namespace}_{op.strip('_')}"


def kernel_scaffold(spelling: str, source: str, reference: str) -> tuple[str, list[str]]:
    """As `scaffold`, for a test that compares the op with a function, which is named as `path/file.py:function`."""
    function, name = import_object(reference), opnames.canonical(spelling)
    if not callable(function):
        raise UsageError(f"{reference} is a {type(function).__name__}, not a function")
    with torch.random.fork_rng(devices=[]):
        # The op itself may be wrong, or may refuse small inputs.
        calls = [
            replace(call, function=function)
            for op in find_overloads(spelling)
            for call in candidate_calls(op, KERNEL_SHAPES)
        ]
        call = next((each for each in calls if each.worth >= _GOOD_ENOUGH and _is_finite(each)), calls[0])
        worth = call.worth
    values = {**call.tensors, **{key: literal(value) for key, value in call.settings.items()}}
    arguments = [each for each in call.op._schema.arguments if each.name in values]
    home, _, attribute = reference.rpartition(":")
    imports = import_lines(source) if source and source != home else []
    if home.endswith(".py"):
        *lines, run = import_lines(home)
        imports += [*lines, f"reference = {run.partition('  #')[0]}[{attribute!r}]"]
    else:
        imports.append(f"from {home} import {attribute} as reference")
    text = KERNEL_TEMPLATE.format(
        name=name,
        stem=stem_of(name),
        imports="\n".join(dict.fromkeys(imports)),
        op=call.op,
        parameters=", ".join(variable(each.name) for each in arguments),
        arguments=", ".join(f"{each.name}=" * each.kwarg_only + variable(each.name) for each in arguments),
        example=", ".join(values[each.name] for each in arguments),
    )
    notes = [f"It calls {call.op._schema}"]
    if worth < 0:
        notes.append("The reference rejects the example that was guessed, so the test fails until you replace it.")
    return _formatted(text), notes


def scaffold(spelling: str, source: str = "") -> tuple[str, list[str]]:
    """The file's text, and what is left for its author to do. `source` is the module that registers a custom op."""
    with torch.random.fork_rng(devices=[]):
        call = best_call(find_overloads(spelling))
        changes, worth = telling_values(call), call.worth
    # TorchScript cannot call an overload by name, so the file names one only if the user did.
    target = call.op.overloadpacket if opnames.split_overload(spelling)[1] in (None, "default") else call.op
    notes = [f"It calls {call.op._schema}"]
    if worth < 0:
        notes.append("Eager rejects the inputs that were guessed, so the tests fail until you replace them.")
    elif untested := [key for key in call.settings if key not in changes]:
        notes.append(f"These arguments still need a value that changes the result: {', '.join(untested)}")
    if worth == 0 and call.tensors:
        notes.append("The result does not follow the inputs that were guessed, so choose ones on which it does.")
    if call.op.namespace not in opnames.TORCH_NAMESPACES:
        notes.append("These tests take the op's own kernel for right. To check that kernel, pass --reference.")
    return node_file(call, opnames.canonical(spelling), target, changes, source), notes
