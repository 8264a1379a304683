"""`lowering-tests scan`: generated programs, or PyTorch's OpInfo samples, on a backend."""

import argparse
from pathlib import Path

from lowering_tests.common import internals
from lowering_tests.errors import UsageError
from lowering_tests.run.options import add_options, given, positive, quieten_torch

_EXAMPLES = 100
_OPINFO_EXAMPLES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="files, folders or ids of scans (default: the built-in ones)"
    )
    parser.add_argument("--opinfo", action="store_true", help="run PyTorch's OpInfo samples in place of the scans")
    parser.add_argument(
        "--examples",
        type=positive,
        metavar="N",
        help=f"valid programs per scan (default: {_EXAMPLES}), or per OpInfo entry (default: {_OPINFO_EXAMPLES})",
    )
    add_options(parser, "backend", "backend-option", "op", "capture", "dtype", "seed", "timeout", "allow", "known")
    add_options(parser, "waive", "skip", "remote", "precision", "grad", "out", "no-shortcuts", "no-isolation")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.opinfo and arguments.paths:
        raise UsageError("--opinfo takes no PATH; choose its entries with --op")
    quieten_torch()
    from lowering_tests.run.lifecycle import RunLog, started
    from lowering_tests.run.selection import check_ops

    folder = Path(out) if (out := given(arguments, "out")) else None
    examples = arguments.examples or (_OPINFO_EXAMPLES if arguments.opinfo else _EXAMPLES)
    with started(arguments, echo=False) as run:
        # The backend loads while this process imports torch and the scans.
        run.engine.start()
        internals.require(internals.HYPOTHESIS)
        from lowering_tests.scan import discovery, opinfo, report, sweep

        ops = run.settings.ops
        if not arguments.opinfo:
            check_ops(ops)
        targets = opinfo.select(ops) if arguments.opinfo else discovery.discover(arguments.paths, ops)
        with RunLog(run, "scan", arguments.words, folder, arguments.paths, examples=examples) as log:
            tallies = sweep.run_all(targets, run, examples, log)
    report.print_summary(tallies, run.backend.name, arguments.opinfo)
    if summary := log.summary(out):
        print(f"\n{summary}")
    if arguments.opinfo and not any(tally.valid for tally in tallies):
        raise UsageError("none of the selected OpInfo entries has a sample that can be run")
    return int(any(tally.problem or report.new_findings(tally) for tally in tallies))
