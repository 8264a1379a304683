"""IREE: imported by iree-turbine, compiled with LLVM for this processor, and run on IREE's own virtual machine."""

from collections.abc import Mapping

import torch
from iree import compiler, runtime
from iree.turbine import aot

from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded


class Iree(ExportBackend):
    name = "iree"
    packages = ("iree-turbine", "iree-base-compiler", "iree-base-runtime")
    # IREE recommends O2. Its own default, O0, is for debugging.
    default_options = {"cpu": "host", "opt_level": "O2", "float64": "demote"}
    hardware_option = "cpu"
    batch_size = 12
    shortcut_modules = ("fx", "export")
    refusals = ("failed to legalize", "unimplemented")
    without_optimizer = "--iree-opt-level=O0"
    _source = ""

    def reset(self) -> None:
        self._source = ""

    def files(self) -> dict[str, str]:
        return {"input.mlir": self._source} if self._source else {}

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        self.choose("opt_level", ("O0", "O1", "O2", "O3"))
        self.choose("float64", ("demote", "keep"))

    def load(self, program: torch.export.ExportedProgram) -> Loaded:
        # `aot.export` does this to a module, and leaves it to the caller for a program.
        program = program.run_decompositions(aot.current_aot_decompositions())
        source = str(aot.export(program).mlir_module)
        self._source = source
        flags = ["--iree-llvmcpu-target-cpu=" + self.option("cpu"), "--iree-opt-level=" + self.option("opt_level")]
        if not self.optimizes:
            flags[-1] = "--iree-opt-level=O0"
        if self.option("float64") == "keep":
            flags.append("--iree-input-demote-f64-to-f32=false")
        binary = compiler.compile_str(source, target_backends=["llvm-cpu"], extra_args=flags)
        config = runtime.Config("local-sync")
        module = runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, binary), config)
        several = len(program.graph_signature.user_outputs) > 1
        return lambda *arrays: [y.to_host() for y in (module.main(*arrays) if several else [module.main(*arrays)])]
