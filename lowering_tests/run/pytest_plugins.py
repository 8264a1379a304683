"""A run of tests under pytest: selection, records, and the closing summary."""

import contextlib

import pytest

from lowering_tests.run.collector import Collector, usage_errors_as_pytests
from lowering_tests.run.execution import Execution
from lowering_tests.run.lifecycle import check_folder, started
from lowering_tests.run.novelty import Novelty, scope_of
from lowering_tests.run.options import given
from lowering_tests.run.selection import Selection, check_ops, requested_folders


def start(config: pytest.Config, name: str) -> None:
    """Registers the plugins that this process needs: it runs tests, or gathers their records, or both."""
    is_worker = hasattr(config, "workerinput")
    config.args += [folder for folder in requested_folders(config.option) if folder not in config.args]
    cleanup = contextlib.ExitStack()
    config.add_cleanup(cleanup.close)
    with usage_errors_as_pytests():
        run = cleanup.enter_context(started(config.option))
        if run.known and not given(config.option, "update-known"):
            novelty = Novelty(run, run.known.baseline, scope_of(run, bool(given(config.option, "quick"))))
            run.novelty = cleanup.enter_context(contextlib.closing(novelty)).reason
        if not is_worker:
            check_ops(run.settings.ops)
            if (out := given(config.option, "out")) and not config.option.collectonly:
                check_folder(run, "run", config.invocation_params.dir / out, config.args)
        if not config.option.collectonly:
            # The backend loads while the tests are collected.
            run.engine.start()
    collector = None if is_worker else Collector(config, run)
    config.pluginmanager.register(Execution(run, collector), name)
    config.pluginmanager.register(Selection(config, run), f"{name}-selection")
    if collector:
        config.pluginmanager.register(collector, f"{name}-collector")
