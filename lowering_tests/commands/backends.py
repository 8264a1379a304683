"""`lowering-tests backends`."""

import argparse

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lowering_tests.backends import registry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "--backend also takes package.module:object, path/file.py:object, compile:NAME and device:NAME."


def execute(arguments: argparse.Namespace) -> int:
    rows = []
    for name, built_in in registry.BUILT_IN.items():
        remedy = registry.missing(name)
        rows.append((name, f"needs {remedy}" if remedy else "installed", built_in.summary))
    rows += [(name, "installed", f"entry point {point.value}") for name, point in registry.entry_points().items()]
    rows.append(("compile:NAME", "", "any backend registered with torch.compile"))
    rows.append(("compile:tensorrt", "untested", "Torch-TensorRT; it has not been run on a GPU"))
    rows.append(("device:NAME", "", "any torch device in eager, such as xla or a PrivateUse1 one"))
    rows.append(("device:cuda", "untested", "CUDA, as with the option device=cuda; it has not been run on a GPU"))
    rows.append(("path/file.py:object", "", "your own; also package.module:object"))
    table = Table("backend", "state", "what it is", box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=120).print(table)
    return 0
