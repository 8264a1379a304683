"""Torch-TensorRT, through `torch.compile`. What it leaves to PyTorch shows as ATen kernels, and is a fallback.

This follows the vendor's documentation, and has not been run on a GPU.
"""

from collections.abc import Mapping

from lowering_tests.backends.dynamo import RegisteredBackend, compiler_options

#: Each with its value here, and with what the vendor's default would do.
_OPTIONS = {
    "min_block_size": (1, "runs any graph of fewer than five ops in PyTorch"),
    "pass_through_build_failures": (True, "runs a graph in PyTorch if its build fails"),
    "disable_tf32": (True, "may compute float32 in TF32"),
}


class TensorRt(RegisteredBackend):
    device = "cuda"
    packages = ("torch-tensorrt", "tensorrt")
    # An engine has no backward pass, so one arrives as a graph of its own.
    differentiates = False

    def configure(self, options: Mapping[str, str]) -> None:
        given = compiler_options(options)
        ours = {key: setting for key, setting in _OPTIONS.items() if key not in given}
        super().configure(
            {
                "import": "torch_tensorrt",
                **{f"options.{key}": repr(value) for key, (value, _) in ours.items()},
                **options,
            }
        )
        self.precision = None if given.get("disable_tf32", True) else "tf32"
        self.departures = [
            f"{key} is {value}. Left alone, Torch-TensorRT {default}." for key, (value, default) in ours.items()
        ]
