"""A model's outputs: their names, which of their elements count, and the user's own rule for them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, OutputKind

from lowering_tests.backends.registry import user_line
from lowering_tests.capture.subject import Subject
from lowering_tests.engine.references import references
from lowering_tests.engine.result import Result
from lowering_tests.errors import UsageError, did_you_mean, summarize
from lowering_tests.graph.tensors import describe, is_scalar
from lowering_tests.model.report import Output
from lowering_tests.model.target import Target
from lowering_tests.oracle.distance import distance, worst
from lowering_tests.oracle.expectation import Expectation

Mask = Callable[..., torch.Tensor] | None


def output_names(exported: ExportedProgram) -> list[str]:
    """`logits`, `hidden_states[2]`; or `output 1`, if the model gives no name."""
    results = [each.arg for each in exported.graph_signature.output_specs if each.kind == OutputKind.USER_OUTPUT]
    paths = zip(_paths(exported.call_spec.out_spec), results, strict=True)
    kept = [path for path, each in paths if not isinstance(each, ConstantArgument) or is_scalar(each.value)]
    return [path[1:] if path.startswith(".") else f"output {position}" for position, path in enumerate(kept)]


def children_of(spec: Any) -> list[Any]:
    """Of a `TreeSpec`, which has no such method in torch 2.9."""
    return spec.children() if hasattr(spec, "children") else spec.children_specs


def _paths(spec: Any) -> Iterator[str]:
    if spec.is_leaf():
        yield ""
        return
    keys = getattr(spec.context, "_fields", spec.context)
    is_named = isinstance(keys, list | tuple) and [type(key) for key in keys] == [str] * spec.num_children
    for position, child in enumerate(children_of(spec)):
        yield from ((f".{keys[position]}" if is_named else f"[{position}]") + path for path in _paths(child))


@dataclass
class Outputs:
    names: Sequence[str] = ()
    #: By position, the outputs that count. None if all do, wholly.
    masks: dict[int, Mask] | None = None
    accept: Callable[[dict[str, Any], dict[str, Any]], Any] | None = None
    #: Gives the model's arguments their structure.
    example: Subject | None = field(default=None, repr=False)
    #: The positions that a pass may stand on, if those are not the ones that count.
    telling: Sequence[int] = ()

    @classmethod
    def of(cls, target: Target, names: Sequence[str], count: int, example: Subject) -> "Outputs":
        names = names or [f"output {position}" for position in range(count)]
        chosen: Any = [target.outputs] if isinstance(target.outputs, str | int) else target.outputs
        if chosen is None:
            return cls(names, None, target.accept, example)
        masks: dict[int, Mask] = {}
        for key, mask in (chosen if isinstance(chosen, Mapping) else dict.fromkeys(chosen)).items():
            prefixes = f"{key}.", f"{key}["
            found = [at for at, name in enumerate(names) if key in (at, name) or name.startswith(prefixes)]
            if not found:
                hint = did_you_mean(str(key), names)
                raise UsageError(f"the model has no output {key!r}.{hint} Its outputs: {', '.join(names)}")
            masks.update(dict.fromkeys(found, mask))
        if not masks:
            raise UsageError("outputs is empty, so nothing would be judged")
        return cls(names, masks, target.accept, example)

    @property
    def counted(self) -> Sequence[int]:
        return list(self.telling or self.masks or range(len(self.names)))

    def regarded(self, expectation: Expectation, results: Sequence[Any]) -> list[Any]:
        found = list(results)
        for position, expected in enumerate(expectation.expected[: len(self.names)] if self.masks else ()):
            assert self.masks is not None
            if position not in self.masks:
                found[position] = expected
            elif self.masks[position] and describe(found[position]) == describe(expected):
                found[position] = found[position].where(self.mask(position, expectation), expected)
        return found

    def mask(self, position: int, expectation: Expectation) -> torch.Tensor:
        """Which elements count. The user's mask may lack the output's last dimensions."""
        function, expected = (self.masks or {}).get(position), expectation.expected[position]
        if function is None or self.example is None:
            return torch.ones_like(expected, dtype=torch.bool)
        args, kwargs = self.example.args_with(expectation.inputs)
        try:
            mask = torch.as_tensor(function(*args, **kwargs)).bool()
            return mask.reshape(*mask.shape, *[1] * (expected.dim() - mask.dim())).expand(expected.shape)
        except Exception as error:
            which = f"the mask of {self.names[position]}, a {describe(expected)},"
            raise UsageError(f"{which} fails: {summarize(error)}{user_line(error)}") from None

    def insist_on_something(self, expectation: Expectation) -> None:
        if self.masks and not any(self.mask(position, expectation).any() for position in self.masks):
            raise UsageError("the masks leave no element of any output to judge")

    def objection(self, index: int, results: Sequence[Any], expected: Sequence[Any]) -> str | None:
        if self.accept is None:
            return None
        complaint = "the acceptance rule rejects the result" + (f" for sample {index}" if index else "")
        try:
            answer = self.accept(*(dict(zip(self.names, each, strict=False)) for each in (results, expected)))
            return None if answer is None or answer else complaint
        except AssertionError as error:
            return f"{complaint}: {summarize(error)}"
        except Exception as error:
            raise UsageError(f"the acceptance rule raised {summarize(error)}{user_line(error)}") from None

    def measured(self, result: Result) -> list[Output]:
        """Over all the samples that ran."""
        case, results = result.case, result.outcome.results if result.outcome else []
        calls = list(zip(references(case).expectations[: len(case.input_sets)], results, strict=False))
        found = []
        for position, name in enumerate(self.names if calls else ()):
            if (self.masks and position not in self.masks) or not calls[0][0].is_specified(position):
                continue
            added = [self._distance(position, call, got[position], call.expected[position]) for call, got in calls]
            cost = [
                self._distance(position, call, call.expected[position], original[position])
                for (call, _), original in zip(calls, case.expected.uncast, strict=False)
            ]
            found.append(Output(name, worst(added), worst(cost) if cost else None))
        return found

    def _distance(self, position: int, call: Expectation, got: Any, expected: Any) -> dict[str, float]:
        name = self.names[position]
        if not torch.is_tensor(got) or not torch.is_tensor(expected) or got.shape != expected.shape:
            return distance(got, expected)
        named_so = any(word in name for word in ("logit", "score", "prob"))
        are_scores = named_so or (name.startswith("output") and expected.dim() == 2)
        if not (self.masks or {}).get(position):
            return distance(got, expected, are_scores)
        mask = self.mask(position, call)
        rows = mask.any(-1)
        return distance(got.where(mask, 0)[rows], expected.where(mask, 0)[rows], are_scores)
