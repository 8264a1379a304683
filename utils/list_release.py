"""Writes the list of the tests that the version in pyproject.toml adds to the suite. Run it last before a release.

`run --accept-new` tells by these lists which tests a known-failures file cannot have met.
"""

import itertools
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "lowering_tests"
FOLDERS = ("nodes", "patterns", "layers", "huge")


def collected() -> list[str]:
    words = ["--collect-only", "-q", "--disable-plugin-autoload", "--assert=plain", f"--rootdir={PACKAGE}"]
    command = [sys.executable, "-m", "pytest", *words, *(str(PACKAGE / folder) for folder in FOLDERS)]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    return [line for line in output.splitlines() if line.partition("/")[0] in FOLDERS and "::" in line]


def main() -> None:
    from lowering_tests.known import releases

    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    earlier = [each for each in releases.versions() if releases.order(each) < releases.order(version)]
    added = sorted(set(collected()).difference(*map(releases.tests_of, earlier)))
    by_class = itertools.groupby((test.rpartition("::") for test in added), lambda parts: parts[0])
    lines = ["\t".join([owner, *(name for *_, name in tests)]) + "\n" for owner, tests in by_class]
    (releases.FOLDER / f"{version}.txt").write_text("".join(lines), encoding="utf-8")
    print(f"{version} adds {len(added):,} tests")


if __name__ == "__main__":
    main()
