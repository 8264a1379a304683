"""IREE: imported by iree-turbine, compiled with LLVM for this processor, and run on IREE's own virtual machine."""

import torch
from iree import compiler, runtime
from iree.turbine import aot

from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded


class Iree(ExportBackend):
    name = "iree"
    packages = ("iree-turbine", "iree-base-compiler", "iree-base-runtime")
    default_options = {"cpu": "host"}
    hardware_option = "cpu"
    batch_size = 12
    shortcut_modules = ("assembly", "fx", "export")
    refusals = ("failed to legalize", "unimplemented")

    def load(self, program: torch.export.ExportedProgram) -> Loaded:
        source = str(aot.export(program.run_decompositions({})).mlir_module)
        # Left alone, IREE computes float64 in float32.
        flags = ["--iree-llvmcpu-target-cpu=" + self.option("cpu"), "--iree-input-demote-f64-to-f32=false"]
        binary = compiler.compile_str(source, target_backends=["llvm-cpu"], extra_args=flags)
        config = runtime.Config("local-sync")
        module = runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, binary), config)
        several = len(program.graph_signature.user_outputs) > 1
        return lambda *arrays: [y.to_host() for y in (module.main(*arrays) if several else [module.main(*arrays)])]
