"""A run of tests under pytest: selection, records, and the closing summary."""

import contextlib
from pathlib import Path

import pytest

from lowering_tests import session
from lowering_tests.backends import registry
from lowering_tests.errors import UsageError
from lowering_tests.options import given
from lowering_tests.runner.collector import Collector
from lowering_tests.runner.execution import Execution
from lowering_tests.runner.selection import Selection, check_ops
from lowering_tests.settings import Settings


def start(config: pytest.Config, name: str) -> None:
    """Registers the plugins that this process needs: it runs tests, or gathers their records, or both."""
    is_worker = hasattr(config, "workerinput")
    cleanup = contextlib.ExitStack()
    config.add_cleanup(cleanup.close)
    try:
        settings = Settings.from_options(config.option)
        registry.check_name(settings.backend)
        run = cleanup.enter_context(session.activated(session.Session(settings)))
        run.wants_reproducers = bool(given(config.option, "out"))
        if known := given(config.option, "known"):
            from lowering_tests.results.known import KnownFailures

            run.known = KnownFailures.load(Path(known), missing_ok=bool(given(config.option, "update-known")))
        elif given(config.option, "update-known"):
            raise UsageError("--update-known needs --known FILE")
        if not is_worker:
            check_ops(settings.ops, config.args)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    collector = None if is_worker else Collector(config, run)
    config.pluginmanager.register(Execution(config, run, collector), name)
    config.pluginmanager.register(Selection(config, run), f"{name}-selection")
    if collector:
        config.pluginmanager.register(collector, f"{name}-collector")
