import os
from pathlib import Path

# For the processes that load a backend from a test file, which imports the support modules.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).with_name("support")), os.getenv("PYTHONPATH")])
)

# Each worker keeps to one core. Otherwise every run that a test starts would fill all of them with workers and threads.
if worker := os.getenv("PYTEST_XDIST_WORKER"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the others fill the time beside it."""
    items.sort(key=lambda item: "the_interpreter_passes_a" not in item.name)
