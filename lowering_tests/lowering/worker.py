"""The process that a backend lives in, so that a crash or a hang costs one check."""

import ctypes
import faulthandler
import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import torch

from lowering_tests.backends import registry
from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError, summarize
from lowering_tests.graph import wire
from lowering_tests.graph.custom_ops import register_from
from lowering_tests.lowering.execute import execute
from lowering_tests.lowering.job import Outcome

_PR_SET_PDEATHSIG = 1


def work(connection: Connection) -> NoReturn:
    # A worker stuck in native code would outlive a supervisor that is killed.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    faulthandler.enable(all_threads=False)
    status = 0
    try:
        _serve(connection, os.getpid())
    except EOFError:
        pass
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
    except BaseException:
        traceback.print_exc()
        status = 1
    finally:
        os._exit(status)


def _serve(connection: Connection, pid: int) -> None:
    def reply(value: Any, known: Sequence[Any] = ()) -> None:
        # A backend may fork, and let its child return. Only one of the two may answer.
        if os.getpid() != pid:
            raise EOFError
        sys.stdout.flush()
        try:
            message = wire.packed(value, known)
        except wire.CannotSend as error:
            message = wire.packed(Outcome(failure=Verdict.ERROR, message=str(error)), known)
        wire.send(connection, message)

    # From here on, the time is the backend's own.
    connection.send_bytes(b"")
    loading, folder = connection.recv()
    os.chdir(folder)
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    gc.disable()
    try:
        backend = loading.load()
        reply(registry.describe(backend, loading.spec))
    except UsageError as error:
        return reply(error)
    gc.freeze()
    gc.enable()
    while True:
        (sources, search_path), request = connection.recv(), wire.receive(connection)
        # pytest adds the folders of the tests as it meets them.
        sys.path += [folder for folder in search_path if folder not in sys.path]
        reply(_outcome(request, sources, backend), request.storages)
        del request


def _outcome(request: wire.Message, sources: Sequence[str], backend: Any) -> Outcome:
    try:
        job = _load(request, sources)
    except Exception as error:
        return Outcome(unsent=summarize(error))
    try:
        return execute(job, backend)
    except Exception as error:
        return Outcome(failure=Verdict.ERROR, message=summarize(error))


def _load(request: wire.Message, sources: Sequence[str]) -> Any:
    try:
        return request.load()
    except AttributeError:
        # The graph calls an op that a library, or the test file itself, registers when it is imported.
        register_from(sources)
        return request.load()
