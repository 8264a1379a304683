"""`lowering-tests run`: pytest, with this suite's defaults."""

import argparse
import os
from pathlib import Path

from lowering_tests.errors import UsageError
from lowering_tests.run.options import OPTIONS, add_options, add_workers, default_workers, given, quieten_torch

# pytest's statuses: 2 is an interruption or a file that does not import, 3 its own failure, 5 an empty selection.
_EXIT_CODES = {0: 0, 1: 1, 2: 2, 3: 1, 4: 2, 5: 2}
# Starting a worker costs as much as a few files' tests, and `--quick` takes only one in fifteen.
_FILES_PER_WORKER, _QUICK_FILES_PER_WORKER = 8, 48


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="test files, folders or ids (default: the built-in suite)"
    )
    add_options(parser, *OPTIONS)
    add_workers(parser)
    parser.add_argument(
        "--tx", action="append", default=[], metavar="SPEC", help="an xdist worker, such as socket=HOST:PORT"
    )
    parser.add_argument("-k", dest="keyword", metavar="EXPRESSION", help="only tests whose names match, as in pytest")
    parser.add_argument("-x", dest="exit_first", action="store_true", help="stop at the first failed test")
    parser.add_argument("-v", dest="verbose", action="store_true", help="name each test as it ends")
    parser.add_argument("--junitxml", "--junit-xml", metavar="FILE", help="write JUnit XML, with each check's verdict")


def execute(arguments: argparse.Namespace) -> int:
    quieten_torch()
    import pytest

    from lowering_tests.run import junit
    from lowering_tests.run.collector import COMMAND_LINE
    from lowering_tests.run.progress import ProgressBar

    if arguments.junitxml:
        junit.write_unfinished(arguments.junitxml)

    class Invocation:
        interrupted = False

        def pytest_configure(self, config: pytest.Config) -> None:
            config.stash[COMMAND_LINE] = arguments.words

        def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
            # pytest and xdist stop a run with subclasses of their own.
            self.interrupted = excinfo.type is KeyboardInterrupt

    invocation = Invocation()
    plugins = [invocation] if arguments.verbose else [invocation, ProgressBar()]
    status = pytest.main(_pytest_arguments(arguments), plugins)
    if invocation.interrupted:
        raise KeyboardInterrupt
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise UsageError("the selection holds no test that ran, or none for one of its ops")
    return 1 if status == pytest.ExitCode.INTERRUPTED and arguments.exit_first else _EXIT_CODES.get(status, 1)


def _pytest_arguments(arguments: argparse.Namespace) -> list[str]:
    from lowering_tests.common import opnames
    from lowering_tests.run.selection import PACKAGE, SUITE, suite_files

    words = ["-p", "lowering_tests.plugin", "-p", "no:cacheprovider", "-v" if arguments.verbose else "-q"]
    words += ["--tb=short", "-rN", "--disable-warnings", f"--lowering-seed={given(arguments, 'seed') or 0}"]
    for name in OPTIONS:
        if (value := given(arguments, name)) is None:
            continue
        for each in value if isinstance(value, list) else [value]:
            words.append(f"--lowering-{name}" if each is True else f"--lowering-{name}={each}")
    if arguments.keyword:
        words.append(f"-k={arguments.keyword}")
    if arguments.exit_first:
        words.append("-x")
    if arguments.junitxml:
        # The default family, xunit2, allows a test no properties.
        words += [f"--junitxml={arguments.junitxml}", "--override-ini=junit_family=xunit1"]

    paths = [_locate(path, PACKAGE) for path in arguments.paths] or [str(PACKAGE / folder) for folder in SUITE]
    if all(Path(path.partition("::")[0]).resolve().is_relative_to(PACKAGE) for path in paths):
        # The configuration and plugins of the project that the command is run from have no say in the built-in suite.
        words += ["--disable-plugin-autoload", "-p", "xdist.plugin", "--assert=plain", "--lowering-built-in"]
        words += [f"--config-file={os.devnull}", f"--rootdir={PACKAGE}", f"--confcutdir={PACKAGE}"]
    if arguments.paths:
        files = sum(len(list(Path(path).rglob("*.py"))) if Path(path).is_dir() else 1 for path in paths)
    else:
        files = len(suite_files([opnames.canonical(op) for op in given(arguments, "op") or ()]))
    worth_starting = files // (_QUICK_FILES_PER_WORKER if given(arguments, "quick") else _FILES_PER_WORKER)
    workers = min(default_workers(arguments), worth_starting) if arguments.workers is None else arguments.workers
    if arguments.tx:
        specs = [spec if "chdir=" in spec else f"{spec}//chdir={os.getcwd()}" for spec in arguments.tx]
        # xdist refuses to send a remote worker any bare path that it has not copied there itself.
        hidden = [f"--lowering-path={path}" for path in paths]
        return [*words, "--dist=load", *(f"--tx={spec}" for spec in specs), *hidden]
    if workers > 1:
        words.append(f"-n={workers}")
    return [*words, *paths]


def _locate(path: str, package: Path) -> str:
    """A path as given, or a built-in test's id as the records spell it."""
    file = path.partition("::")[0]
    if Path(file).exists():
        return path
    if (package / file).exists():
        return str(package / path)
    raise UsageError(f"there is no file or folder {file}")
