"""`lowering-tests model`: what falls back in a whole model, and which op is wrong."""

import argparse
import shlex
from pathlib import Path

from lowering_tests.run.lifecycle import started
from lowering_tests.run.options import add_options, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        metavar="TARGET",
        help="file.py:function or package.module:function that returns (module, args) or (module, args, kwargs), or a "
        ".pt2 file from torch.export.save. Loading a target runs its code",
    )
    add_options(parser, "backend", "backend-option", "grad", "seed", "timeout", "allow", "waive", "out")
    add_options(parser, "no-shortcuts", "no-isolation")


def execute(arguments: argparse.Namespace) -> int:
    out = Path(folder).absolute() if (folder := given(arguments, "out")) else None
    with started(arguments, echo=False) as run:
        # The backend's process starts while the model loads.
        run.engine.start()
        settings = run.settings

        from lowering_tests.model.entry import examine
        from lowering_tests.model.node_files import FOLDER
        from lowering_tests.model.target import load_target
        from lowering_tests.run.progress import progress_bar
        from lowering_tests.run.seeding import seed_everything

        # For a target that draws its weights or inputs at random.
        seed_everything("model")
        model = load_target(arguments.target)
        with progress_bar() as bar:
            tasks = [bar.add_task("running in eager", total=None)]

            def show(description: str, done: int, total: int | None) -> None:
                # A task of rich's cannot go back to having no total.
                bar.remove_task(tasks.pop())
                tasks.append(bar.add_task(description, total=total, completed=done))

            report, ledger = examine(model, run, settings.allow, out, show, arguments.words, settings.grad)
    print(report)
    if summary := ledger.summary(folder):
        print(f"\n{summary}")
    if folder:
        options = [f"--backend-option={key}={value}" for key, value in settings.backend_options.items()]
        words = ["lowering-tests", "run", str(Path(folder) / FOLDER), "--backend", settings.backend, *options]
        print(f"its calls as tests: {shlex.join(words)}")
    return 0 if report.ok else 1
