"""What to check: a model as its user describes it, and the loading of one by name."""

import inspect
import logging
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from lowering_tests.backends.registry import import_object, user_line
from lowering_tests.errors import UsageError, summarize

#: Positional and keyword arguments.
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass
class Target:
    """A model with its inputs. A target function may return one in place of `(module, args, kwargs)`.

    `samples` are more inputs for the same compile, and `steps` are calls in a row that share a state or a cache. Each
    is a tensor, a tuple of args, a dict of kwargs, or `(args, kwargs)`.
    `outputs` names the outputs to judge. A mapping may give each a function that takes the model's arguments, and
    returns which positions count. `accept` is a further rule: it takes the backend's outputs and eager's, each by name,
    and returns whether they will do.
    """

    #: A `torch.nn.Module`, or an `ExportedProgram`, whose example inputs serve unless others are given.
    module: Any
    args: Any = None
    kwargs: Mapping[str, Any] | None = None
    samples: Sequence[Any] = ()
    outputs: Sequence[str | int] | Mapping[str | int, Callable[..., torch.Tensor] | None] | None = None
    accept: Callable[[dict[str, Any], dict[str, Any]], Any] | None = None
    name: str = ""
    #: The user's functions, whose files may register custom ops.
    definitions: Sequence[Any] = field(default=(), repr=False)
    steps: Sequence[Any] = field(default=(), kw_only=True)

    def row(self) -> list[Arguments]:
        """The steps. With no samples, the example is the first of them."""
        if not isinstance(self.steps, list | tuple):
            raise UsageError(f"cannot check the model: steps is {_kind(self.steps)}, not a list")
        alone = replace(self, args=None, kwargs=None) if self.samples else self
        return replace(alone, samples=self.steps).calls()

    def calls(self) -> list[Arguments]:
        """The example, and then the samples."""
        given: list[Any] = [] if self.args is None and self.kwargs is None else [(self.args, self.kwargs)]
        if not isinstance(self.samples, list | tuple):
            raise UsageError(f"cannot check the model: samples is {_kind(self.samples)}, not a list")
        if not given and isinstance(self.module, ExportedProgram):
            if self.module.example_inputs is None and not self.samples:
                name = self.name or "the program"
                raise UsageError(f"{name} holds no example inputs; set example_inputs before saving it")
            given = list(filter(None, [self.module.example_inputs]))
        pairs = [*given, *map(_as_pair, self.samples)] or [((), {})]
        for pair in pairs:
            if problem := _wrong_argument(self.module, *pair):
                raise UsageError(f"cannot check the model: {problem}")
        return [((args,) if torch.is_tensor(args) else tuple(args or ()), dict(kwargs or {})) for args, kwargs in pairs]


def _as_pair(sample: Any) -> tuple[Any, Any]:
    if isinstance(sample, Mapping):
        return (), sample
    is_pair = isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[0], tuple)
    return sample if is_pair and isinstance(sample[1], Mapping) else (sample, None)


def load_target(name: str) -> Target:
    """`file.py:function`, `package.module:function` or a saved `.pt2`."""
    if name.lower().endswith(".pt2"):
        return Target(_load_saved(Path(name)), name=name)
    if ":" not in name:
        raise UsageError(f"{name!r} is not a target. Name file.py:function, package.module:function or a .pt2 file")
    function = import_object(name)
    if isinstance(function, torch.nn.Module) or not callable(function):
        raise UsageError(f"{name} is a {type(function).__name__}, not a function that returns (module, args)")
    try:
        returned = function()
    except (Exception, SystemExit) as error:
        raise UsageError(f"{name} raised {summarize(error)}{user_line(error) or defined_at(function)}") from None
    if isinstance(returned, Target):
        return replace(returned, name=returned.name or name, definitions=[function])
    if isinstance(returned, ExportedProgram):
        returned = returned, None
    if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
        problem: str | None = f"it returned {_kind(returned)}"
    else:
        problem = _wrong_argument(*returned)
    if problem:
        raise UsageError(
            f"{name} must return (module, args) or (module, args, kwargs), but {problem}{defined_at(function)}"
        )
    return Target(*returned[:3], name=name, definitions=[function])  # type: ignore[misc]


def _wrong_argument(module: Any, args: Any, kwargs: Any = None) -> str | None:
    if not isinstance(module, torch.nn.Module | ExportedProgram):
        return f"the module is {_kind(module)}, not a torch.nn.Module"
    if not isinstance(args, tuple | list | torch.Tensor | None):
        hint = "; keyword arguments come third, after ()" if isinstance(args, Mapping) else ""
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


def defined_at(function: Callable[..., Any]) -> str:
    """For a failure whose traceback holds none of the user's code."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"\n  at {code.co_filename}:{code.co_firstlineno}: in {code.co_name}" if code else ""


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
