"""Copies an adapter's own calls to the vendor into a script, so that a reproducer takes the very same route.

The adapter's methods become plain functions. Its options are filled in, branches that they rule out are dropped, and
the imports, constants and helpers that are still needed come along.
"""

import ast
import functools
import inspect
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class Route:
    """Source that defines `load`, which compiles a module without side effects and returns a function to call it."""

    imports: tuple[str, ...]
    definitions: str
    #: Whether `load` takes an exported program, or else a module and its example inputs.
    exports: bool = True
    #: Whether that function takes and gives NumPy arrays, or else tensors.
    takes_arrays: bool = True
    #: An environment variable to set before the vendor is imported.
    telemetry_switch: str | None = None

    @property
    def preamble(self) -> list[str]:
        silence = ["import os", "", f'os.environ["{self.telemetry_switch}"] = "1"'] if self.telemetry_switch else []
        return [*silence, *sorted({*self.imports, "import torch"}, key=lambda line: (line.startswith("from"), line))]


class NotPortable(Exception):
    """The code needs something that cannot be written into a script, such as an object that the adapter holds."""


def source_of(adapter: object, *functions: Callable[..., Any], lasts: bool = False) -> tuple[tuple[str, ...], str]:
    """The imports, and the definitions. `functions` are methods of `adapter`, or plain functions.

    Source that `lasts` serves many compiles. It keeps its caches, and private attributes on a global called `self`.
    """
    script = _Script(adapter, lasts)
    for function in functions:
        script.define(function)
    return tuple(script.imports), "\n\n\n".join(filter(None, script.definitions.values()))


class _Script:
    def __init__(self, adapter: object, lasts: bool) -> None:
        self.adapter, self.lasts = adapter, lasts
        self.imports: list[str] = []
        self._functions: dict[str, Callable[..., Any]] = {}
        self.definitions: dict[str, str] = {}

    def define(self, function: Callable[..., Any]) -> str:
        """Returns its name in the script."""
        name = function.__name__.lstrip("_") if inspect.ismethod(function) else function.__name__
        if self._functions.setdefault(name, function) != function:
            raise NotPortable
        if name not in self.definitions:
            self.definitions[name] = ""
            tree = self.rewritten(function)
            tree.name = name
            self.definitions[name] = ast.unparse(ast.fix_missing_locations(tree)).replace("\n\n", "\n")
        return name

    def rewritten(self, function: Callable[..., Any]) -> ast.FunctionDef:
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
            module = sys.modules[function.__module__]
        except (OSError, TypeError, SyntaxError, KeyError) as error:
            raise NotPortable from error
        if not isinstance(tree, ast.FunctionDef) or getattr(function, "__closure__", None):
            raise NotPortable
        tree.decorator_list, tree.body = [], tree.body[ast.get_docstring(tree) is not None :]
        this = tree.args.args.pop(0).arg if inspect.ismethod(function) else None
        own = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        own |= {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        rewriter = _Rewriter(self, module, this, own)
        return rewriter.with_what_it_needs(rewriter.visit(tree))

    def bring(self, name: str, module: ModuleType) -> None:
        """Makes a global name of `module` mean the same in the script."""
        value = vars(module)[name]
        if inspect.isfunction(value) and value.__module__.startswith(("lowering_tests.", module.__name__)):
            self.define(value)
        elif (binding := _bindings(module).get(name)) is None:
            raise NotPortable
        elif isinstance(binding, ast.Import | ast.ImportFrom):
            self.imports.append(ast.unparse(binding))
        elif name not in self.definitions:
            self.definitions[name] = ast.unparse(_Rewriter(self, module, None, {name}).with_what_it_needs(binding))


@functools.cache
def _bindings(module: ModuleType) -> dict[str, ast.stmt]:
    """The statement that gives each global name of the module its value."""
    found: dict[str, ast.stmt] = {}
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.Import):
            found |= {(each.asname or each.name).partition(".")[0]: ast.Import([each]) for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            parent = module.__name__.rsplit(".", node.level)[0]
            origin = f"{parent}.{node.module or ''}".rstrip(".") if node.level else node.module
            found |= {each.asname or each.name: ast.ImportFrom(origin, [each], 0) for each in node.names}
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            found[node.targets[0].id] = node
    return found


def _literal(value: Any) -> ast.expr | None:
    try:
        node = ast.parse(repr(value), mode="eval").body
        return node if ast.literal_eval(node) == value else None
    except (SyntaxError, ValueError):
        return None


def _is_literal(node: ast.AST) -> bool:
    try:
        ast.literal_eval(node)  # type: ignore[arg-type]
    except (ValueError, TypeError):
        return False
    return True


class _Rewriter(ast.NodeTransformer):
    def __init__(self, script: _Script, module: ModuleType, this: str | None, own: set[str]) -> None:
        """`this` is the name of `self`, and `own` holds the function's local names."""
        self._script, self._module, self._this, self._own = script, module, this, own

    def with_what_it_needs(self, tree: Any) -> Any:
        kept = [node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute) and self._is_kept(node)]
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id == self._this and node not in kept:
                raise NotPortable
            if isinstance(node, ast.Name) and node.id not in self._own and node.id in vars(self._module):
                self._script.bring(node.id, self._module)
        return tree

    def _is_kept(self, node: Any) -> bool:
        is_private = isinstance(node, ast.Attribute) and ast.unparse(node).startswith("self._")
        return self._script.lasts and is_private and isinstance(node.value, ast.Name)

    def _member(self, node: ast.AST) -> Any:
        """What `self.name` is; `...` for any other expression."""
        is_member = isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == self._this
        return getattr(self._script.adapter, node.attr, ...) if is_member else ...  # type: ignore[attr-defined]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns = None
        self.visit(node.args)
        statements, node.body = node.body, []
        # A branch that is always taken may end it early.
        while statements and not (node.body and isinstance(node.body[-1], ast.Return)):
            node.body += self.generic_visit(ast.Module([statements.pop(0)], [])).body  # type: ignore[attr-defined]
        return node

    def visit_arg(self, node: ast.arg) -> Any:
        return ast.arg(node.arg)

    def visit_Assign(self, node: ast.Assign) -> Any:
        # What the adapter keeps on itself is for the harness.
        is_ours = ast.unparse(node.targets[0]).startswith(f"{self._this}.") and isinstance(node.value, ast.Name)
        return None if is_ours and not self._is_kept(node.targets[0]) else self.generic_visit(node)

    def visit_Return(self, node: ast.Return) -> Any:
        """`return self.method(a, b)` becomes that method's lines, if its parameters are called `a` and `b` too."""
        if isinstance(call := node.value, ast.Call) and inspect.ismethod(method := self._member(call.func)):
            given = list(map(ast.unparse, [*call.args, *call.keywords]))
            if given == list(inspect.signature(method).parameters):
                return self._script.rewritten(method).body
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id in self._own or node.id not in vars(self._module):
            return node
        value = vars(self._module)[node.id]
        # A script calls everything once, and needs no cache.
        is_cached = hasattr(value, "cache_info") and not self._script.lasts
        if is_cached and isinstance(binding := _bindings(self._module).get(node.id), ast.Assign):
            return binding.value.args[0] if isinstance(binding.value, ast.Call) else node
        return _literal(value) or node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        member = self._member(node)
        if inspect.ismethod(member):
            return ast.Name(self._script.define(member), ast.Load())
        return (None if member is ... or self._is_kept(node) else _literal(member)) or self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        if self._member(node.func) == getattr(self._script.adapter, "option", None):
            return ast.Constant(self._member(node.func)(*map(ast.literal_eval, node.args)))
        self.generic_visit(node)
        if ast.unparse(node.func) == "getattr" and len(node.args) == 2 and isinstance(node.args[1], ast.Constant):
            return ast.Attribute(node.args[0], str(node.args[1].value), ast.Load())
        return self._folded(node, node.args) if ast.unparse(node.func) in ("int", "float") else node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        return self._folded(node, [node.value, node.slice])

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        return self._folded(node, [node.left, *node.comparators])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return self._folded(node, [node.operand])

    def visit_If(self, node: ast.If | ast.IfExp) -> Any:
        node.test = self.visit(node.test)
        if not _is_literal(node.test):
            return self.generic_visit(node)
        taken = node.body if ast.literal_eval(node.test) else node.orelse
        return self.generic_visit(ast.Module(taken, [])).body if isinstance(taken, list) else self.visit(taken)  # type: ignore[attr-defined]

    visit_IfExp = visit_If

    def _folded(self, node: ast.expr, parts: list[ast.expr]) -> ast.expr:
        return (_literal(eval(ast.unparse(node), {})) if all(map(_is_literal, parts)) else None) or node
