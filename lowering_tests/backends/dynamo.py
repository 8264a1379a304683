"""Any backend registered with `torch.compile`, called the way Dynamo calls it.

`torch.compile` itself is kept out: it runs a graph in eager, silently, once it has compiled it often enough.
"""

import ast
import contextlib
import copy
import functools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
from torch._subclasses import fake_tensor
from torch.fx.experimental.symbolic_shapes import (
    DimDynamic,
    GuardOnDataDependentSymNode,
    ShapeEnv,
    StatefulSymbolicContext,
)

from lowering_tests import internals
from lowering_tests.backends.base import Backend, Compiled, DynamicDim, dynamic_dims
from lowering_tests.backends.registry import declared_precision, import_lines, import_source
from lowering_tests.backends.vendor.export import is_quantized, sizes_of_one_stay_dynamic
from lowering_tests.backends.vendor.notes import notes_on
from lowering_tests.errors import Unsupported, UsageError, did_you_mean, summarize
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.memory import generated_code_released
from lowering_tests.graph.tensors import storage_id
from lowering_tests.verdicts import Placement

_REFUSALS = (
    NotImplementedError,
    GuardOnDataDependentSymNode,
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedFakeTensorException,
    fake_tensor.UnsupportedOperatorException,
)
_KEYS = ("mode", "options", "import")


def _options(given: Mapping[str, str]) -> dict[str, Any]:
    """A value is JSON or a Python literal if it reads as one, and text if not."""

    def value(text: str) -> Any:
        for parse in json.loads, ast.literal_eval:
            with contextlib.suppress(ValueError, SyntaxError):
                return parse(text.strip())
        return text

    whole = value(given.get("options") or "{}")
    if not isinstance(whole, dict):
        raise UsageError(f"""options must be an object such as '{{"min_block_size": 1}}', not {given["options"]!r}""")
    return whole | {
        key.removeprefix("options."): value(text) for key, text in given.items() if key.startswith("options.")
    }


class _Variant:
    """One compile, with the assumptions that the compiler made about its inputs."""

    def __init__(self, backend: "RegisteredBackend", graph: torch.fx.GraphModule, inputs: Sequence[torch.Tensor]):
        dynamic = dynamic_dims(graph)
        self.shape_env = ShapeEnv()
        mode = fake_tensor.FakeTensorMode(shape_env=self.shape_env, allow_non_fake_inputs=True)
        context = torch._guards.TracingContext(mode)
        self.sharing = _sharing(inputs) if written_inputs(graph) else None
        # One tensor, given twice, is still two inputs. Those that share memory must keep their common base.
        examples = [
            x if x.requires_grad else x.view_as(x) if self.sharing and self.sharing[i] else x.detach()
            for i, x in enumerate(inputs)
        ]
        # Left to its first call, the backward graph would be compiled under the profiler.
        both_graphs = torch._functorch.config.patch(force_non_lazy_backward_lowering=True)
        with sizes_of_one_stay_dynamic(dynamic), torch._guards.tracing(context), both_graphs:
            fakes = [_fake(context, f"input_{i}", *pair) for i, pair in enumerate(zip(examples, dynamic, strict=True))]
            module = _with_fake_values(graph, fakes)
            self.run, self.placement = backend.call_compiler(module, examples)
            self.guards = any(dynamic) and self.shape_env.produce_guards_expression(fakes, ignore_static=False)
        self.strides = None if any(dynamic) else _layout(inputs)

    def serves(self, inputs: Sequence[torch.Tensor]) -> bool:
        if self.sharing not in (None, _sharing(inputs)):
            return False
        if self.strides is not None:
            return self.strides == _layout(inputs)
        return not self.guards or self.shape_env.evaluate_guards_expression(self.guards, inputs)


def _compile_variant(
    backend: "RegisteredBackend", graph: torch.fx.GraphModule, inputs: Sequence[torch.Tensor]
) -> _Variant:
    """Starts again when the compiler asks Dynamo to, as it does on meeting a 0-d float64 input."""
    try:
        return _Variant(backend, graph, inputs)
    except torch._dynamo.exc.TensorifyScalarRestartAnalysis:
        return _Variant(backend, graph, inputs)
    finally:
        torch._dynamo.symbolic_convert.TensorifyState.clear()


class _Program:
    """Compiles again where Dynamo would: when inputs break the assumptions of every compile so far."""

    def __init__(self, backend: "RegisteredBackend", graph: torch.fx.GraphModule, inputs: Sequence[torch.Tensor]):
        self.backend, self.graph = backend, graph
        self.variants: list[_Variant] = []
        self._add_variant(inputs)

    def _add_variant(self, inputs: Sequence[torch.Tensor]) -> _Variant:
        self.variants.append(variant := _compile_variant(self.backend, self.graph, inputs))
        self.backend.compiles += 1
        notes_on(self.graph).placement.update(variant.placement)
        return variant

    def __call__(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        variant = next((variant for variant in self.variants if variant.serves(inputs)), None)
        return tuple((variant or self._add_variant(inputs)).run(*inputs))


class RegisteredBackend(Backend):
    """Beside `device`, its options are `torch.compile`'s `mode` and `options`, and a module to `import` first.

    `options` is a JSON object, and `options.KEY=VALUE` sets one of its entries.
    """

    differentiates = True

    def __init__(self, name: str) -> None:
        self.name = f"compile:{name}"
        self.registered_name = name
        self.compiles = 0
        #: What `torch.compile` would be given beside the backend's name.
        self.arguments: dict[str, Any] = {}
        self.imported = ""

    def configure(self, options: Mapping[str, str]) -> None:
        internals.require(internals.DYNAMO + internals.INDUCTOR * (self.registered_name == "inductor"))
        ours = {key: value for key, value in options.items() if key in _KEYS or key.startswith("options.")}
        try:
            super().configure({key: value for key, value in options.items() if key not in ours})
        except UsageError as error:
            raise UsageError(f"{error}, {', '.join(_KEYS)}, options.KEY") from None
        self.options = {**self.options, **ours}
        self.arguments = {
            key: value for key, value in {"mode": ours.get("mode"), "options": _options(ours)}.items() if value
        }
        if source := ours.get("import", "").strip():
            self.imported = os.path.abspath(source) if source.endswith(".py") else source
            self.options = {**self.options, "import": self.imported}
            import_source(source)
        names = torch.compiler.list_backends(exclude_tags=())
        if self.registered_name not in names:
            raise UsageError(
                f"torch.compile has no backend {self.registered_name!r}."
                f"{did_you_mean(self.registered_name.lower(), names)} "
                f"It has: {', '.join(torch.compiler.list_backends())}. "
                "If importing a module registers it, name that with --backend-option import=MODULE"
            )
        self.compiler = functools.partial(torch._dynamo.lookup_backend(self.registered_name), **self._keywords())

    def _keywords(self) -> dict[str, Any]:
        """What Dynamo makes of `mode` and `options` for the compiler."""
        if self.registered_name != "inductor":
            return {key: value for key, value in self.arguments.items() if (key, value) != ("mode", "default")}
        try:
            wrapper = torch._TorchCompileInductorWrapper(
                self.arguments.get("mode"), self.arguments.get("options"), None
            )
        except RuntimeError as error:
            raise UsageError(f"backend {self.name}: {summarize(error, 300)}") from None
        return {"config_patches": wrapper.config}

    def compile(self, graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        try:
            with generated_code_released():
                return _Program(self, graph, example_inputs)
        except Exception as error:
            if is_quantized(graph, example_inputs):
                raise Unsupported(f"torch.compile does not take quantized tensors. {summarize(error, 200)}") from error
            if isinstance(getattr(error, "inner_exception", error), _REFUSALS):
                raise Unsupported(summarize(error)) from error
            raise

    def call_compiler(
        self, graph: torch.fx.GraphModule, examples: list[torch.Tensor]
    ) -> tuple[Compiled, Mapping[str, Placement]]:
        return self.compiler(graph, examples), {}

    def placement(self, graph: torch.fx.GraphModule, compiled: Any) -> Mapping[str, Placement]:
        account = notes_on(graph).placement
        return {node.name: account[node.name] for node in graph.graph.nodes if node.name in account}

    def compilations(self, compiled: Any) -> int:
        return self.compiles

    def reproducer(self) -> str:
        arguments = self.arguments
        if len(arguments) > 1 and self.registered_name == "inductor":
            # `torch.compile` takes only one of the two.
            arguments = {"options": self.compiler.keywords["config_patches"]}
        more = "".join(f", {key}={value!r}" for key, value in arguments.items())
        compiled = f"torch.compile(module, backend={self.registered_name!r}, fullgraph=True, dynamic=False{more})"
        body = [f"outputs = {compiled}(*inputs)", "return [outputs] if torch.is_tensor(outputs) else list(outputs)"]
        if self.device != "cpu":
            body = [
                *["torch.backends.cudnn.allow_tf32 = False"]
                * (self.device.startswith("cuda") and declared_precision(self) != "tf32"),
                f"moved, module = [x.to({self.device!r}) for x in inputs], module.to({self.device!r})",
                f"outputs = {compiled}(*moved)",
                "for x, updated in zip(inputs, moved):",
                "    x.data = updated.cpu()",
                "return [y.cpu() for y in ([outputs] if torch.is_tensor(outputs) else outputs)]",
            ]
        lines = [
            "import torch",
            *import_lines(self.imported) * bool(self.imported),
            "",
            "",
            "@torch.no_grad()",
            "def run_backend(module, inputs):",
        ]
        return "\n".join([*lines, *(f"    {line}" for line in body)]) + "\n"


def _layout(tensors: Sequence[torch.Tensor]) -> list[object]:
    return [(tensor.dtype, tensor.shape, tensor.stride()) for tensor in tensors]


def _sharing(tensors: Sequence[torch.Tensor]) -> list[object]:
    """For each tensor that shares memory, the first that has that memory, and where in it the tensor starts."""
    storages = list(map(storage_id, tensors))
    pairs = zip(storages, tensors, strict=True)
    return [(storages.index(each), x.storage_offset()) if storages.count(each) > 1 else None for each, x in pairs]


def _fake(context: Any, name: str, tensor: torch.Tensor, dims: Mapping[int, DynamicDim]) -> fake_tensor.FakeTensor:
    """Registers the fake tensor that a compiler gets when it asks for this real one."""
    sizes = [DimDynamic.DYNAMIC if axis in dims else DimDynamic.STATIC for axis in range(tensor.dim())]
    source = torch._dynamo.source.LocalSource(name)
    context.tensor_to_context[tensor] = symbols = StatefulSymbolicContext(sizes, tensor_source=source)
    fake = context.fake_mode.from_tensor(tensor, source=source, symbolic_context=symbols)
    for axis, dim in dims.items():
        torch._check(fake.shape[axis] >= dim.min)
        torch._check(fake.shape[axis] <= dim.max)
    return fake


def _with_fake_values(graph: torch.fx.GraphModule, fakes: Sequence[torch.Tensor]) -> torch.fx.GraphModule:
    """A copy for the compiler to own, with Dynamo's notes on its inputs in place of the harness's."""
    module = torch.fx.GraphModule(graph, copy.deepcopy(graph.graph))
    for original, node in zip(graph.graph.nodes, module.graph.nodes, strict=True):
        node.name = original.name  # placements are reported by name
        node.meta = {}
    for node, fake in zip(module.graph.find_nodes(op="placeholder"), fakes, strict=True):
        node.meta["example_value"] = fake
    module.recompile()
    return module
