"""Times the same cases through this suite and through a plain loop over a vendor's public API.

Each side is a fresh process on one core, with empty caches and one check per case, and pays for its own start-up.
The figure is processor time, with every child process counted, so other work on the machine matters little.
The ratio "once started" leaves out what each side takes for the first case alone. Longer runs tend to it.
With `--own`, the suite's side is a file of a user's own tests, whose bodies run once or may run twice.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import unittest
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from lowering_tests.backends import registry
from lowering_tests.run.options import MAY_RUN_TWICE
from lowering_tests.run.selection import PACKAGE, suite_files

# Start-up, pytest, and the shared compiles that were given up.
_THE_REST = "the rest"


def ordinary_tests() -> Iterator[tuple[str, unittest.TestCase]]:
    """The `--quick` tests with their ids, but for quantized ones, which no vendor here takes."""
    for file in suite_files():
        if "quantiz" not in file.name:
            module = import_module(f"lowering_tests.{file.parent.name}.{file.stem}")
            for case in filter(lambda each: isinstance(each, type), list(vars(module).values())):
                names = unittest.defaultTestLoader.getTestCaseNames(case) if issubclass(case, unittest.TestCase) else ()
                for name in (name for name in names if "ordinary" in name):
                    yield f"{file.parent.name}/{file.name}::{case.__name__}::{name}", case(name)


def save_cases(count: int, file: Path) -> list[str]:
    """Stores the modules and inputs of `count` tests, spread evenly over the suite, and returns the tests' ids."""
    import cloudpickle
    import torch

    from lowering_tests import session

    cases = {}
    with session.using("interpreter") as run:
        for name, test in ordinary_tests():
            plans: list[Any] = []
            run.takes_plans = plans.append
            test.run(unittest.TestResult())
            if len(plans) == 1 and len(plans[0].subjects) == 1 and not plans[0].request.blocklist:
                subject = plans[0].subjects[0]
                if not subject.function and all(map(torch.is_tensor, subject.args)):
                    cases[name] = subject.module, list(subject.args)
    names = [list(cases)[index * len(cases) // count] for index in range(min(count, len(cases)))]
    torch.save([cases[name] for name in names], file, pickle_module=cloudpickle)
    return names


PLAIN_LOOP = """
import copy, inspect, sys, warnings
warnings.simplefilter("ignore")
torch.set_grad_enabled(False)
if "compile" in inspect.unwrap(run_backend).__code__.co_names:
    # Every case shares `Flat.forward`, and torch.compile gives up on a function after eight compiles.
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10**6


class Flat(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *inputs):
        return tuple(torch.utils._pytree.tree_leaves(self.inner(*inputs)))


right = 0
for module, inputs in torch.load("cases.pt", weights_only=False)[: int(sys.argv[1])]:
    try:
        expected = Flat(copy.deepcopy(module))(*copy.deepcopy(inputs))
        actual = tuple(run_backend(Flat(module), inputs))
        torch.testing.assert_close(actual, expected, equal_nan=True, rtol=1e-3, atol=5e-4)
        right += 1
    except Exception:
        pass
print(right)
"""


OWN_TESTS = """
import pytest
import torch

from lowering_tests import utils

{marker}
CASES = torch.load("cases.pt", weights_only=False)


@pytest.mark.parametrize("number", range(len(CASES)))
def test_case(number):
    module, inputs = CASES[number]
    utils.compare_tracing_methods(module, *inputs)
"""


def own_tests(count: int, folder: Path, may_run_twice: bool) -> list[str]:
    file = folder / "own_test.py"
    file.write_text(OWN_TESTS.format(marker=f"pytestmark = pytest.mark.{MAY_RUN_TWICE}" if may_run_twice else ""))
    return [f"{file}::test_case[{number}]" for number in range(count)]


def measured(arguments: list[str], folder: Path, core: int) -> tuple[float, float, str]:
    """Processor seconds, wall seconds and the output of one Python process."""
    with tempfile.TemporaryDirectory() as caches:
        environment = {**os.environ, **registry.NO_TELEMETRY, "TMPDIR": caches, "OMP_NUM_THREADS": "1"}
        environment["TORCHINDUCTOR_CACHE_DIR"] = caches
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        process = subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
            check=False,
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode not in (0, 1) or not process.stdout:
        sys.exit(f"{arguments[:3]} ended with status {process.returncode}:\n{process.stderr[-2000:]}")
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return processor, time.perf_counter() - started, process.stdout


def run_suite(
    backend: str, tests: list[str], folder: Path, core: int, *options: str, capture: str = "export"
) -> tuple[float, dict[str, float]]:
    """The processor seconds in all, and by stage."""
    # The Interpreter has no plain loop. Its measure is the cost of a check against that of its capture.
    one_check = [] if backend == "interpreter" else [f"--capture={capture}", "--dtype=float32"]
    arguments = ["-m", "lowering_tests", "run", f"--backend={backend}", "-n0", "--out=run", *one_check, *options]
    processor, wall, _ = measured([*arguments, *(str(PACKAGE / test) for test in tests)], folder, core)
    stages = json.loads((folder / "run" / "run.json").read_text())["seconds_by_stage"]
    stages = {stage: seconds * processor / wall for stage, seconds in stages.items()}
    stages[_THE_REST] = processor - sum(stages.values())
    return processor, stages


def report_suite(
    backend: str, tests: list[str], folder: Path, core: int, *options: str, capture: str = "export"
) -> tuple[float, dict[str, float], Counter[str]]:
    """What `run_suite` gives, and the number of each verdict."""
    processor, stages = run_suite(backend, tests, folder, core, *options, capture=capture)
    lines = (folder / "run" / "results.jsonl").read_text().splitlines()
    verdicts = Counter(json.loads(line)["verdict"] for line in lines)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"{' '.join((backend, *options))}: {len(tests)} cases; {counts}\n  suite       {processor:7.1f} s")
    for stage, seconds in stages.items():
        print(f"    {stage:<24}{seconds:7.1f} s")
    return processor, stages, verdicts


def compare_with_plain_loop(backend: str, tests: list[str], folder: Path, core: int, capture: str) -> None:
    (folder / "plain.py").write_text(f"{registry.load(backend, shortcuts=False).reproducer()}\n{PLAIN_LOOP}")
    plain, _, output = measured(["plain.py", str(len(tests))], folder, core)
    right = int(output.split()[-1])
    plain_start = measured(["plain.py", "1"], folder, core)[0]
    suite_start = run_suite(backend, tests[:1], folder, core, capture=capture)[0]
    suite, _, verdicts = report_suite(backend, tests, folder, core, capture=capture)
    if 2 * right < verdicts["pass"] + verdicts["fallback"]:
        sys.exit(f"the plain loop got only {right} cases right, so it did not do the suite's work")
    print(f"  plain loop  {plain:7.1f} s ({right} right)\n  ratio       {plain / suite:7.1f}")
    if len(tests) > 1:
        print(f"  once started{(plain - plain_start) / (suite - suite_start):7.1f}", end=" ")
        print(f"(the first case takes the loop {plain_start:.1f} s, and the suite {suite_start:.1f} s)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", metavar="BACKEND", default=registry.installed())
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--capture", choices=("export", "trace"), default="export", help="the suite's capture")
    parser.add_argument("--own", choices=("once", "twice"), help="how often the bodies of a user's tests may run")
    parser.add_argument("--core", type=int, default=min(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    if unknown := set(arguments.backends) - set(registry.installed()):
        parser.error(f"not an installed built-in backend: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tests = save_cases(arguments.cases, folder / "cases.pt")
        if arguments.own:
            tests = own_tests(len(tests), folder, arguments.own == "twice")
        for backend in arguments.backends:
            if backend != "interpreter":
                compare_with_plain_loop(backend, tests, folder, arguments.core, arguments.capture)
                continue
            suite, stages, _ = report_suite(backend, tests, folder, arguments.core)
            ratio = (suite - stages[_THE_REST]) / stages["capture"]
            print(f"  a check costs {ratio:.2f} times its capture", flush=True)


if __name__ == "__main__":
    main()
