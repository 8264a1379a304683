"""`lowering-tests kernel`: hand-written kernels against their references, from files in KernelBench's layout."""

import argparse
import re
import sys
from pathlib import Path

from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError
from lowering_tests.run.options import add_options, destination, duration, given


def _argument(text: str) -> int | str:
    return int(text) if text.strip().lstrip("-").isdecimal() else text.strip()


def _dimension(text: str) -> tuple[int | str, int]:
    if not (found := re.fullmatch(r"\s*(\S+?)\s*[:=]\s*(-?\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form INPUT:DIM, such as x:-1 or 0:1")
    return _argument(found[1]), int(found[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE.py", help="with Model, ModelNew, get_inputs and get_init_inputs"
    )
    parser.add_argument(
        "--fixed",
        action="append",
        type=_dimension,
        default=[],
        metavar="INPUT:DIM",
        help="keep this dimension's size; may be repeated",
    )
    parser.add_argument(
        "--writes",
        action="append",
        type=_argument,
        default=[],
        metavar="INPUT",
        help="the kernel may overwrite it; may be repeated",
    )
    parser.add_argument("--device", metavar="D", help="move the inputs and ModelNew there, such as cuda")
    parser.add_argument("--seconds", type=duration, metavar="S", help="the time for each file (default: 30)")
    add_options(parser, "dtype", "grad", "precision", "seed", "timeout", "waive", "known", "update-known", "out")
    add_options(parser, "no-isolation")


def execute(arguments: argparse.Namespace) -> int:
    from lowering_tests.known.update import update_known
    from lowering_tests.run.lifecycle import RunLog, started

    if missing := [path for path in arguments.files if not path.is_file()]:
        raise UsageError(f"there is no file {missing[0]}")
    paths, out = list({path.resolve(): path for path in arguments.files}.values()), given(arguments, "out")
    own = {
        "backend": "lowering_tests.kernel.backend:KernelBackend",
        "backend-option": [f"device={arguments.device or 'cpu'}"],
    }
    vars(arguments).update({destination(name): value for name, value in own.items()})
    with started(arguments, echo=False) as run:
        # The worker starts while this process imports torch.
        run.engine.start()
        from lowering_tests.kernel.entry import Options, check_file
        from lowering_tests.kernel.search import DEFAULT_SECONDS
        from lowering_tests.run.progress import stages

        seconds = arguments.seconds or DEFAULT_SECONDS
        options = Options(arguments.fixed, run.settings.dtypes, arguments.writes, run.settings.grad, seconds)
        reports, unusable = [], 0
        with (
            RunLog(run, "kernel", arguments.words, Path(out) if out else None, map(str, paths)) as log,
            stages() as display,
        ):
            for path in paths:
                name = path.stem if sum(each.stem == path.stem for each in paths) == 1 else str(path.with_suffix(""))
                try:
                    reports.append(check_file(run, path, name, arguments.device, options, log, display))
                except UsageError as error:
                    # Of many generated files, some do not even load.
                    unusable += 1
                    run.begin_test(f"kernel::{name}::load")
                    run.sink = log.add
                    run.note(Verdict.ERROR, str(error))
                    print(f"lowering-tests: {error}", file=sys.stderr)
                    continue
                reports[-1].folder = out or ""
                display.say(f"{reports[-1]}\n" if len(paths) > 1 else str(reports[-1]))
    if len(paths) > 1:
        print(f"{sum(map(bool, reports))} of {len(paths)} kernels have no finding")
    if out:
        print(f"run folder: {out}")
    if given(arguments, "update-known") and not unusable:
        failures = [record for report in reports for record in report.failures]
        print(update_known(Path(given(arguments, "known")), failures, full_run=False))
        return 0
    return 2 if unusable else 0 if all(reports) else 1
