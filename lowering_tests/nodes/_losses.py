"""Cases for the loss functions."""

import functools
from typing import Any

import torch

from lowering_tests import inputs
from lowering_tests.inputs import INF, NAN, TAIL, Table


class WithReduction(torch.nn.Module):
    """The base of the losses. By default it keeps every element, as a mean would hide one that is wrong."""

    def __init__(self, reduction: str = "none") -> None:
        super().__init__()
        self.reduction = reduction


def reductions(first: inputs.Maker, second: inputs.Maker) -> Table:
    """(reduction, input, target) for a loss that compares element with element."""

    def case(reduction: str, *shape: int) -> tuple[Any, ...]:
        return reduction, first(*shape), second(*shape)

    return {
        "sum": lambda: case("sum", 3, 5, 7),
        "mean_of_257": lambda: case("mean", 257),
        "mean_of_one": lambda: case("mean", 1, 1),
        "mean_of_nothing": lambda: case("mean", 0, 3),
        "zero_dim": lambda: ("none", first(1)[0], second(1)[0]),
        "channels_last_with_contiguous": lambda: ("none", first(2, 3, 5, 4).movedim(-1, 1), second(2, 4, 3, 5)),
    }


#: (reduction, input, target) for a loss of the difference.
DIFFERENCES: Table = {
    **reductions(torch.randn, torch.randn),
    "nan": lambda: ("none", inputs.planted(NAN, TAIL), torch.randn(TAIL)),
    "infinity": lambda: ("none", torch.randn(TAIL), inputs.planted(INF, TAIL)),
    "infinity_in_both": lambda: ("none", torch.tensor([INF, 1.0, INF]), torch.tensor([INF, 2.0, -INF])),
    "half_with_float": lambda: ("none", torch.randn(TAIL).half(), torch.randn(TAIL)),
    "large_mean": lambda: ("mean", torch.randn(TAIL) + 1000, torch.randn(TAIL) + 1000),
    "broadcast": lambda: ("mean", torch.randn(3, 1), torch.randn(5)),
}


def quarters() -> tuple[torch.Tensor, torch.Tensor]:
    """An input and a target that differ by every quarter from -4 to 4."""
    target = inputs.ties(33)
    return target + torch.arange(-16, 17) / 4, target


def labels(classes: int, *shape: int) -> torch.Tensor:
    """Each class in turn, starting from the last, so that every class that fits is there."""
    return (classes - 1 - torch.arange(torch.Size(shape).numel()) % classes).view(shape)


def class_weights(classes: int) -> torch.Tensor:
    return 0.25 + 2 * torch.rand(classes)


def _classified(*shape: int, weighted: bool = False, **settings: Any) -> dict[str, Any]:
    x, target = torch.randn(shape) * 2, labels(shape[1], shape[0], *shape[2:])
    return {"tensors": (x, target, class_weights(shape[1])) if weighted else (x, target), **settings}


def _given(x: torch.Tensor, target: list[int] | int, **settings: Any) -> dict[str, Any]:
    return {"tensors": (x, torch.tensor(target)), **settings}


#: `tensors` and settings for a loss of class labels. The tensors are scores, labels and perhaps weights.
LABELLED: Table = {
    "each_sample": functools.partial(_classified, 7, 5),
    "sum": functools.partial(_classified, 7, 5, reduction="sum"),
    "weight": functools.partial(_classified, 7, 5, weighted=True),
    "mean_divides_by_the_weights": functools.partial(_classified, 7, 5, weighted=True, reduction="mean"),
    "ignore_index": functools.partial(_classified, 7, 5, ignore_index=3),
    "image_with_all_settings": functools.partial(
        _classified, 2, 5, 3, 4, weighted=True, ignore_index=0, reduction="mean"
    ),
    "sequence": functools.partial(_classified, 2, 5, 5),
    "257_classes": functools.partial(_classified, 3, 257),
    "257_samples": functools.partial(_classified, 257, 3, reduction="mean"),
    "mean_leaves_padding_out": lambda: _given(torch.randn(4, 5), [1, -100, 4, -100], reduction="mean"),
    "mean_of_only_padding": lambda: _given(torch.randn(2, 5), [-100, -100], reduction="mean"),
    "nan_in_an_ignored_sample": lambda: _given(
        torch.randn(3, 5).index_fill(0, torch.tensor(1), NAN), [2, -100, 0], reduction="sum"
    ),
    "masked_class": lambda: _given(torch.randn(3, 5).index_fill(1, torch.tensor(1), -INF), [0, 4, 2]),
    "nan": lambda: _given(torch.randn(3, 5).index_fill(1, torch.tensor(1), NAN), [1, 4, 2]),
    "masked_label": lambda: _given(torch.randn(3, 5).index_fill(1, torch.tensor(1), -INF), [0, 1, 2]),
    "no_samples": functools.partial(_classified, 0, 5),
    "no_batch": lambda: _given(torch.randn(5), 3),
    "channels_last": lambda: {"tensors": (inputs.channels_last(2, 5, 3, 4), labels(5, 2, 3, 4))},
}
#: Labels that scores of shape (3, 5) cannot have.
BAD_LABELS: Table = {"past_the_last": lambda: torch.tensor([0, 5, 1]), "too_few": lambda: torch.tensor([0, 1])}
