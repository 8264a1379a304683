"""Apache TVM: Relax, imported from `torch.export` and run on its virtual machine."""

import os
from collections.abc import Mapping
from typing import Any

import torch

os.environ.setdefault("TVM_NUM_THREADS", str(torch.get_num_threads()))

import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded
from lowering_tests.errors import UsageError, summarize


class Tvm(ExportBackend):
    name = "tvm"
    packages = ("apache-tvm", "apache-tvm-ffi")
    default_options = {"target": "llvm", "exec_mode": "bytecode", "pipeline": "optimizing"}
    hardware_option = "target"
    batch_size = 12
    keeps_state = True
    shortcut_modules = ("fx", "export")
    without_optimizer = 'relax.build(..., relax_pipeline="default")'
    _module: Any = None

    def reset(self) -> None:
        self._module = None

    def files(self) -> dict[str, str]:
        return {} if self._module is None else {"relax.txt": self._module.script()}

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        self.choose("exec_mode", ("bytecode", "compiled"))
        self.choose("pipeline", ("optimizing", "default"))
        try:
            target = tvm.target.Target(self.option("target"))
            device = tvm.device(target.get_target_device_type())
        except Exception as error:
            raise UsageError(f"backend tvm has no target {self.option('target')!r}. {summarize(error)}") from None
        if not device.exist:
            raise UsageError(f"backend tvm finds no device for the target {self.option('target')!r} on this machine")
        if self.option("pipeline") == "optimizing":
            try:
                relax.get_default_pipeline(target)
            except ValueError:
                # TVM has none for this target, so its users build with the other.
                self.options = {**self.options, "pipeline": "default"}
                self.departures = [f"TVM has no optimizing pipeline for {target.kind.name}, so nothing is fused."]

    def load(self, program: torch.export.ExportedProgram) -> Loaded:
        target = tvm.target.Target(self.option("target"))
        device = tvm.device(target.get_target_device_type())
        # The one called "default" fuses nothing.
        pipeline = relax.get_default_pipeline(target) if self.option("pipeline") == "optimizing" else "default"
        if not self.optimizes:
            pipeline = "default"
        module = from_exported_program(program)
        self._module = module
        executable = relax.build(module, target, relax_pipeline=pipeline, exec_mode=self.option("exec_mode"))
        machine = relax.VirtualMachine(executable, device)
        return lambda *arrays: [y.numpy() for y in machine["main"](*(tvm.runtime.tensor(x, device) for x in arrays))]
