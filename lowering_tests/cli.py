"""The `lowering-tests` command. Each subcommand imports torch only once it runs, and only if it needs it."""

import argparse
import gc
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from lowering_tests.common.system import freeze_objects, require_supported
from lowering_tests.errors import UsageError

# Each is a module of `lowering_tests.commands` with `add_arguments(parser)` and `execute(arguments) -> int`.
_COMMANDS = {
    "run": "run the node and pattern tests, or your own, on a backend",
    "scan": "search generated cases for failures, and shrink them",
    "fuzz": "search generated graphs for failures that need several ops",
    "model": "check a whole model: what falls back, and which op is wrong",
    "kernel": "check hand-written kernels against their PyTorch references",
    "triage": "group the failures of a run into findings, the worst first",
    "coverage": "show which ops a run proves, and gate on an op set",
    "captures": "show the tests on which trace, script and export disagree",
    "diff": "show what changed between two runs",
    "report": "write an HTML page or a Markdown table from runs",
    "new-node": "start the test file of an op, built-in or custom",
    "backends": "list the backends and whether they are installed",
}
_NEED_TORCH = ("run", "scan", "fuzz", "model", "kernel", "new-node")
INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def parse(words: list[str]) -> argparse.Namespace:
    """Only the command that is named is imported, since most import torch."""
    parser = argparse.ArgumentParser(prog="lowering-tests", description="Op-by-op tests for PyTorch compiler backends.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:
            command = import_module(f"lowering_tests.commands.{name.replace('-', '_')}")
            command.add_arguments(subparser)
            subparser.set_defaults(execute=command.execute)
    arguments = parser.parse_args(words)
    arguments.words = words
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # CI systems stop a job with SIGTERM, and a closed terminal with SIGHUP. Both deserve Ctrl-C's clean-up.
    stops = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    stops = [each for each in stops if signal.getsignal(each) != signal.SIG_IGN]
    previous = {each: signal.signal(each, signal.default_int_handler) for each in stops}
    try:
        if words and words[0] in _NEED_TORCH:
            require_supported()
        arguments = parse(words)
        return arguments.execute(arguments)
    except UsageError as error:
        print(f"lowering-tests: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("lowering-tests: interrupted", file=sys.stderr)
        return INTERRUPTED
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)


def entry_point() -> NoReturn:
    # With Python's own threshold, collecting takes a fifth of the time that importing torch does, and of an exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main()
    freeze_objects()
    sys.exit(status)
