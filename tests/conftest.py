import os
from pathlib import Path

# For the processes that load a backend from a test file, which imports the support modules.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).with_name("support")), os.getenv("PYTHONPATH")])
)


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the others fill the time beside it."""
    items.sort(key=lambda item: "the_interpreter_passes_a" not in item.name)
