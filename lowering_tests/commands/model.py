"""`lowering-tests model`: what falls back in a whole model, and which op is wrong."""

import argparse
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lowering_tests.backends import registry
from lowering_tests.errors import UsageError
from lowering_tests.errors.masking import SECRETS, masked_option
from lowering_tests.run.lifecycle import check_folder, started
from lowering_tests.run.options import OPTIONS, add_options, destination, given

if TYPE_CHECKING:
    from lowering_tests.model.target import Target
    from lowering_tests.model.text import ModelReport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        metavar="TARGET",
        help="file.py:function or package.module:function that returns (module, args), (module, args, kwargs) or a "
        "lowering_tests.Target, or a .pt2 file from torch.export.save. Loading a target runs its code",
    )
    repeated: dict[str, Any] = {"action": "append", "help": f"{OPTIONS['backend']['help']}; repeat it to compare"}
    parser.add_argument("--backend", dest="backends", **OPTIONS["backend"] | repeated)
    parser.add_argument("--end-to-end", action="store_true", help="if the whole model is right, check no op alone")
    add_options(parser, "backend-option", "dtype", "quantize", "scheme", "precision", "grad", "seed", "timeout")
    add_options(parser, "remote", "allow", "waive", "out", "no-shortcuts", "no-diagnosis", "no-isolation")


def execute(arguments: argparse.Namespace) -> int:
    targets: list[Target] = []
    reports = [_check(each, targets) for each in list(_for_each_backend(arguments))]
    if len(reports) > 1:
        from lowering_tests.model.comparison import comparison_text

        print(comparison_text(reports))
    return 0 if all(reports) else 1


def _for_each_backend(arguments: argparse.Namespace) -> Iterator[argparse.Namespace]:
    """Of several, each has a folder of its own, and takes the options `BACKEND.KEY=VALUE` with its name."""
    backends = list(dict.fromkeys(arguments.backends or [None]))
    for backend in filter(None, backends):
        registry.check_name(backend)
    for backend in backends:
        own = {"backend": backend, "scheme": given(arguments, "scheme")}
        if given(arguments, "quantize"):
            own["scheme"] = own["scheme"] or ["per-channel"]
        if len(backends) > 1:
            others = tuple(f"{each}." for each in backends if each != backend)
            options = (each for each in given(arguments, "backend-option") or () if not each.startswith(others))
            own["backend-option"] = [each.removeprefix(f"{backend}.") for each in options]
            own["out"] = (out := given(arguments, "out")) and str(Path(out) / re.sub(r"[^\w-]+", "_", backend))
        yield argparse.Namespace(**vars(arguments) | {destination(name): value for name, value in own.items()})


def _check(arguments: argparse.Namespace, targets: list["Target"]) -> "ModelReport":
    """`targets` holds the target once it is loaded, so that all backends get the same weights."""
    out = Path(folder).absolute() if (folder := given(arguments, "out")) else None
    with started(arguments, echo=False) as run:
        settings = run.settings
        if len(settings.dtypes) > 1:
            raise UsageError(f"a model is checked in one type at a time, not in {' and '.join(settings.dtypes)}")
        if out:
            check_folder(run, "model", out, [arguments.target])
        # The backend's process starts while the model loads.
        run.engine.start()

        from lowering_tests.model.entry import ModelCheck, captured_for
        from lowering_tests.model.node_files import FOLDER
        from lowering_tests.model.target import load_target
        from lowering_tests.run.progress import stages
        from lowering_tests.run.seeding import seed_everything

        with stages() as display:
            display.show("loading the model", 0, None)
            # For a target that draws its weights or inputs at random.
            seed_everything("model")
            targets[:] = targets or [load_target(arguments.target)]
            display.show("exporting and quantizing" if settings.schemes else "exporting", 0, None)
            models = captured_for(run, targets[0])
            check = ModelCheck(run, settings.allow, settings.grad, arguments.end_to_end, display.show, display.say)
            report, log = check.of(models, out, arguments.words)
    print(f"\n{report}")
    if summary := log.summary(folder):
        print(f"\n{summary}")
    if folder and (Path(folder) / FOLDER).is_dir() and report.checked_alone:
        pairs = settings.backend_options.items()
        options = [f"--backend-option={key}={masked_option(key, value)}" for key, value in pairs]
        options += [f"--{name}={value}" for name in ("precision", "remote") if (value := getattr(settings, name))]
        words = ["lowering-tests", "run", str(Path(folder) / FOLDER), "--backend", settings.backend, *options]
        print(f"its calls as tests: {shlex.join(SECRETS.masked(words))}")
    print(end="\n" if len(arguments.backends or ()) > 1 else "", flush=True)
    return report
