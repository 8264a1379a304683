"""Files in KernelBench's layout: `Model` is the reference, `ModelNew` the kernel."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from lowering_tests.backends.registry import import_source, user_line
from lowering_tests.errors import UsageError, summarize

_NAMES = "Model", "ModelNew", "get_inputs"


class KernelFile:
    def __init__(self, path: Path, device: str | None = None, seed: int = 0) -> None:
        """With no `device`, the inputs stay where `get_inputs` puts them."""
        if path.suffix != ".py":
            raise UsageError(f"{path} is no Python file")
        self._path, self._seed = path.resolve(), seed
        module = import_source(str(path))
        if missing := [name for name in _NAMES if not hasattr(module, name)]:
            raise UsageError(
                f"{path} has no {' and no '.join(missing)}. It needs {', '.join(_NAMES)}, and may have get_init_inputs"
            )
        arguments = getattr(module, "get_init_inputs", list)
        inputs = self._called("get_inputs", module.get_inputs)
        inputs = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        tensors = list(filter(torch.is_tensor, pytree.tree_leaves(inputs)))
        self._device = device or next((str(each.device) for each in tensors if not each.is_cpu), "cpu")
        self.inputs = self._called("moving the inputs", lambda: pytree.tree_map_only(torch.Tensor, self._moved, inputs))
        self.reference = self._called("Model", lambda: module.Model(*arguments()))
        self.kernel = self._called("ModelNew", lambda: self._moved(module.ModelNew(*arguments())))

    def _moved(self, value: Any) -> Any:
        return value.to(self._device) if hasattr(value, "to") else value

    def _called(self, what: str, function: Callable[[], Any]) -> Any:
        """Under one seed, so that both models draw the same weights."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self._seed)
            try:
                return function()
            except (Exception, SystemExit) as error:
                raise UsageError(f"in {self._path.name}, {what} raised {summarize(error)}{user_line(error)}") from None

    @property
    def load(self) -> Callable[[], Any]:
        """For the worker. A compiled extension could not be pickled."""
        return functools.partial(_kernel_of, self._path, self._device, self._seed)

    @property
    def setup(self) -> list[str]:
        """For a reproducer."""
        return [
            "from pathlib import Path",
            "from lowering_tests.kernel.files import KernelFile",
            f"file = KernelFile(Path({str(self._path)!r}), {self._device!r}, {self._seed})",
            "kernel, reference = file.kernel, file.reference",
        ]


def _kernel_of(path: Path, device: str, seed: int) -> Any:
    return KernelFile(path, device, seed).kernel
