"""A scan as a node file declares it, and the programs that it stands for."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from lowering_tests.capture import Subject
from lowering_tests.engine.request import Request, Shapes, op_list
from lowering_tests.errors import did_you_mean, summarize
from lowering_tests.scan import spaces
from lowering_tests.scan.spaces import Chooser, Discarded
from lowering_tests.scan.tensors import TensorSpec

#: A space with at most this many combinations is run in full.
SMALL = 64
DYNAMIC = "dynamic"
Values = dict[str, Any]


@dataclass
class Sample:
    """One valid program."""

    #: The module with the compile's example inputs, and then with the inputs of other sizes.
    subjects: list[Subject]
    request: Request
    #: The arguments of the module's constructor.
    arguments: Values
    #: What torch's generator was seeded with just before the module was made.
    seed: int = 0


def insist_on_eager(subjects: Iterable[Subject]) -> None:
    try:
        results = [result for subject in subjects for result in subject.run_eager()]
    except Exception as error:
        raise Discarded(f"eager rejects it: {summarize(error, 200)}") from error
    for result in filter(torch.is_tensor, results):
        if result.layout != torch.strided or result.dtype == torch.complex32:
            raise Discarded("it gives a sparse or complex32 tensor, which torch has too few ops to compare")


def has_next_to_none(valid: int, discarded: int) -> bool:
    return valid == 0 or valid * 20 < valid + discarded


class Declaration:
    """The programs that a `Scan` describes."""

    def __init__(
        self,
        module: Callable[..., Any],
        fusible_ops: Iterable[Any] | None,
        /,
        *,
        valid: Callable[..., bool] | None = None,
        dynamic: Any = None,
        fusion_blocklist: Iterable[Any] | None = None,
        expected_groups: int | None = None,
        eager_ops: Iterable[Any] | None = None,
        **named_spaces: Any,
    ) -> None:
        self.module, self._valid = module, valid
        self._spaces = {**named_spaces, DYNAMIC: dynamic}
        self.request = Request(
            op_list(fusible_ops),
            op_list(fusion_blocklist, must_exist=True),
            expected_groups,
            None if eager_ops is None else op_list(eager_ops, must_exist=True),
        )
        self._settings: list[inspect.Parameter] = []
        if isinstance(module, type) and issubclass(module, torch.nn.Module):
            self._settings = [each for each in inspect.signature(module).parameters.values() if not _is_rest(each)]
            self._inputs = list(inspect.signature(module.forward).parameters.values())[1:]
        elif inspect.isfunction(module):
            self._inputs = list(inspect.signature(module).parameters.values())
        else:
            raise TypeError(f"a scan takes a module's class or a Python function, not {module!r}")
        self._check_names()
        #: The choices of each combination, if the space is small.
        self.all_choices = spaces.all_choices(self.draw_unchecked, SMALL)

    @property
    def parameters(self) -> list[str]:
        """The declared names that reach the program; the others are helpers."""
        taken = {each.name for each in (*self._settings, *self._inputs)}
        return [name for name in self._spaces if name in taken or name == DYNAMIC]

    def _check_names(self) -> None:
        """A misspelt name would otherwise leave its argument at the default, and the scan green."""
        known = {each.name: each for each in (*self._settings, *self._inputs)}
        asked_for = set(_names_asked_for([self._spaces, self._valid]))
        for name in self._spaces.keys() - known.keys() - asked_for - {DYNAMIC}:
            raise TypeError(
                f"{name} is no parameter of {self.module.__name__}, and no other space uses it."
                + did_you_mean(name, known)
            )
        for name, parameter in known.items():
            if parameter.default is parameter.empty and not _is_rest(parameter) and name not in self._spaces:
                raise TypeError(f"the scan of {self.module.__name__} needs a space for {name}")

    @property
    def first_input(self) -> str:
        return self._inputs[0].name

    def draw_unchecked(self, chooser: Chooser, fixed: Mapping[str, Any] = {}) -> Values:
        values: Values = {}
        for name, space in {**self._spaces, **fixed}.items():
            with chooser.unit():
                values[name] = spaces.draw(space, chooser, values)
        return values

    def draw(self, chooser: Chooser, fixed: Mapping[str, Any] = {}) -> Values:
        """Raises `Discarded` for what the predicate rules out. Nothing has run by then, so eager cannot crash on it.

        `fixed` holds spaces that take the place of the declared ones.
        """
        values = self.draw_unchecked(chooser, fixed)
        if self._valid and not spaces.call_with(self._valid, values):
            raise Discarded("the predicate rules it out")
        return values

    def build(self, values: Values, seed: int) -> Sample:
        """Raises `Discarded` if eager rejects the program."""
        sized = _at_each_size(values)
        settings = {each.name: values[each.name] for each in self._settings if each.name in values}
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed + 1)
            arguments, *input_sets = pytree.tree_map_only(
                TensorSpec, TensorSpec.build, [settings, *map(self._positional, sized)]
            )
            torch.default_generator.manual_seed(seed)
            try:
                module = self.module(**arguments) if isinstance(self.module, type) else self.module
            except Exception as error:
                raise Discarded(f"the module rejects it: {summarize(error, 200)}") from error
            subjects = [Subject.of(module, inputs) for inputs in input_sets]
            insist_on_eager(subjects)
        return Sample(subjects, self.request, arguments, seed)

    def _positional(self, values: Values) -> list[Any]:
        given = [position for position, each in enumerate(self._inputs) if each.name in values]
        inputs: list[Any] = []
        for each in self._inputs[: max(given, default=-1) + 1]:
            inputs += values.get(each.name, ()) if _is_rest(each) else [values.get(each.name, each.default)]
        return inputs


def _is_rest(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def _names_asked_for(space: Any) -> Iterable[str]:
    if isinstance(space, TensorSpec):
        space = vars(space)
    if inspect.isfunction(space):
        yield from inspect.signature(space).parameters
    elif isinstance(space, list | tuple | dict):
        for item in space.values() if isinstance(space, dict) else space:
            yield from _names_asked_for(item)


def _at_each_size(values: Values) -> list[Values]:
    """The values at the `opt`, `min` and `max` shapes."""
    dynamic: Mapping[str, Any] = values[DYNAMIC] or {}
    sized = [dict(values) for _ in range(3 if dynamic else 1)]
    for name, varying in dynamic.items():
        if not isinstance(spec := values.get(name, ...), TensorSpec | None):
            raise TypeError(f"dynamic names {name}, which is not one of the scan's tensors")
        if spec is not None:
            for each, shape in zip(sized, _shapes(spec, varying), strict=True):
                each[name] = replace(spec, shape=tuple(shape))
    return sized


def _shapes(spec: TensorSpec, varying: Any) -> list[Any]:
    if isinstance(varying, Shapes):
        return [spec.shape if varying.opt is None else varying.opt, varying.min, varying.max]
    # The drawn shape is the least, since a program that is valid stays so as it grows. Equal sizes grow alike.
    opt, largest = list(spec.shape), list(spec.shape)
    for dim in varying:
        opt[dim], largest[dim] = spec.shape[dim] + 2, 2 * spec.shape[dim] + 3
    return [opt, spec.shape, largest]
