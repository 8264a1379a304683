"""What runs on the other machine. It is sent there as text, and needs only Python and NumPy.

Both sides speak in messages: a list of lengths, then JSON, then the raw bytes that the JSON refers to. So neither
ever unpickles anything.
"""

import json
import math
import os
import platform
import re
import signal
import struct
import sys
import types
from collections.abc import Callable
from importlib import metadata
from typing import Any

#: The runner's first output. A login script may print anything before it.
GREETING = b"\n<lowering_tests runner>\n"
LARGEST_MESSAGE = 2**33
_MOST_PARTS = 2**16
_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]")


def encode(value: Any) -> bytes:
    """Takes numbers, text, bytes, NumPy arrays, and lists and dicts of them."""
    import numpy as np

    parts = [b""]

    def refer(item: Any) -> Any:
        if isinstance(item, bytes | bytearray):
            parts.append(bytes(item))
            return {"$bytes": len(parts) - 1}
        if not isinstance(item, np.ndarray | np.generic) or not _DTYPE.fullmatch(item.dtype.str):
            raise NotImplementedError(f"a {getattr(item, 'dtype', type(item).__name__)} cannot go to another machine")
        parts.append(item.tobytes())
        return {"$array": [item.dtype.str, item.shape, len(parts) - 1]}

    parts[0] = json.dumps(value, default=refer).encode()
    return b"".join([struct.pack(f"<I{len(parts)}Q", len(parts), *map(len, parts)), *parts])


def decode(read: Callable[[int], bytes]) -> Any:
    """`read` gives exactly that many bytes. Raises `ValueError` for anything that `encode` did not write."""
    import numpy as np

    (count,) = struct.unpack("<I", read(4))
    lengths = struct.unpack(f"<{count}Q", read(8 * count)) if 0 < count <= _MOST_PARTS else ()
    if not lengths or sum(lengths) > LARGEST_MESSAGE:
        raise ValueError("it is no message, or one of over 8 GiB")
    parts = list(map(read, lengths))

    def look_up(item: dict[str, Any]) -> Any:
        if "$bytes" in item:
            return parts[item["$bytes"]]
        if "$array" not in item:
            return item
        dtype, shape, part = item["$array"]
        if not _DTYPE.fullmatch(dtype) or min(shape, default=0) < 0:
            raise ValueError(f"{dtype!r} and {shape!r} describe no array")
        return np.frombuffer(parts[part], dtype).reshape(shape).copy()

    try:
        return json.loads(parts[0], object_hook=look_up)
    except (TypeError, LookupError, OverflowError, RecursionError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None


def processor() -> str:
    """An Arm processor has a part number in place of a name. An emulator shows the host's, which is left out."""
    key = "CPU part" if platform.machine() == "aarch64" else "model name"
    try:
        with open("/proc/cpuinfo") as file:
            found = re.search(rf"{key}\s*: (.+)", file.read())
    except OSError:
        found = None
    return found.group(1) if found else platform.machine()


class _Server:
    def __init__(self) -> None:
        self._state = types.SimpleNamespace()
        self._namespaces: dict[str, dict[str, Any]] = {}
        self._loaded: dict[int, Any] = {}

    def describe(self, packages: list[str]) -> Any:
        found = {name: next(iter(metadata.distributions(name=name)), None) for name in ["numpy", *packages]}
        versions = {"python": platform.python_version(), **{name: it.version for name, it in found.items() if it}}
        return {"machine": platform.machine(), "processor": processor(), "versions": versions}

    def call(self, source: str, function: str, arguments: list[Any], keep_as: int | None) -> Any:
        """Runs one of the adapter's methods. What they store on `self` stays here."""
        if source not in self._namespaces:
            namespace: dict[str, Any] = {"self": self._state}
            exec(source, namespace)
            self._namespaces[source] = namespace
        result = self._namespaces[source][function](*arguments)
        if keep_as is None:
            return result
        self._loaded[keep_as] = result
        return None

    def run(self, number: int, arrays: list[Any]) -> Any:
        results = self._loaded[number](*arrays)
        return results if hasattr(results, "shape") else list(results)

    def forget(self, numbers: list[int]) -> None:
        for number in numbers:
            self._loaded.pop(number, None)


def serve() -> None:
    # What the vendor prints must not get among the messages.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    import faulthandler

    import numpy  # noqa: F401 (a machine without it fails here, before the greeting)

    faulthandler.enable(all_threads=False)
    server = _Server()
    replies.write(GREETING)
    replies.flush()

    def read(count: int) -> bytes:
        if len(data := requests.read(count)) < count:
            os._exit(0)
        return data

    while True:
        request = decode(read)
        # Stuck in native code, it would never notice that the connection is gone.
        signal.alarm(math.ceil(request["seconds"]))
        try:
            server.forget(request["forget"])
            reply = encode({"result": getattr(server, request["method"])(*request["arguments"])})
        except Exception as error:
            reply = encode({"error": type(error).__name__, "message": str(error)})
        signal.alarm(0)
        sys.stdout.flush()
        replies.write(reply)
        replies.flush()
