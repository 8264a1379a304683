"""Measures `lowering-tests model` on ONNX Runtime against one plain export and run of the same model.

    python utils/benchmark_model.py examples/models.py:resnet50

Each side runs in a fresh process with one thread. Times are CPU seconds of all its processes, imports included.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile

from lowering_tests import cli
from lowering_tests.backends import registry

# Linux counts memory in KiB.
_GB = 1e9 / 1024


def plain(target: str, flags: list[str]) -> None:
    import onnxruntime
    import torch
    from torch.utils._pytree import tree_leaves

    module, args, *rest = registry.import_object(target)()
    kwargs = rest[0] if rest else {}
    if flags:
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

        from lowering_tests.capture.quantize import default_quantizer

        prepared = prepare_pt2e(torch.export.export(module, args, kwargs).module(), default_quantizer("per-channel"))
        prepared(*args, **kwargs)
        module = convert_pt2e(prepared)
    program = torch.onnx.export(module, args, kwargs=kwargs, verbose=False)
    assert program is not None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    tensors = filter(torch.is_tensor, tree_leaves((args, kwargs)))
    session.run(None, {each.name: x.numpy() for each, x in zip(session.get_inputs(), tensors, strict=True)})


def check(target: str, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if cli.main(["model", target, "--backend", "onnxruntime", "--out", folder, *flags]) > 1:
            sys.exit("the model could not be checked")


SIDES = {"plain": plain, "end-to-end": lambda target, flags: check(target, [*flags, "--end-to-end"]), "full": check}


def usage() -> dict[str, float]:
    """Memory is the sum of this process's peak and the backend's, which is no less than their joint peak."""
    parts = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return {
        "seconds": sum(part.ru_utime + part.ru_stime for part in parts),
        "gigabytes": sum(part.ru_maxrss for part in parts) / _GB,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target")
    parser.add_argument("--quantize", dest="flags", action="store_const", const=["--quantize"], default=[])
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        SIDES[arguments.side](arguments.target, arguments.flags)
        print(json.dumps(usage()))
        return
    environment = {**os.environ, **registry.NO_TELEMETRY, "OMP_NUM_THREADS": "1"}
    figures = {}
    for side in SIDES:
        command = [sys.executable, __file__, arguments.target, "--side", side, *arguments.flags]
        output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
        figures[side] = json.loads(output.splitlines()[-1])
        ratio = figures[side]["seconds"] / figures["plain"]["seconds"]
        print("{}: {seconds:.1f} CPU seconds ({:.2f} times), {gigabytes:.2f} GB".format(side, ratio, **figures[side]))


if __name__ == "__main__":
    main()
