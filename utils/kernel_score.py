"""How many planted faults `check_kernel` and `fuzz --like` catch, and whether a right kernel is accused."""

import argparse
import importlib
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
os.environ["TRITON_INTERPRET"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")


def score_kernels(module: str, kinds: list[str], wanted: list[str], verbose: bool) -> bool:
    from lowering_tests import check_kernel

    planted, is_good = importlib.import_module(f"utils.planted.{module}"), True
    for kind in kinds:
        kernels = [each for each in getattr(planted, kind) if not wanted or each.name in wanted]
        flagged = 0
        for each in kernels:
            started = time.perf_counter()
            options = {"writes": each.writes, "gradients": each.gradients, "dtypes": each.dtypes}
            report = check_kernel(each.kernel, each.reference, *each.example(), **options)
            flagged += bool(report.findings)
            titles = "; ".join(finding.predicate for finding in report.findings) or "no finding"
            print(
                f"{each.name} ({report.accepted} inputs, {time.perf_counter() - started:.0f} s): {titles}", flush=True
            )
            if verbose:
                print(report, flush=True)
        print(f"{flagged} of {len(kernels)} {kind.lower()} kernels have a finding")
        is_good &= flagged >= 0.9 * len(kernels) if kind == "FAULTY" else not flagged
    return is_good


def score_passes(wanted: list[str], verbose: bool) -> bool:
    from utils.planted import passes

    chosen, caught = [each for each in passes.PASSES if not wanted or each.name in wanted], 0
    for each in chosen:
        names = [
            "--backend",
            f"{passes.__file__}:{each.backend.__name__}",
            "--like",
            f"{passes.__file__}:{each.block.__name__}",
        ]
        command = [sys.executable, "-m", "lowering_tests", "fuzz", *names, "--graphs", "300", "-n", "0"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
        is_caught = done.returncode == 1 and "failed although each op is right alone" in done.stdout
        caught += is_caught
        print(f"{each.name}: {'caught' if is_caught else 'missed'}", flush=True)
        if verbose:
            print(done.stdout + done.stderr, flush=True)
    print(f"{caught} of {len(chosen)} passes are caught in 300 graphs")
    return caught >= 0.85 * len(chosen)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["faulty", "right", "triton", "passes"])
    parser.add_argument("names", nargs="*", help="only these")
    parser.add_argument("--verbose", action="store_true", help="print each report")
    arguments = parser.parse_args()
    if arguments.what == "passes":
        return int(not score_passes(arguments.names, arguments.verbose))
    module, kinds = (
        ("triton_kernels", ["RIGHT", "FAULTY"]) if arguments.what == "triton" else ("kernels", [arguments.what.upper()])
    )
    return int(not score_kernels(module, kinds, arguments.names, arguments.verbose))


if __name__ == "__main__":
    sys.exit(main())
