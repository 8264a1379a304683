"""Times the check of one wide `Linear` on the Interpreter against eager, and measures the harness's memory.

The time leaves out the backend's own. The memory is the peak of both processes above what they hold when idle, so it
includes the layer itself and what the Interpreter needs.
"""

import argparse
import os
import threading
import time
import timeit

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import psutil


class Peak:
    """Of the resident memory of this process and its children together, above that at the start."""

    def __enter__(self) -> "Peak":
        self._processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        self._idle, self.bytes, self._ended = self._now(), 0, threading.Event()
        self._watcher = threading.Thread(target=self._watch)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._watcher.join()

    def _now(self) -> int:
        return sum(process.memory_info().rss for process in self._processes)

    def _watch(self) -> None:
        while not self._ended.wait(0.005):
            self.bytes = max(self.bytes, self._now() - self._idle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--outputs", type=int, default=4096, help="of the layer, whose inputs are 4,096 wide")
    parser.add_argument("--dtype", default="float32")
    arguments = parser.parse_args()
    from lowering_tests import session

    with session.using("interpreter", captures=("export",)) as run:
        run.engine.start()
        import torch

        from lowering_tests import utils

        torch.set_grad_enabled(False)
        dtype = getattr(torch, arguments.dtype)
        utils.compare_tracing_methods(torch.nn.Linear(128, 128, dtype=dtype), torch.randn(64, 128, dtype=dtype))
        run.seconds_by_stage.clear()
        with Peak() as peak:
            layer, x = torch.nn.Linear(4096, arguments.outputs, dtype=dtype), torch.randn(128, 4096, dtype=dtype)
            started = time.perf_counter()
            utils.compare_tracing_methods(layer, x)
            seconds = time.perf_counter() - started - run.seconds_by_stage["compile"] - run.seconds_by_stage["run"]
        eager = min(timeit.repeat(lambda: layer(x), number=1, repeat=5))
        size = x.nbytes + sum(each.nbytes for each in layer.parameters())
    print(f"{run.records[-1].verdict}: {seconds:.2f} s, {seconds / eager:.1f} times eager's {eager:.3f} s")
    print(f"{peak.bytes / 1e6:,.0f} MB, {peak.bytes / size:.1f} times the inputs and weights")
    print(", ".join(f"{stage} {each:.2f} s" for stage, each in run.seconds_by_stage.items()))


if __name__ == "__main__":
    main()
