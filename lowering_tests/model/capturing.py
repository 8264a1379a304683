"""From a target to a captured model. Nothing here changes the user's module or tensors."""

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.export import ExportedProgram

from lowering_tests.backends.registry import user_line
from lowering_tests.capture.export import exported_program, from_exported
from lowering_tests.capture.one_run import recorded, uses_transforms
from lowering_tests.capture.quantize import Recipe, quantize
from lowering_tests.capture.subject import Subject, Wrapper, weights_of
from lowering_tests.capture.uncompiled import uncompiled
from lowering_tests.common.verdicts import int8_dtype
from lowering_tests.engine.plan import dynamic_dims
from lowering_tests.engine.request import with_further_inputs
from lowering_tests.errors import CaptureError, UsageError, summarize
from lowering_tests.graph.custom_ops import op_sources
from lowering_tests.graph.int8 import is_int8
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import bound_arguments
from lowering_tests.graph.tensors import describe, main_dtype
from lowering_tests.model.origin import note_origins
from lowering_tests.model.outputs import Outputs, children_of, output_names
from lowering_tests.model.sizes import Sizes
from lowering_tests.model.target import Arguments, Target, defined_at

_MODULES_NAMED = 3


@dataclass
class Model:
    name: str
    program: Program
    #: The first holds the example.
    input_sets: list[list[torch.Tensor]]
    #: For each input set, the module's own flat outputs and its inputs after the call. Empty if the graph's stand.
    eager: list[list[Any]] = field(default_factory=list)
    #: The same from before it was cast or quantized, if it was.
    original: list[list[Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: Modules and files whose import may register the graph's custom ops.
    sources: list[str] = field(default_factory=list)
    subject: Subject | None = None
    outputs: Outputs = field(default_factory=Outputs)
    dtype: str = ""
    #: The name of the quantizer's class, if one was used here.
    quantizer: str = ""
    #: If its input sets are steps: the number of the first, and how many the whole row has.
    first_step: int | None = None
    all_steps: int = 0


class _Invocation(Wrapper):
    """The user's module with its keyword arguments, which a `Subject` has no place for."""

    inner = "model"

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.model(*args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Invocation":
        # torch refuses to copy a computed attribute, such as the one that `weight_norm` leaves.
        memo.update({id(weight): weight.detach().clone() for weight in weights_of(self.model) if not weight.is_leaf})
        return _Invocation(copy.deepcopy(self.model, memo))


def capture_model(
    target: Target,
    dtype: str = "float32",
    recipe: Recipe | None = None,
    needs_export: bool = True,
    modules: Sequence[torch.nn.Module] = (),
) -> Model:
    """With its float32 tensors cast to `dtype`, or quantized by the recipe. `torch.compile` needs no export.

    For calls in a row, `modules` holds the module as each finds it.
    """
    if isinstance(target.module, torch.nn.Module):
        target = replace(target, module=uncompiled(target.module))
    name, calls = target.name or type(target.module).__name__, target.calls()
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            exported: ExportedProgram | None
            if isinstance(target.module, ExportedProgram):
                model, exported, example = _from_program(target.module, calls, name, dtype)
            else:
                model, exported, example = _from_module(
                    modules or [target.module] * len(calls), calls, name, dtype, needs_export or bool(recipe)
                )
            names = output_names(exported) if exported else []
            if recipe:
                model = _quantized(model, exported, recipe)
    except CaptureError as error:
        raise UsageError(f"cannot check {name}: {error}") from None
    if not model.program.ops:
        raise UsageError(f"{name} has no op to check: its graph only hands its inputs on")
    note_origins(model.program, wrapper="" if isinstance(target.module, ExportedProgram) else "model")
    model.outputs = Outputs.of(target, names, len(model.program.outputs), example)
    if not all(name.startswith("output") for name in names):
        model.program.output_names = names
    model.sources = list(dict.fromkeys([*model.sources, *op_sources(model.program.ops, target.definitions)]))
    tensors = filter(torch.is_tensor, [*example.tensors, *model.program.constants.values()])
    model.dtype = model.dtype or main_dtype(tensors)
    if is_int8(model.program):
        # PT2E's modules always say that they are training, and refuse `.eval()`.
        model.warnings = [each for each in model.warnings if "training mode" not in each] + _trains(model.program)
    return model


def _quantized(model: Model, exported: ExportedProgram | None, recipe: Recipe) -> Model:
    if is_int8(model.program):
        raise UsageError(f"{model.name} is quantized already, so check it without --quantize")
    try:
        program = exported and quantize(exported, model.input_sets, recipe)
    except CaptureError as error:
        if recipe.vendors() is None:
            raise
        model.warnings.append(f"{str(error).splitlines()[0]}. The default quantizer is used in its place")
        return _quantized(model, exported, replace(recipe, vendors=lambda: None))
    if not program:
        raise UsageError(f"the quantizer takes none of the ops of {model.name}")
    original = model.eager or [model.program.results(model.program.evaluate(each)) for each in model.input_sets]
    quantizer, dtype = type(recipe.quantizer()).__name__, int8_dtype(recipe.scheme)
    return replace(model, program=program, eager=[], original=original, subject=None, dtype=dtype, quantizer=quantizer)


def _subjects(module: torch.nn.Module, calls: Sequence[Arguments], order: Sequence[str]) -> list[Subject]:
    """The graph takes keyword arguments in the order in which they were exported."""
    for _, kwargs in calls:
        if set(kwargs) != set(order):
            raise CaptureError(f"it takes the keyword arguments {list(order)}, not {list(kwargs)}")
    first, *others = ((args, {key: kwargs[key] for key in order}) for args, kwargs in calls)
    try:
        return with_further_inputs(Subject(module, first), others, None)
    except ValueError as error:
        raise CaptureError(str(error).replace("extra_inputs", "each sample")) from None


def _from_module(
    modules: Sequence[torch.nn.Module], calls: Sequence[Arguments], name: str, dtype: str, needs_export: bool
) -> tuple[Model, ExportedProgram | None, Subject]:
    module, given = modules[0], _subjects(modules[0], calls, list(calls[0][1]))
    subjects = [Subject(_Invocation(own), each.args) for own, each in zip(modules, given, strict=True)]
    _require_cpu([*(tensor for each in subjects for tensor in each.tensors), *weights_of(module)], name)

    def attempt(step: Callable[[], Any], failure: str) -> Any:
        try:
            return step()
        except Exception as error:
            # Export follows its first paragraph with a page of advice.
            cause = summarize(error, 2000).partition("\n\n")[0]
            raise UsageError(f"{name} {failure}: {cause}{user_line(error) or defined_at(module.forward)}") from None

    def in_eager() -> list[list[Any]]:
        return [each.run_eager() for each in subjects]

    eager, original = attempt(in_eager, "cannot be copied and run in eager"), []
    if dtype != "float32":
        subjects = [each.cast(getattr(torch, dtype)) for each in subjects]
        eager, original = attempt(in_eager, f"cannot be run in {dtype} in eager"), eager
    input_sets, exported = [each.tensors for each in subjects], None
    try:
        exported = attempt(lambda: exported_program(subjects[0], dynamic_dims(input_sets)), "cannot be exported")
        program = from_exported(exported)
    except (CaptureError, UsageError):
        if needs_export and not uses_transforms(subjects[0]):
            raise
        program, exported = recorded(subjects[0]), None
    if original and program.state and modules[-1] is not module:
        # Those steps found a state that was computed in float32.
        eager = []
    sources = op_sources(program.ops, [type(part) for part in module.modules()])
    model = Model(name, program, input_sets, eager, original, _training_warnings(module), sources, subjects[0])
    return model, exported, subjects[0]


def _require_cpu(tensors: Sequence[torch.Tensor], name: str) -> None:
    if devices := sorted({str(tensor.device) for tensor in tensors} - {"cpu"}):
        raise UsageError(
            f"{name} has tensors on {', '.join(devices)}. Put the module and its inputs on the CPU, where the "
            "reference is computed; the backend's option `device` moves them for the backend"
        )


def _training_warnings(module: torch.nn.Module) -> list[str]:
    paths = [path for path, part in module.named_modules() if part.training]
    if not paths:
        return []
    listed = ", ".join(paths[:_MODULES_NAMED]) + (", ..." if paths[_MODULES_NAMED:] else "")
    which = "the module is" if module.training else f"part of the module ({listed}) is"
    return [f"{which} in training mode, and is checked that way. Call .eval() on it to check inference"]


def _from_program(
    exported: ExportedProgram, calls: Sequence[Arguments], name: str, dtype: str
) -> tuple[Model, ExportedProgram, Subject]:
    if dtype != "float32":
        raise UsageError(f"the types of an exported program are fixed. Export {name} in {dtype}, and leave --dtype out")
    subjects = _subjects(torch.nn.Identity(), calls, children_of(exported.call_spec.in_spec)[1].context)
    program, given = from_exported(exported), [each.tensors for each in subjects]
    _require_cpu([*given[0], *filter(torch.is_tensor, program.constants.values())], name)
    if len(given[0]) != (count := len(program.placeholders) - len(program.state)):
        raise UsageError(f"{name} takes {count} tensors, not {describe(given[0])}")
    sizes = Sizes(exported, program, given[0])
    for inputs in given[1:]:
        sizes.insist_on(inputs)
    input_sets = [*given, *sizes.further_inputs()]
    model = Model(name, program, input_sets, warnings=[*_trains(program), *sizes.warnings])
    return replace(model, sources=op_sources(program.ops, [])), exported, subjects[0]


def _trains(program: Program) -> list[str]:
    """A graph has no mode, but its calls show the one that it was exported in."""
    calls = [bound_arguments(node) for node in program.ops if isinstance(node.target, torch._ops.OpOverload)]
    if any(each.get("training") or each.get("train") for each in calls):
        return ["the program was exported in training mode. Call .eval() before exporting to check inference"]
    return []
