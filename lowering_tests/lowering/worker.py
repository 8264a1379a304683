"""The process that a backend lives in, so that a crash or a hang costs one check."""

import ctypes
import faulthandler
import gc
import importlib
import os
import pickle
import runpy
import signal
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

_PR_SET_PDEATHSIG = 1


def _load(request: bytes, sources: Sequence[str]) -> Any:
    try:
        return pickle.loads(request)
    except AttributeError:
        # The graph calls an op that a library, or the test file itself, registers when it is imported.
        for source in sources:
            runpy.run_path(source) if source.endswith(".py") else importlib.import_module(source)
        return pickle.loads(request)


def serve(connection: Connection) -> None:
    sys.path[:], fields = connection.recv()
    # The collector would walk torch's and the vendor's million objects again and again.
    gc.disable()

    import torch

    from lowering_tests.backends import registry
    from lowering_tests.errors import UsageError, summarize
    from lowering_tests.graph import wire
    from lowering_tests.lowering.execute import execute
    from lowering_tests.lowering.job import Outcome
    from lowering_tests.verdicts import Verdict

    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    try:
        loading = registry.Loading(*fields)
        backend = loading.load()
        connection.send(registry.describe(backend, loading.spec))
    except UsageError as error:
        connection.send(error)
        return
    gc.freeze()
    gc.enable()
    while True:
        sources, request = connection.recv()
        try:
            reply = wire.dumps(execute(_load(request, sources), backend))
        except Exception as error:
            reply = wire.dumps(Outcome(failure=Verdict.ERROR, message=summarize(error)))
        sys.stdout.flush()
        connection.send_bytes(reply)


if __name__ == "__main__":
    if sys.platform == "linux":
        # A worker stuck in native code would outlive a parent that is killed.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    faulthandler.enable(all_threads=False)
    try:
        serve(Connection(int(sys.argv[1])))
    except EOFError:
        os._exit(0)
