"""Counts the idioms of `fuzz` that a vendor's graph passes rewrite, in one spelling at least.

A near miss can only trick a pass that the unchanged idiom sets off. This calls the vendors directly.
"""

import argparse
import contextlib
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest import mock

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")

import torch

from lowering_tests.fuzz.idioms import IDIOMS, spellings
from lowering_tests.fuzz.rng import Rng

Inputs = tuple[torch.Tensor, ...]
# Exporters write these around any op, and optimisers drop them again.
_CHAFF = {"Identity", "Cast", "CastLike", "Convert", "ConvertLike", "Shape", "ShapeOf"}


def _kinds(nodes: list[tuple[str, list[str], list[str]]], inputs: set[str]) -> Counter[str]:
    """The types of the nodes that depend on an input's values. A node is its type, its inputs and its outputs."""
    kinds: Counter[str] = Counter()
    for kind, taken, given in nodes:
        if inputs.intersection(taken) and not kind.startswith("Shape"):
            inputs = inputs.union(given)
            kinds.update({kind} - _CHAFF)
    return kinds


def onnxruntime(module: torch.nn.Module, inputs: Inputs) -> bool:
    import onnx
    import onnxruntime as ort

    def kinds(model: Any) -> Counter[str]:
        nodes = [(node.op_type, list(node.input), list(node.output)) for node in model.graph.node]
        return _kinds(nodes, {each.name for each in model.graph.input})

    exported: Any = torch.onnx.export(module, inputs, optimize=False, verbose=False)
    before = kinds(exported.model_proto)
    exported.optimize()
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        # The next level changes the layout of every convolution, which is no match of an idiom.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = os.path.join(folder, "optimised.onnx")
        ort.InferenceSession(exported.model_proto.SerializeToString(), options)
        return kinds(onnx.load(options.optimized_model_filepath)) != before


def openvino(module: torch.nn.Module, inputs: Inputs) -> bool:
    import openvino as ov
    from openvino import _offline_transformations as passes

    def kinds(model: Any) -> Counter[str]:
        nodes = [
            (op.get_type_name(), [each.get_node().name for each in op.input_values()], [op.name])
            for op in model.get_ordered_ops()
        ]
        return _kinds(nodes, {each.name for each in model.get_parameters()})

    before, apply = [], passes.apply_moc_transformations

    def watched(model: Any, *args: Any, **kwargs: Any) -> None:
        before.append(kinds(model))
        apply(model, *args, **kwargs)

    with mock.patch.object(passes, "apply_moc_transformations", watched):
        model = ov.convert_model(torch.export.export(module, inputs), input=[list(each.shape) for each in inputs])
    return kinds(model) != before[0]


def inductor(module: torch.nn.Module, inputs: Inputs) -> bool:
    class Enough(BaseException):
        """Spares the time of the C++ compiler."""

    def stop(_: Any) -> None:
        raise Enough

    torch._dynamo.reset()
    (counters := torch._dynamo.utils.counters).clear()
    with contextlib.suppress(Enough):
        torch.compile(module, options={"_pre_fusion_custom_pass": stop, "fx_graph_cache": False})(*inputs)
    return counters["inductor"]["pattern_matcher_count"] > 0


VENDORS: dict[str, Callable[[torch.nn.Module, Inputs], bool]] = {
    each.__name__: each for each in (onnxruntime, openvino, inductor)
}


def is_rewritten(idiom: str, vendor: str) -> bool:
    for graph in spellings(idiom, Rng(0)):
        module = torch.fx.GraphModule(graph.program.constants, graph.program.graph).eval()
        try:
            with torch.no_grad():
                if VENDORS[vendor](module, tuple(graph.input_sets[0])):
                    return True
        except Exception as error:
            print(f"{vendor} cannot take a spelling of {idiom}: {type(error).__name__}")
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vendors", nargs="+", choices=VENDORS)
    left = set(IDIOMS)
    for vendor in parser.parse_args().vendors:
        rewritten = [idiom for idiom in IDIOMS if is_rewritten(idiom, vendor)]
        print(f"{vendor} rewrites {len(rewritten)} of {len(IDIOMS)}: {' '.join(rewritten)}", flush=True)
        left.difference_update(rewritten)
    print(f"none of them rewrites {len(left)}: {' '.join(sorted(left))}")


if __name__ == "__main__":
    main()
