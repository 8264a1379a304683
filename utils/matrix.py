"""Runs the quick suite on each installed backend, then builds the page and the Markdown table, and counts verdicts.

Other arguments go to `lowering-tests run`: `python utils/matrix.py --backend tvm --backend openvino --op add`.
"""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from lowering_tests.backends import registry
from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError
from lowering_tests.records.reader import read_runs
from lowering_tests.reports.summary import Summary

_FINDINGS = 1
_COLUMNS: dict[str, list[Verdict]] = {
    **{str(verdict): [verdict] for verdict in (Verdict.PASS, Verdict.FALLBACK, Verdict.MISMATCH, Verdict.UNSUPPORTED)},
    "error or crash": [Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT],
}


def _lowering_tests(*words: object) -> int:
    # A process for each backend, so that no vendor's libraries meet another's.
    return subprocess.run([sys.executable, "-m", "lowering_tests", *map(str, words)], check=False).returncode


def _is_whole(folder: Path, written_before: int | None) -> bool:
    """Exit code 1 means findings, but Python exits so too when it dies, and may leave an earlier run in place."""
    try:
        return not read_runs([folder])[0].problems and _written(folder) != written_before
    except UsageError:
        return False


def _written(folder: Path) -> int | None:
    return max((path.stat().st_mtime_ns for path in folder.glob("run.json")), default=None)


def _print_verdicts(folders: Sequence[Path]) -> None:
    """As the table of results in docs/measurements.md has them."""
    print(f"| Backend | {' | '.join(_COLUMNS)} | Findings of wrong results | Those with a stage |")
    for summary in (Summary(read_runs([folder])[0]) for folder in folders):
        wrong = [each for each in summary.findings if each.verdict == Verdict.MISMATCH]
        counts = [sum(summary.verdicts[each] for each in verdicts) for verdicts in _COLUMNS.values()]
        row = [*counts, len(wrong), sum(bool(each.stage) for each in wrong)]
        print(f"| `{summary.run.label}` | {' | '.join(map(str, row))} |")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--backend", action="append", help="run this one; may be repeated (default: all installed)")
    parser.add_argument("--out", type=Path, default=Path("results/matrix"), help="default: %(default)s")
    parser.add_argument("--full", action="store_true", help="run the whole suite instead of --quick")
    arguments, passed_on = parser.parse_known_args(argv)
    finished, failed = [], []
    for backend in arguments.backend or registry.installed():
        print(f"== {backend}", flush=True)
        folder = arguments.out / "".join(letter if letter.isalnum() or letter == "-" else "_" for letter in backend)
        written_before = _written(folder)
        quick = [] if arguments.full else ["--quick"]
        code = _lowering_tests("run", *passed_on, *quick, "--backend", backend, "--out", folder)
        # Findings are what the matrix is for.
        if code in (0, _FINDINGS) and _is_whole(folder, written_before):
            finished.append(folder)
        else:
            failed.append(backend)
    outputs = "--html", arguments.out / "index.html", "--markdown", arguments.out / "matrix.md"
    reported = bool(finished) and _lowering_tests("report", *finished, *outputs) == 0
    _print_verdicts(finished)
    if failed:
        print(f"left out, because the run did not finish: {', '.join(failed)}", file=sys.stderr)
    return 0 if reported and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
