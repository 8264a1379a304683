"""`lowering-tests new-node`, into the built-in suite unless `--dir` says otherwise."""

import sys

from lowering_tests import cli
from lowering_tests.run.selection import PACKAGE


def main(words: list[str] | None = None) -> int:
    return cli.main(["new-node", f"--dir={PACKAGE / 'nodes'}", *(sys.argv[1:] if words is None else words)])


if __name__ == "__main__":
    sys.exit(main())
