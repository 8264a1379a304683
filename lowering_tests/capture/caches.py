"""Makes the key-value caches of `transformers` flat, so that their tensors are a graph's inputs and outputs."""

import copy
import importlib
from collections.abc import Iterable
from typing import Any

import torch
from torch.utils import _pytree as pytree


def make_caches_flat(values: Any) -> None:
    for kind in {
        type(leaf) for leaf in pytree.tree_leaves(values) if type(leaf).__module__.startswith("transformers.")
    }:
        if kind.__name__ == "DynamicCache":
            # It knows how, but only does when it is asked to.
            importlib.import_module("transformers.integrations.executorch").register_dynamic_cache_export_support()
        elif kind.__name__ == "StaticCache":
            pytree.register_pytree_node(kind, _flattened, _rebuilt, flatten_with_keys_fn=_flattened_with_keys)


class _Outline:
    """A cache without its tensors."""

    def __init__(self, cache: Any) -> None:
        self.places = [
            (at, name)
            for at, layer in enumerate(cache.layers)
            for name, each in vars(layer).items()
            if torch.is_tensor(each)
        ]
        self.cache = _with(cache, self.places, [None] * len(self.places))

    def __repr__(self) -> str:
        return repr([(type(layer).__name__, vars(layer)) for layer in self.cache.layers])

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


def _with(cache: Any, places: list[tuple[int, str]], values: Iterable[Any]) -> Any:
    other = copy.copy(cache)
    other.layers = list(map(copy.copy, cache.layers))
    for (at, name), value in zip(places, values, strict=True):
        setattr(other.layers[at], name, value)
    return other


def _flattened(cache: Any) -> tuple[list[Any], _Outline]:
    outline = _Outline(cache)
    return [getattr(cache.layers[at], name) for at, name in outline.places], outline


def _flattened_with_keys(cache: Any) -> tuple[list[tuple[Any, Any]], _Outline]:
    values, outline = _flattened(cache)
    return [(pytree.SequenceKey(at), value) for at, value in enumerate(values)], outline


def _rebuilt(values: Iterable[Any], outline: _Outline) -> Any:
    return _with(outline.cache, outline.places, values)
