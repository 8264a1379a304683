"""The pytest entry point. Every pytest run on the machine loads it, so it does nothing until a run is one of ours.

Each option exists as `--lowering-NAME`. The short `--NAME` is added only if the command line uses it and no other
plugin or conftest has claimed it.
"""

import sys
from collections.abc import Generator

import pytest

from lowering_tests.common.system import require_supported
from lowering_tests.errors import UsageError
from lowering_tests.run.options import MAY_RUN_TWICE, OPTIONS, destination, given

_RUN = "lowering-tests-run"
_BORROWED = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lowering_tests", "lowering_tests (--lowering-NAME may be shortened to --NAME)")
    for name, attributes in OPTIONS.items():
        group.addoption(f"--lowering-{name}", dest=destination(name), **attributes)
    group.addoption("--lowering-path", action="append", default=[], help="a test path, for remote xdist workers")
    group.addoption("--lowering-built-in", action="store_true", help="says that no other test or plugin takes part")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    yield
    used = {word.partition("=")[0] for word in args} & {f"--{name}" for name in OPTIONS}
    if used:
        unclaimed = {word.partition("=")[0] for word in parser.parse_known_and_unknown_args(args)[1]}
        early_config.stash[_BORROWED] = sorted(used & unclaimed)
        for flag in used & unclaimed:
            parser.getgroup("lowering_tests").addoption(flag, dest=destination(flag[2:]), **OPTIONS[flag[2:]])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MAY_RUN_TWICE}: the test's body may run twice, so that it can share a compile"
    )
    if config.option.lowering_path:
        config.args, config.args_source = config.option.lowering_path, pytest.Config.ArgsSource.ARGS
    named = any("lowering_tests.nodes" in word or "lowering_tests/" in word for word in map(str, config.args))
    if named or any(given(config.option, name) is not None for name in OPTIONS):
        _activate(config)


def pytest_collection_finish(session: pytest.Session) -> None:
    config = session.config
    if "lowering_tests.utils" in sys.modules:
        _activate(config)
    elif (borrowed := config.stash.get(_BORROWED, [])) and session.items and not session.testsfailed:
        raise pytest.UsageError(f"unrecognized arguments: {' '.join(borrowed)} (no test here uses lowering_tests)")


def _activate(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin(_RUN) and not config.option.help:
        try:
            require_supported()
        except UsageError as error:
            raise pytest.UsageError(error) from None
        from lowering_tests.run.pytest_plugins import start

        start(config, _RUN)
