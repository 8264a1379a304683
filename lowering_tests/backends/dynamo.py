"""Any backend registered with `torch.compile`, through `torch.compile` itself."""

import ast
import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
import torch._dynamo
from torch._subclasses import fake_tensor
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from lowering_tests.backends import hardware
from lowering_tests.backends.base import AS_WRITTEN, Backend, Compiled, GraphBreak, dynamic_dims
from lowering_tests.backends.graph_breaks import frames_seen, noting_breaks
from lowering_tests.backends.registry import declared_precision, import_lines, import_source
from lowering_tests.backends.vendor.export import is_quantized, sizes_of_one_stay_dynamic
from lowering_tests.backends.vendor.notes import notes_on
from lowering_tests.common import internals
from lowering_tests.common.verdicts import Placement, Stage
from lowering_tests.errors import Unsupported, UsageError, did_you_mean, summarize
from lowering_tests.graph.memory import generated_code_released
from lowering_tests.graph.python_module import PythonModule, forget_sources, python_module

_REFUSALS = (
    NotImplementedError,
    GuardOnDataDependentSymNode,
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedFakeTensorException,
    fake_tensor.UnsupportedOperatorException,
)
_KEYS = ("mode", "options", "import")


def compiler_options(given: Mapping[str, str]) -> dict[str, Any]:
    """A value is JSON or a Python literal if it reads as one, and text if not."""

    def value(text: str) -> Any:
        for parse in json.loads, ast.literal_eval:
            with contextlib.suppress(ValueError, SyntaxError):
                return parse(text.strip())
        return text

    whole = value(given.get("options") or "{}")
    if not isinstance(whole, dict):
        raise UsageError(f"""options must be an object such as '{{"min_block_size": 1}}', not {given["options"]!r}""")
    single = (key for key in given if key.startswith("options."))
    return whole | {key.removeprefix("options."): value(given[key]) for key in single}


class RegisteredBackend(Backend):
    """Beside `device`, its options are `torch.compile`'s `mode` and `options`, and a module to `import` first.

    `options` is a JSON object, and `options.KEY=VALUE` sets one of its entries.
    """

    differentiates = compiles_python = keeps_state = takes_overlapping_inputs = True
    evaluates = Stage.CAPTURE, Stage.CONVERT

    def __init__(self, name: str) -> None:
        self.name = f"compile:{name}"
        self.registered_name = name
        #: What `torch.compile` would be given beside the backend's name.
        self.arguments: dict[str, Any] = {}
        self.imported = ""

    def configure(self, options: Mapping[str, str]) -> None:
        internals.require(internals.DYNAMO)
        if self.registered_name == "inductor":
            internals.require(internals.INDUCTOR)
        ours = {key: value for key, value in options.items() if key in _KEYS or key.startswith("options.")}
        try:
            super().configure({key: value for key, value in options.items() if key not in ours})
        except UsageError as error:
            raise UsageError(f"{error}, {', '.join(_KEYS)}, options.KEY") from None
        self.options = {**self.options, **ours}
        arguments = {"mode": ours.get("mode"), "options": compiler_options(ours)}
        self.arguments = {key: value for key, value in arguments.items() if value}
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
        if self.registered_name == "inductor" and len(self.arguments) > 1:
            # `torch.compile` takes only one of the two, and Inductor's modes are sets of options.
            self.arguments = {"options": self.inductors_options()}
        with self._bad_arguments_as_usage_errors():
            torch.compile(backend=self.registered_name, **self.arguments)(lambda: None)

    def inductors_options(self) -> dict[str, Any]:
        from torch._inductor import list_mode_options

        from lowering_tests.backends.inductor_passes import options_without

        with self._bad_arguments_as_usage_errors():
            own = {**list_mode_options(self.arguments.get("mode", "default")), **self.arguments.get("options", {})}
        return own | options_without(self.disabled_passes)

    @contextlib.contextmanager
    def _bad_arguments_as_usage_errors(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise UsageError(f"backend {self.name}: {summarize(error, 300)}") from None

    def reset(self) -> None:
        """Or the next module with the same `forward` would be taken for a recompile, and soon be left to eager."""
        torch.compiler.reset()
        forget_sources()

    def compile(self, graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        """Dynamo does its work in the first call."""
        written, dynamic, breaks = graph.meta.get(AS_WRITTEN), dynamic_dims(graph), notes_on(graph).graph_breaks
        # A subclass may have changed the graph, and the user's module then stands for it no longer.
        spelled = None if written and written.graph_text == str(graph.graph) else python_module(graph)
        compiler = self.compiler_for(graph, example_inputs, spelled)
        compiled = compiler(spelled.module) if spelled else written.compiled_by(compiler)  # type: ignore[union-attr]
        frames = frames_seen()

        def run(*inputs: torch.Tensor) -> Sequence[torch.Tensor]:
            for tensor, dims in zip(inputs, dynamic, strict=True):
                for axis in dims:
                    torch._dynamo.maybe_mark_dynamic(tensor, axis)
            with (
                _refusals_as_unsupported(graph, inputs),
                sizes_of_one_stay_dynamic(dynamic),
                generated_code_released(),
                noting_breaks(breaks, spelled),
            ):
                outputs = compiled(*inputs)
            if frames_seen() == frames and not breaks:
                breaks.append(GraphBreak("Dynamo is turned off, or skips this code", "the whole module"))
            return outputs

        return run

    def compiler_for(
        self, graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor], spelled: PythonModule | None
    ) -> Callable[[Any], Any]:
        """`torch.compile` with its arguments. `spelled` is None if it is going to get the user's own module."""
        arguments = {"options": self.inductors_options()} if self.disabled_passes else self.arguments
        return functools.partial(torch.compile, backend=self.registered_name, **arguments)

    def evaluate_capture(self, graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        return RegisteredBackend("eager").compile(graph, example_inputs)

    def evaluate(self, stage: Stage, graph: torch.fx.GraphModule, compiled: Compiled) -> Compiled:
        """After AOTAutograd, and for Inductor after its decompositions too."""
        name = "aot_eager_decomp_partition" if self.registered_name == "inductor" else "aot_eager"
        return RegisteredBackend(name).compile(graph, [])

    def placement(self, graph: torch.fx.GraphModule, compiled: Any) -> Mapping[str, Placement]:
        return notes_on(graph).placement

    def graph_breaks(self, graph: torch.fx.GraphModule, compiled: Any) -> Sequence[GraphBreak]:
        return notes_on(graph).graph_breaks

    def compilations(self, compiled: Any) -> int:
        return frames_seen()

    def reproducer(self) -> str:
        more = "".join(f", {key}={value!r}" for key, value in self.arguments.items())
        compiled = f"torch.compile(module, backend={self.registered_name!r}{more})"
        body = [f"outputs = {compiled}(*inputs)", "return [outputs] if torch.is_tensor(outputs) else list(outputs)"]
        imports = import_lines(self.imported) if self.imported else []
        if self.device != "cpu":
            imports = ["import copy", *imports, hardware.script_lines(self.device, declared_precision(self))]
            body = [
                "module, moved = copy.deepcopy(module).to(DEVICE), to_device(inputs)",
                f"return from_device({compiled}(*moved), inputs, moved)",
            ]
        lines = ["import torch", *imports, "", "", "@torch.no_grad()", "def run_backend(module, inputs):"]
        return "\n".join([*lines, *(f"    {line}" for line in body)]) + "\n"


class RegisteredInductor(RegisteredBackend):
    """Of the backends of `torch.compile`, it alone is known to have passes that can be turned off."""

    def passes(self, graph: torch.fx.GraphModule, compiled: Any) -> list[str]:
        from lowering_tests.backends.inductor_passes import candidates

        return candidates(self.inductors_options())

    def workaround(self, passes: Sequence[str]) -> str:
        from lowering_tests.backends.inductor_passes import options_without

        return f"torch.compile(..., options={options_without(passes)!r})"


@contextlib.contextmanager
def _refusals_as_unsupported(graph: torch.fx.GraphModule, inputs: Sequence[torch.Tensor]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Dynamo buries the compiler's own exception under a page of advice.
        cause = getattr(error, "inner_exception", error)
        if is_quantized(graph, inputs):
            raise Unsupported(f"torch.compile does not take quantized tensors. {summarize(cause, 200)}") from error
        if isinstance(cause, _REFUSALS):
            raise Unsupported(summarize(cause)) from error
        raise cause from None
