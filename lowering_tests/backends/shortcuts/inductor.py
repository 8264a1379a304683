"""Inductor starts the C++ compiler once per kernel, and most of each run goes on the header that they share.

Here the kernels of one graph, with their text and flags unchanged, are compiled as one file.
"""

import array
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._inductor import async_compile, codecache, exc

from lowering_tests.backends.shortcuts import Patch

_HEADER = "#include <torch/csrc/inductor/cpp_prefix.h>"
_compile_alone = async_compile.AsyncCompile.cpp_pybinding
_wait = async_compile.AsyncCompile.wait


class _Kernel(NamedTuple):
    argument_types: list[str]
    source: str


def patches() -> list[Patch]:
    return [(async_compile.AsyncCompile, "cpp_pybinding", _postpone), (async_compile.AsyncCompile, "wait", _compile)]


def _postpone(compiler: Any, argument_types: list[str], source: str) -> Any:
    if all(kind.endswith("*") or kind == "const int64_t" for kind in argument_types) and source.count("#include") == 1:
        return _Kernel(argument_types, source)
    return _compile_alone(compiler, argument_types, source)


def _compile(compiler: Any, scope: dict[str, Any]) -> None:
    """`scope` holds the globals of a generated module, which has just declared its kernels."""
    kernels = {name: value for name, value in scope.items() if isinstance(value, _Kernel)}
    entry = _compile_together(list(kernels.values())) if len(kernels) > 1 else None
    for number, (name, kernel) in enumerate(kernels.items()):
        scope[name] = functools.partial(_call, entry, number) if entry else _compile_alone(compiler, *kernel)
    _wait(compiler, scope)


def _compile_together(kernels: Sequence[_Kernel]) -> Callable[[int, int], None] | None:
    definitions, cases = [], []
    for number, kernel in enumerate(kernels):
        definitions.append(f"#define kernel kernel_{number}\n{kernel.source.replace(_HEADER, '')}\n#undef kernel\n")
        arguments = ", ".join(f"({kind})words[{position}]" for position, kind in enumerate(kernel.argument_types))
        cases.append(f"case {number}: return kernel_{number}({arguments});\n")
    source = (
        f'{_HEADER}\n{"".join(definitions)}extern "C" void kernel(int64_t number, uintptr_t address) {{\n'
        f"auto words = (const int64_t*)address;\nswitch (number) {{\n{''.join(cases)}}}\n}}\n"
    )
    try:
        return codecache.CppPythonBindingsCodeCache.load_pybinding(["int64_t", "uintptr_t"], source)
    except exc.CppCompileError:  # compiled alone, the kernel at fault gives Inductor's own message
        return None


def _call(entry: Callable[[int, int], None], number: int, *arguments: Any) -> None:
    words = array.array("q", [value.data_ptr() if isinstance(value, torch.Tensor) else value for value in arguments])
    entry(number, words.buffer_info()[0])
