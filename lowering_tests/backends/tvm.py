"""Apache TVM: Relax, imported from `torch.export` and run on its virtual machine."""

import os
from collections.abc import Mapping, Sequence

import torch

os.environ.setdefault("TVM_NUM_THREADS", str(torch.get_num_threads()))

import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

from lowering_tests.backends.vendor.adapter import Build, VendorBackend
from lowering_tests.backends.vendor.export import export
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.backends.vendor.reproducer import reproducer_source
from lowering_tests.backends.vendor.tensors import from_numpy, require_real_tensors, to_numpy
from lowering_tests.errors import UsageError, summarize


class Tvm(VendorBackend):
    name = "tvm"
    packages = ("apache-tvm", "apache-tvm-ffi")
    default_options = {"target": "llvm", "exec_mode": "bytecode"}
    hardware_option = "target"
    batch_size = 12
    shortcut_modules = ("export",)

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        self.choose("exec_mode", ("bytecode", "compiled"))
        try:
            device = self._device()
        except Exception as error:
            raise UsageError(f"backend tvm has no target {self.option('target')!r}. {summarize(error)}") from None
        if not device.exist:
            raise UsageError(f"backend tvm finds no device for the target {self.option('target')!r} on this machine")

    def _device(self) -> tvm.runtime.Device:
        return tvm.device(tvm.target.Target(self.option("target")).get_target_device_type())

    def build(self, pure: PureGraph) -> Build:
        require_real_tensors(pure, "TVM")
        module = from_exported_program(export(pure))
        executable = relax.build(module, self.option("target"), exec_mode=self.option("exec_mode"))
        device = self._device()
        machine = relax.VirtualMachine(executable, device)

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            results = machine["main"](*(tvm.runtime.tensor(to_numpy(tensor), device) for tensor in inputs))
            return [from_numpy(result.numpy()) for result in results]

        return Build(run)

    def reproducer(self) -> str:
        imports = """
            import torch
            import tvm
            from tvm import relax
            from tvm.relax.frontend.torch import from_exported_program
        """
        body = f"""
            target = tvm.target.Target({self.option("target")!r})
            device = tvm.device(target.get_target_device_type())
            imported = from_exported_program(torch.export.export(module, inputs))
            executable = relax.build(imported, target, exec_mode={self.option("exec_mode")!r})
            machine = relax.VirtualMachine(executable, device)
            dense = [x.clone(memory_format=torch.contiguous_format) for x in inputs]
            results = machine["main"](*(tvm.runtime.from_dlpack(x).copyto(device) for x in dense))
            return [torch.from_dlpack(y.copyto(tvm.cpu())) for y in results]
        """
        return reproducer_source(imports, body)
