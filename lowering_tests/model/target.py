"""From what the user names to a captured model. Nothing here changes the user's module or tensors."""

import copy
import inspect
import logging
import warnings
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from lowering_tests.backends.registry import import_object, user_line
from lowering_tests.capture.export import exported_program, from_exported
from lowering_tests.capture.subject import Subject, weights_of
from lowering_tests.capture.transforms import trace_transforms
from lowering_tests.errors import CaptureError, UsageError, summarize
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import bound_arguments, op_sources
from lowering_tests.graph.tensors import describe
from lowering_tests.model.origin import note_origins

_MODULES_NAMED = 3


@dataclass
class Model:
    name: str
    program: Program
    inputs: list[torch.Tensor]
    #: The module's own flat outputs, and its inputs after the call. None for a saved program, which has no module.
    eager: list[Any] | None = None
    warnings: list[str] = field(default_factory=list)
    #: Modules and files whose import may register the graph's custom ops.
    sources: list[str] = field(default_factory=list)
    subject: Subject | None = None


class _Invocation(torch.nn.Module):
    """The user's module with its keyword arguments, which a `Subject` has no place for."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.model(*args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Invocation":
        # torch refuses to copy a computed attribute, such as the one that `weight_norm` leaves.
        memo.update({id(weight): weight.detach().clone() for weight in weights_of(self.model) if not weight.is_leaf})
        return _Invocation(copy.deepcopy(self.model, memo))


def load_target(target: str) -> Model:
    """`file.py:function`, `package.module:function` or a saved `.pt2`."""
    if target.lower().endswith(".pt2"):
        return capture_model(_load_saved(Path(target)), name=target)
    if ":" not in target:
        raise UsageError(f"{target!r} is not a target. Name file.py:function, package.module:function or a .pt2 file")
    function = import_object(target)
    if isinstance(function, torch.nn.Module) or not callable(function):
        raise UsageError(f"{target} is a {type(function).__name__}, not a function that returns (module, args)")
    try:
        returned = function()
    except (Exception, SystemExit) as error:
        raise UsageError(f"{target} raised {summarize(error)}{user_line(error) or _defined_at(function)}") from None
    if isinstance(returned, ExportedProgram):
        returned = returned, None
    if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
        problem: str | None = f"it returned {_kind(returned)}"
    else:
        problem = _wrong_argument(*returned)
    if problem:
        raise UsageError(
            f"{target} must return (module, args) or (module, args, kwargs), but {problem}{_defined_at(function)}"
        )
    module, args, kwargs = (*returned, None)[:3]
    model = capture_model(module, args, kwargs, name=target)
    model.sources += _op_sources(model.program, [function])
    return model


def capture_model(module: Any, args: Any = None, kwargs: Mapping[str, Any] | None = None, name: str = "") -> Model:
    """`module` may be an `ExportedProgram`, whose example inputs serve unless others are given."""
    if isinstance(module, ExportedProgram) and args is None and kwargs is None:
        if module.example_inputs is None:
            raise UsageError(f"{name or 'the program'} holds no example inputs; set example_inputs before saving it")
        args, kwargs = module.example_inputs
    if problem := _wrong_argument(module, args, kwargs):
        raise UsageError(f"cannot check the model: {problem}")
    args, kwargs = (args,) if torch.is_tensor(args) else tuple(args or ()), dict(kwargs or {})
    name = name or type(module).__name__
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            capture = _from_program if isinstance(module, ExportedProgram) else _from_module
            model = capture(module, args, kwargs, name)
    except CaptureError as error:
        raise UsageError(f"cannot check {name}: {error}") from None
    if not model.program.ops:
        raise UsageError(f"{name} has no op to check: its graph only hands its inputs on")
    return model


def _wrong_argument(module: Any, args: Any, kwargs: Any = None) -> str | None:
    if not isinstance(module, torch.nn.Module | ExportedProgram):
        return f"the module is {_kind(module)}, not a torch.nn.Module"
    if not isinstance(args, tuple | list | torch.Tensor | None):
        hint = "; keyword arguments come third, after ()" * isinstance(args, Mapping)
        return f"args is {_kind(args)}, not a tuple{hint}"
    if not isinstance(kwargs, Mapping | None):
        return f"kwargs is {_kind(kwargs)}, not a dict"
    return None


def _kind(value: Any) -> str:
    if isinstance(value, type):
        return f"the class {value.__name__}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of length {len(value)}"
    return "None" if value is None else f"of type {type(value).__name__}"


def _defined_at(function: Callable[..., Any]) -> str:
    """For a failure whose traceback holds none of the user's code."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"\n  at {code.co_filename}:{code.co_firstlineno}: in {code.co_name}" if code else ""


def _from_module(module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], name: str) -> Model:
    subject = Subject(_Invocation(module), (args, kwargs))
    _require_cpu([*subject.tensors, *weights_of(module)], name)

    def attempt(step: Callable[[], Any], failure: str) -> Any:
        try:
            return step()
        except Exception as error:
            # Export follows its first paragraph with a page of advice.
            cause = summarize(error, 2000).partition("\n\n")[0]
            raise UsageError(f"{name} {failure}: {cause}{user_line(error) or _defined_at(module.forward)}") from None

    eager = attempt(subject.run_eager, "cannot be copied and run in eager")
    try:
        program = from_exported(attempt(lambda: exported_program(subject), "cannot be exported"))
    except (CaptureError, UsageError):
        if not (traced := trace_transforms(subject)):
            raise
        program = traced
    note_origins(program, wrapper="model")
    sources = _op_sources(program, [type(part) for part in module.modules()])
    return Model(name, program, subject.tensors, eager, _training_warnings(module), sources, subject)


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
    listed = ", ".join(paths[:_MODULES_NAMED]) + ", ..." * (len(paths) > _MODULES_NAMED)
    which = "the module is" if module.training else f"part of the module ({listed}) is"
    return [f"{which} in training mode, and is checked that way. Call .eval() on it to check inference"]


def _load_saved(path: Path) -> ExportedProgram:
    if not path.is_file():
        raise UsageError(f"there is no file {path}")
    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} was not written by torch.export.save, or is cut off")
    causes: list[BaseException | None] = []

    def keep_cause(record: logging.LogRecord) -> bool:
        causes.append(record.exc_info[1] if record.exc_info else None)
        return not record.exc_info

    # The loader logs the real error with its traceback, and raises one that says to look at the log.
    logger = logging.getLogger("torch.export")
    logger.addFilter(keep_cause)
    try:
        with path.open("rb") as file:
            return torch.export.load(file)
    except Exception as error:
        raise UsageError(
            f"torch.export.load cannot read {path}: {summarize(next(filter(None, causes), error))}\n"
            "If it uses a library's types or ops, name a function that imports the library and returns "
            "torch.export.load(...)"
        ) from None
    finally:
        logger.removeFilter(keep_cause)


def _from_program(exported: ExportedProgram, args: tuple[Any, ...], kwargs: dict[str, Any], name: str) -> Model:
    # The graph takes keyword arguments in the order in which they were exported.
    order = exported.call_spec.in_spec.child(1).context
    if set(kwargs) != set(order):
        raise UsageError(f"{name} takes the keyword arguments {order}, not {list(kwargs)}")
    inputs = list(filter(torch.is_tensor, pytree.tree_leaves((args, [kwargs[key] for key in order]))))
    program = from_exported(exported)
    _require_cpu([*inputs, *filter(torch.is_tensor, program.constants.values())], name)
    if len(inputs) != (count := len(program.placeholders) - len(program.state)):
        raise UsageError(f"{name} takes {count} tensors, not {describe(inputs)}")
    note_origins(program)
    # A saved program has no mode, but its calls show the one that it was exported in.
    arguments = [bound_arguments(node) for node in program.ops]
    trains = any(each.get("training") or each.get("train") for each in arguments)
    notes = ["the program was exported in training mode. Call .eval() before exporting to check inference"] * trains
    return Model(name, program, inputs, warnings=notes, sources=op_sources(program.ops, []))


def _op_sources(program: Program, definitions: Sequence[Any]) -> list[str]:
    # A script would run all over again.
    return op_sources(program.ops, [each for each in definitions if each.__module__ != "__main__"])
