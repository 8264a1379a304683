"""`lowering-tests new-node`: starts the test file of an op."""

import argparse
from pathlib import Path

from lowering_tests.backends.registry import import_source
from lowering_tests.common import opnames
from lowering_tests.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", help="in any spelling: aten::foo, foo, aten.foo.Tensor, my_library::foo")
    parser.add_argument("--dir", type=Path, default=Path(), help="where to write the file (default: here)")
    parser.add_argument(
        "--import",
        dest="source",
        default="",
        metavar="MODULE",
        help="the module, or path/file.py, that registers a custom op",
    )
    parser.add_argument(
        "--reference",
        metavar="FILE.py:function",
        help="a PyTorch function with the op's arguments. The test then checks the op's own kernel against it",
    )


def execute(arguments: argparse.Namespace) -> int:
    from lowering_tests.emit.scaffold import kernel_scaffold, scaffold, stem_of
    from lowering_tests.run.selection import ops_named_in

    name = opnames.canonical(arguments.op)
    if arguments.source:
        import_source(arguments.source)
    if arguments.reference:
        text, notes = kernel_scaffold(arguments.op, arguments.source, arguments.reference)
    else:
        text, notes = scaffold(arguments.op, arguments.source)
    path = arguments.dir / f"{stem_of(name)}_test.py"
    for file in sorted(arguments.dir.glob("*_test.py")):
        if file == path or (ops_named_in(file) == {name} and not file.name.startswith("quantized_")):
            raise UsageError(f"{file} exists; add your cases there")
    try:
        arguments.dir.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    print(f"wrote {path}", *notes, f"Run it with: lowering-tests run {path}", sep="\n")
    return 0
