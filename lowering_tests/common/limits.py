"""How large a job may be. Past these it is refused at once. `docs/running.md` lists them."""

import os

#: PyTorch calls in one test's module, and turns of a scripted loop.
MOST_OPS = 10_000
TOO_MANY_OPS = f"the module makes more than {MOST_OPS:,} calls or turns of a loop, the most that a check unrolls"
#: In any graph. A backward pass, or an op with several results, takes a few nodes for each op.
MOST_NODES = 5 * MOST_OPS
#: The inputs and weights of one helper call. A check needs up to six times their size in memory.
MOST_BYTES = max(
    8 * 2**30, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4 if hasattr(os, "sysconf") else 0
)
#: In one run folder.
MOST_RECORDS = 5_000_000
#: For one compile with its calls.
DEFAULT_TIMEOUT = 300.0
#: What a backend, or a remote, gets to start on top of `--timeout`.
START_SECONDS = 20.0
#: The folders of built-in tests that only the option of the same name adds to a run.
ON_REQUEST = ("layers", "huge")
#: How many tests `--quick` takes from a file that calls none of them ordinary.
QUICK_FALLBACK = 3
