"""Tensors and graphs as Python source that needs nothing but torch."""

import base64
import keyword
import math
import operator
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import Node
from torch.utils.weak import WeakTensorKeyDictionary

from lowering_tests.graph.schema import INT8_LIBRARY
from lowering_tests.graph.tensors import is_float8, is_plain, storage_id, whole_storage

# Larger tensors are written as compressed bytes, which nobody reads but which stay short.
LARGEST_LITERAL = 512
_LARGEST_NESTED = 8
_sources = WeakTensorKeyDictionary()

_UNPACK = """def unpack(text, dtype):
    import base64, zlib

    return torch.frombuffer(bytearray(zlib.decompress(base64.b64decode(text))), dtype=dtype)
"""


def indented(lines: Sequence[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")


def helpers_for(source: str) -> list[str]:
    """What `source` needs beside torch."""
    needs = {
        " operator.": "import operator",
        "torch.ops.torchvision.": "import torchvision",
        "torch.ops.torchao.": "import torchao.quantization",
        "torch.ops.quantized_decomposed.": f"import {INT8_LIBRARY}  # noqa: F401 (for what it registers)",
        'unpack("': _UNPACK,
    }
    return [helper for sign, helper in needs.items() if sign in source]


def preamble(source: str, imports: Sequence[str] = ()) -> str:
    """The start of a file that goes on with `source`."""
    helpers = helpers_for(source)
    lines = [*(helper for helper in helpers if helper != _UNPACK), "import torch", *imports]
    return "\n".join(lines) + "\n\n\n" + (f"{_UNPACK}\n\n" if _UNPACK in helpers else "")


def literal(value: Any, names: Mapping[Node, str] | None = None) -> str:
    if isinstance(value, Node):
        return (names or {}).get(value, value.name)
    if isinstance(value, list | tuple):
        return f"[{', '.join(literal(item, names) for item in value)}]"
    if isinstance(value, torch.Tensor):
        return tensor_text(value)
    if isinstance(value, torch.ScriptObject):
        return _packed_text(value)
    if isinstance(value, torch.device):
        return f"torch.device({str(value)!r})"
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    return f"torch.{value!r}".replace("torch.-", "-torch.") if _is_special(value) else repr(value)


def _is_special(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def made_by(source: str) -> torch.Tensor:
    """The tensor that this source of ours gives, which is then also how it is written."""
    tensor = eval(source, {"torch": torch})
    _sources[tensor] = source
    return tensor


def made_from(tensor: torch.Tensor, template: str) -> torch.Tensor:
    """What this source of ours gives with the tensor for `{x}`. If that has a source, so has the result."""
    result = eval(template.format(x="x"), {"torch": torch, "x": tensor})
    if has_source(tensor) and result is not tensor:
        _sources[result] = template.format(x=_sources[tensor])
    return result


def has_source(tensor: torch.Tensor) -> bool:
    return tensor in _sources


def tensor_text(tensor: torch.Tensor) -> str:
    if has_source(tensor):
        return _sources[tensor]
    if tensor.is_quantized:
        return _quantized_text(tensor)
    tensor = tensor.to_dense().resolve_conj().resolve_neg()
    if not tensor.is_contiguous() or tensor.storage_offset():
        order = sorted(range(tensor.dim()), key=lambda dim: -tensor.stride()[dim])
        if tensor.permute(order).is_contiguous() and not tensor.storage_offset():
            return f"{tensor_text(tensor.permute(order))}.permute({[order.index(dim) for dim in range(tensor.dim())]})"
        return _view_text(tensor, tensor_text(whole_storage(tensor)))
    if is_float8(tensor.dtype):
        return f"{tensor_text(tensor.float())}.to({tensor.dtype})"
    flat, shape = tensor.flatten(), list(tensor.shape)
    dtype = "" if tensor.dtype == torch.float32 else f", dtype={tensor.dtype}"
    if not flat.numel():
        return f"torch.empty({shape}{dtype})"
    if flat.numel() > _LARGEST_NESTED and tensor.is_floating_point() and tensor.element_size() > 1:
        if (flat == 1).all():
            return f"torch.ones({shape}{dtype})"
        if (flat == torch.arange(1, len(flat) + 1)).all():
            return f"torch.arange(1.0, {len(flat) + 1}{dtype}).reshape({shape})"
    if flat.numel() > LARGEST_LITERAL:
        data = base64.b64encode(zlib.compress(flat.view(torch.uint8).numpy().tobytes())).decode()
        return f'unpack("{data}", {tensor.dtype}).reshape({shape})'
    numbers = flat.tolist()
    if tensor.dtype in (torch.float32, torch.float16):
        # The fewest digits that give the same value back.
        numbers = [float(str(number)) for number in flat.numpy()]
    dtype = "" if tensor.dtype in (torch.int64, torch.bool) else dtype
    if flat.numel() <= _LARGEST_NESTED:
        return f"torch.tensor({literal(np.array(numbers, object).reshape(shape).tolist())}{dtype})"
    listed = "\n".join(textwrap.wrap(literal(numbers), 110, subsequent_indent=" " * 8, break_on_hyphens=False))
    return f"torch.tensor({listed}{dtype})" + ("" if tensor.dim() == 1 else f".reshape({shape})")


def input_lines(names: Sequence[str], tensors: Sequence[torch.Tensor]) -> list[str]:
    """Assignments that give the tensors with their shared memory."""
    memories = [(storage_id(each), each.dtype) if is_plain(each) and each.numel() else object() for each in tensors]
    lines = []
    for position, (name, tensor, memory) in enumerate(zip(names, tensors, memories, strict=True)):
        if (owner := memories.index(memory)) != position:
            text = _view_text(tensor, names[owner])
        elif memories.count(memory) > 1 and tensor.nbytes < tensor.untyped_storage().nbytes():
            text = _view_text(tensor, tensor_text(whole_storage(tensor)))
        else:
            text = tensor_text(tensor)
        lines.append(f"{name} = {text}")
    return lines


def _view_text(tensor: torch.Tensor, memory: str) -> str:
    return f"{memory}.as_strided({list(tensor.shape)}, {list(tensor.stride())}, {tensor.storage_offset()})"


def _quantized_text(tensor: torch.Tensor) -> str:
    integers = tensor_text(tensor.int_repr())
    if tensor.qscheme() == torch.per_tensor_affine:
        return f"torch._make_per_tensor_quantized_tensor({integers}, {tensor.q_scale()!r}, {tensor.q_zero_point()})"
    parameters = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points(), tensor.q_per_channel_axis()
    return f"torch._make_per_channel_quantized_tensor({integers}, {literal(parameters)[1:-1]})"


def _packed_text(packed: Any) -> str:
    kind = packed._type().name()
    if kind.startswith("Linear"):
        weight, bias = packed.unpack()
        op, arguments = "linear_prepack" if weight.is_quantized else "linear_prepack_fp16", [weight, bias]
    elif kind.startswith("Conv"):
        transposed = packed.transpose()
        op = f"conv{'_transpose' if transposed else ''}{kind[4:6]}_prepack"
        paddings = [packed.padding(), packed.output_padding()] if transposed else [packed.padding()]
        arguments = [*packed.unpack(), packed.stride(), *paddings, packed.dilation(), packed.groups()]
    else:
        op, arguments = "embedding_bag_prepack", [torch.ops.quantized.embedding_bag_unpack(packed)]
    return f"torch.ops.quantized.{op}({literal(arguments)[1:-1]})"


def statement(node: Node, names: Mapping[Node, str] | None = None) -> str:
    """`add = torch.ops.aten.add.Tensor(x0, x1, alpha=2)`."""
    target: Any = node.target
    if target is operator.getitem:
        return f"{node.name} = {literal(node.args[0], names)}[{node.args[1]}]"
    if isinstance(target, torch._ops.OpOverload):
        function = f"torch.ops.{target}"
    else:
        function = f"{target.__module__.removeprefix('_')}.{target.__name__}"
    return f"{node.name} = {function}({arguments_text(node.args, node.kwargs, names)})"


def arguments_text(args: Sequence[Any], kwargs: Mapping[str, Any], names: Mapping[Node, str] | None) -> str:
    given = {key: literal(value, names) for key, value in kwargs.items()}
    # `from`, an argument of `random_`, is no Python name.
    named = [f"**{{{key!r}: {text}}}" if keyword.iskeyword(key) else f"{key}={text}" for key, text in given.items()]
    return ", ".join([*(literal(each, names) for each in args), *named])


def tuple_text(nodes: Sequence[Any], names: Mapping[Node, str] | None = None) -> str:
    return as_tuple([literal(node, names) for node in nodes])


def as_tuple(sources: Sequence[str]) -> str:
    return f"({sources[0]},)" if len(sources) == 1 else f"({', '.join(sources)})"
